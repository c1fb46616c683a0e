"""The folders of `predict` and `sample`, beside other people's files and other runs."""

import os
import subprocess
import sys
import threading
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bnspark
from bnspark import uris
from bnspark.local.engine import Workers
from bnspark.prediction.simulation import Simulation
from bnspark.store import leases
from bnspark.store.folders import Folder
from tests.support.cases import network, write
from tests.support.public import ROOT

COIN = network({"name": "X", "states": ["H", "T"], "table": [[0.5, 0.5]]})
SIGNATURE = "Written by bnspark.\n"
OLD_PREDICTIONS = f"part-00000-0000-{'a' * 32}.parquet"
WAITING_RUN = """
import sys
from bnspark.store.folders import Folder
with Folder(sys.argv[1], "sample", False) as folder:
    open(folder.drafts.path("part"), "w").close()
    print(flush=True)
    input()
"""


def sample(out, rows, **options):
    bnspark.sample(COIN, rows, out=out, engine="local", **options)


def predict(out, rows, **options):
    bnspark.predict(COIN, pa.table({"id": range(rows)}), target="X", out=out, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def hidden(folder):
    return sorted(path.name for path in folder.glob(".*"))


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(params=[sample, predict])
def command(request):
    return request.param


@pytest.fixture
def meanwhile(monkeypatch):
    """Do something once, when the next run's tasks have written their files."""
    run = Workers.run

    def arrange(action):
        def disturbed(*arguments):
            monkeypatch.setattr(Workers, "run", run)
            sums = run(*arguments)
            action()
            return sums

        monkeypatch.setattr(Workers, "run", disturbed)

    return arrange


@pytest.mark.parametrize("name", ["part-mine.parquet", "part-00000.parquet", OLD_PREDICTIONS, "_SUCCESS"])
def test_a_file_that_is_not_listed_is_never_replaced(command, out, name):
    command(out, 3)
    write(out / name, {"mine": [1]})
    before = contents(out)
    with pytest.raises(bnspark.InputError, match=f"{name}, which bnspark did not write"):
        command(out, 4, overwrite=True)
    assert contents(out) == before


@pytest.mark.parametrize(("first", "second"), [(sample, predict), (predict, sample)])
def test_one_command_does_not_replace_the_others_output(out, first, second):
    first(out, 3)
    before = contents(out)
    with pytest.raises(bnspark.InputError, match="does not replace"):
        second(out, 4, overwrite=True)
    assert contents(out) == before


def test_files_that_come_during_the_run_stay(command, out, meanwhile, caplog):
    command(out, 3)
    meanwhile(lambda: write(out / "part-mine.parquet", {"mine": [1]}))
    command(out, 4, overwrite=True)
    assert "part-mine.parquet" in caplog.text
    (out / "part-mine.parquet").unlink()
    assert pq.read_table(out).num_rows == 4


def test_the_folder_keeps_its_link_its_mode_and_its_hidden_files(command, out, tmp_path):
    out.mkdir(0o700)
    (out / ".gitignore").write_text("*")
    (tmp_path / "link").symlink_to(out)
    for rows in (3, 4):
        command(tmp_path / "link", rows, overwrite=True)
    assert (tmp_path / "link").is_symlink()
    assert (pq.read_table(out).num_rows, out.stat().st_mode & 0o777, hidden(out)) == (4, 0o700, [".gitignore"])


def test_cases_that_link_to_the_output_are_not_replaced(out, tmp_path):
    predict(out, 3)
    (tmp_path / "cases").mkdir()
    (tmp_path / "cases" / "old.parquet").symlink_to(next(out.glob("part-*")))
    with pytest.raises(bnspark.InputError, match="holds the cases"):
        bnspark.predict(COIN, tmp_path / "cases", target="X", out=out, overwrite=True, engine="local")


@pytest.mark.parametrize(("command", "name"), [(sample, "part-00000.parquet"), (predict, OLD_PREDICTIONS)])
@pytest.mark.parametrize("mine", ["part-00001.parquet", "part-mine.parquet"])
def test_a_folder_with_only_a_signature_is_known_by_its_files_names(out, command, name, mine):
    write(out / name, {"X": ["H"]})
    (out / "_SUCCESS").write_text(SIGNATURE)
    with pytest.raises(bnspark.InputError, match="does not replace"):
        (predict if command is sample else sample)(out, 4, overwrite=True)
    write(out / mine, {"X": ["H"]})
    with pytest.raises(bnspark.InputError, match=f"holds {mine}, which"):
        command(out, 4, overwrite=True)
    (out / mine).unlink()
    command(out, 4, overwrite=True)
    assert pq.read_table(out).num_rows == 4


@pytest.mark.parametrize(("command", "files"), [(sample, [["H", "T"], ["H"]]), (predict, [[]])])
def test_so_is_a_sample_of_several_files_and_a_prediction_of_no_rows(out, command, files):
    for number, values in enumerate(files):
        write(out / f"part-{number:05d}.parquet", {"X": pa.array(values, pa.string())}, row_group_size=1)
    (out / "_SUCCESS").write_text(SIGNATURE)
    command(out, 4, overwrite=True)
    assert pq.read_table(out).num_rows == 4


def test_a_reader_gets_the_old_cases_the_new_ones_or_an_error_wherever_a_run_stops(out, monkeypatch):
    monkeypatch.setattr("bnspark.prediction.simulation._CHUNK_ROWS", (1, 1))  # Two rows a file.
    seen = set()
    for steps in count():
        sample(out, 4, overwrite=True)
        assert (pq.read_table(out).num_rows, len(contents(out))) == (4, 3)
        left = iter(range(steps))
        with monkeypatch.context() as patch:
            for name in ("move", "remove"):
                patch.setattr(uris, name, stopping(getattr(uris, name), left))
            try:
                sample(out, 6, overwrite=True)
                break
            except KeyboardInterrupt:
                pass
        try:
            seen.add(pq.read_table(out).num_rows)
        except pa.ArrowInvalid:
            seen.add("error")
            with pytest.raises(bnspark.InputError, match="INCOMPLETE"):
                bnspark.fit(COIN, out, engine="local")
    assert (seen, pq.read_table(out).num_rows) == ({4, "error"}, 6)


def stopping(function, steps_left):
    def step(*arguments):
        if next(steps_left, None) is None:
            raise KeyboardInterrupt
        function(*arguments)

    return step


def test_a_live_runs_drafts_stay_and_a_killed_runs_are_cleared(out):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WAITING_RUN, out], env=environment, **pipes) as other:
        other.stdout.readline()
        theirs = hidden(out)
        sample(out, 3)
        assert (hidden(out), len(theirs)) == (theirs, 2)
        other.kill()
    sample(out, 4, overwrite=True)
    assert hidden(out) == []


