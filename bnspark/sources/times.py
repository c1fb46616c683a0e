"""Dates and timestamps from Parquet and ORC, as Spark reads them. pyarrow gives the stored numbers.

Spark's legacy calendar is Julian before October 1582, and has each zone's present standard time before 1900.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta, tzinfo
from functools import partial
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bnspark.engine import Header, Selection
from bnspark.errors import InputError
from bnspark.wording import quoted

Numbers = NDArray[np.int64]
Leaf = Callable[[pa.Field, pa.Array], pa.Array]

_INSTANT = pa.timestamp("us", "UTC")
_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
_QUARTER_HOUR = 900 * _SECOND  # Clocks change only on a quarter of an hour.
_FIRST_GREGORIAN_DAY = -141_427
_YEAR_1700 = -98_615 * _DAY  # No zone's offset changed before it.
_YEAR_1900 = -25_567 * _DAY
_YEAR_2030 = 21_915 * _DAY


def parquet_schema(file: pq.ParquetFile) -> pa.Schema:
    """Spark's usual timestamps, of type INT96, are instants, but pyarrow gives them no zone."""
    schema = file.schema_arrow
    if not any(map(_holds_timestamps, set(schema.types))):
        return schema
    stamps = [
        column for column in file.schema if column.physical_type == "INT96" or column.logical_type.type == "TIMESTAMP"
    ]
    return pa.schema(_retype_instants(field, stamps) for field in schema)


def from_parquet(file: pq.ParquetFile) -> Callable[[pa.RecordBatch], pa.RecordBatch]:
    """The function that takes this file's batches out of the legacy calendar, if it was written in that."""
    metadata = file.metadata.metadata or {}
    version = metadata.get(b"org.apache.spark.version", b"9")
    are_dates_legacy = version < b"3.0.0" or b"org.apache.spark.legacyDateTime" in metadata
    is_int96_legacy = version < b"3.1.0" or b"org.apache.spark.legacyINT96" in metadata
    if not (are_dates_legacy or is_int96_legacy):
        return lambda batch: batch
    has_int96 = any(column.physical_type == "INT96" for column in file.schema)
    are_instants_legacy = is_int96_legacy if has_int96 else are_dates_legacy
    zone = metadata.get(b"org.apache.spark.timeZone", b"").decode()
    schema = parquet_schema(file)

    def rebase(field: pa.Field, array: pa.Array) -> pa.Array:
        if array.type == pa.date32() and are_dates_legacy:
            return _compute(array, array.type, _rebase_days)
        if pa.types.is_timestamp(array.type) and field.type.tz and are_instants_legacy:
            return _compute(array.cast(_INSTANT), _INSTANT, partial(_rebase_instants, zone))
        return array

    return lambda batch: _map_columns(batch, schema, rebase)


