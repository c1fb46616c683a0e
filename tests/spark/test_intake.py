"""Conditions, commits and digests, where Spark lists and reads the files."""

import gzip
import json
import shutil

import pyarrow as pa
import pyarrow.csv
import pytest

import bnspark
from bnspark.sources import inventory as on_threads
from bnspark.spark import inventory, listing
from tests.store.test_commits import TestCommits as TestCommits
from tests.store.test_commits import log_batch
from tests.support.cases import network, write

COIN = network({"name": "X", "states": ["h", "t"]})

pytestmark = pytest.mark.usefixtures("spark")


@pytest.fixture
def count():
    return lambda cases: bnspark.fit(COIN, cases, scan="spark").run["cases"]


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    cases = pa.table({"X": ["h"] * len(next(iter(columns.values())))} | columns)
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(cases, path)
    elif path.suffix == ".json":
        path.write_text("\n".join(map(json.dumps, cases.to_pylist())))
    else:
        write(path, cases)


def total(result):
    return result.model["X"].counts.sum()


def test_the_same_condition_on_a_growing_table_takes_each_row_once(tmp_path):
    def add(day):
        put(tmp_path / f"{day}.parquet", region=["ANZ", "ANZ", "EU"], day=[day] * 3)

    add(1)
    model = bnspark.fit(COIN, tmp_path, where="region = 'ANZ'")
    for day in (2, 3):
        add(day)
        with pytest.raises(bnspark.InputError, match="fitted under where=\"region = 'ANZ'\""):
            bnspark.update(model, tmp_path)
        model = bnspark.update(model, tmp_path, where="region = 'ANZ'", batch_id=day)
        assert total(model) == 2 * day
    with pytest.raises(bnspark.InputError, match='says nothing of "region"'):
        bnspark.update(model, tmp_path, where="day = 3")
    model = bnspark.update(model, tmp_path, where="true")
    assert total(model) == total(bnspark.update(model, tmp_path)) == 9


@pytest.mark.parametrize("ending", ["parquet", "csv", "json"])
def test_conditions_that_overlap_take_each_row_once(tmp_path, ending):
    put(tmp_path / f"1.{ending}", day=[1, 2, 2, 3, None])
    model = bnspark.fit(COIN, tmp_path, where="day <= 1 -- so far")
    put(tmp_path / f"2.{ending}", day=[1, 3])
    assert total(bnspark.update(model, tmp_path, where="day <= 2 OR day IS NULL")) == 5


def test_a_file_that_is_rewritten_gives_only_rows_that_no_earlier_condition_met(tmp_path):
    put(tmp_path / "all.parquet", day=[1])
    model = bnspark.fit(COIN, tmp_path, where="day = 1")
    put(tmp_path / "all.parquet", day=[1, 2, 2])
    assert total(bnspark.update(model, tmp_path, where="day = 2")) == 3
    with pytest.raises(bnspark.InputError, match="both this `where` and an earlier one"):
        bnspark.update(model, tmp_path, where="day <= 2", batch_id=2)


def test_a_condition_on_the_clock_cannot_be_repeated(tmp_path):
    where = "day < year(current_date())"
    put(tmp_path / "1.parquet", day=[1])
    model = bnspark.fit(COIN, tmp_path, where=where)
    put(tmp_path / "2.parquet", day=[2, 2])
    with pytest.raises(bnspark.InputError, match="cannot be repeated"):
        bnspark.update(model, tmp_path, where=where, batch_id=2)
    assert total(bnspark.update(model, tmp_path, where=where, batch_id=2, doubtful="old")) == 3


@pytest.mark.parametrize("options", [{}, {"read_option": "mergeSchema=false"}])
def test_partition_values_are_text_in_a_condition(tmp_path, options):
    put(tmp_path / "R=01" / "part.parquet", n=[1])
    put(tmp_path / "R=1" / "part.parquet", n=[1, 2])
    assert total(bnspark.fit(COIN, tmp_path, where="R = '01'", **options)) == 1
    put(tmp_path / "R=north" / "part.parquet", n=[1, 2, 3, 4])
    with_region = network(*COIN["variables"], {"name": "R", "states": ["01", "1", "north"]})
    assert total(bnspark.fit(with_region, tmp_path, where="R = 'north'", **options)) == 4


def test_a_session_that_ignores_corrupt_files_loses_no_cases(spark, tmp_path):
    data = gzip.compress("".join(f'{{"X": "h", "id": {row}}}\n' for row in range(40_000)).encode())
    (tmp_path / "part.json.gz").write_bytes(data[: len(data) * 3 // 4])
    spark.conf.set("spark.sql.files.ignoreCorruptFiles", "true")
    try:
        with pytest.raises(bnspark.InputError, match=r"part\.json\.gz|is cut short"):
            bnspark.fit(COIN, tmp_path)
    finally:
        spark.conf.unset("spark.sql.files.ignoreCorruptFiles")


@pytest.mark.parametrize("way", ["tasks", "spark alone"])
def test_digests_are_the_same_whoever_takes_them(tmp_path, monkeypatch, way):
    root = tmp_path / "table"
    for part in (1, 2):
        put(root / f"part {part}.parquet", n=[part] * part)
    monkeypatch.setattr(on_threads, "BLOCK_BYTES", 200 if way == "tasks" else on_threads.BLOCK_BYTES)
    model = bnspark.fit(COIN, root, engine="local")
    put(shutil.copytree(root, tmp_path / "copy") / "new.parquet", n=[3] * 4)
    monkeypatch.setattr(on_threads.FileInventory, "_hash", None)
    if way == "tasks":
        monkeypatch.setattr(inventory, "is_local", lambda spark: False)
        monkeypatch.setattr(inventory, "DRIVER_BYTES", -1)
    else:
        monkeypatch.setattr(listing, "_filesystem", lambda uri: None)
    assert total(bnspark.update(model, tmp_path / "copy")) == 7


def test_part_of_a_sink_whose_log_cannot_be_read_is_refused(count, tmp_path, monkeypatch):
    put(tmp_path / "day=1" / "part.parquet", n=[1])
    log_batch(tmp_path, "0", tmp_path / "day=1" / "part.parquet")
    monkeypatch.setattr(listing, "_filesystem", lambda uri: None)
    with pytest.raises(bnspark.InputError, match="streaming sink"):
        count(tmp_path / "day=1")


@pytest.mark.parametrize("form", ["table", "frame", "filtered frame"])
def test_the_same_query_of_a_growing_table_is_refused(spark, tmp_path, form):
    def read(day, where):
        put(tmp_path / f"{day}.parquet", region=["ANZ", "ANZ", "EU"], day=[day] * 3)
        frame = spark.read.parquet(str(tmp_path))
        frame.createOrReplaceTempView("growing")
        if form == "filtered frame":
            return {"cases": frame.where(where)}
        return {"where": where} | ({"table": "growing"} if form == "table" else {"cases": frame})

    model = bnspark.fit(COIN, **read(1, "region = 'ANZ'"))
    with pytest.raises(bnspark.InputError, match="would count twice"):
        bnspark.update(model, batch_id=2, **read(2, "region = 'ANZ'"))
    for day in (2, 3):
        model = bnspark.update(model, batch_id=day, **read(day, f"region = 'ANZ' AND day = {day}"))
        assert total(model) == 2 * day
