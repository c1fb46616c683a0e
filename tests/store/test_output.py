"""The output folder across runs that succeed, stop and fail."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress

import pytest

import bnspark
from bnspark import formats
from tests.support.cases import PREGNANCY, PREGNANCY_CASES, assert_same_tables, table, write
from tests.support.faults import before_iteration

FOREIGN = [
    '{"layers": 3}',
    '{"status": "ok", "run_id": "7", "started": "today", "variables": ["x"], "format_version": 1}',
    '{"variables": [{"name": "A"}]}',
    '{"epoch": 1}\n{"epoch": 2}\n',
    "status: ok",
    "null",
]


@pytest.fixture
def fit(tmp_path):
    write(tmp_path / "cases.parquet", PREGNANCY_CASES)
    return lambda **options: bnspark.fit(
        PREGNANCY, tmp_path / "cases.parquet", **({"out": tmp_path / "out", "engine": "local"} | options)
    )


def record(tmp_path):
    return json.loads((tmp_path / "out" / "run.json").read_text())


def test_both_files_describe_the_run(fit, tmp_path):
    result = fit()
    run, model = record(tmp_path), json.loads((tmp_path / "out" / "model.json").read_text())
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["model.json", "run.json"]
    assert (run["status"], run["cases"], run["missing"]) == ("converged", 5, {"Pr": 2, "Bt": 0, "Ut": 2})
    assert run["seconds"]["total"] >= run["seconds"]["read"] + run["seconds"]["iterate"] > 0
    assert len(run["trace"]) == run["iterations"]
    assert (model["format_version"], model["run"]["run_id"]) == (1, run["run_id"])
    assert set(model["variables"][1]) == {"name", "states", "parents", "table", "counts", "prior"}
    assert_same_tables(bnspark.load(tmp_path / "out"), result.model, 0)


def test_the_same_command_finds_its_model_and_another_is_refused(fit, tmp_path):
    first = fit()
    assert fit(overwrite=True).run["reused"] == first.run["run_id"]
    assert fit().run["reused"] == first.run["run_id"] != record(tmp_path)["run_id"]
    with pytest.raises(bnspark.InputError, match="overwrite=True"):
        fit(estimate="ml")
    write(tmp_path / "cases.parquet", PREGNANCY_CASES[:4])
    with pytest.raises(bnspark.InputError, match="overwrite=True"):
        fit()
    assert fit(overwrite=True).run["cases"] == 4


def test_the_same_command_goes_on_after_the_iteration_limit(fit):
    options = {"textbook": True, "init": "uniform"}
    assert fit(max_iter=2, **options).status == "max_iterations"
    assert_same_tables(fit(max_iter=2, **options).model, fit(max_iter=4, out=None, **options).model, 1e-12)
    assert fit(**options).converged


def test_a_file_that_changes_under_the_same_size_and_time_is_another_input(tmp_path):
    options = {"cases": tmp_path / "cases.csv", "out": tmp_path / "out", "engine": "local", "overwrite": True}
    for value in "ab":
        options["cases"].write_text(f"X\n{value}\n")
        os.utime(options["cases"], (0, 0))
        assert bnspark.fit("[X]", **options).model["X"].states == (value,)


@pytest.mark.parametrize("overwrite", [False, True])
def test_of_two_runs_the_earlier_does_not_replace_the_laters_model_or_record(fit, tmp_path, overwrite):
    later = []
    with (
        before_iteration(1, lambda: later.append(bnspark.fit("[Bt]", PREGNANCY_CASES, out=tmp_path / "out"))),
        pytest.raises(bnspark.RefusedError, match="another run"),
    ):
        fit(overwrite=overwrite)
    assert record(tmp_path)["run_id"] == bnspark.load(tmp_path / "out").run["run_id"] == later[0].run["run_id"]


def test_runs_at_once_leave_a_model_and_record_of_one_of_them(fit, tmp_path):
    def attempt(count):
        with suppress(bnspark.RefusedError):
            return fit(virtual_count=count, overwrite=True).run["run_id"]

    with ThreadPoolExecutor(6) as pool:
        succeeded = set(pool.map(attempt, range(1, 13)))
    assert record(tmp_path)["run_id"] == bnspark.load(tmp_path / "out").run["run_id"] in succeeded


def test_an_output_that_stops_being_writable_keeps_its_model(fit, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    earlier = fit().model
    with (
        before_iteration(2, lambda: monkeypatch.setattr(os, "fsync", full_disk)),
        pytest.raises(bnspark.InputError, match=r"model\.json cannot be written: No space"),
    ):
        fit(estimate="ml", overwrite=True)
    assert_same_tables(bnspark.load(tmp_path / "out"), earlier, 0)
    assert record(tmp_path)["status"] != "converged"


def test_overwriting_leaves_other_files(fit, tmp_path):
    theirs = [write(tmp_path / "out" / name, PREGNANCY_CASES) for name in ("notes", "checkpoints/theirs.npz")]
    fit()
    fit(estimate="ml", overwrite=True)
    assert all(path.exists() for path in theirs)


@pytest.mark.parametrize("text", FOREIGN)
@pytest.mark.parametrize("name", ["model.json", "run.json", "checkpoints"])
def test_a_file_of_anothers_with_one_of_our_names_is_kept(fit, tmp_path, name, text):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text(text)
    with pytest.raises(bnspark.InputError, match="not written by bnspark") if "." in name else nullcontext():
        fit(overwrite=True)
    assert (tmp_path / "out" / name).read_text() == text


@pytest.mark.parametrize("name", ["model.json", "run.json"])
def test_such_a_file_that_comes_during_the_run_is_kept(fit, tmp_path, name):
    with (
        before_iteration(1, lambda: (tmp_path / "out" / name).write_text("[1]")),
        pytest.raises(bnspark.InputError, match="not written by bnspark"),
    ):
        fit(overwrite=True)
    assert (tmp_path / "out" / name).read_text() == "[1]"


def test_a_file_is_replaced_through_its_link_and_keeps_its_mode(tmp_path):
    (tmp_path / "private.json").touch(0o600)
    (tmp_path / "link.json").symlink_to("private.json")
    bnspark.convert(PREGNANCY, tmp_path / "link.json", overwrite=True)
    assert bnspark.load(tmp_path / "private.json").names == ("Pr", "Bt", "Ut")
    assert (tmp_path / "private.json").stat().st_mode & 0o777 == 0o600


def test_a_failure_is_recorded_and_leaves_the_last_model(fit, tmp_path):
    fit()
    before = (tmp_path / "out" / "model.json").read_bytes()
    write(tmp_path / "cases.parquet", table("Pr Bt Ut", "maybe pos pos"))
    with pytest.raises(bnspark.InputError):
        fit(overwrite=True)
    assert (record(tmp_path)["status"], '"maybe"' in record(tmp_path)["message"]) == ("failed", True)
    assert (tmp_path / "out" / "model.json").read_bytes() == before


def test_a_crash_while_writing_leaves_no_model(fit, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "encode", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        fit()
    assert [path.name for path in (tmp_path / "out").glob("*.json")] == ["run.json"]
    assert record(tmp_path)["status"] == "failed"


def test_inputs_are_never_replaced(fit, tmp_path):
    with pytest.raises(bnspark.InputError, match="among the cases"):
        bnspark.fit(PREGNANCY, tmp_path, out=tmp_path / "out", overwrite=True)
    with pytest.raises(bnspark.InputError, match="among the cases"):
        bnspark.fit(PREGNANCY, tmp_path / "*", out=tmp_path / "out")
    bnspark.load(PREGNANCY).save(tmp_path / "out" / "model.json")
    with pytest.raises(bnspark.InputError, match="would replace the network"):
        bnspark.fit(tmp_path / "out" / "model.json", PREGNANCY_CASES, out=tmp_path / "out", overwrite=True)


def test_an_output_that_cannot_be_written_is_refused(fit, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(bnspark.InputError, match="cannot be written"):
        fit(out=tmp_path / "file" / "out")
