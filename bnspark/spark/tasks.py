"""Run the engine's tasks as Spark tasks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from bnspark.engine import Input, Task, run_task
from bnspark.entries import ENTRY_SCHEMA, KEY, Sums, blank_entries
from bnspark.spark.session import STREAM_RESET, is_connect
from bnspark.spark.shipping import shipped

CACHE_HEAP_BYTES = 48 << 20  # For each task that writes or reads kept entries.
ENTRY_COLUMNS = "tag int, index long, text string, amount double, payload binary"


def map_partitions(
    frame: DataFrame,
    inputs: Callable[[Iterator[pa.RecordBatch]], Iterator[Input]],
    task: Task[Input],
    to_keep: bool = True,
) -> DataFrame:
    """The entries that a task gives for each partition, whose batches `inputs` turns into what the task takes."""
    conf = frame.sparkSession.conf
    cache_rows = int(conf.get("spark.sql.inMemoryColumnarStorage.batchSize", None) or 10_000)
    # Java's serializer holds on to this many cached batches as it writes or reads them.
    most_bytes = CACHE_HEAP_BYTES // max(1, int(conf.get(STREAM_RESET, None) or 100))

    def run(batches: Any) -> Iterator[pa.RecordBatch]:
        context = TaskContext.get()
        entries = run_task(task, inputs(batches), context.partitionId() if context else 0)
        yield from _space_out(entries, cache_rows, most_bytes) if to_keep else entries

    return frame.mapInArrow(shipped(run), ENTRY_COLUMNS)


def numbered(spark: SparkSession, count: int, task: Task[int]) -> DataFrame:
    """The entries of `count` tasks, each given its own number."""
    return map_partitions(spark.range(count, numPartitions=max(count, 1)), _read_numbers, task)


def sum_entries(entries: DataFrame, partitions: int) -> Sums:
    """The groupBy that makes the counts, and all other sums."""
    sums = entries.groupBy(*KEY).agg(sql.sum("amount").alias("amount"))
    return Sums(collect_entries(sums.coalesce(partitions)))


def collect_entries(frame: DataFrame) -> pa.Table:
    """Bring a frame that has some of the columns of entries to the driver."""
    if hasattr(type(frame), "toArrow"):
        return frame.toArrow()
    schema = pa.schema([ENTRY_SCHEMA.field(name) for name in frame.columns])  # Spark 3.5
    return pa.Table.from_pylist([row.asDict() for row in frame.collect()], schema)


@contextmanager
def broadcast(spark: SparkSession, value: Any) -> Iterator[Callable[[], Any]]:
    """A function that gives the value inside a task. Spark Connect has no broadcast, so there it carries the value."""
    if is_connect(spark):
        yield lambda: value
        return
    shared = spark.sparkContext.broadcast(value)
    try:
        yield partial(getattr, shared, "value")
    finally:
        shared.destroy()


@contextmanager
def describing_jobs(spark: SparkSession, title: str) -> Iterator[None]:
    """Name the jobs of this thread in Spark's UI and logs. Connect has no descriptions, so there they get a tag."""
    if is_connect(spark):
        spark.addTag(title)
        try:
            yield
        finally:
            spark.removeTag(title)
        return
    context = spark.sparkContext
    before = context.getLocalProperty("spark.job.description")
    context.setJobDescription(title)
    try:
        yield
    finally:
        context.setLocalProperty("spark.job.description", before)  # type: ignore[arg-type]


def _read_numbers(batches: Iterator[pa.RecordBatch]) -> Iterator[int]:
    return (number for batch in batches for number in batch.column(0).to_pylist())


def _space_out(entries: Iterator[pa.RecordBatch], cache_rows: int, most_bytes: int) -> Iterator[pa.RecordBatch]:
    """Put blank entries between payloads, since Spark's cache holds `cache_rows` rows on the heap at any size."""
    held = -CACHE_HEAP_BYTES // 2  # It starts below zero, since small jobs need no blanks.
    for batch in entries:
        rows = max(1, batch.num_rows * most_bytes // max(batch["payload"].nbytes, 1))
        for first in range(0, batch.num_rows, rows):
            part = batch[first : first + rows]
            yield part
            held += part["payload"].nbytes
            if held >= most_bytes:
                yield blank_entries(cache_rows)
                held = 0
