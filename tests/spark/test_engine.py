"""The required path, `--scan spark --iterate spark`, against enumeration; and the shortcuts against it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bnspark
from bnspark import engine as protocol
from bnspark import uris
from bnspark.spark import kept, listing, tasks
from bnspark.spark.session import is_connect
from tests.learning.test_em import GATE
from tests.support.cases import assert_same_tables, table, write
from tests.support.missing import POLL, backup_test, exit_poll
from tests.support.oracle import as_table, enumerated, random_codes, random_network

REQUIRED = {"scan": "spark", "iterate": "spark"}
ONE_STEP = {"textbook": True, "init": "network", "max_iter": 1}


@pytest.fixture(scope="module")
def problem(spark, tmp_path_factory):
    random, folder = np.random.default_rng(4), tmp_path_factory.mktemp("cases")
    truth = random_network(random, zeros=False)
    codes = random_codes(truth, random, 600, 0.3)
    for part in range(3):
        write(folder / f"{part}.parquet", as_table(truth, codes[:, part::3]), row_group_size=70)
    return truth, folder, enumerated(truth, codes)[0]


def assert_counts(result, expected):
    for variable in result.model:
        assert_allclose(variable.counts, expected[variable.name], rtol=1e-9)


@pytest.mark.parametrize("partitions", [1, 5])
def test_an_e_step_equals_enumeration_however_the_cases_are_partitioned(spark, problem, partitions):
    truth, folder, expected = problem
    result = bnspark.fit(truth, spark.read.parquet(str(folder)).repartition(partitions), **REQUIRED, **ONE_STEP)
    assert result.run["path"] == {"engine": "spark", **REQUIRED}
    assert_counts(result, expected)


@pytest.mark.parametrize("iterate", ["spark", "driver"])
def test_many_partitions_and_results_too_large_for_one_job(problem, monkeypatch, iterate):
    truth, folder, expected = problem
    monkeypatch.setattr(protocol, "PARTITION_BYTES", 1_200)
    monkeypatch.setattr(tasks, "CACHE_HEAP_BYTES", 3_000)
    monkeypatch.setattr(kept, "RESULT_BYTES", 6_000)
    assert_counts(bnspark.fit(truth, folder, scan="spark", iterate=iterate, **ONE_STEP), expected)


def test_every_path_converges_to_the_same_model(problem):
    truth, folder, _ = problem
    required = bnspark.fit(truth, folder, **REQUIRED)
    shortcuts = [bnspark.fit(truth, folder, **options) for options in ({}, {"engine": "local"})]
    assert shortcuts[0].run["path"] == {"engine": "spark", "scan": "arrow", "iterate": "driver"}
    for shortcut in shortcuts:
        assert_same_tables(shortcut.model, required.model, 1e-8)
        assert (shortcut.run["fragments"], shortcut.run["missing"]) == (
            required.run["fragments"],
            required.run["missing"],
        )


def test_many_fragments_stay_on_the_executors(problem, monkeypatch):
    monkeypatch.setattr(kept, "DRIVER_BYTES_LOCAL", 100)
    monkeypatch.setattr(kept, "DRIVER_BYTES_A_CORE", 1)
    assert bnspark.fit(problem[0], problem[1], **ONE_STEP).run["path"]["iterate"] == "spark"


def test_files_that_pyarrow_cannot_reach_go_through_spark(problem, monkeypatch):
    truth, folder, expected = problem
    monkeypatch.setattr(listing, "_filesystem", lambda uri: None)
    result = bnspark.fit(truth, folder, **ONE_STEP)
    assert result.run["path"]["scan"] == "spark"
    assert_counts(result, expected)


def test_a_uri_is_read(problem):
    truth, folder, expected = problem
    assert uris.is_uri(folder.as_uri())
    assert_counts(bnspark.fit(truth, folder.as_uri(), **ONE_STEP), expected)


def test_a_call_leaves_its_callers_session_as_it_was(spark, tmp_path):
    settings = spark.sql("SET").collect()
    path = write(tmp_path / "cases.parquet", table("A B Or Copy", "on ? on on", (2, "on ? off on")))
    with pytest.raises(bnspark.InputError, match="2 cases are impossible"):
        bnspark.fit(GATE, path, **REQUIRED)
    bnspark.fit(GATE, path, learn="Or", max_iter=1, **REQUIRED)
    assert spark.sql("SET").collect() == settings
    assert is_connect(spark) or not spark.sparkContext._jsc.getPersistentRDDs()


def test_a_search_that_counts_on_the_executors_finds_the_local_graph(spark):
    cases = bnspark.sample(GATE, 300)
    frame = spark.createDataFrame(cases.to_pylist(), "A string, B string, Or string, Copy string")
    on_spark, local = bnspark.structure(frame, restarts=0, **REQUIRED), bnspark.structure(cases, restarts=0)
    assert on_spark.run["arcs"] == local.run["arcs"]


def test_diagnose_gives_the_same_as_without_spark(spark, tmp_path):
    path = str(write(tmp_path / "cases.parquet", backup_test(3_000)))
    assert bnspark.diagnose(spark.read.parquet(path)) == bnspark.diagnose(path, engine="local")


def test_intervals_and_indicators_give_the_same_on_the_required_path(spark, tmp_path):
    path = write(tmp_path / "cases.parquet", exit_poll(3_000).append_column("w", [[1, 2, 5] * 1_000]))
    options = {"informative_missing": "Vote=Paper", "intervals": True, "sampling_weight": "w"}
    there = bnspark.fit(POLL, path, scan="spark", iterate="spark", scratch=tmp_path / "scratch", **options).model
    for variable in bnspark.fit(POLL, path, engine="local", **options).model:
        assert there[variable.name].lower == pytest.approx(variable.lower, abs=1e-7)
