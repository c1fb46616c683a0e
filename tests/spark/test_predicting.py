"""Predictions and scores through Spark."""

import datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from chispa import assert_approx_df_equality, assert_df_equality
from pyspark.sql import functions as sql

import bnspark
from tests.api.test_predict import PAIR
from tests.api.test_predict import TestFiles as _Files
from tests.prediction.test_draws import with_moments
from tests.support.cases import assert_same_tables
from tests.support.oracle import grid

pytestmark = pytest.mark.usefixtures("spark")

SCHEMA = "A tinyint, `b` string, `a.b` timestamp, `x y` array<decimal(5, 2)>"
ROWS = [(a, b, datetime.datetime(9999, 1, 2, 3), [Decimal("1.5")]) for a, b in [(1, "y"), (None, "y"), (1, "?")]]


class TestFiles(_Files):
    WAY = {}  # noqa: RUF012


def test_a_dataframe_passes_through_without_a_shuffle(spark, capsys):
    frame = spark.createDataFrame(ROWS, SCHEMA)
    found = bnspark.predict(PAIR, frame, target="C")
    assert_df_equality(found.drop("C_prediction", "C_probability"), frame)
    expected = spark.createDataFrame([(None, None), ("true", 0.8), ("false", 0.1)], "C_prediction string, p double")
    assert_approx_df_equality(
        found.select("C_prediction", sql.col("C_probability")["true"].alias("p")), expected, 1e-12
    )
    found.explain()
    assert "Exchange" not in capsys.readouterr().out
    imputed = bnspark.predict(PAIR, frame, target="C", impute=True).select("A", "b")
    assert_df_equality(imputed, spark.createDataFrame([(1, "y"), (2, "y"), (1, "x")], "A tinyint, b string"))


def test_draws_share_their_tables_between_partitions_and_nothing_else(spark, tmp_path):
    model = with_moments(bnspark.fit("[X]", pa.table({"X": [1.0, 2, 3, 11, 12, 13]}), cuts="X=10").model)
    frame = spark.range(4_000, numPartitions=2).select("id", sql.lit(None).cast("double").alias("X"))
    bnspark.predict(model, frame, impute=True, draws=8, out=tmp_path / "out")
    returned = bnspark.predict(model, frame, impute=True, draws=8).toPandas()
    for found in (returned, pq.read_table(tmp_path / "out").to_pandas()):
        assert found["X"].nunique() == len(found) == 8 * 4_000
        shares = (found["X"] < 10).groupby([found["draw"], found["id"] < 2_000]).mean().unstack()
        assert (shares[True] - shares[False]).abs().max() < 0.06 < shares[True].std()


def test_it_is_lazy(spark):
    found = bnspark.predict(PAIR, spark.createDataFrame([(1, "z")], "A int, B string"), target="C")
    with pytest.raises(Exception, match="fits no state"):
        found.collect()


def test_a_stream(spark, tmp_path):
    spark.createDataFrame(ROWS, SCHEMA).write.parquet(str(tmp_path / "in"))
    stream = bnspark.predict(PAIR, spark.readStream.schema(SCHEMA).parquet(str(tmp_path / "in")), target="C")
    writer = stream.writeStream.trigger(availableNow=True).option("checkpointLocation", str(tmp_path / "state"))
    writer.start(str(tmp_path / "out"), "parquet").awaitTermination()
    found = spark.read.parquet(str(tmp_path / "out"))
    assert {row.C_prediction for row in found.collect()} == {None, "true", "false"}


@pytest.mark.parametrize("from_path", [True, False])
def test_spark_reads_back_its_own_types(spark, tmp_path, from_path):
    (frame := spark.createDataFrame(ROWS, SCHEMA)).write.parquet(str(tmp_path / "in"))
    bnspark.predict(PAIR, tmp_path / "in" if from_path else frame, target="C", out=tmp_path / "out")
    found = spark.read.parquet(str(tmp_path / "out")).drop("C_prediction", "C_probability")
    assert dict(found.dtypes)["a.b"] == "timestamp"
    assert sorted(map(str, found.collect())) == sorted(map(str, frame.collect()))


