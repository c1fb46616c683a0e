"""The engine protocol on DataFrames."""

import logging
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from bnspark.engine import Expected, Job, Kept, Selection, Task
from bnspark.entries import Sums
from bnspark.errors import InputError, UnexpectedValueError
from bnspark.local.engine import Workers
from bnspark.records import EnginePath
from bnspark.sources.source import Source
from bnspark.spark.failures import is_raised_by_sql, is_reading_failure, translating_failures
from bnspark.spark.frames import FrameSource
from bnspark.spark.kept import Cluster, OnExecutors
from bnspark.spark.paths import PathSource
from bnspark.spark.persistence import Compute, Computed, InCache, InScratch
from bnspark.spark.session import cores, is_local, session
from bnspark.spark.sources import open_source
from bnspark.spark.tasks import describing_jobs, numbered, sum_entries
from bnspark.store.conditions import OVERLAP
from bnspark.store.scratch import Scratch

log = logging.getLogger(__name__)


class SparkEngine:
    def __init__(
        self, spark: SparkSession, cases: FrameSource | PathSource, scan: str, iterate: str, scratch: Scratch | None
    ) -> None:
        if scan == "arrow" and scan not in cases.scans:
            raise InputError("--scan arrow needs a path to files that pyarrow can open, unfiltered. Use --scan auto.")
        if scan == "spark" and isinstance(cases, PathSource) and not cases.is_for_spark:
            raise InputError("--scan spark needs a connector for these files, and a plain URI. Use --scan auto.")
        self._cases = cases
        self._may_fall_back = scan == "auto" and len(cases.scans) > 1 and not is_local(spark)
        self.headers = cases.headers
        self.inventory = cases.inventory
        self.input_files: Collection[str] = cases.list_input_files() if isinstance(cases, FrameSource) else ()
        chosen = scan if scan in cases.scans else cases.scans[0]
        self.path: EnginePath = {"engine": "spark", "scan": chosen, "iterate": None}
        persistence = InCache(spark) if scratch is None else InScratch(spark, scratch)
        self._cluster = Cluster(spark, persistence, Workers(), iterate, self.path)

    def scan(self, job: Job, selection: Selection, task: Task[pa.RecordBatch], expected: Expected = ()) -> Sums:
        with describing_jobs(self._cluster.spark, job.title):
            work = partial(self._scan, selection, task, expected)
            return self._cluster.persistence.run(job.key, work, keeps_payloads=False).sums

    def scan_and_keep(
        self, job: Job, selection: Selection, task: Task[pa.RecordBatch], expected: Expected = ()
    ) -> tuple[Sums, Kept]:
        with describing_jobs(self._cluster.spark, job.title):
            work = partial(self._scan, selection, task, expected)
            computed = self._cluster.persistence.run(job.key, work, keeps_payloads=True)
        return computed.sums, OnExecutors(self._cluster, computed)

    def close(self) -> None:
        for kept in list(self._cluster.open_handles):
            kept.close()
        self._cluster.driver.close()

    def _scan(self, selection: Selection, task: Task[pa.RecordBatch], expected: Expected, compute: Compute) -> Computed:
        """Try the fastest way first: pyarrow in the tasks, then Spark with the values packed, then Spark plainly."""
        if self.path["scan"] == "arrow":
            assert isinstance(self._cases, PathSource)
            try:
                return compute(self._cases.arrow_entries(selection, task))
            except Exception as error:
                if not (self._may_fall_back and is_reading_failure(error)):
                    raise
            log.info("An executor could not read the files with pyarrow, so Spark reads them.")
            self.path["scan"] = "spark"
        with suppress(UnexpectedValueError):
            return compute(self._cases.entries(selection, task, expected))
        return compute(self._cases.entries(selection, task, ()))


@contextmanager
def open_spark_engine(
    cases: DataFrame | str | None, source: Source, scan: str, iterate: str, scratch: Scratch | None
) -> Iterator[SparkEngine]:
    with ExitStack() as stack:
        stack.enter_context(translating_failures(source.read_options))
        stack.enter_context(_explaining_overlap())
        spark = stack.enter_context(session()) if cases is None or isinstance(cases, str) else cases.sparkSession
        opened = open_source(spark, cases, source)
        yield stack.enter_context(closing(SparkEngine(spark, opened, scan, iterate, scratch)))


@contextmanager
def _explaining_overlap() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Classic Spark and Connect raise unrelated classes.
        if not is_raised_by_sql(error, OVERLAP):
            raise
        raise InputError(
            "some rows meet both this --where and an earlier one, under which they may have been taken in.\n"
            "Write a condition that leaves out the rows of the earlier ones, or fit again on everything."
        ) from None


def run_numbered(title: str, task: Task[int], count: int) -> Sums:
    with translating_failures({}), session() as spark, describing_jobs(spark, title):
        return sum_entries(numbered(spark, count, task), cores(spark))
