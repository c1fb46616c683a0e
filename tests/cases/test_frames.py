"""Each family of pandas dtypes, read and imputed."""

import io
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bnspark
from tests.support.cases import network
from tests.support.public import public

INTERVALS = [pd.Interval(0, 5), pd.Interval(5, 10)]
ARROW_TEXTS = [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())]
COLUMNS = [
    *((["a", "b"], kind) for kind in (object, "string", "string[pyarrow]", "category", pd.SparseDtype(object))),
    *((["a", "b"], pd.ArrowDtype(kind)) for kind in ARROW_TEXTS),
    *(([1, 2], kind) for kind in (object, "Int8", "UInt64", "Float32", "category", "int64[pyarrow]", "Sparse[float]")),
    *(([0.1, 0.7], kind) for kind in ("float16", "float32", "float64", "Float64", "float[pyarrow]")),
    *(([False, True], kind) for kind in (object, "boolean", "category", "bool[pyarrow]")),
    *((INTERVALS, kind) for kind in (object, "category", "interval")),
    (["a", "b"], None),
    (["3+", 2], object),
    (["3+", 2], "category"),
    ([Decimal("1.5"), Decimal("2.5")], object),
    ([date(2020, 1, 1), date(2020, 1, 2)], object),
]


@pytest.mark.parametrize(("values", "dtype"), COLUMNS, ids=str)
def test_a_gap_is_filled_and_all_else_stays(values, dtype):
    if pa.__version__ < "16" and (str(dtype) == "float16" or "dictionary" in str(dtype)):
        pytest.skip("the oldest pyarrow and pandas cannot compute with this type")
    rare, usual = values
    beside = {"whole": [1, 2, 1, 2], "flag": [True, False, True, True], "small": np.ones(4, np.uint8)}
    cases = pd.DataFrame({"X": pd.Series([rare, usual, None, usual], dtype=dtype), **beside}).set_axis([7, 7, 3, 1])
    before = cases.copy()
    model = bnspark.fit("[X][whole][flag][small]", cases).model
    assert sorted(model["X"].counts[0]) == [1, 2]
    expected = before.assign(X=before["X"].array.take([0, 1, 1, 3]))
    found = bnspark.predict(model, cases, impute=True)
    assert (found["X"].tolist(), str(found["X"].dtype)[:10]) == (expected["X"].tolist(), str(before["X"].dtype)[:10])
    pd.testing.assert_frame_equal(found[list(beside)], before[list(beside)])
    pd.testing.assert_frame_equal(cases, before)


@pytest.mark.parametrize(
    ("states", "column", "filled"),
    [
        (["1", "2"], pd.Series([1, -9]), 2),
        (["1", "2"], pd.Series([1, -9], dtype="Sparse[int]"), 2),
        (["1", "2"], pd.Series([None, None], dtype="Int64"), 2),
        (["1", "2"], pd.Series([np.nan, np.nan]), 2),
        (["no", "yes"], pd.Series([None, None], dtype="boolean"), True),
        (["a", "b"], pd.Series([None, None], dtype="Int64"), "b"),
        (["a", "b"], pd.Series([None, None], dtype="category"), "b"),
        (["a", "b"], pd.Series([None, None], dtype=pd.ArrowDtype(pa.null())), "b"),
        (["1", "2.5"], pd.Series([1, "?"], dtype=object), 2.5),
        (["1", "2.5"], pd.Series([1, None], dtype=object), 2.5),
        (["1", "3+"], pd.Series([1, None], dtype=object), "3+"),
        (["False", "True"], pd.Series([False, "?"], dtype=object), True),
        (["(0, 5]", "(5, 10]"], pd.Series([INTERVALS[0], None], dtype=object), INTERVALS[1]),
        (["(0.0, 5.0]", "(5.0, 10.0]"], pd.Series([INTERVALS[0], None], dtype="interval"), INTERVALS[1]),
    ],
)
def test_a_state_that_the_column_does_not_hold_is_imputed(states, column, filled):
    model = network({"name": "X", "states": states, "table": [[0.1, 0.9]]})
    assert bnspark.predict(model, pd.DataFrame({"X": column}), impute=True, missing=["-9", "?"])["X"][1] == filled


def test_titanic_after_read_csv():
    cases = pd.read_csv(public("cases/titanic_train.csv"))
    model = bnspark.fit("[Pclass][Embarked|Pclass][Survived|Pclass]", cases)
    found = bnspark.predict(model, cases, impute=True)
    pd.testing.assert_frame_equal(found, cases.fillna({"Embarked": "S"}))


def test_one_text_among_many_integers():
    cases = pd.DataFrame({"X": pd.Series([1, 2, 2] * 100_000 + ["3+", None], dtype=object)})
    model = bnspark.fit("[X]", cases).model
    assert (model["X"].states, model["X"].counts.tolist()) == (("1", "2", "3+"), [[100_000, 200_000, 1]])
    assert bnspark.predict(model, cases, impute=True)["X"].tolist() == [*cases["X"][:-1], 2]


@pytest.mark.filterwarnings("ignore::pandas.errors.DtypeWarning")
@pytest.mark.parametrize("states", [("1", "2"), ("01", "02"), ("1.0", "2.50"), ("FALSE", "TRUE")])
def test_a_long_file_that_read_csv_types_piece_by_piece(states):
    rows = "".join(f"{state},0\n" for state in states) * 140_000
    cases = pd.read_csv(io.StringIO(f"X,Y\n,0\n{rows}?,0\n"))
    assert len(set(map(type, cases["X"]))) > 1
    model = bnspark.fit("[X]", cases).model
    assert (model["X"].states, model["X"].counts.tolist()) == (states, [[140_000, 140_000]])
