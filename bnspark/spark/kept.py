"""Payloads that Spark keeps on its executors, and the work that is done on them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from bnspark.arrays import Floats
from bnspark.engine import Job, Kept, Payload, Reducer, ReleasedError, Task, count_partitions
from bnspark.entries import PAYLOAD, Sums, payload_entries, read_payloads
from bnspark.inference.merge import BUCKETS
from bnspark.local.engine import Workers
from bnspark.records import EnginePath
from bnspark.spark.persistence import Computed, Persistence
from bnspark.spark.session import cores, is_local
from bnspark.spark.tasks import broadcast, collect_entries, describing_jobs, map_partitions

# Payloads go to the driver below these sizes. In local mode it has the same cores, so only memory sets the limit.
DRIVER_BYTES_LOCAL = 512 << 20
DRIVER_BYTES_A_CORE = 16 << 20
RESULT_BYTES = 96 << 20  # The most that one job sends to the driver, whose heap may be only 1 GB.

_KEYS_A_PARTITION = 16  # Enough for hashing to fill partitions evenly.


@dataclass(frozen=True)
class Cluster:
    """What the handles of one engine share."""

    spark: SparkSession
    persistence: Persistence
    driver: Workers
    iterate: str  # where the user wants the payloads after `regroup`
    path: EnginePath
    open_handles: "set[OnExecutors]" = field(default_factory=set)


class OnExecutors:
    def __init__(self, cluster: Cluster, computed: Computed, partitions: int | None = None) -> None:
        self._cluster = cluster
        self._entries = computed.entries
        self._bytes = computed.sums.payload_bytes
        self._partitions = partitions
        cluster.open_handles.add(self)

    def regroup(self, job: Job, task: Task[Payload]) -> tuple[Sums, Kept]:
        cluster = self._cluster
        cluster.path["iterate"] = self._choose_place()
        if cluster.path["iterate"] == "driver":
            with describing_jobs(cluster.spark, job.title):
                on_driver = cluster.driver.keep([list(self._fetch())])
            self.close()
            return on_driver.regroup(job, task)
        partitions = count_partitions(self._bytes, cores(cluster.spark))
        # Where buckets are too few for the partitions, each is cut by origin. That leaves some duplicates unmerged.
        cuts = math.ceil(_KEYS_A_PARTITION * partitions / BUCKETS)
        pieces = self._payloads().select("index", (sql.spark_partition_id() % cuts).alias("cut"), "payload")
        groups = pieces.repartition(partitions, "index", "cut").groupBy("index", "cut")
        entries = map_partitions(groups.agg(sql.collect_list("payload").alias("payload")), _read_listed_payloads, task)
        with describing_jobs(cluster.spark, job.title):
            computed = cluster.persistence.run(job.key, lambda compute: compute(entries), keeps_payloads=True)
        self.close()
        return computed.sums, OnExecutors(cluster, computed, partitions)

    def reduce(self, title: str, function: Reducer, value: Floats, result_size: int) -> Floats:
        spark = self._cluster.spark
        partitions = self._partitions or cores(spark)
        result_bytes = 8 * result_size
        with describing_jobs(spark, title), broadcast(spark, value) as shared:
            payloads = self._payloads().select("payload")
            parts = map_partitions(payloads, read_payloads, lambda held: _send(function(held, shared())), to_keep=False)
            if partitions * result_bytes > RESULT_BYTES:  # Too much for the driver: add up on the executors first.
                fewer = parts.repartition(max(1, min(RESULT_BYTES // result_bytes, partitions // 8)))
                parts = map_partitions(fewer, iter, lambda batches: _send(_add_up(batches, result_size)), to_keep=False)
            return _add_up(collect_entries(parts).to_batches(), result_size)

    def close(self) -> None:
        if self in self._cluster.open_handles:
            self._cluster.open_handles.remove(self)
            self._cluster.persistence.release(self._entries)

    def _choose_place(self) -> str:
        cluster = self._cluster
        if cluster.iterate != "auto":
            return cluster.iterate
        most = DRIVER_BYTES_LOCAL if is_local(cluster.spark) else DRIVER_BYTES_A_CORE * min(cluster.driver.cores, 16)
        return "driver" if self._bytes <= most else "spark"

    def _payloads(self) -> DataFrame:
        if self not in self._cluster.open_handles:
            raise ReleasedError
        return self._entries.where(sql.col("tag") == PAYLOAD)

    def _fetch(self) -> Iterator[pa.RecordBatch]:
        shares = 1 + self._bytes // RESULT_BYTES
        for share in range(shares):
            chosen = self._payloads().where(sql.col("index") % shares == share)
            yield from collect_entries(chosen.select("index", "payload")).to_batches()


def _read_listed_payloads(batches: Iterator[pa.RecordBatch]) -> Iterator[memoryview]:
    return read_payloads(pa.record_batch([batch["payload"].flatten()], ["payload"]) for batch in batches)


def _send(numbers: Floats) -> Iterator[pa.RecordBatch]:
    yield payload_entries({0: numbers.tobytes()})


def _add_up(parts: Iterable[pa.RecordBatch], size: int) -> Floats:
    total = np.zeros(size)
    for batch in parts:
        Sums(pa.Table.from_batches([batch]))  # Raises a task's error.
        for payload in read_payloads([batch]):
            total += np.frombuffer(payload)
    return total
