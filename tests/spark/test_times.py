"""Spark reads the same dates and timestamps from predictions as from their cases."""

import pytest

import bnspark
from tests.api.test_predict import PAIR

ORDINARY = ["1850-06-01 12:00:00", "2020-07-01 12:00:00.123456", "2050-01-01 00:00:00", None]
EXTREME = ["0001-01-01 00:00:00", "1000-03-01 01:02:03.000004", "1582-10-04 23:00:00", "9999-12-31 23:59:59"]
LEGACY = [f"spark.sql.parquet.{kind}RebaseModeInWrite" for kind in ("datetime", "int96")]


@pytest.fixture
def legacy_calendar(spark):
    for key in LEGACY:
        spark.conf.set(key, "LEGACY")
    yield
    for key in LEGACY:
        spark.conf.unset(key)


@pytest.mark.usefixtures("legacy_calendar")
@pytest.mark.parametrize("engine", ["auto", "local"])
@pytest.mark.parametrize("kind", ["parquet", "orc"])
def test_times_pass_through(spark, tmp_path, kind, engine):
    stamps = ORDINARY if (kind, engine) == ("orc", "local") else ORDINARY + EXTREME
    rows = zip(stamps, EXTREME + ORDINARY, strict=False)
    frame = spark.createDataFrame(list(rows), "stamp string, day string").selectExpr(
        "'1' A",
        "'x' B",
        "timestamp(stamp) instant",
        "date(day) day",
        "cast(stamp as timestamp_ntz) clock",
        "named_struct('instants', array(timestamp(stamp)), 'days', map('k', date(day))) nested",
    )
    frame.coalesce(1).write.save(str(tmp_path / "in"), kind)
    bnspark.predict(PAIR, tmp_path / "in", target="C", out=tmp_path / "out", engine=engine)
    found = spark.read.parquet(str(tmp_path / "out")).select(frame.columns)
    as_text = [f"string({name})" for name in frame.columns]
    assert found.dtypes == frame.dtypes
    assert found.selectExpr(*as_text).collect() == frame.selectExpr(*as_text).collect()
