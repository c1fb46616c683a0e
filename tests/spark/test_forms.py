"""Forms, the learned prior and an expert's zeros give the same model on Spark as without it."""

import pytest
from numpy.testing import assert_allclose

import bnspark
from tests.conditionals.test_wide import make_many_parents, name_graph
from tests.support.cases import assert_same_tables, write
from tests.training.test_zeros import CASES, COURSE

pytestmark = pytest.mark.usefixtures("spark")


def test_a_wide_variable(tmp_path):
    truth, _ = make_many_parents("logistic", 20)
    for part in range(2):
        write(tmp_path / f"{part}.parquet", bnspark.sample(truth, 300, missing_rate=0.05, seed=part))
    options = {"form": "Y=logistic", "tol": 1e-2}
    on_spark, local = (bnspark.fit(name_graph(truth), tmp_path, engine=own, **options) for own in ("spark", "local"))
    assert on_spark.model.wide == ("Y",)
    assert_allclose(on_spark.model["Y"].terms, local.model["Y"].terms, atol=1e-8)


def test_a_narrow_one_beside_a_zero_that_is_freed(tmp_path):
    write(tmp_path / "0.parquet", CASES)
    write(tmp_path / "1.parquet", {"Y1": ["dead", "ill"], "Y2": [None, "ill"], "Y3": ["ill", "ill"]})
    options = {"form": "Y1=logistic", "tol": 1e-2}
    on_spark = bnspark.fit(COURSE, tmp_path, scan="spark", iterate="spark", **options)
    local = bnspark.fit(COURSE, tmp_path, engine="local", **options)
    assert len(on_spark.run["freed_zeros"]) == 1
    assert_same_tables(on_spark.model, local.model, 1e-7)
