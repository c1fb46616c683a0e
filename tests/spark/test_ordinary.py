"""Ordinary tables give on Spark what they give locally."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bnspark
from tests.cases.test_ordinary import customers, states
from tests.support.workbooks import write_survey


def test_columns_are_prepared_alike(spark, tmp_path):
    table = customers(0)
    pq.write_table(table, tmp_path / "cases.parquet")
    expected = bnspark.structure(table, method="tree")
    found = bnspark.structure(spark.read.parquet(str(tmp_path)).repartition(2), method="tree")
    assert found.run["prepared"] == expected.run["prepared"]
    assert states(found) == states(expected)
    for name, moments in expected.model.settings["bin_moments"].items():
        assert found.model.settings["bin_moments"][name] == [pytest.approx(own) for own in moments]


def test_groups_null_states_and_fields(spark, tmp_path):
    values = ["a", "a", "b", None]
    pq.write_table(pa.table({"X": values, "s": [{"y": value} for value in values]}), tmp_path / "cases.parquet")
    options = {"top": ["X=1", "Y=1"], "null_state": ["X=none", "Y=none"], "column": "Y=s.y"}
    for variable in bnspark.fit("[X][Y]", spark.read.parquet(str(tmp_path)), **options).model:
        assert (variable.states, variable.counts.tolist()) == (("a", "none", "other"), [[2, 1, 1]])


@pytest.mark.parametrize("extension", ["sav", "xlsx"])
def test_workbooks(spark, extension, tmp_path):
    path = write_survey(tmp_path / f"survey.{extension}")
    result = bnspark.fit("[Smoker]", path, where="double(Age) < 55", engine="spark")
    assert result.model["Smoker"].counts[0, result.model["Smoker"].states.index("no")] == 2
    assert result.run["cases"] == 3
    bnspark.predict(result, path, impute=True, out=tmp_path / "out", engine="spark")
    assert pq.read_table(tmp_path / "out")["Smoker"].to_pylist() == ["yes", "no", "no", "no"]
