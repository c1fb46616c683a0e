"""The options that shape variables, and what a model remembers of them."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.cases import network


def column(*values):
    return pa.table({"X": list(values)})


def counts(result, name="X"):
    variable = result.model[name]
    return dict(zip(variable.states, variable.counts.sum(axis=0).tolist(), strict=True))


def test_bins_without_a_variable_spare_codes_and_listed_states():
    table = pa.table({"A": np.arange(100) / 2, "B": np.arange(100) % 12, "C": np.arange(100), "D": np.arange(100) % 25})
    graph = network({"name": "A"}, {"name": "B"}, {"name": "C"}, {"name": "D", "states": list(map(str, range(25)))})
    assert [len(own.states) for own in bnspark.fit(graph, table, bins=4).model] == [4, 12, 4, 25]


@pytest.mark.parametrize("seed", range(12))
def test_a_spike_has_a_bin_of_its_own(seed):
    random = np.random.default_rng(seed)
    others = [random.exponential(size=300), random.normal(size=300), -random.exponential(size=300)][seed % 3]
    bins = int(random.integers(3, 9))
    found = counts(bnspark.fit("[X]", column(*random.permutation([*others, *np.zeros(700)])), bins=bins))
    assert 700 in found.values()
    assert bins - 1 <= len(found) <= bins


@pytest.mark.parametrize("seed", range(6))
def test_top_keeps_the_commonest_by_weight(seed, threads, monkeypatch):
    threads(1 + seed)
    monkeypatch.setattr("bnspark.local.sources._FEWEST_CELLS", 50)
    random = np.random.default_rng(seed)
    values, copies = random.integers(0, 40, 300), random.integers(0, 4, 300)
    tally = Counter(np.repeat(values, copies).tolist())
    kept = sorted(sorted(tally, key=lambda value: (-tally[value], value))[:5])
    expected = {str(value): tally[value] for value in kept}
    result = bnspark.fit("[X]", pa.table({"X": values, "n": copies}), top={"X": 5}, frequency_weight="n")
    assert list(counts(result).items()) == [*expected.items(), ("other", copies.sum() - sum(expected.values()))]


def test_later_values_are_other():
    result = bnspark.fit("[X]", column("a", "a", "Other", "Other", "Other", "b", None), top="X=1", estimate="ml")
    assert counts(result) == {"a": 2, "other": 4}
    assert counts(bnspark.update(result, column("z", "a", "NA"), batch_id="1")) == {"a": 3, "other": 5}
    assert bnspark.predict(result, {"X": "z"}, log_likelihood=True)["log_likelihood"] == pytest.approx(np.log(4 / 6))


def test_a_null_state_is_applied_by_all_but_queries():
    table = pa.table({"S": ["no"] * 3 + ["yes"] * 2, "X": [None, "NA", "", "pipe", "cigar"]})
    result = bnspark.fit("[S][X|S]", table, null_state="X=not asked", estimate="ml")
    assert list(counts(result).items()) == [("cigar", 1), ("pipe", 1), ("not asked", 3)]
    assert counts(bnspark.update(result, table, batch_id="1"))["not asked"] == 6
    assert bnspark.predict(result, {"X": None}, target="S")["S_probability"]["no"] == 1
    assert bnspark.predict(result, table.drop(["S"]), target="S")["S_prediction"].equals(table["S"])
    assert result.model.query("S", {"X": None})["no"] == pytest.approx(0.6)
    assert bnspark.diagnose(table, result)["cases"] == 5


def test_a_null_state_joins_listed_states_or_names_a_bin():
    listed = network({"name": "X", "states": ["b", "a"]})
    assert counts(bnspark.fit(listed, column("a", None), null_state={"X": "none"})) == {"b": 0, "a": 1, "none": 1}
    assert list(counts(bnspark.fit("[X]", column(5, None, None), cuts="X=1", null_state="X=0")).values()) == [2, 1]


def test_the_model_remembers_unknown_and_an_option_overrules_it():
    result = bnspark.fit("[X]", column("a", "b"), unknown="missing")
    assert bnspark.predict(result, column("z"), log_likelihood=True)["log_likelihood"].to_pylist() == [0]
    assert bnspark.evaluate(result, column("z", "a"))["models"][0]["log_likelihood"] == pytest.approx(np.log(0.5))
    updated = bnspark.update(result, column("z", "a"), batch_id="1")
    assert counts(updated) == {"a": 2, "b": 1}
    with pytest.raises(bnspark.InputError, match="fits no state"):
        bnspark.predict(updated, column("z"), log_likelihood=True, unknown="error")


@pytest.mark.parametrize("options", [{}, {"virtual_count": 1}])
def test_an_update_that_takes_in_states_equals_a_fit_on_everything(options):
    old = pa.table({"X": list("aaccc"), "Y": list("uvuuv")})
    new = pa.table({"X": list("bbac"), "Y": list("uwwv")})
    first = bnspark.fit("[X][Y|X]", old, **options)
    with pytest.raises(bnspark.InputError, match='unknown="state"'):
        bnspark.update(first, new, batch_id="1")
    updated = bnspark.update(first, new, batch_id="1", unknown="state")
    assert updated.run["new_states"] == {"X": ["b"], "Y": ["w"]}
    assert updated.model.settings["unknown"] == "error"
    whole = bnspark.fit("[X][Y|X]", pa.concat_tables([old, new]), **options)
    assert_allclose(updated.model["Y"].table, whole.model["Y"].table, atol=1e-4)


def test_each_segment_gets_the_tables_of_its_own_cases():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (200, 3)), columns=["A", "B", "G"])
    graph = network(
        {"name": "A", "states": ["0", "1"], "table": [[0.3, 0.7]]},
        {"name": "B", "states": ["0", "1"], "parents": ["A"], "table": [[0.4, 0.6], [0.5, 0.5]]},
    )
    model = bnspark.fit(graph, frame, by="G", estimate="ml", fixed="A").model
    assert model["B"].parents == ("G", "A")
    assert_allclose(model["B"].table[:, 1], frame.groupby(["G", "A"])["B"].mean())
    assert_allclose(model["A"].table, [[0.3, 0.7]] * 2)


def declare(kind, values, levels):
    frame = pd.DataFrame({"X": pd.Categorical(values, levels, ordered=kind == "arrow")})
    if kind == "polars":
        polars = pytest.importorskip("polars")
        return polars.DataFrame({"X": values}, {"X": polars.Enum(levels)}).lazy()
    if kind == "duckdb":
        return pytest.importorskip("duckdb").from_df(frame)
    return pa.table(frame).replace_schema_metadata() if kind == "arrow" else frame


@pytest.mark.parametrize("kind", ["pandas", "arrow", "polars", "duckdb"])
def test_declared_categories_keep_their_order_and_unused_levels(kind):
    result = bnspark.fit("[X]", declare(kind, ["high", "low", "high", "?"], ["low", "mid", "?", "high"]))
    assert list(counts(result).items()) == [("low", 1), ("mid", 0), ("high", 2)]
    grown = bnspark.update(result, column("extreme"), unknown="state", batch_id="1")
    assert grown.model["X"].states == ("low", "mid", "high", "extreme")


def test_a_field_of_a_struct(tmp_path):
    table = pa.table({"a": [{"b": {"c": "u"}, "n": 1.5}, {"b": None, "n": 7.0}, None, {"b": {"c": "v"}, "n": 9.0}]})
    pq.write_table(table, tmp_path / "cases.parquet")
    options = {"column": {"X": "a.b.c", "N": "a.n"}, "bins": "N=2", "estimate": "ml"}
    for cases in (table, table.to_pandas(), tmp_path / "cases.parquet"):
        result = bnspark.fit("[X][N]", cases, engine="local", **options)
        assert counts(result) == {"u": 1, "v": 1}
        assert result.model["N"].bounds[1] == 7
    found = bnspark.predict(result, table, log_likelihood=True)["log_likelihood"].to_numpy()
    assert_allclose(np.exp(found), [1 / 6, 2 / 3, 1, 1 / 3])
    whole_name = table.append_column("a.n", pa.array(list("wwww")))
    assert counts(bnspark.fit("[X]", whole_name, column="X=a.n")) == {"w": 4}


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        ("[X]", {"bins": 0}, "needs a number of bins"),
        ("[X]", {"bins": [2, 3]}, "one number without a variable"),
        ("[X]", {"top": "X=2", "bins": "X=2"}, "cannot choose states"),
        ("[X]", {"null_state": "X="}, "needs a name"),
        ("[X]", {"null_state": "X=none", "cuts": "X=1"}, "Give a number"),
        ("[X]", {"null_state": "X=none", "informative_missing": "X"}, "cannot apply"),
        ("[X]", {"unknown": "state"}, "only for `update`"),
        ("[Y][X|Y]", {"by": "X"}, "can have no parents"),
    ],
)
def test_refusals(graph, options, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.fit(graph, column(1, 2), **options)
