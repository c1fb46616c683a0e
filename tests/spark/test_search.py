"""The search with missing values, on Spark."""

import pytest

import bnspark
from tests.support.cases import write
from tests.support.neighbours import assert_no_change_gains, random_gaps


@pytest.mark.parametrize(("iterate", "variables"), [("driver", 5), ("spark", 3)])
def test_no_single_change_raises_the_score(spark, tmp_path, iterate, variables):
    cases = random_gaps(6, variables, 600)
    for part in range(2):
        write(tmp_path / f"{part}.parquet", cases[part * 300 : part * 300 + 300])
    result = bnspark.structure(spark.read.parquet(str(tmp_path)), scan="spark", iterate=iterate)
    assert result.run["arcs"]
    assert_no_change_gains(result, cases)
