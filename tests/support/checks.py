"""What each command must give on the logical table of `forms.py`, whatever its form. Expected values are enumerated.

A *check* takes the codes, the cases and their options, and a folder. To cover another feature, add one.
"""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from pyarrow.dataset import Dataset

import bnspark
from tests.support.forms import TRUTH, VALUES, as_arrow
from tests.support.oracle import as_table, conditioned, enumerated

TARGET = TRUTH.index["Flag"]
READ = {"cuts": "Age=40"}  # What a command without the network must be told.


def by_row(codes, function):
    """The function of each row's codes, which is worked out once for equal rows."""
    distinct, kinds = np.unique(codes, axis=1, return_inverse=True)
    return np.array([function(case) for case in distinct.T])[kinds.ravel()]


def posterior(case):
    others = np.where(np.arange(len(case)) == TARGET, -1, case)
    return np.einsum(conditioned(TRUTH, others)[0], range(len(case)), [TARGET])


def log_likelihood(case):
    return np.log(conditioned(TRUTH, case)[1])


def completion(case):
    joint = conditioned(TRUTH, case)[0]
    return np.unravel_index(joint.argmax(), joint.shape)


def check_fit(codes, cases, options, folder):
    """From a bare graph, EM ends where the enumerated counts give the same tables again."""
    graph = "[Site][Size|Site][Flag|Size][Colour|Flag][Age|Site][Unasked|Flag]"
    bare = bnspark.load(graph).with_variables([TRUTH["Unasked"].with_table(None), TRUTH["Age"].with_table(None)])
    is_whole = all(set(own) >= set(range(len(each.states))) for each, own in zip(TRUTH, codes[:-1], strict=False))
    if not is_whole:  # So few rows cannot show the states.
        bare = TRUTH.with_variables(each.with_table(None) for each in TRUTH)
    result = bnspark.fit(bare, cases, tol=1e-8, restarts=1, **options)
    assert [each.states for each in result.model] == [each.states for each in TRUTH]
    counts, expected = enumerated(result.model, *np.unique(codes, axis=1, return_counts=True), keep_barren=False)
    assert (result.converged, result.run["cases"]) == (True, codes.shape[1])
    assert result.log_likelihood == pytest.approx(expected, rel=1e-10)
    for name, own in counts.items():
        smoothed = own + result.model[name].prior
        assert_allclose(result.model.table(name), smoothed / smoothed.sum(axis=1, keepdims=True), atol=1e-7)
    plain = bnspark.fit(TRUTH.with_variables(each.with_table(None) for each in TRUTH), as_table(TRUTH, codes), seed=1)
    for variable in plain.model:  # The learned prior is a function of the cases alone.
        assert_allclose(result.model[variable.name].prior, variable.prior, rtol=1e-6)


def check_predict(codes, cases, options, folder):
    asked = {"target": "Flag", "impute": True, "log_likelihood": True}
    if isinstance(cases, Path | list):
        bnspark.predict(TRUTH, cases, out=folder / "out", **asked, **options)
        found = pq.read_table(folder / "out")
    else:
        found = bnspark.predict(TRUTH, cases, **asked, **options)
        assert isinstance(found, Dataset if isinstance(cases, Dataset) else type(cases))
        found = as_arrow(found)
    rows = np.array(found["row"].to_pylist(), dtype=int)
    assert sorted(rows) == list(range(codes.shape[1]))
    if isinstance(cases, pa.Table | pandas.DataFrame):
        assert rows.tolist() == as_arrow(cases)["row"].to_pylist()
    if not len(rows):
        assert {"Flag_prediction", "Flag_probability", "Age_imputed", "log_likelihood"} < set(found.column_names)
        return
    codes = codes[:, rows]
    expected = by_row(codes, posterior)
    assert_allclose([dict(each)["true"] for each in found["Flag_probability"].to_pylist()], expected[:, 1], atol=1e-12)
    assert codes_of(found["Flag_prediction"], "Flag") == expected.argmax(axis=1).tolist()
    assert_allclose(found["log_likelihood"], by_row(codes, log_likelihood), atol=1e-12)
    for name, own in zip(TRUTH.names, by_row(codes, completion).T, strict=True):
        assert codes_of(found["Age_imputed" if name == "Age" else name], name) == own.tolist()


