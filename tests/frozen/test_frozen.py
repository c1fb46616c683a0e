"""What version 0.1.0 wrote, as `freeze.py` kept it, opens whole and goes on working."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bnspark
from bnspark import uris
from tests.frozen import recipes
from tests.frozen.recipes import DAYS, GRAPH, cases
from tests.support.cases import assert_same_tables
from tests.support.oracle import conditioned, enumerated

FROZEN = Path(__file__).parent / "0.1.0"
NAMES = ["intervals", "hidden", "bins", "identified", "unidentified", "weights", "graph", "files", "batches"]
OLD_DAYS = (1, 2)


def thaw(name, folder, learned_in=recipes.MADE_UP_FOLDER):
    """The model's folder, as if the model had been learned in the folder given."""
    text = (FROZEN / f"{name}.json").read_text().replace(recipes.MADE_UP_FOLDER, str(learned_in))
    (folder / "model").mkdir()
    (folder / "model" / "model.json").write_text(text)
    return folder / "model"


def codes_of(model, table):
    """As the oracle takes them. A variable without a column is missing."""
    codes = np.full((len(model), len(table)), -1)
    for name in set(model.names) & set(table.column_names):
        places = {state: code for code, state in enumerate(model[name].states)}
        codes[model.index[name]] = [places.get(value, -1) for value in table[name].to_pylist()]
    return codes


def expected_counts(model, table):
    distinct, repeats = np.unique(codes_of(model, table), axis=1, return_counts=True)
    return enumerated(model, distinct, repeats)[0]


def assert_counts(model, *tables):
    each = [expected_counts(model, table) for table in tables]
    for variable in model:
        assert_allclose(variable.counts, sum(counts[variable.name] for counts in each), atol=1e-6)


def assert_days(folder, *days):
    assert_counts(bnspark.load(folder), *(cases(DAYS[day], seed=day) for day in days))


@pytest.mark.parametrize("name", NAMES)
def test_saving_gives_the_same_document(name, tmp_path):
    bnspark.load(FROZEN / f"{name}.json").save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads((FROZEN / f"{name}.json").read_text())


@pytest.mark.parametrize("name", NAMES)
def test_answers_equal_enumeration(name):
    model = bnspark.load(FROZEN / f"{name}.json")
    case = [model["B"].states.index("y") if each == "B" else -1 for each in model.names]
    posterior, chance = conditioned(model, case)
    found = bnspark.query(model, "A", given={"B": "y"})
    expected = np.einsum(posterior, range(len(model)), [model.index["A"]])
    assert_allclose([found["posterior"]["A"][state] for state in model["A"].states], expected)
    assert found["evidence_probability"] == pytest.approx(chance)
    assert ("interval" in found, "range" in found) == (name == "intervals", name == "unidentified")


def test_numbers_fall_into_the_stored_bins():
    model = bnspark.load(FROZEN / "bins.json")
    posterior, _ = conditioned(model, [2 if each == "Age" else -1 for each in model.names])
    expected = np.einsum(posterior, range(len(model)), [model.index["A"]])
    assert_allclose(list(model.query("A", {"Age": model["Age"].bounds[2] + 0.5}).values()), expected)


def test_predictions_take_a_missing_value_as_evidence():
    model = bnspark.load(FROZEN / "identified.json")
    table = recipes.with_a_withheld(cases(20, seed=5))
    codes = codes_of(model, table)
    codes[model.index["A_missing"]] = codes[model.index["A"]] < 0
    found = bnspark.predict(model, table, log_likelihood=True)["log_likelihood"]
    assert_allclose(found, [np.log(conditioned(model, case)[1]) for case in codes.T])


@pytest.mark.parametrize("name", NAMES)
def test_it_is_shown_and_reported(name, tmp_path):
    folder = thaw(name, tmp_path)
    shown = bnspark.show(folder)
    page = Path(bnspark.report(folder)).read_text()
    for variable in bnspark.load(folder):
        assert f"P({variable.name}" in shown
        assert f">{variable.name}<" in page
    assert ("with 95% intervals" in shown) == (name == "intervals")


