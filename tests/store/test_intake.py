"""How `update` tells the files that it has taken in from new ones."""

import hashlib
import json
import os
import shutil

import pyarrow as pa
import pytest

import bnspark
from bnspark.sources import inventory
from bnspark.store import stamps
from tests.support.cases import network, table, write

COIN = network({"name": "X", "states": ["h", "t"]})
LONG = 40_000  # Rows of a file that is larger than 64 KB.


def put(path, heads, tails=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("X\n" + "h\n" * heads + "t\n" * tails)
    return path


def fit(cases, **options):
    return bnspark.fit(COIN, cases, engine="local", **options)


def update(model, cases, **options):
    return bnspark.update(model, cases, engine="local", **options)


def counts(result):
    return result.model["X"].counts.tolist()[0]


def refusal(model, cases, **options):
    with pytest.raises(bnspark.InputError) as caught:
        update(model, cases, **options)
    return str(caught.value)


@pytest.fixture
def root(tmp_path):
    return tmp_path / "table"


@pytest.mark.parametrize("options", [{}, {"batch_id": 1}])
def test_the_first_files_compacted_into_the_next_name_are_refused(root, options):
    for part in range(5):
        put(root / f"part-{part}.csv", part, 10 - part)
    model = fit(root)
    for part in range(3):
        (root / f"part-{part}.csv").unlink()
    put(root / "part-5.csv", 3, 27)
    assert "part-0.csv" in refusal(model, root, **options)


def test_a_table_that_has_grown_is_not_taken_for_a_folder_of_one_batch(root):
    model = fit(put(root / "1.csv", 1).parent)
    model = update(model, put(root / "2.csv", 2).parent, batch_id=2)
    shutil.rmtree(root)
    assert "given way" in refusal(model, put(root / "all.csv", 3).parent, batch_id=3)


def test_a_table_that_moves_and_is_compacted_is_refused(root):
    put(root / "1.csv", 1)
    model = fit(put(root / "2.csv", 2).parent)
    shutil.rmtree(root)
    assert "given way" in refusal(model, put(root.with_name("moved") / "all.csv", 3).parent)


@pytest.mark.parametrize("by_copy", [False, True])
def test_a_table_may_move_and_its_file_be_renamed(root, by_copy):
    model, moved = fit(put(root / "a.csv", 600, 400).parent), root.with_name("moved")
    moved.mkdir()
    (shutil.copyfile if by_copy else os.rename)(root / "a.csv", moved / "b.csv")
    shutil.rmtree(root)
    assert counts(update(model, moved)) == [600, 400]


def test_a_copy_of_the_table_counts_once(root):
    put(root / "1.csv", 1)
    model = fit(put(root / "2.csv", 2).parent)
    copy = shutil.copytree(root, root.with_name("copy"))
    assert counts(update(model, copy)) == [3, 0]
    assert "doubtful" in refusal(model, copy, batch_id=1)
    assert counts(update(model, copy, batch_id=1, doubtful="new")) == [6, 0]
    put(copy / "3.csv", 0, 1)
    assert counts(update(model, copy, batch_id=1)) == [3, 1]


@pytest.mark.parametrize("name", ["table/tuesday.csv", "tuesday/monday.csv"])
def test_known_bytes_under_a_new_path_are_what_the_user_says(root, name):
    model = fit(put(root / "monday.csv", 10).parent)
    cases = put(root.parent / name, 10).parent
    assert all(each in refusal(model, cases) for each in (name, "table/monday.csv", "batch_id", 'doubtful="old"'))
    assert counts(update(model, cases, batch_id="tuesday")) == [20, 0]
    assert counts(update(model, cases, doubtful="old")) == [10, 0]


def test_a_rolling_window_whose_new_day_equals_the_expired_one(root):
    put(root / "day=1" / "part.csv", 10)
    put(root / "day=2" / "part.csv", 0, 10)
    model = fit(root)
    shutil.rmtree(root / "day=1")
    put(root / "day=3" / "part.csv", 10)
    assert all(each in refusal(model, root) for each in ("day=1", "day=3", "expired=True", "batch_id"))
    assert counts(update(model, root, expired=True)) == counts(update(model, root, batch_id=3)) == [20, 10]


def test_a_rotated_file_counts_once_and_its_successor_is_new(root):
    model = fit(put(root / "current.csv", 1).parent)
    (root / "current.csv").rename(root / "1.csv")
    put(root / "current.csv", 0, 2)
    assert counts(update(model, root)) == counts(update(model, root, batch_id=1)) == [1, 2]
    model = update(model, root)
    (root / "current.csv").rename(root / "1.csv")
    put(root / "current.csv", 4)
    assert "given way" in refusal(model, root)
    assert counts(update(model, root, expired=True)) == [5, 2]


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_days_without_cases_may_be_alike(root, ending):
    def add(day, heads):
        path = root / f"{day}.{ending}"
        put(path, heads) if ending == "csv" else write(path, table("X", (heads, "h")))

    add(1, 0)
    add(2, 5)
    model = fit(root)
    add(3, 0)
    add(4, 1)
    assert counts(update(model, root)) == [6, 0]


@pytest.mark.parametrize("block", [inventory.BLOCK_BYTES, 30_000])
def test_files_that_differ_only_at_the_start_are_told_apart(root, tmp_path, monkeypatch, block):
    monkeypatch.setattr(inventory, "BLOCK_BYTES", block)
    monkeypatch.setattr(stamps, "_TICK_NANOSECONDS", 0)
    path = put(root / "part.csv", 0, LONG)
    before = path.stat()
    model = fit(root, out=tmp_path / "model")
    assert counts(update(model, put(tmp_path / "next" / "part.csv", 5, LONG - 5).parent)) == [5, 2 * LONG - 5]
    os.utime(put(path, 5, LONG - 5), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "rewritten" in refusal(model, root)
    assert counts(update(model, root, batch_id=1)) == [5, 2 * LONG - 5]
    with pytest.raises(bnspark.InputError, match="different run"):
        fit(root, out=tmp_path / "model")
    put(path, 0, LONG + 1)
    assert "have grown" in refusal(model, root, batch_id=1)


def test_a_file_is_hashed_once_and_only_to_be_taken_in(root, monkeypatch):
    hashed, real = [], inventory.hash_block
    monkeypatch.setattr(inventory, "hash_block", lambda *given: hashed.append(given[1].path) or real(*given))
    monkeypatch.setattr(stamps, "_TICK_NANOSECONDS", 0)
    first, other = put(root / "1.csv", 3, 1), put(root.with_name("other.csv"), 7)
    fit(root, dry_run=True)
    bnspark.diagnose(root, engine="local")
    model = fit(root, out=root.with_name("model"))
    fit(root, out=root.with_name("model"))
    bnspark.evaluate(model, other, engine="local")
    bnspark.predict(model, other, log_likelihood=True, out=root.with_name("predictions"), engine="local")
    second = put(root / "2.csv", 2)
    assert "no_posterior" in bnspark.evaluate(model, root, engine="local")
    update(model, root)
    assert hashed == [str(first), str(second)]


def test_a_model_from_memory_takes_files_only_as_a_new_batch(root):
    model = bnspark.fit(COIN, table("X", (3, "h")))
    put(root / "old" / "1.csv", 3)
    assert "batch_id" in refusal(model, root)
    model = update(model, put(root / "new" / "1.csv", 0, 1).parent, batch_id=1)
    assert counts(update(model, put(root / "new" / "2.csv", 0, 2).parent)) == [3, 3]
    assert "batch_id" in refusal(model, root)


def test_a_model_that_is_reused_counts_only_cases_with_a_value(root, tmp_path):
    write(root / "part.parquet", table("X", "h", "t", (200, "?")))
    fit(root, out=tmp_path / "model")
    with pytest.raises(bnspark.RefusedError, match="2 cases with any value"):
        fit(root, out=tmp_path / "model", min_cases=100)
    assert "reused" in fit(root, out=tmp_path / "model", min_cases=2).run


def test_an_update_that_is_reused_is_still_held_to_its_drift(root, tmp_path):
    model = fit(put(root / "1.csv", 10).parent)
    update(model, put(root / "2.csv", 0, 10).parent, out=tmp_path / "model")
    with pytest.raises(bnspark.RefusedError, match="max_drift"):
        update(model, root, out=tmp_path / "model", max_drift=0.1)


class TestMissingValues:
    @staticmethod
    def cases(seen, unseen):
        return pa.table({"X": ["h", "t"] * (seen // 2) + [None] * unseen, "Y": ["a"] * (seen + unseen)})

    @staticmethod
    def report(model, tmp_path):
        bnspark.report(model, tmp_path / "report.html")
        return (tmp_path / "report.html").read_text()

    @pytest.mark.parametrize(("fade", "share"), [(1, "40"), (0.5, "33")])
    def test_the_report_judges_all_cases_behind_the_model(self, tmp_path, fade, share):
        model = bnspark.update(bnspark.fit("[X][Y]", self.cases(200, 200)), self.cases(100, 0), batch_id=1, fade=fade)
        assert f"Often missing: X ({share}" in self.report(model, tmp_path)

    def test_a_model_without_tallies_is_judged_by_its_record_or_its_counts(self, tmp_path):
        def without_tallies(folder):
            document = json.loads((folder / "model.json").read_text())
            del document["intake"]["cases"], document["intake"]["missing"]
            return document

        bnspark.fit("[X][Y]", self.cases(200, 200), out=tmp_path / "fit")
        bnspark.update(without_tallies(tmp_path / "fit"), self.cases(100, 0), batch_id=1, out=tmp_path / "update")
        assert "Often missing: X (40" in self.report(tmp_path / "update", tmp_path)
        assert "Perhaps often missing: X (up to 40" in self.report(without_tallies(tmp_path / "update"), tmp_path)


class TestStampsOfTheLast64KB:
    """Stored models may know a file by its size, its last 64 KB and, if it is larger than that, its time."""

    @pytest.fixture
    def model(self, root, tmp_path):
        def stamp(path):
            data = path.read_bytes()
            time = f"@{path.stat().st_mtime_ns}" if len(data) > 65_536 else ""
            return f"{len(data)}-{hashlib.sha256(data[-65_536:]).hexdigest()[:24]}{time}"

        files = {str(path): stamp(path) for path in (put(root / "small.csv", 1), put(root / "large.csv", 0, LONG))}
        fit(root, out=tmp_path / "model")
        document = json.loads((tmp_path / "model" / "model.json").read_text())
        sums = {name: document["intake"][name] for name in ("weight", "squared_weight", "whole")}
        put(root / "new.csv", 2)
        return document | {"intake": sums | {"files": files}}

    def test_the_table_may_grow_and_move_and_gets_full_digests(self, model, root):
        assert counts(update(model, root)) == [3, LONG]
        moved = root.rename(root.with_name("moved"))
        result = update(model, moved, batch_id=1)
        os.utime(moved / "large.csv", (0, 0))
        assert counts(update(result, moved)) == [3, LONG]

    @pytest.mark.parametrize("options", [{}, {"batch_id": 1}])
    def test_a_large_file_with_another_time_is_in_doubt(self, model, root, options):
        os.utime(root / "large.csv", (0, 0))
        assert 'doubtful="old"' in refusal(model, root, **options)
        assert counts(update(model, root, doubtful="old", **options)) == [3, LONG]
