"""`structure` on a table as it comes."""

import datetime
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bnspark
from tests.support.forms import FORMS, laid_out
from tests.support.public import public


def customers(seed, rows=2_500):
    random = np.random.default_rng(seed)
    plan = random.integers(0, 3, rows)
    shares = 1 / np.arange(1, 61) ** 1.5
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(int(day)) for day in random.integers(0, 300, rows)]
    return pa.table(
        {
            "number": 7 * random.permutation(rows) + 100,
            "token": [f"u{bits:x}" for bits in random.integers(0, 2**60, rows)],
            "remark": [f"rang us {count} times" for count in random.integers(0, 10**6, rows)],
            "joined": days,
            "plan": plan,
            "income": random.integers(20_000, 90_000, rows) + 30_000 * plan,
            "claims": np.where(random.random(rows) < 0.7, 0, random.exponential(50, rows).round(2) + 1),
            "town": [f"town{code}" for code in random.choice(60, rows, p=shares / shares.sum())],
        }
    )


def actions(result):
    return {own["column"]: own["action"] for own in result.run["prepared"]}


def states(result):
    return {variable.name: variable.states for variable in result.model}


def test_numbers_are_binned_codes_grouped_and_the_rest_left_out():
    table = customers(0)
    table = table.append_column("seen", table["joined"].cast(pa.timestamp("s"))).append_column("void", pa.nulls(2_500))
    result = bnspark.structure(table)
    left_out = dict.fromkeys(["number", "token", "remark", "joined", "seen", "void"], "left out")
    assert actions(result) == {"income": "binned", "claims": "binned", "town": "grouped", **left_out}
    assert result.model["plan"].states == ("0", "1", "2")
    towns = Counter(table["town"].to_pylist())
    assert set(result.model["town"].states) == {town for town in towns if towns[town] >= 12.5} | {"other"}
    assert result.model["claims"].counts[:, 0].sum() == table["claims"].to_pylist().count(0)
    assert [{arc["from"], arc["to"]} for arc in result.run["arcs"]] == [{"plan", "income"}]
    assert len(bnspark.predict(result, customers(1), target="plan")) == 2_500


@pytest.mark.parametrize(
    ("seed", "form"), list(enumerate(["arrow, dictionaries", "pandas, objects", "polars", "reader", "parquet", "csv"]))
)
def test_one_answer_for_any_container_chunking_and_order(seed, form, tmp_path, threads, monkeypatch):
    table = customers(seed)
    expected = bnspark.structure(table)
    threads(2 + seed)
    monkeypatch.setattr("bnspark.sources.batches._FEWEST_ROWS", 100)
    monkeypatch.setattr("bnspark.sources.batches._BATCH_CELLS", 4_000)
    monkeypatch.setattr("bnspark.local.sources._FEWEST_CELLS", 1_000)
    cases, options = FORMS[form](*laid_out(table, seed, tmp_path / "cases", [1, 99, 700]))
    found = bnspark.structure(cases, **options)
    assert found.run["prepared"] == expected.run["prepared"]
    assert states(found) == states(expected)
    for name, moments in expected.model.settings["bin_moments"].items():
        assert found.model.settings["bin_moments"][name] == [pytest.approx(own) for own in moments]


def test_a_row_with_a_frequency_weight_is_so_many_rows():
    frame = customers(2).to_pandas()[["plan", "town"]]
    weighted = bnspark.structure(frame.value_counts().reset_index(), frequency_weight="count")
    assert states(weighted) == states(bnspark.structure(frame))


@pytest.mark.parametrize(
    "options",
    [{"columns": "number,plan"}, {"require": "number:plan"}, {"tier": ["number"]}, {"missing": "number=-1"}],
)
def test_a_column_that_is_named_stays(options):
    assert actions(bnspark.structure(customers(0), **options))["number"] == "binned"


def test_options_overrule_and_are_not_listed():
    table = customers(0).select(["income", "claims", "town", "joined"])
    result = bnspark.structure(table, bins=[6, "claims=2"], as_is="town,joined")
    assert actions(result) == {"income": "binned"}
    sizes = {name: len(table[name].unique()) for name in ("town", "joined")} | {"income": 6, "claims": 2}
    assert {name: len(own) for name, own in states(result).items()} == sizes


def test_stray_words_among_numbers_are_missing_and_listed():
    result = bnspark.structure(pa.table({"X": [*map(str, np.arange(100) / 4), "refused", "NA"]}))
    assert '"refused" as missing' in result.run["prepared"][0]["detail"]
    assert result.run["missing"] == {"X": 2}


def test_numbers_that_are_codes_are_not_binned():
    codes = np.arange(3_000) % 30
    table = pa.table({"zip": codes + 9_000, "area": [f"{code:03}" for code in codes], "grade": codes % 20})
    assert actions(bnspark.structure(table)) == {}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"X": [f"{number},5" for number in range(50)]}, {}, "Write a decimal point"),
        ({"X": [f"u{number}" for number in range(50)]}, {}, "no column is left.*identifier"),
        ({"X": [[1]], "Y": [1]}, {"columns": "X,Y"}, "cannot hold states"),
        ({"X": [1], "Y": [1]}, {"by": "Z"}, "not a column"),
        ({"X": [1], "Y": [1]}, {"by": "X", "method": "tree"}, "does not apply"),
    ],
)
def test_refusals(columns, options, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.structure(pa.table(columns), **options)


def test_a_segment_is_a_parent_of_all_and_is_not_counted_among_them():
    frame = pd.DataFrame({"year": np.arange(600) // 20 + 1990, "A": np.arange(600) % 2, "B": np.arange(600) % 2})
    model = bnspark.structure(frame, by="year", max_parents=1).model
    assert len(model["year"].states) == 30
    assert all("year" in model[name].parents for name in "AB")
    assert sorted(len(variable.parents) for variable in model) == [0, 1, 2]


@pytest.mark.parametrize(
    ("file", "left_out", "binned", "grouped"),
    [
        ("cases/titanic_train.csv", "Cabin Name PassengerId Ticket", "Age Fare", ""),
        ("cases/adult.data.gz", "", "age capital-gain hours-per-week", "native-country"),
        ("real/gss82.csv", "", "", ""),
        ("real/sachs_interventional.csv", "", "", ""),
        ("real/nhanes_adults.parquet", "", "Age BMI WTMEC2YR", ""),
        ("real/nhefs.csv.gz", "id seqn", "age wt82_71", ""),
    ],
)
def test_real_tables(file, left_out, binned, grouped):
    done = actions(bnspark.structure(public(file), engine="local"))
    assert [name for name in done if done[name] == "left out"] == left_out.split()
    assert [name for name in done if done[name] == "grouped"] == grouped.split()
    assert all(done[name] == "binned" for name in binned.split())
    assert bool(done) == bool(binned)
