"""The Parquet tests again, through each of Spark's scans, and DataFrames."""

import pyarrow.parquet as pq
import pytest
from chispa import assert_df_equality
from numpy.testing import assert_allclose
from pyspark.sql import functions as sql

import bnspark
from tests.sources.test_formats import TestFormats as TestFormats
from tests.sources.test_parquet import NET
from tests.sources.test_parquet import TestParquet as TestParquet
from tests.support.cases import network


@pytest.fixture(params=["spark", "arrow"])
def fit(request, spark):
    return lambda graph, path, **options: bnspark.fit(graph, path, scan=request.param, **options)


def test_a_dataframe_of_every_type(spark):
    rows = [("x", 1, True, 1.0, 2, [1]), ("y", 2, False, float("nan"), 2, []), (None, None, None, None, 3, None)]
    frame = spark.createDataFrame(rows, "s string, i tinyint, b boolean, f double, w long, other array<int>")
    frame = frame.selectExpr("*", "now() AS `when`", "named_struct('at', now()) AS nested")
    states = {"s": ["y", "x"], "i": ["1", "2", "300"], "b": ["False", "True"], "f": ["0", "1"]}
    result = bnspark.fit(network(*({"name": n, "states": s} for n, s in states.items())), frame, frequency_weight="w")
    assert [each.counts.tolist() for each in result.model] == [[[2, 2]], [[2, 2, 0]], [[2, 2]], [[0, 2]]]
    assert result.run["path"]["scan"] == "spark"
    assert [each.states for each in bnspark.fit("[s][i][b][f]", frame).model] == [
        ("x", "y"),
        ("1", "2"),
        ("false", "true"),
        ("1",),
    ]


def test_other_spellings_and_filters_in_a_dataframe(spark):
    frame = spark.createDataFrame([(1, " X "), (2, "y"), (2, "?"), (9, "z")], "A int, b string")
    assert_allclose(bnspark.fit(NET, frame.where("A < 9")).model["B"].counts, [[1, 1]])
    with pytest.raises(bnspark.InputError, match=r'"9" \(1\)'):
        bnspark.fit(NET, frame)
    with pytest.raises(bnspark.InputError, match="no cases"):
        bnspark.fit(NET, frame.where("A > 9"))
    with pytest.raises(bnspark.InputError, match='scan="arrow" needs a path'):
        bnspark.fit(NET, frame, scan="arrow")


def test_counts_equal_sparks_own_group_by(spark, tmp_path):
    model = network(
        {"name": "A", "states": ["a", "b", "c"], "table": [[0.2, 0.3, 0.5]]},
        {"name": "B", "states": ["x", "y"], "parents": ["A"], "table": [[0.1, 0.9], [0.5, 0.5], [0.7, 0.3]]},
    )
    bnspark.sample(model, 3_000, out=tmp_path / "cases", engine="spark")
    frame = spark.read.parquet(str(tmp_path / "cases"))
    counts = bnspark.fit(model, frame).model["B"].counts
    rows = [(a, b, int(counts[i, j])) for i, a in enumerate("abc") for j, b in enumerate("xy")]
    expected = frame.groupBy("A", "B").agg(sql.count("*").alias("n"))
    assert_df_equality(
        spark.createDataFrame(rows, "A string, B string, n long"), expected, ignore_row_order=True, ignore_nullable=True
    )
    assert pq.read_table(tmp_path / "cases").to_pydict() == bnspark.sample(model, 3_000).to_pydict()
