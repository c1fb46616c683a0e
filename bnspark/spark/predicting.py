"""Predictions as a lazy DataFrame. Nothing is shuffled or collected, so a stream works too."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import NullType, StringType, StructField, StructType

from bnspark.engine import Header
from bnspark.prediction.columns import Prediction, Predictor
from bnspark.sources.batches import coalesced, positional
from bnspark.spark.frames import arrow_columns, by_place
from bnspark.spark.paths import SIGNED
from bnspark.spark.shipping import shipped

_ROWS = 50_000  # Enough for fragments of one shape to meet.


def header_of(frame: DataFrame) -> Header:
    return Header("the DataFrame", arrow_columns(frame.schema))


def _name_partition() -> list[int]:
    """The same in each attempt at a task. The partitions of a stream are numbered anew in each micro-batch."""
    task = TaskContext.get()
    assert task is not None
    return [task.partitionId(), int(task.getLocalProperty("streaming.sql.batchId") or 0)]


def predicted_frame(frame: DataFrame, asked: Prediction) -> DataFrame:
    signed = {target: values.cast(SIGNED.get(values.type, values.type)) for target, values in asked.targets.items()}
    asked = replace(asked, targets=signed)
    names = asked.schema(pa.schema(arrow_columns(frame.schema))).names
    fields, imputed = list(by_place(frame).schema), {place for _, place in asked.imputed}
    for place in (place for place, field in enumerate(fields) if place in imputed and field.dataType == NullType()):
        fields[place] = StructField(f"c{place}", StringType())
    fields += [StructField(f"c{at}", from_arrow_type(field.type)) for at, field in enumerate(asked.added, len(fields))]
    rows = _ROWS if len(fields) <= 200 else 0

    def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch, predicted in Predictor(asked, _name_partition()).predict(coalesced(batches, rows)):
            yield positional(predicted.beside(batch), batch.num_rows)

    return by_place(frame).mapInArrow(shipped(run, gives_entries=False), StructType(fields)).toDF(*names)