def test_another_machines_drafts_stay_until_its_lease_lapses(out):
    out.mkdir()
    lease = out / f".bnspark-{'0' * 32}-lease"
    lease.write_text("another machine")
    sample(out, 3)
    assert lease.exists()
    os.utime(lease, (1, 1))
    sample(out, 3, overwrite=True)
    assert not lease.exists()


def test_a_run_renews_its_lease(out, monkeypatch):
    monkeypatch.setattr(leases, "RENEWAL_SECONDS", 0.01)
    written = threading.Event()
    with Folder(out, "sample", overwrite=False):
        monkeypatch.setattr(leases, "_write", lambda *_: written.set())
        assert written.wait(60)


def test_without_overwrite_a_run_does_not_replace_one_that_ended_first(command, out, meanwhile):
    meanwhile(lambda: command(out, 3))
    with pytest.raises(bnspark.InputError, match="overwrite=True"):
        command(out, 4)
    assert (pq.read_table(out).num_rows, hidden(out)) == (3, [])


def test_of_two_attempts_at_a_task_only_the_reported_ones_file_is_kept(out, monkeypatch):
    run = Workers.run

    def twice(self, task, inputs):
        sums = run(self, task, inputs)
        monkeypatch.setattr(Simulation, "file", lambda *_: pa.table({"X": ["cut short"]}))
        run(self, task, [iter([0])])
        return sums

    monkeypatch.setattr(Workers, "run", twice)
    sample(out, 3)
    assert (pq.read_table(out).num_rows, hidden(out)) == (3, [])


def test_a_failed_run_leaves_no_folder(out):
    with pytest.raises(bnspark.InputError, match="no state"):
        bnspark.predict(COIN, pa.table({"X": ["edge"]}), log_likelihood=True, out=out)
    assert not out.exists()