@pytest.mark.parametrize("name", ["intervals", "hidden", "bins", "identified", "graph"])
def test_an_update_adds_the_new_cases_expected_counts(name):
    old = bnspark.load(FROZEN / f"{name}.json")
    new = recipes.with_ages(cases(50, seed=7))
    updated = bnspark.update(old, new, batch_id="new", tol=1e-9).model
    codes = codes_of(updated, new)
    if name == "bins":
        codes[old.index["Age"]] = np.digitize(new["Age"], old["Age"].bounds[1:-1])
    if name == "identified":
        codes[old.index["A_missing"]] = 0
    added, _ = enumerated(updated, codes)
    for variable in old:
        assert_allclose(updated[variable.name].counts, variable.counts + added[variable.name], atol=1e-5)


def test_an_update_of_a_model_that_is_not_identified_is_refused():
    with pytest.raises(bnspark.InputError, match="not identified"):
        bnspark.update(FROZEN / "unidentified.json", cases(50, seed=7), batch_id="new")


def test_sampling_weights_are_rescaled_over_old_and_new_cases():
    old, new = (recipes.with_weights(each) for each in (cases(400, seed=0), cases(50, seed=7)))
    model = bnspark.update(FROZEN / "weights.json", new, batch_id="new").model
    weights = np.concatenate([old["w"], new["w"]])
    codes = np.hstack([codes_of(model, old), codes_of(model, new)])
    expected, _ = enumerated(model, codes, weights * weights.sum() / (weights**2).sum())
    for variable in model:
        assert_allclose(variable.counts, expected[variable.name])


def test_an_old_batch_is_not_counted_again_and_a_new_one_is_added(tmp_path):
    folder = thaw("batches", tmp_path)
    batches = {"monday": cases(100, seed=1), "tuesday": cases(70, seed=2)}
    for name in ("monday", "tuesday", "tuesday", "monday"):
        bnspark.update(folder, batches[name], batch_id=name, out=folder)
    assert_counts(bnspark.load(folder), cases(400, seed=0), *batches.values())


@pytest.mark.parametrize("since", ["left alone", "touched", "moved"])
def test_old_files_are_not_counted_again_and_a_new_one_is_added(tmp_path, since):
    folder = thaw("files", tmp_path, recipes.MADE_UP_FOLDER if since == "moved" else tmp_path)
    table = tmp_path / "table"
    for day in OLD_DAYS:
        recipes.write_day(table, day)
    if since == "touched":
        (table / "day-2.csv").touch()
        with pytest.raises(bnspark.InputError, match='doubtful="old"'):  # Its stamp cannot tell that from an edit.
            bnspark.update(folder, table, out=folder, engine="local")
    said = {"doubtful": "old"} if since == "touched" else {}
    assert (table / "day-1.csv").stat().st_size < 64 * 1024 < (table / "day-2.csv").stat().st_size
    assert bnspark.update(folder, table, out=folder, engine="local", **said).run["unchanged"]
    assert_days(folder, *OLD_DAYS)
    recipes.write_day(table, 3)
    for options in (said, {}):
        bnspark.update(folder, table, out=folder, engine="local", **options)
        assert_days(folder, *OLD_DAYS, 3)


def test_old_files_that_were_compacted_are_refused(tmp_path):
    folder = thaw("files", tmp_path, tmp_path)
    first, second = (recipes.text(DAYS[day], seed=day) for day in OLD_DAYS)
    (tmp_path / "table").mkdir()
    (tmp_path / "table" / "day-3.csv").write_bytes(first + second.partition(b"\n")[2])
    with pytest.raises(bnspark.InputError):
        bnspark.update(folder, tmp_path / "table", out=folder, engine="local")
    assert_days(folder, *OLD_DAYS)


def test_an_interrupted_fit_goes_on_from_its_checkpoint(tmp_path, s3_endpoint):
    file = recipes.put_cases(s3_endpoint)
    shutil.copytree(FROZEN / "interrupted", tmp_path / "out")
    result = bnspark.fit(GRAPH, file, engine="local", out=tmp_path / "out")
    assert result.run["resumed"]
    assert_same_tables(result.model, bnspark.fit(GRAPH, cases(400, seed=0, loss=0.4), virtual_count=1).model)
    assert sorted(uris.names_in(tmp_path / "out")) == ["model.json", "run.json"]
