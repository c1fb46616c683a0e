"""Only the files that belong to a table are read, and each once."""

import json

import pytest

import bnspark
from tests.support.cases import network, table, write

COIN = network({"name": "X", "states": ["h", "t"]})


@pytest.fixture
def count():
    return lambda cases: bnspark.fit(COIN, cases, engine="local").run["cases"]


def put(path, rows):
    return write(path, table("X", (rows, "h")))


def log_batch(sink, name, *paths):
    usual = {"isDir": False, "modificationTime": 1, "blockReplication": 1, "blockSize": 1 << 25, "action": "add"}
    entries = ({"path": path.as_uri(), "size": path.stat().st_size} | usual for path in paths)
    (sink / "_spark_metadata").mkdir(exist_ok=True)
    (sink / "_spark_metadata" / name).write_text("\n".join(["v1", *map(json.dumps, entries)]))


class TestCommits:
    def test_a_streaming_sink_has_the_files_of_its_log(self, count, tmp_path):
        first, second, _ = (put(tmp_path / "day=1" / f"part {rows}.parquet", rows) for rows in (1, 2, 4))
        log_batch(tmp_path, "0", first)
        log_batch(tmp_path, "1", second)
        assert count(tmp_path) == count(tmp_path / "day=1") == 3

    def test_databricks_markers_leave_out_what_is_replaced_unfinished_or_of_a_failed_task(self, count, tmp_path):
        old, new, _, _ = (put(tmp_path / f"part-{n}-tid-{tid}-a.parquet", 2**n) for n, tid in enumerate([7, 8, 8, 9]))
        put(tmp_path / "part-4-tid-6-a.parquet", 16)  # Its markers have been vacuumed.
        for tid in (7, 8, 9):
            (tmp_path / f"_started_{tid}").touch()
        (tmp_path / "_committed_7").write_text(json.dumps({"added": [old.name], "removed": []}))
        (tmp_path / "_committed_8").write_text(json.dumps({"added": [new.name], "removed": [old.name]}))
        assert count(tmp_path) == 2 + 16

    def test_a_link_to_a_partition_adds_nothing(self, count, tmp_path):
        put(tmp_path / "day=1" / "part.parquet", 3)
        (tmp_path / "latest").symlink_to(tmp_path / "day=1")
        assert count(tmp_path) == count(tmp_path / "latest") == 3

    def test_a_hive_acid_table_is_refused(self, count, tmp_path):
        put(tmp_path / "day=1" / "base_0000002" / "000000_0", 3)
        put(tmp_path / "day=1" / "delta_0000001_0000001_0000" / "000000_0", 3)
        with pytest.raises(bnspark.InputError, match="day=1 is a Hive ACID table"):
            count(tmp_path)


def test_a_sink_is_read_from_its_last_compacted_log_even_once_moved(count, tmp_path):
    sink = tmp_path / "sink"
    expired, kept, later = (put(sink / f"{rows}.parquet", rows) for rows in (1, 2, 4))
    log_batch(sink, "8", expired)
    log_batch(sink, "9.compact", kept)
    log_batch(sink, "10", later)
    assert count(sink.rename(tmp_path / "moved")) == 6


def test_a_marker_that_cannot_be_read_is_an_error(count, tmp_path):
    put(tmp_path / "part-0-tid-7-a.parquet", 1)
    (tmp_path / "_committed_7").write_text('{"added": ["par')
    with pytest.raises(bnspark.InputError, match="_committed_7"):
        count(tmp_path)


def test_folders_of_dates_are_not_an_acid_table(count, tmp_path):
    put(tmp_path / "base_2024" / "part.parquet", 1)
    put(tmp_path / "delta_20240101_20240131" / "part.parquet", 2)
    assert count(tmp_path) == 3


def test_two_links_to_a_file_outside_are_refused(count, tmp_path):
    (tmp_path / "table").mkdir()
    for name in ("a", "b"):
        (tmp_path / "table" / name).symlink_to(put(tmp_path / "outside.parquet", 1))
    with pytest.raises(bnspark.InputError, match="links to one file"):
        count(tmp_path / "table")
