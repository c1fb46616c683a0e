"""One dict in, one dict out."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas
import pyarrow as pa
import pytest

import bnspark
from tests.support.checks import codes_of, completion, log_likelihood, posterior
from tests.support.forms import TRUTH, logical

MODEL = bnspark.load(TRUTH)


def test_answers_equal_enumeration_on_any_thread():
    codes, table = logical(60)

    def predict(case):
        return bnspark.predict(MODEL, case, target="Flag", impute=True, log_likelihood=True, probability_columns=True)

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(predict, table.to_pylist()))
    for row, (case, found) in enumerate(zip(codes.T, answers, strict=True)):
        assert found["row"] == row
        assert list(found["Flag_probability"].values()) == pytest.approx(posterior(case))
        assert found["Flag_probability_true"] == pytest.approx(posterior(case)[1])
        assert found["log_likelihood"] == pytest.approx(log_likelihood(case))
        for name, code in zip(TRUTH.names, completion(case), strict=True):
            assert codes_of(pa.array([found["Age_imputed" if name == "Age" else name]]), name) == [code]


@pytest.mark.parametrize("rest", [{}, {"Site": None}, {"Site": np.nan}, {"Site": pandas.NA}, {"Site": "?"}])
def test_ways_to_leave_a_value_out(rest):
    case = {"size": np.int64(10), **rest}
    found = bnspark.predict(MODEL, case, target="Flag")
    assert found["Flag_probability"] == pytest.approx({"false": 0.12, "true": 0.88})
    assert list(found) == [*case, "Flag_prediction", "Flag_probability"]


def test_a_target_without_a_key_is_not_withheld():
    table = pa.table({"x": ["a", "b"] * 20, "y": ["u", "v", "u", None] * 10})
    model = bnspark.fit("[x][y|x]", table, informative_missing="y=x").model
    for case in ({"x": "b"}, {"x": "b", "y": None}):
        (row,) = bnspark.predict(model, pa.Table.from_pylist([case]), target="y", log_likelihood=True).to_pylist()
        found = bnspark.predict(model, case, target="y", log_likelihood=True)
        assert found["log_likelihood"] == pytest.approx(row["log_likelihood"])


def test_an_impossible_case():
    model = MODEL.with_variables([MODEL["Site"].with_table([[1, 0]])])
    found = bnspark.predict(model, {"Site": "west"}, target="Flag", impute=True, log_likelihood=True)
    nothing = dict.fromkeys(["Flag_prediction", "Flag_probability", "Age_imputed"])
    assert found == {"Site": "west", **nothing, "log_likelihood": -np.inf}


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"Site": "north"}, "fits no state"),
        ({"Site": ["east"]}, "a dict is one case"),
        ({"site": "east", "SITE": "west"}, "more than one key"),
        ({"Flag_prediction": 1}, "already have"),
    ],
)
def test_a_refusal_does_not_reach_the_next_case(case, message):
    with pytest.raises(bnspark.InputError, match=message):
        bnspark.predict(MODEL, case, target="Flag")
    assert bnspark.predict(MODEL, {"Size": 1}, target="Flag")["Flag_prediction"] == "false"


def test_unknown_values_may_be_missing():
    found = bnspark.predict(MODEL, {"Site": "north"}, target="Size", unknown="missing")
    assert found["Size_probability"]["1"] == pytest.approx(0.35 * 0.7 + 0.65 * 0.08)


def test_a_misspelt_key_is_pointed_out(caplog):
    bnspark.predict(MODEL, {"Color": "white"}, target="Flag")
    assert "Colour" in caplog.text


def test_a_key_may_be_the_name_of_the_variable_instead_of_its_column():
    table = pa.table({"q1": ["a"] * 3 + ["b"], "y": ["u"] * 3 + ["v"]})
    model = bnspark.fit("[x][y|x]", table, column="x=q1", estimate="ml").model
    for case in ({"q1": "b"}, {"x": "b"}):
        assert bnspark.predict(model, case, target="y")["y_probability"] == {"u": 0, "v": 1}


def test_a_row_of_a_float32_column_finds_its_state():
    table = pa.table({"x": pa.array([0.1, 0.1, 0.2], pa.float32()), "y": ["v", "v", "u"]})
    model = bnspark.fit("[x][y|x]", table, estimate="ml").model
    assert bnspark.predict(model, table.to_pylist()[0], target="y")["y_prediction"] == "v"


def test_a_dict_is_not_written(tmp_path):
    with pytest.raises(bnspark.InputError, match="takes no `out`"):
        bnspark.predict(MODEL, {"size": 10}, target="Flag", out=tmp_path / "out")
