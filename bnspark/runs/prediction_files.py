"""The task that writes cases with their predictions as Parquet."""

from collections.abc import Iterator
from itertools import groupby

import pyarrow as pa
import pyarrow.parquet as pq

from bnspark.engine import PARTITION
from bnspark.entries import FILE, text_entries
from bnspark.errors import InputError
from bnspark.prediction.columns import Prediction, Predictor
from bnspark.prediction.filling import decoded, plain_type
from bnspark.sources.types import kind_of
from bnspark.store.folders import Drafts, part_name, worker_writing
from bnspark.wording import quoted

# Spark may refuse early dates from a file that does not say its calendar. From this version on, Spark's is Arrow's.
_CALENDAR = {"org.apache.spark.version": "3.1.0"}
_CAN_ADD_METADATA = hasattr(pq.ParquetWriter, "add_key_value_metadata")  # Before, it went only with Arrow's schema.


def write_predictions(
    asked: Prediction, cases: pa.Schema, drafts: Drafts, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Each attempt at a task has files of its own, and only those that it reports are kept."""
    predictor, names = Predictor(asked, [PARTITION.get()]), asked.schema(cases).names
    # Text is written far faster from its dictionary. That is safe unless some type needs Arrow's schema to be stored.
    is_plain = all(map(kind_of, cases.types)) and not any(map(pa.types.is_dictionary, cases.types))
    if not _CAN_ADD_METADATA and any(map(pa.types.is_date, asked.schema(cases).types)):
        is_plain = False

    def retype(batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = [_as(column, field, is_plain) for column, field in zip(batch.columns, cases, strict=True)]
        return pa.record_batch(columns, batch.schema.names)

    tables = (pa.table(predicted.beside(batch), names) for batch, predicted in predictor.predict(map(retype, batches)))
    for number, (schema, alike) in enumerate(groupby(tables, lambda table: table.schema)):
        name = part_name(PARTITION.get(), number)
        marked = schema.with_metadata(_CALENDAR)
        with (
            worker_writing(),
            pq.ParquetWriter(drafts.path(name), marked, drafts.filesystem, store_schema=not is_plain) as file,
        ):
            for table in alike:
                file.write_table(table)
            if is_plain and _CAN_ADD_METADATA:
                file.add_key_value_metadata(_CALENDAR)
        yield text_entries(FILE, {(0, name): 1})
    yield from predictor.entries()


def write_schema(schema: pa.Schema, drafts: Drafts) -> str:
    """Write a file without rows, since readers need the schema even so, and return its name."""
    name = part_name(0, 0)
    with worker_writing():
        pq.write_table(schema.empty_table(), drafts.path(name), filesystem=drafts.filesystem)
    return name


def _as(column: pa.Array, field: pa.Field, keeps_dictionary: bool) -> pa.Array:
    wanted = plain_type(field.type)
    may_stay = (keeps_dictionary or column.type == field.type) and "string_view" not in str(column.type)
    if may_stay and not pa.types.is_null(column.type) and plain_type(column.type) == wanted:
        return column
    try:
        return decoded(column, wanted)
    except pa.ArrowException as error:
        raise InputError(f"column {quoted(field.name)} has no one type that holds it in all files: {error}") from None
