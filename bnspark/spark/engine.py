"""The engine protocol on DataFrames."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from bnspark.cases.origin import Origin
from bnspark.engine import Expected, Reducer, Selection, Sums, Tag, Task, parcels, payloads, share_buckets
from bnspark.errors import InputError, UnexpectedValueError
from bnspark.inference.merge import BUCKETS
from bnspark.local.engine import LocalBlocks
from bnspark.network import Floats
from bnspark.spark.failures import is_reading_failure, translated
from bnspark.spark.frames import FrameSource
from bnspark.spark.keeping import Cached, Stored
from bnspark.spark.paths import PathSource
from bnspark.spark.session import cores, is_local, session
from bnspark.spark.sources import open_source
from bnspark.spark.tasks import broadcast, collected, described, mapped, numbered, summed
from bnspark.store.conditions import OVERLAP
from bnspark.store.scratch import Scratch

log = logging.getLogger(__name__)

# Fragments go to the driver below these sizes. In local mode it has the same cores, so only memory sets the limit.
DRIVER_BYTES_LOCAL = 512 << 20
DRIVER_BYTES_A_CORE = 16 << 20
RESULT_BYTES = 96 << 20  # The most that one job sends to the driver, whose heap may be only 1 GB.
_KEYS_A_PARTITION = 16  # Enough for hashing to fill partitions evenly.


class SparkEngine:
    def __init__(
        self, spark: SparkSession, source: FrameSource | PathSource, scan: str, iterate: str, scratch: Scratch | None
    ) -> None:
        if scan == "arrow" and scan not in source.scans:
            raise InputError("--scan arrow needs a path to files that pyarrow can open, unfiltered. Use --scan auto.")
        if scan == "spark" and isinstance(source, PathSource) and not source.is_for_spark:
            raise InputError("--scan spark needs a connector for these files, and a plain URI. Use --scan auto.")
        self._spark, self._source, self._iterate = spark, source, iterate
        self.headers, self.inventory = source.headers, source.inventory
        self.behind: Collection[str] = source.behind() if isinstance(source, FrameSource) else ()
        self._may_fall_back = scan == "auto" and len(source.scans) > 1 and not is_local(spark)
        chosen = scan if scan in source.scans else source.scans[0]
        self.path: dict[str, Any] = {"engine": "spark", "scan": chosen, "iterate": None}
        self._kept = Cached(spark) if scratch is None else Stored(spark, scratch)
        self._bytes = 0.0  # of the payloads kept
        self._partitions = 0  # of the blocks
        self._on_driver = LocalBlocks()

    def scan(self, title: str, selection: Selection, task: Task[pa.RecordBatch], expected: Expected = ()) -> Sums:
        return self._step(title, partial(self._scan, selection, task, expected))

    def regroup(self, title: str, task: Task[bytes | memoryview]) -> Sums:
        few = DRIVER_BYTES_LOCAL if is_local(self._spark) else DRIVER_BYTES_A_CORE * min(self._on_driver.cores, 16)
        self.path["iterate"] = self._iterate if self._iterate != "auto" else "driver" if self._bytes <= few else "spark"
        if self.path["iterate"] == "driver":
            with described(self._spark, title):
                self._on_driver.hold(self._fetch())
            self._kept.release()
            return self._on_driver.regroup(title, task)
        self._partitions = share_buckets(self._bytes, cores(self._spark))
        # Where buckets are too few for the partitions, each is cut by origin. That leaves some duplicates unmerged.
        cuts = -(-_KEYS_A_PARTITION * self._partitions // BUCKETS)
        pieces = self._payloads().select("index", (sql.spark_partition_id() % cuts).alias("cut"), "payload")
        groups = pieces.repartition(self._partitions, "index", "cut").groupBy("index", "cut")
        listed = groups.agg(sql.collect_list("payload").alias("payload"))
        return self._step(title, lambda: self._kept.keep(mapped(listed, _listed_payloads, task)))

    def reduce(self, title: str, function: Reducer, value: Floats) -> Floats:
        if self.path["iterate"] == "driver":
            return self._on_driver.reduce(title, function, value)
        with described(self._spark, title), broadcast(self._spark, value) as shared:
            blocks = self._payloads().select("payload")
            parts = mapped(blocks, payloads, lambda each: _sent(function(each, shared())), to_keep=False)
            if self._partitions * value.nbytes > RESULT_BYTES:  # Too much for the driver: add up on executors first.
                fewer = parts.repartition(max(1, min(RESULT_BYTES // value.nbytes, self._partitions // 8)))
                parts = mapped(fewer, iter, lambda each: _sent(_added(each)), to_keep=False)
            return _added(collected(parts).to_batches()).reshape(len(value), -1)

    def close(self) -> None:
        self._kept.release()
        self._on_driver.close()

    def _step(self, title: str, compute: Callable[[], Sums]) -> Sums:
        with described(self._spark, title):
            sums = self._kept.recall(title) or compute()
        self._bytes = sums.by_index(Tag.PAYLOAD).sum()
        return sums

    def _scan(self, selection: Selection, task: Task[pa.RecordBatch], expected: Expected) -> Sums:
        if self.path["scan"] == "arrow":
            assert isinstance(self._source, PathSource)
            try:
                return self._kept.keep(self._source.arrow_entries(selection, task))
            except Exception as error:
                if not (self._may_fall_back and is_reading_failure(error)):
                    raise
            log.info("An executor could not read the files with pyarrow, so Spark reads them.")
            self.path["scan"] = "spark"
        with suppress(UnexpectedValueError):
            return self._kept.keep(self._source.entries(selection, task, expected))
        return self._kept.keep(self._source.entries(selection, task, ()))

    def _payloads(self) -> DataFrame:
        assert self._kept.entries is not None
        return self._kept.entries.where(sql.col("tag") == int(Tag.PAYLOAD))

    def _fetch(self) -> Iterator[pa.RecordBatch]:
        shares = 1 + int(self._bytes) // RESULT_BYTES
        for share in range(shares):
            chosen = self._payloads().where(sql.col("index") % shares == share)
            yield from collected(chosen.select("index", "payload")).to_batches()


@contextmanager
def spark_engine(
    cases: DataFrame | str | None, origin: Origin, scan: str, iterate: str, scratch: Scratch | None
) -> Iterator[SparkEngine]:
    with ExitStack() as stack:
        stack.enter_context(translated(origin.read_options))
        stack.enter_context(_explaining_overlap())
        spark = stack.enter_context(session()) if cases is None or isinstance(cases, str) else cases.sparkSession
        source = open_source(spark, cases, origin)
        yield stack.enter_context(closing(SparkEngine(spark, source, scan, iterate, scratch)))


def run_numbered(title: str, task: Task[int], count: int) -> Sums:
    with translated({}), session() as spark, described(spark, title):
        return summed(numbered(spark, count, task), cores(spark))


@contextmanager
def _explaining_overlap() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Classic Spark and Connect raise unrelated classes.
        if OVERLAP not in str(error):
            raise
        raise InputError(
            "some rows meet both this --where and an earlier one, under which they may have been taken in.\n"
            "Write a condition that leaves out the rows of the earlier ones, or fit again on everything."
        ) from None


def _listed_payloads(batches: Iterator[pa.RecordBatch]) -> Iterator[memoryview]:
    return payloads(pa.record_batch([batch["payload"].flatten()], ["payload"]) for batch in batches)


def _sent(numbers: Floats) -> Iterator[pa.RecordBatch]:
    if numbers.size:
        yield parcels({0: numbers.tobytes()})


def _added(parts: Iterable[pa.RecordBatch]) -> Floats:
    total = np.zeros(0)
    for batch in parts:
        Sums(pa.Table.from_batches([batch]))  # Raises a task's error.
        for part in map(np.frombuffer, payloads([batch])):
            total = total + part if total.size else part
    return total
