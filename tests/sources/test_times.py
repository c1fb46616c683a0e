"""Stored dates and timestamps, against days and offsets that history records."""

from datetime import date, datetime, timedelta, timezone

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bnspark.sources import times
from tests.support.cases import write

LEGACY = {"org.apache.spark.version": "3.5.0", "org.apache.spark.legacyDateTime": ""}
# What pyarrow shows for a day, and the Julian date of that day.
JULIAN = {date(1582, 10, 14): date(1582, 10, 4), date(1066, 10, 20): date(1066, 10, 14)}
DAYS = JULIAN | {date(1582, 10, 15): date(1582, 10, 15), None: None}


def read(path, columns, metadata, **options):
    write(path, pa.table(columns, metadata=metadata), **options)
    file = pq.ParquetFile(path, coerce_int96_timestamp_unit="us")
    return times.from_parquet(file)(next(file.iter_batches())).to_pydict()


@pytest.mark.parametrize("metadata", [LEGACY, {"org.apache.spark.version": "2.4.8"}])
def test_legacy_dates_keep_their_year_month_and_day(tmp_path, metadata):
    def columns(days):
        return {"day": list(days), "nested": [{"days": [day]} if day else None for day in days]}

    assert read(tmp_path / "file", columns(DAYS), metadata) == columns(DAYS.values())


@pytest.mark.parametrize("metadata", [None, {"org.apache.spark.version": "3.0.1"}])
def test_other_dates_stay(tmp_path, metadata):
    assert read(tmp_path / "file", {"day": list(DAYS)}, metadata) == {"day": list(DAYS)}


def test_a_legacy_timestamp_keeps_its_time_on_the_writers_clock(tmp_path):
    stored = datetime(1850, 1, 1, 20, tzinfo=timezone.utc)  # Noon, at 8:00 behind. The city was then 7:52:58 behind.
    columns = {"instant": [stored], "clock": [stored.replace(tzinfo=None)]}
    found = read(tmp_path / "file", columns, LEGACY | {"org.apache.spark.timeZone": "America/Los_Angeles"})
    assert found == columns | {"instant": [stored - timedelta(minutes=7, seconds=2)]}


def test_int96_timestamps_are_instants_at_any_depth(tmp_path):
    when = datetime(2020, 1, 1)
    path = write(tmp_path / "file", {"list": [[when]]}, use_deprecated_int96_timestamps=True, store_schema=False)
    [field] = times.parquet_schema(pq.ParquetFile(path, coerce_int96_timestamp_unit="us"))
    assert field.type.value_type == pa.timestamp("us", "UTC")


def test_an_orc_timestamp_is_a_time_on_this_machines_clock():
    when = datetime(2020, 7, 1, 12, 0, 0, 123456)
    batch = pa.record_batch([pa.array([when, None], pa.timestamp("ns"))], ["when"])
    found = times.from_orc(batch, "ORC_JAVA")
    assert found.schema == times.orc_schema(batch.schema) == pa.schema({"when": pa.timestamp("us", "UTC")})
    assert found.to_pydict() == {"when": [when.astimezone(), None]}
