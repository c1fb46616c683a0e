"""What can go wrong inside one session, on the required path."""

import os
import shutil
from importlib import import_module

import pytest

import bnspark
from bnspark.spark.session import is_connect
from bnspark.training import blocks, data, e_step
from tests.api.test_update import TestGrowingTable as _GrowingTable
from tests.support.cases import assert_same_tables, write
from tests.support.faults import before_iteration, failing_at
from tests.support.public import ROOT

GRASS = ROOT / "conf" / "wet-grass.toml"
REQUIRED = {"scan": "spark", "iterate": "spark", "tol": 1e-2}

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture
def cases(tmp_path):
    for part in range(2):
        write(tmp_path / "cases" / f"{part}.parquet", bnspark.sample(GRASS, 400, missing_rate=0.2, seed=part))
    return tmp_path / "cases"


@pytest.fixture
def undisturbed(cases):
    return bnspark.fit(GRASS, cases, engine="local", tol=REQUIRED["tol"]).model


@pytest.fixture
def context(spark):
    if is_connect(spark):
        pytest.skip("a Spark Connect client cannot see the server's jobs and blocks")
    return spark.sparkContext


class TestGrowingTable(_GrowingTable):
    """Only what depends on Spark's listing and reading."""

    WAY = {"scan": "spark"}  # noqa: RUF012
    test_rewritten_files_are_refused = test_a_batch_that_was_taken_in_does_not_hide_a_late_file = None
    test_a_late_file_does_not_fade_the_model_again = None


def test_a_resume_reads_the_scratch_and_not_the_cases(cases, undisturbed, tmp_path, monkeypatch):
    options = {"out": tmp_path / "out", "scratch": tmp_path / "scratch [1]", **REQUIRED}
    monkeypatch.setattr("bnspark.spark.engine.InCache", None)
    with failing_at(3), pytest.raises(KeyboardInterrupt):
        bnspark.fit(GRASS, cases, **options)
    monkeypatch.setattr(data, "_split_partition", lambda *_: 1 / 0)
    monkeypatch.setattr(blocks, "make_blocks", lambda *_: 1 / 0)
    result = bnspark.fit(GRASS, cases, **options)
    assert result.run["resumed"]
    assert_same_tables(result.model, undisturbed, 1e-6)
    assert not list(options["scratch"].iterdir())


def test_with_scratch_the_cases_may_go_during_the_run(spark, cases, undisturbed, tmp_path):
    with before_iteration(2, lambda: shutil.rmtree(cases)):
        result = bnspark.fit(GRASS, spark.read.parquet(str(cases)), scratch=tmp_path / "scratch", **REQUIRED)
    assert_same_tables(result.model, undisturbed, 1e-6)


def test_fragments_that_are_computed_again_from_changed_cases_are_an_error(context, spark, tmp_path):
    (value := tmp_path / "value").write_text("x")

    def rows(batches):  # The same total, and the same cells missing, whatever the value.
        import pyarrow as pa

        for _ in batches:
            yield pa.record_batch([[None, "a", "b"], [value.read_text(), "x", "y"]], ["A", "B"])

    def lose_all_and_change():
        value.write_text("y")
        for kept in context._jsc.getPersistentRDDs().values():
            kept.unpersist(True)
        for shuffle in range(context._jsc.sc().newShuffleId()):
            context._jsc.sc().cleaner().get().doCleanupShuffle(shuffle, True)

    frame = spark.range(1, numPartitions=1).mapInArrow(rows, "A string, B string")
    with before_iteration(2, lose_all_and_change), pytest.raises(bnspark.RunError, match="cases changed"):
        bnspark.fit("[A][B|A]", frame, **REQUIRED)


