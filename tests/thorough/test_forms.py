"""One answer for any form of a table that is large enough to pass the real thresholds, and on Spark."""

import zlib
from functools import cache

import pytest

from bnspark.spark.session import session
from tests.support.checks import CHECKS, applies
from tests.support.forms import FORMS, laid_out, logical, parquet_files

logical = cache(logical)
SIZES = [0, 1, 100, 8_191, 8_192, 10_000, 60_000, 251_000]


@pytest.fixture(scope="module")
def spark():
    with session() as started:
        yield started


def run_all(form, rows, seed, folder, checks=CHECKS):
    codes, table = logical(rows)
    cases, options = form(*laid_out(table, seed, folder / "cases", SIZES))
    for name in checks:
        if applies(name, cases):
            of_predict = {key: value for key, value in options.items() if key not in ("scan", "iterate")}
            CHECKS[name](codes, cases, of_predict if name == "predict" else options, folder)


@pytest.mark.parametrize("form", ["arrow, dictionaries", "pandas, numpy", "parquet", "csv"])
def test_a_large_table(form, threads, tmp_path):
    seed = zlib.crc32(form.encode())
    threads(1 + seed % 8)
    run_all(FORMS[form], 330_000, seed, tmp_path)


@pytest.mark.parametrize(("partitions", "rows"), [(1, 120_000), (3, 20_000), (8, 3_000), (4, 1)])
def test_a_spark_dataframe(spark, partitions, rows, tmp_path):
    def form(table, layout):
        folder, _ = parquet_files()(table, layout)
        return spark.read.parquet(str(folder)).repartition(partitions), {}

    run_all(form, rows, partitions, tmp_path, [name for name in CHECKS if name != "structure" or partitions == 3])


@pytest.mark.parametrize("options", [{}, {"scan": "spark", "iterate": "spark"}])
def test_files_through_spark(spark, options, tmp_path):
    run_all(
        parquet_files(**options), 20_000, 0, tmp_path, [name for name in CHECKS if name != "structure" or not options]
    )


def test_a_spark_dataframe_without_rows(spark, tmp_path):
    run_all(
        lambda table, layout: (spark.read.parquet(str(parquet_files()(table, layout)[0])), {}),
        0,
        0,
        tmp_path,
        ["predict"],
    )
