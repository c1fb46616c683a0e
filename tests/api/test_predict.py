"""Predictions, against enumeration."""

import datetime
from dataclasses import replace

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.support.cases import network, table, write
from tests.support.oracle import as_table, conditioned, random_codes, random_network

# B is never y where A is 1.
PAIR = network(
    {"name": "A", "states": [1, 2], "table": [[0.6, 0.4]]},
    {"name": "B", "states": ["x", "y"], "parents": ["A"], "table": [[1, 0], [0.25, 0.75]]},
    {"name": "C", "states": [True, False], "parents": ["B"], "table": [[0.1, 0.9], [0.8, 0.2]]},
)
COINS = [network({"name": "X", "states": ["H", "T"], "table": [[p, 1 - p]]}) for p in (0.1, 0.5, 0.9)]


@pytest.mark.parametrize("seed", range(40))
def test_posteriors_completions_and_likelihoods_equal_enumeration(seed):
    random = np.random.default_rng(seed)
    model = random_network(random)
    codes, targets = random_codes(model, random, 25, 0.4), model.names[:2]
    rows = bnspark.predict(model, as_table(model, codes), target=targets, impute=True, log_likelihood=True).to_pylist()
    for case, row in zip(codes.T, rows, strict=True):
        posterior, chance = conditioned(model, case)
        assert row["log_likelihood"] == pytest.approx(np.log(chance), abs=1e-10)
        assert posterior[tuple(v.states.index(row[v.name]) for v in model)] == pytest.approx(posterior.max())
        for place, name in enumerate(targets):
            others, _ = conditioned(model, np.where(np.arange(len(case)) == place, -1, case))
            expected, found = np.einsum(others, range(len(model)), [place]), dict(row[f"{name}_probability"])
            assert_allclose([found[state] for state in model[name].states], expected, atol=1e-12)
            assert found[row[f"{name}_prediction"]] == pytest.approx(expected.max())


@pytest.mark.parametrize("own", [None, ["nonsense", "?"]])
def test_a_target_needs_no_column_and_its_own_is_not_read(own):
    cases = pa.table({"A": [None, 1], "B": ["y", "y"]} | ({"C": own} if own else {}))
    assert bnspark.predict(PAIR, cases, target="C").drop_columns(cases.column_names).to_pylist() == [
        {"C_prediction": "true", "C_probability": [("true", 0.8), ("false", pytest.approx(0.2))]},
        {"C_prediction": None, "C_probability": None},
    ]


def test_pandas_keeps_its_index_types_and_other_columns():
    columns = {"A": [np.nan, 1, 1], "b": pandas.Categorical([None, "?", "y"]), "C": [True, None, None]}
    cases = pandas.DataFrame(columns | {"when": pandas.to_datetime(["2020-01-01"] * 3)}, index=[7, 7, 5])
    before = cases.copy()
    found = bnspark.predict(PAIR, cases, impute=True, target="A", log_likelihood=True)
    pandas.testing.assert_frame_equal(cases, before)
    pandas.testing.assert_series_equal(found["when"], cases["when"])
    assert found[["A", "b", "C"]].to_numpy().tolist() == [[2, "y", True], [1, "x", False], [1, "y", None]]
    assert (found["A"].dtype, found["b"].dtype) == (float, "category")
    assert found["A_probability"].iloc[2] == {"1": 0, "2": 1}
    assert found["log_likelihood"].iloc[2] == -np.inf
    assert len(bnspark.predict(PAIR, cases[:0], impute=True, target="A").columns) == 6


def test_imputed_values_are_in_the_datas_own_words_and_bins_get_a_column():
    cases = pa.table({"Age": [10, 20.5, 30, 40], "Sex": pa.array([1, 1, 2, 2], pa.int8())})
    model = bnspark.fit("[Age][Sex|Age]", cases, cuts="Age=25", map=["Sex:1=m", "Sex:2=f"]).model
    model = replace(model, settings={**model.settings, "bin_moments": {}})  # As a model of release 0.1.0 is.
    found = bnspark.predict(model, pa.table({"Age": [None, 3.5], "Sex": pa.array([2, None], pa.int8())}), impute=True)
    assert found.to_pydict() == {"Age": [None, 3.5], "Sex": [2, 1], "Age_imputed": ["[25, inf)", "(-inf, 25)"]}
    assert found["Sex"].type == pa.int8()


@pytest.mark.parametrize(
    ("states", "column", "filled"),
    [
        (["(0, 5]", "(5, 10]"], pandas.cut([1, np.nan], [0, 5, 10]), pandas.Interval(5, 10)),
        ([1, 2], pandas.Series([1, "?"], dtype=object), 2),
        (["a", "b"], [np.nan, np.nan], "b"),
        (["a", "b"], ["a", None], "b"),
    ],
)
def test_an_imputed_value_is_of_the_kind_that_its_column_holds(states, column, filled):
    model = network({"name": "X", "states": states, "table": [[0.1, 0.9]]})
    found = bnspark.predict(model, pandas.DataFrame({"X": column}), impute=True, map={"X": {"typo": str(states[1])}})
    assert (found["X"][1], type(found["X"][1])) == (filled, type(filled))


def test_types_an_index_and_an_empty_schema_are_kept(tmp_path):
    ordered = pandas.Categorical(["y", None], ["y", "x"], ordered=True)
    times = {"when": pandas.to_datetime([0, 1], utc=True).tz_convert("Asia/Tokyo"), "long": pandas.to_timedelta([1, 2])}
    cases = pandas.DataFrame({"A": [2, 1], "B": ordered, **times}, pandas.Index([5, 6], name="id"))
    imputed = bnspark.predict(PAIR, pa.Table.from_pandas(cases), target="C", impute=True)["B"].to_pandas()
    assert (imputed.dtype, imputed.tolist()) == (ordered.dtype, ["y", "x"])
    for rows in (2, 0):
        bnspark.predict(PAIR, cases[:rows], target="C", out=tmp_path / str(rows))
    assert pandas.read_parquet(tmp_path / "0").columns[-1] == "C_probability"
    pandas.testing.assert_frame_equal(pandas.read_parquet(tmp_path / "2").iloc[:, :5], cases.reset_index())