def check_draws(codes, cases, options, folder):
    """Each row comes once in each draw, and keeps its values. The target is drawn as often as its posteriors say."""
    asked = {key: value for key, value in options.items() if key not in ("scan", "iterate")}
    if isinstance(cases, Path | list):
        bnspark.predict(TRUTH, cases, out=folder / "drawn", impute=True, draws=2, **asked)
        found = pq.read_table(folder / "drawn")
    else:
        found = as_arrow(bnspark.predict(TRUTH, cases, impute=True, draws=2, **asked))
    rows = np.array(found["row"].to_pylist(), dtype=int)
    assert sorted(2 * rows + found["draw"].to_pylist()) == list(range(2 * codes.shape[1]))
    if not len(rows):
        return
    codes = codes[:, rows]
    drawn = np.array([codes_of(found["Age_imputed" if name == "Age" else name], name) for name in TRUTH.names])
    assert (drawn == codes)[codes >= 0].all()
    is_missing = codes[TARGET] < 0
    chances = by_row(codes, posterior)[is_missing, 1]
    assert abs(drawn[TARGET, is_missing].sum() - chances.sum()) <= 5 * np.sqrt((chances * (1 - chances)).sum())


def codes_of(column, name):
    code_of = {state: code for code, state in enumerate(TRUTH[name].states)}
    code_of |= {value: code for code, value in enumerate(VALUES.get(name, ()))}
    return [code_of[value] for value in column.to_pylist()]


def check_evaluate(codes, cases, options, folder):
    (found,) = bnspark.evaluate(TRUTH, cases, target="Flag", **options)["models"]
    assert found["log_likelihood"] == pytest.approx(by_row(codes, log_likelihood).sum(), rel=1e-10)
    known = codes[:, codes[TARGET] >= 0]
    if known.size:
        shares = by_row(known, posterior)
        assert found["accuracy"] == pytest.approx((shares.argmax(axis=1) == known[TARGET]).mean())
        assert found["log_loss"] == pytest.approx(-np.log(shares[np.arange(len(shares)), known[TARGET]]).mean())


def check_diagnose(codes, cases, options, folder):
    found, is_missing = bnspark.diagnose(cases, exclude="row", **READ, **options), codes < 0
    assert (found["cases"], found["incomplete_cases"]) == (codes.shape[1], is_missing.any(axis=0).sum())
    shares = {name: each["missing"] for name, each in found["variables"].items()}
    assert shares == pytest.approx(dict(zip(TRUTH.names, is_missing.mean(axis=1), strict=True)))
    patterns = Counter(frozenset(np.array(TRUTH.names)[each]) for each in is_missing.T)
    assert [each["cases"] for each in found["patterns"]] == [count for _, count in patterns.most_common(10)]
    assert all(patterns[frozenset(each["missing"])] == each["cases"] for each in found["patterns"])


def check_structure(codes, cases, options, folder):
    """The true skeleton and, where no value is drawn, the BIC of its counts."""
    result = bnspark.structure(cases, exclude="row,Unasked", **READ, **options)
    asked = [each for each in TRUTH if each.name != "Unasked"]
    pairs = {frozenset((arc["from"], arc["to"])) for arc in result.run["arcs"]}
    assert pairs == {frozenset((parent, each.name)) for each in asked for parent in each.parents}
    if (codes[:-1] >= 0).all():
        counts = enumerated(TRUTH, *np.unique(codes, axis=1, return_counts=True))[0]
        tables = [counts[each.name] for each in asked]
        fit = sum((own * np.log(own / own.sum(axis=1, keepdims=True))).sum() for own in tables)
        parameters = sum(own.size - len(own) for own in tables)
        assert result.run["score"] == pytest.approx(fit - parameters * np.log(codes.shape[1]) / 2)


def check_query(codes, cases, options, folder):
    """A row of the container is the evidence, as the container gives it."""
    if isinstance(cases, pandas.DataFrame):
        rows = [row for _, row in cases.head(20).iterrows()]
    else:
        rows = cases[:20].to_pylist() if isinstance(cases, pa.Table) else [row.asDict() for row in cases.head(20)]
    model = bnspark.load(TRUTH)
    for row in rows:
        expected = posterior(codes[:, int(row.pop("row"))])
        row.pop("Flag")
        for found in (model.query("Flag", row), bnspark.query(model, "Flag", given=row)["posterior"]["Flag"]):
            assert_allclose(list(found.values()), expected, atol=1e-12)


CHECKS = {
    "fit": check_fit,
    "predict": check_predict,
    "draws": check_draws,
    "evaluate": check_evaluate,
    "diagnose": check_diagnose,
    "structure": check_structure,
    "query": check_query,
}


def applies(check, cases):
    return check != "query" or isinstance(cases, pa.Table | pandas.DataFrame) or hasattr(cases, "toPandas")