@pytest.mark.parametrize("as_table", [False, True])
def test_the_files_behind_a_dataframe_or_a_table_are_never_replaced(spark, tmp_path, as_table):
    bnspark.predict(PAIR, bnspark.sample(PAIR, 5), target="C", out=tmp_path / "my out")
    before = sorted((tmp_path / "my out").iterdir())
    frame = spark.read.parquet(str(tmp_path / "my out")).select("A", "B").limit(2)
    frame.createOrReplaceTempView("earlier")
    cases = {"table": "earlier"} if as_table else {"cases": frame}
    with pytest.raises(bnspark.InputError, match="holds the cases"):
        bnspark.predict(PAIR, target="C", out=tmp_path / "my out", overwrite=True, **cases)
    assert sorted((tmp_path / "my out").iterdir()) == before


def test_paths_may_start_with_a_bracket(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bnspark.sample(PAIR, 30, out="[2024] cases")
    cases = str(tmp_path / "[2024] cases")
    assert bnspark.fit(PAIR, cases, scratch="[my] scratch", out="[a] model").run["cases"] == 30
    assert bnspark.predict("[a] model", cases, target="C", out="[new]")["cases"] == 30


def test_early_dates_are_read_back_where_spark_asks_for_a_files_calendar(spark, tmp_path):
    cases = pa.table({"A": [1], "B": ["x"], "day": [datetime.date(1, 1, 1)]})
    bnspark.predict(PAIR, cases, target="C", out=tmp_path / "out")
    found = spark.read.option("datetimeRebaseMode", "EXCEPTION").parquet(str(tmp_path / "out"))
    assert found.first().day == datetime.date(1, 1, 1)


def test_scores_equal_the_local_ones(spark):
    cases = bnspark.sample(PAIR, 300, missing_rate=0.2)
    frame = spark.createDataFrame(cases.to_pylist(), "A string, B string, C string").coalesce(1)
    for options in ({}, {"folds": 2}):
        on_spark, local = (bnspark.evaluate(PAIR, each, target="B", **options)["models"][0] for each in (frame, cases))
        for key in ("log_likelihood", "accuracy", "auc"):
            assert on_spark[key] == pytest.approx(local[key])


def test_sampled_fragments_give_the_local_model(spark):
    cases = bnspark.sample(grid(5), 40, missing_rate=0.8)
    frame = spark.createDataFrame(cases.to_pylist(), ", ".join(f"`{name}` string" for name in cases.column_names))
    options = {"max_cells": 100, "max_iter": 2, "sweeps": 2}
    on_spark = bnspark.fit(grid(5), frame, scan="spark", iterate="spark", **options)
    assert on_spark.run["sampled_share"] > 0
    assert_same_tables(on_spark.model, bnspark.fit(grid(5), cases, **options).model)


def test_the_files_behind_a_cached_dataframe_are_never_replaced(spark, tmp_path):
    if "connect" in type(spark).__module__:
        pytest.skip("Spark Connect does not tell the files behind a cache.")
    bnspark.predict(PAIR, bnspark.sample(PAIR, 5), target="C", out=tmp_path / "my out")
    cached = spark.read.parquet(str(tmp_path / "my out")).cache()
    with pytest.raises(bnspark.InputError, match="holds the cases"):
        bnspark.predict(PAIR, cached.select("A", "B"), target="C", out=tmp_path / "my out", overwrite=True)
    cached.unpersist()


def test_a_list_of_files_and_the_type_of_their_column(spark, tmp_path):
    paths = [tmp_path / "day=1" / "a.parquet", tmp_path / "day=2" / "b.parquet", tmp_path / "day=2" / "c.parquet"]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"x": ["a", "b"], "y": pa.array([0, 200], pa.uint8())}), path)
    for options in ({}, {"scan": "spark"}, {"where": "day > '0'"}, {"read_option": "mergeSchema=true"}):
        model = bnspark.fit("[x][y|x]", [*paths[:2], paths[0]], **options).model
        assert model["y"].counts.tolist() == [[2, 0], [0, 2]]
    model = bnspark.fit("[x][y|x]", paths, engine="local")
    found = bnspark.predict(model, spark.read.parquet(str(paths[0])), target="y")
    assert [row.y_prediction for row in found.collect()] == [0, 200]
