"""Where a job's entries stay for later jobs: in Spark's cache, or as Parquet in a scratch folder."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple, Protocol

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.storagelevel import StorageLevel

from bnspark import uris
from bnspark.entries import BLANK, Sums
from bnspark.spark.listing import escaped
from bnspark.spark.session import cores
from bnspark.spark.tasks import ENTRY_COLUMNS, sum_entries
from bnspark.store.scratch import Scratch

# Spark sizes its buffers in rows, and a payload may take megabytes.
_PARQUET_OPTIONS = {
    "parquet.block.size": str(16 << 20),
    "parquet.page.size.row.check.min": "1",
    "parquet.page.size.row.check.max": "1",
    "parquet.enable.dictionary": "false",
    "parquet.statistics.truncate.length": "64",
}


class Computed(NamedTuple):
    entries: DataFrame
    sums: Sums


Compute = Callable[[DataFrame], Computed]


class Persistence(Protocol):
    def run(self, key: str, work: Callable[[Compute], Computed], keeps_payloads: bool) -> Computed:
        """`work` is given the function that computes entries. It is not called if an earlier attempt did the job."""

    def release(self, entries: DataFrame) -> None: ...


class InCache:
    def __init__(self, spark: SparkSession) -> None:
        self._spark = spark

    def run(self, key: str, work: Callable[[Compute], Computed], keeps_payloads: bool) -> Computed:
        return work(self._persist if keeps_payloads else self._sum)

    def release(self, entries: DataFrame) -> None:
        entries.unpersist()

    def _sum(self, entries: DataFrame) -> Computed:
        return Computed(entries, sum_entries(entries, cores(self._spark)))

    def _persist(self, entries: DataFrame) -> Computed:
        with ExitStack() as on_failure:
            # The page cache makes disk as fast as the heap, which is small and is needed for the shuffle.
            on_failure.callback(entries.persist(StorageLevel.DISK_ONLY).unpersist)
            computed = self._sum(entries)
            on_failure.pop_all()
        return computed


class InScratch:
    def __init__(self, spark: SparkSession, scratch: Scratch) -> None:
        self._spark = spark
        self._scratch = scratch

    def run(self, key: str, work: Callable[[Compute], Computed], keeps_payloads: bool) -> Computed:
        name = self._scratch.name_job(key)
        if done := self._scratch.find(name):
            place, sums = done
            return Computed(self._read(place), sums)

        def write(entries: DataFrame) -> Computed:
            place = self._scratch.make_place(name)
            entries.where(sql.col("tag") != BLANK).write.options(**_PARQUET_OPTIONS).parquet(_spell_for_spark(place))
            stored = self._read(place)
            sums = sum_entries(stored, cores(self._spark))
            self._scratch.finish(name, place, sums)
            return Computed(stored, sums)

        return work(write)

    def release(self, entries: DataFrame) -> None:
        """The files stay until the run ends, since a resumed run needs them."""

    def _read(self, place: str) -> DataFrame:
        return self._spark.read.schema(ENTRY_COLUMNS).parquet(escaped(_spell_for_spark(place)))


def _spell_for_spark(location: str) -> str:
    """A path is on this machine, whatever Spark's default file system is."""
    return uris.shown(location) if uris.is_uri(location) else f"file://{location}"