def test_all_that_fit_takes_from_pandas_is_written(tmp_path):
    columns = {"Age": pandas.cut([1, 7, np.nan], [0, 5, 10]), "Kids": [1, "3+", None], 7: [1j, 2j, 3j], "id": [4, 5, 6]}
    cases = pandas.DataFrame(columns).set_index("id", drop=False).assign(ID=pandas.arrays.SparseArray([0, 9, 0]))
    model = bnspark.fit("[Age][Kids|Age]", cases, estimate="ml")
    bnspark.predict(model, cases, target="Kids", out=tmp_path / "out")
    assert pq.read_table(tmp_path / "out").drop_columns("Kids_probability")[:2].to_pydict() == {
        "Age": ["(0, 5]", "(5, 10]"],
        "Kids": ["1", "3+"],
        "7": ["1j", "2j"],
        "id": [4, 5],
        "ID_2": [0, 9],
        "Kids_prediction": ["1", "3+"],
    }


def test_an_empty_pandas_column_is_imputed_with_text_when_written(tmp_path):
    bnspark.predict(PAIR, pandas.DataFrame({"A": [1], "B": [np.nan], "C": [True]}), impute=True, out=tmp_path / "out")
    assert pq.read_table(tmp_path / "out")["B"].to_pylist() == ["x"]


def test_the_three_coins_average():
    posterior = [
        each["posterior"] for each in bnspark.evaluate(COINS, table("X", "H", "T"), model_prior="5,25,70")["models"]
    ]
    (row,) = bnspark.predict(COINS, pa.table({"id": [1]}), target="X", model_prior=posterior).to_pylist()
    assert dict(row["X_probability"])["H"] == pytest.approx(0.68, abs=5e-5)


def test_a_cases_own_values_weigh_the_models():
    def model(chance, states):
        return network(
            {"name": "X", "states": states, "table": [[0.9, 0.1]]},
            {"name": "Y", "states": [0, 1], "table": [[chance, 1 - chance]]},
        )

    (row,) = bnspark.predict([model(0.2, ["a", "b"]), model(0.6, ["b", "a"])], table("Y", "0"), target="X").to_pylist()
    assert dict(row["X_probability"])["a"] == pytest.approx(0.25 * 0.9 + 0.75 * 0.1)


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        (table("A B c_Prediction", "1 x z"), {"target": "C"}, 'already have "C_prediction"'),
        (table("A B C", "1 z ?"), {"impute": True}, '"z"'),
        (table("A", "1"), {"target": "C"}, 'no column "B"'),
        (table("A B", "1 x"), {}, "say what to add"),
        (pa.table({"A": [1], "B": pa.nulls(1, pa.int8()), "C": [True]}), {"impute": True}, "cannot be imputed"),
        ("cases.parquet", {"target": "C"}, "needs `out`"),
    ],
)
def test_refusals(cases, options, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.predict(PAIR, cases, **options)


class TestFiles:
    WAY = {"engine": "local"}  # noqa: RUF012

    def test_all_rows_and_columns_pass_through(self, tmp_path):
        when = datetime.datetime(2020, 1, 2, 3, 4, 5, tzinfo=datetime.timezone.utc)
        first = {"id": [1, 2], "A": pa.array([1, None], pa.int8()), "B": ["y", "y"], "list": [[1], []]}
        write(tmp_path / "cases" / "day=01" / "0.parquet", first)
        write(tmp_path / "cases" / "day=02" / "0.parquet", {"B": [None], "A": [1], "id": [3], "when": [when]})
        options = {"target": "C", "impute": True, "out": tmp_path / "out", **self.WAY}
        assert bnspark.predict(PAIR, tmp_path / "cases", **options) == {"cases": 3, "impossible_cases": 1}
        assert pq.read_table(tmp_path / "out").drop_columns("C_probability").to_pydict() == {
            "id": [1, 2, 3],
            "A": [1, 2, 1],
            "B": ["y", "y", "x"],
            "list": [[1], [], None],
            "day": ["01", "01", "02"],
            "when": [None, None, when],
            "C_prediction": [None, "true", "false"],
        }
        with pytest.raises(bnspark.InputError, match="overwrite=True"):
            bnspark.predict(PAIR, tmp_path / "cases", **options)

    def test_columns_without_a_name_pass_through(self, tmp_path):
        (cases := tmp_path / "cases.csv").write_text("A,B,,\n1,x,,\n2,y,,note\n")
        bnspark.predict(PAIR, cases, target="C", out=tmp_path / "out", **self.WAY)
        found = pq.read_table(tmp_path / "out")
        assert (found.num_columns, found[3][1].as_py(), found["C_prediction"][1].as_py()) == (6, "note", "true")

    def test_a_failure_keeps_the_last_output_and_the_cases_are_never_replaced(self, tmp_path):
        (cases := tmp_path / "cases.csv").write_text("A;B\n01;x\n")
        options = {"target": "C", "out": tmp_path / "out", "overwrite": True, **self.WAY}
        bnspark.predict(PAIR, cases, **options)
        cases.write_text("A,B\n1,z\n")
        for source in (cases, tmp_path / "out"):
            with pytest.raises(bnspark.InputError, match=r"no state|holds the cases"):
                bnspark.predict(PAIR, source, **options)
        assert pq.read_table(tmp_path / "out")["A"].to_pylist() == ["01"]