def from_orc(batch: pa.RecordBatch, writer: str) -> pa.RecordBatch:
    """An ORC timestamp is a time on the clock, which Spark takes to be that of the machine that reads it."""

    def convert(field: pa.Field, array: pa.Array) -> pa.Array:
        if array.type == pa.date32() and writer == "ORC_JAVA":  # Spark and Hive write it in the legacy calendar.
            return _compute(array, array.type, _rebase_days)
        if pa.types.is_timestamp(array.type):
            instants = _compute(array, _INSTANT, lambda nanoseconds: nanoseconds // 1000)
            return instants if array.type.tz else _compute(instants, _INSTANT, partial(_localise, None))
        is_without_zone = (field.metadata or {}).get(b"spark.sql.catalyst.type") == b"timestamp_ntz"
        return array.cast(pa.timestamp("us")) if is_without_zone else array

    return _map_columns(batch, batch.schema, convert)


def orc_schema(schema: pa.Schema) -> pa.Schema:
    """The types that `from_orc` gives."""
    return from_orc(pa.RecordBatch.from_pylist([], schema), "").schema


def selects_timestamps(headers: Sequence[Header], selection: Selection) -> bool:
    pairs = zip(headers, selection, strict=True)
    types = (header.columns[place][1] for header, places in pairs for place in places if place is not None)
    return any(map(_holds_timestamps, types))


def _holds_timestamps(datatype: pa.DataType) -> bool:
    inner = (datatype.field(place).type for place in range(datatype.num_fields))
    return pa.types.is_timestamp(datatype) or any(map(_holds_timestamps, inner))


def _retype_instants(field: pa.Field, stamps: list[pq.ColumnSchema]) -> pa.Field:
    """`stamps` are the file's timestamp columns. A field has its own in the order in which they are stored."""
    if not _holds_timestamps(field.type):
        return field
    of_field = (column for column in stamps if f"{column.path}.".startswith(f"{field.name}."))
    are_int96 = (column.physical_type == "INT96" for column in of_field)

    def retype(_: pa.Field, array: pa.Array) -> pa.Array:
        return array.cast(_INSTANT) if pa.types.is_timestamp(array.type) and next(are_int96, False) else array

    return field.with_type(_map_leaves(field, pa.nulls(0, field.type), retype).type)


def _map_columns(batch: pa.RecordBatch, schema: pa.Schema, convert: Leaf) -> pa.RecordBatch:
    fields = dict(zip(schema.names, schema, strict=True))
    names = batch.schema.names
    arrays = [_map_leaves(fields[name], array, convert) for name, array in zip(names, batch.columns, strict=True)]
    return pa.record_batch(arrays, names) if arrays else batch


def _map_leaves(field: pa.Field, array: pa.Array, convert: Leaf) -> pa.Array:
    """Convert the values of a column, however deep in structs, lists and maps they lie."""
    datatype = array.type
    if pa.types.is_struct(datatype):
        children = [_map_leaves(member, array.field(place), convert) for place, member in enumerate(field.type)]
        fields = [member.with_type(child.type) for member, child in zip(datatype, children, strict=True)]
        mask = array.is_null() if array.null_count else None  # Old pyarrow aborts on a map whose pairs have a mask.
        return pa.StructArray.from_arrays(children, fields=fields, mask=mask) if children else array
    if not (pa.types.is_map(datatype) or pa.types.is_list(datatype) or pa.types.is_large_list(datatype)):
        return convert(field, array)
    values = _map_leaves(field.type.field(0), array.values, convert)
    if pa.types.is_map(datatype):
        datatype = pa.map_(values.type[0], values.type[1])
    else:
        list_of = pa.list_ if pa.types.is_list(datatype) else pa.large_list
        datatype = list_of(datatype.value_field.with_type(values.type))
    return pa.Array.from_buffers(datatype, len(array), array.buffers()[:2], offset=array.offset, children=[values])


def _compute(array: pa.Array, datatype: pa.DataType, function: Callable[[Numbers], Numbers]) -> pa.Array:
    """Apply a function to the numbers that dates or timestamps are stored as."""
    stored = pa.int32() if array.type == pa.date32() else pa.int64()
    numbers = function(array.cast(stored).fill_null(0).to_numpy().astype(np.int64))
    return pa.array(numbers, mask=array.is_null().to_numpy(zero_copy_only=False)).cast(stored).cast(datatype)


def _rebase_days(days: Numbers) -> Numbers:
    """Take days from the legacy calendar to the Gregorian days with the same year, month and day.

    Before October 1582 the two differ by the leap days that the Gregorian calendar drops: one in each century, except
    in every fourth. The 38 makes them agree in the third century, as they do.
    """
    years = (4 * (days + 2_472_670) + 3) // 1461  # Julian years since March of 4801 BC. Four have 1461 days.
    return np.where(days < _FIRST_GREGORIAN_DAY, days - years // 100 + years // 400 + 38, days)


def _rebase_instants(zone_name: str, instants: Numbers) -> Numbers:
    """Rebase instants before 1900, so that they keep their clock time in the writer's zone, or else in ours."""
    is_early = instants < _YEAR_1900
    if not is_early.any():
        return instants
    try:
        zone = ZoneInfo(zone_name) if zone_name else None
    except (ZoneInfoNotFoundError, ValueError):
        raise InputError(
            f"the cases hold timestamps before 1900 from the unknown time zone {quoted(zone_name)}. Pass --scan spark."
        ) from None
    standard_offset = min(_find_utc_offset(zone, _YEAR_2030), _find_utc_offset(zone, _YEAR_2030 + 182 * _DAY))
    days, time_of_day = np.divmod(instants[is_early] + standard_offset, _DAY)
    rebased = instants.copy()
    rebased[is_early] = _localise(zone, _rebase_days(days) * _DAY + time_of_day)
    return rebased


def _localise(zone: tzinfo | None, clock_times: Numbers) -> Numbers:
    """The instants of times on a zone's clock. None is this machine's zone."""
    quarters, places = np.unique(np.maximum(clock_times, _YEAR_1700) // _QUARTER_HOUR, return_inverse=True)
    offsets = np.array(
        [_find_utc_offset(zone, quarter * _QUARTER_HOUR) for quarter in quarters.tolist()], dtype=np.int64
    )
    return clock_times - offsets[places]


def _find_utc_offset(zone: tzinfo | None, clock_time: int) -> int:
    moment = datetime(1970, 1, 1, tzinfo=zone) + timedelta(microseconds=clock_time)
    return clock_time - round(moment.timestamp()) * _SECOND