@pytest.mark.parametrize("fault", ["exception", "death"])
def test_a_task_that_fails_once_is_counted_once(cases, undisturbed, tmp_path, monkeypatch, fault):
    def once(module, name):
        def disturbed(*arguments):
            result = getattr(import_module(module), name)(*arguments)  # In a worker, this is the real one.
            result = result if name == "infer_partition" else list(result)
            if not (tmp_path / f"_{name}").exists():
                (tmp_path / f"_{name}").touch()
                os._exit(1) if fault == "death" else 1 / 0
            return result

        return disturbed

    for module, name in ((data, "_split_partition"), (blocks, "make_blocks"), (e_step, "infer_partition")):
        monkeypatch.setattr(module, name, once(module.__name__, name))
    assert_same_tables(bnspark.fit(GRASS, cases, **REQUIRED).model, undisturbed, 1e-6)
    assert len(list(tmp_path.glob("_*"))) == 3


def test_a_task_that_always_fails_gives_a_short_error_without_credentials(cases, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError("no way into s3://key:hunter22@bucket with opensesame")

    monkeypatch.setattr(data, "_split_partition", refuse)
    with pytest.raises(bnspark.RunError, match="no way into") as failure:
        bnspark.fit(GRASS, cases, out=tmp_path / "out", read_option="password=opensesame")
    for text in (str(failure.value), (tmp_path / "out" / "run.json").read_text()):
        assert not any(each in text for each in ("hunter22", "opensesame", "at org.apache"))


def test_jobs_are_described_and_iterations_leave_nothing_behind(context, cases):
    def live():
        """The cached frames, and the files that hold Python's broadcasts."""
        return len(context._jsc.getPersistentRDDs()), len(list(os.scandir(context._temp_dir)))

    seen = []
    context.setJobDescription("the caller's")
    with before_iteration(2, lambda: seen.append(live())), before_iteration(12, lambda: seen.append(live())):
        bnspark.fit(GRASS, cases, **(REQUIRED | {"tol": 0, "max_iter": 12, "textbook": True}))
    assert seen[0] == seen[1]
    assert context.getLocalProperty("spark.job.description") == "the caller's"
    jobs = context._jsc.sc().statusStore().jobsList(None)
    described = {jobs.apply(place).description().toString() for place in range(jobs.size())}
    assert {"Some(Counting the cases)", "Some(EM iteration 11)"} <= described


def test_cases_on_an_object_store_are_read_by_the_executors(s3):
    bnspark.sample(GRASS, 300, missing_rate=0.2, out=s3("cases"), engine="spark")
    result = bnspark.fit(GRASS, s3("cases"), out=s3("model"))
    assert result.run["path"]["scan"] == "arrow"
    assert_same_tables(result.model, bnspark.fit(GRASS, bnspark.sample(GRASS, 300, missing_rate=0.2)).model)
    with pytest.raises(bnspark.InputError, match='scan="spark" needs a connector'):
        bnspark.fit(GRASS, s3("cases"), scan="spark")


def test_files_that_were_read_through_a_dataframe_or_a_condition_are_not_counted_again(spark, tmp_path):
    write(tmp_path / "table" / "old.parquet", {"X": ["h", "t"], "day": [1, 1]})
    by_frame, by_path = (bnspark.fit("[X]", each) for each in (spark.read.parquet(str(tmp_path / "table")), tmp_path))
    write(tmp_path / "table" / "new.parquet", {"X": ["h", "h"], "day": [2, 3]})
    with pytest.raises(bnspark.InputError, match=r"read in part.*old\.parquet"):
        bnspark.update(by_frame, tmp_path / "table")
    for day in (2, 3):
        by_path = bnspark.update(by_path, tmp_path / "table", where=f"day IN (1, {day})", batch_id=day)
    assert by_path.model["X"].counts.tolist() == [[3, 1]]


def test_json_lines_grow_too(tmp_path):
    for day in range(2):
        (tmp_path / "table" / f"day=0{day}").mkdir(parents=True)
        (tmp_path / "table" / f"day=0{day}" / "part.jsonl").write_text('{"X": "h"}\n{"X": "t"}\n' + '{"X": "h"}' * day)
        model = bnspark.update(tmp_path / "m", tmp_path / "table") if day else None
        model = model or bnspark.fit("[X]", tmp_path / "table", out=tmp_path / "m")
    assert model.model["X"].counts.tolist() == [[3, 2]]
