"""The type of a prediction, and the plain columns of probabilities."""

from datetime import date
from decimal import Decimal

import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import bnspark

GRAPH = "[x][y|x]"
X = ["a", "b"] * 3


def cases_with(values, datatype=None):
    """y is a function of x, so each prediction is right."""
    return pa.table({"x": X, "y": pa.array(values * 3, datatype)})


def predicted(model, cases=None, **options):
    return bnspark.predict(model, pa.table({"x": X}) if cases is None else cases, target="y", **options)["y_prediction"]


@pytest.mark.parametrize(
    ("values", "datatype"),
    [
        ([-1, 10], pa.int8()),
        ([0, 2**63], pa.uint64()),
        ([False, True], pa.bool_()),
        ([0.1, 2], pa.float32()),
        ([Decimal("1.50"), Decimal("2.00")], pa.decimal128(5, 2)),
        ([date(2020, 1, 1), date(1999, 2, 3)], pa.date32()),
        (["1", "2"], pa.string()),
    ],
)
def test_a_prediction_equals_the_truth(values, datatype, tmp_path):
    cases = cases_with(values, datatype)
    bnspark.fit(GRAPH, cases, out=tmp_path / "model")
    assert predicted(tmp_path / "model").equals(cases["y"])
    bnspark.predict(tmp_path / "model", cases, target="y", out=tmp_path / "out")
    assert pq.read_table(tmp_path / "out")["y_prediction"].equals(cases["y"])
    assert predicted(tmp_path / "model", {"x": "b"}) == values[1]


@pytest.mark.parametrize("dtype", ["float64", "Int64", "category", "object"])
def test_pandas_integers_with_gaps(dtype):
    frame = pandas.DataFrame({"x": [*X, "a"], "y": pandas.Series([1, 2] * 3 + [None], dtype=dtype)})
    assert predicted(bnspark.fit(GRAPH, frame), frame).tolist() == [1, 2] * 3 + [1]


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [([1, 9], {"cuts": "y=5"}, None), ([1, 9], {"map": {"y": {1: 0}}}, ["0", "9"])],
)
def test_bins_and_mapped_states_stay_text(values, options, expected):
    model = bnspark.fit(GRAPH, cases_with(values), **options).model
    assert predicted(model).to_pylist()[:2] == (expected or list(model["y"].states))


def test_hidden_states_and_those_that_the_type_cannot_hold_stay_text():
    assert predicted(bnspark.fit("[y][x|y]", cases_with([0, 1]), hidden="y=2")).type == pa.string()
    network = {"variables": [{"name": "x"}, {"name": "y", "states": ["0", "1", "2+"], "parents": ["x"]}]}
    assert predicted(bnspark.fit(network, cases_with([0, 1]))).to_pylist()[:2] == ["0", "1"]


@pytest.mark.parametrize(("texts", "values"), [("0 1", [0, 1]), ("False True", [False, True]), ("01 02", ["01", "02"])])
def test_a_fit_on_a_text_file(texts, values, tmp_path):
    cases_with(texts.split()).to_pandas().to_csv(tmp_path / "cases.csv", index=False)
    model = bnspark.fit(GRAPH, tmp_path / "cases.csv", engine="local")
    assert predicted(model).equals(cases_with(values)["y"])
    bnspark.predict(model, tmp_path / "cases.csv", target="y", out=tmp_path / "out", engine="local")
    written = pq.read_table(tmp_path / "out")
    assert written["y_prediction"].equals(written["y"])


def test_an_update_keeps_the_type_and_an_average_unifies_it():
    small, wide, text = (
        bnspark.fit(GRAPH, cases_with([0, 1]).cast(pa.schema({"x": "string", "y": own})))
        for own in ("int8", "int64", "string")
    )
    assert predicted(bnspark.update(small, cases_with([0.0, 1.0]), batch_id="2")).type == pa.int8()
    assert predicted([small, wide]).type == pa.int64()
    assert predicted([small, text]).type == pa.string()


def test_an_impossible_case_is_null():
    model = bnspark.fit(GRAPH, cases_with([False, True]), virtual_count=1).model
    model = model.with_variables([model["x"].with_table([[1, 0]])])
    found = bnspark.predict(model, pandas.DataFrame({"x": ["a", "b"]}), target="y", probability_columns=True)
    assert found["y_prediction"].equals(pandas.Series([False, None], dtype="boolean"))
    assert_allclose(found["y_probability_true"], [1 / 5, float("nan")])


def with_states(*states):
    return {"variables": [{"name": "y", "states": states, "table": [1 / len(states)] * len(states)}]}


def test_probability_columns_have_safe_names():
    names = {"<5": "lt_5", ">=5": "ge_5", "-1": "minus_1", "1": "1", "1.5": "1_5", "A+": "A_plus", "A-": "A_minus"}
    names |= {"10-20": "10_20", "dark `red`": "dark_red", "blå": "blå", "%": "percent_sign"}
    found = bnspark.predict(with_states(*names), pa.table({"id": [1]}), target="y", probability_columns=True)
    assert found.column_names[3:] == [f"y_probability_{name}" for name in names.values()]


@pytest.mark.parametrize(
    ("states", "column", "message"),
    [(["a b", "A.b"], "id", "two new columns"), (["a", "b"], "Y_probability_a", "already have")],
)
def test_probability_columns_that_clash(states, column, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.predict(with_states(*states), pa.table({column: [1]}), target="y", probability_columns=True)
