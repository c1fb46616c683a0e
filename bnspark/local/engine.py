"""The engine protocol on threads. The kernels and pyarrow release the GIL, so the threads run in parallel."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol
from weakref import WeakSet

import numpy as np
import pyarrow as pa

from bnspark.arrays import Floats
from bnspark.engine import (
    Expected,
    Header,
    Input,
    Inventory,
    Job,
    Payload,
    Reducer,
    ReleasedError,
    Selection,
    Task,
    count_partitions,
    run_task,
)
from bnspark.entries import ENTRY_SCHEMA, PAYLOAD, Sums, read_payloads
from bnspark.interrupts import map_on_threads
from bnspark.records import EnginePath

Partition = list[pa.RecordBatch]  # of entries with payloads

_THREAD_BYTES = 1 << 17  # Less than this takes no longer to run than to hand to a thread.


class Partitioned(Protocol):
    """Cases that can be read in parts."""

    headers: Sequence[Header]
    inventory: Inventory | None

    def partitions(self, selection: Selection, cores: int) -> Sequence[Iterator[pa.RecordBatch]]: ...


class Workers:
    """A thread for each core of this machine."""

    def __init__(self) -> None:
        self.cores: int = pa.cpu_count()
        self.pool = ThreadPoolExecutor(self.cores, thread_name_prefix="bnspark")
        self._open: WeakSet[InMemory] = WeakSet()

    def run(self, task: Task[Input], inputs: Sequence[Iterator[Input]]) -> "tuple[Sums, InMemory]":
        """Run a task on each input, and keep the payloads that it gives."""

        def run_one(number: int) -> list[pa.RecordBatch]:
            return list(run_task(task, inputs[number], number))

        results = map_on_threads(self.pool, run_one, range(len(inputs)))
        sums = Sums(pa.Table.from_batches([batch for result in results for batch in result], ENTRY_SCHEMA))
        return sums, self.keep([[batch for batch in result if _holds_payloads(batch)] for result in results])

    def keep(self, partitions: list[Partition]) -> "InMemory":
        kept = InMemory(self, partitions)
        self._open.add(kept)
        return kept

    def close(self) -> None:
        for kept in list(self._open):
            kept.close()
        self.pool.shutdown(wait=False, cancel_futures=True)


class InMemory:
    """Payloads in this process's memory."""

    def __init__(self, workers: Workers, partitions: list[Partition]) -> None:
        self._workers = workers
        self._partitions: list[Partition] | None = partitions

    def regroup(self, job: Job, task: Task[Payload]) -> "tuple[Sums, InMemory]":
        buckets = self._by_bucket()
        self.close()
        size = sum(len(payload) for payloads in buckets.values() for payload in payloads)
        count = count_partitions(size, min(self._workers.cores, 1 + size // _THREAD_BYTES))
        groups = [[bucket for bucket in sorted(buckets) if bucket % count == group] for group in range(count)]
        # Each bucket is let go as it is read, so that the input and the output are not both held in full.
        inputs = [(payload for bucket in group for payload in buckets.pop(bucket)) for group in groups if group]
        return self._workers.run(task, inputs)

    def reduce(self, title: str, function: Reducer, value: Floats, result_size: int) -> Floats:
        partitions, cores = self._require_open(), self._workers.cores

        def reduce_share(first: int) -> Floats:
            batches = (batch for partition in partitions[first::cores] for batch in partition)
            return function(read_payloads(batches), value).ravel()

        results = map_on_threads(self._workers.pool, reduce_share, range(min(cores, len(partitions))))
        return sum(results[1:], results[0]) if results else np.zeros(result_size)

    def close(self) -> None:
        self._partitions = None

    def _by_bucket(self) -> dict[int, list[memoryview]]:
        buckets = defaultdict(list)
        for partition in self._require_open():
            for batch in partition:
                for bucket, payload in zip(batch["index"].to_pylist(), read_payloads([batch]), strict=True):
                    buckets[bucket].append(payload)
        return buckets

    def _require_open(self) -> list[Partition]:
        if self._partitions is None:
            raise ReleasedError
        return self._partitions


class LocalEngine:
    def __init__(self, cases: Partitioned) -> None:
        self._cases = cases
        self._workers = Workers()
        self.headers = cases.headers
        self.inventory = cases.inventory
        self.input_files: Collection[str] = ()
        self.path: EnginePath = {"engine": "local", "scan": "arrow", "iterate": "driver"}

    def scan(self, job: Job, selection: Selection, task: Task[pa.RecordBatch], expected: Expected = ()) -> Sums:
        return self.scan_and_keep(job, selection, task)[0]

    def scan_and_keep(
        self, job: Job, selection: Selection, task: Task[pa.RecordBatch], expected: Expected = ()
    ) -> tuple[Sums, InMemory]:
        return self._workers.run(task, self._cases.partitions(selection, self._workers.cores))

    def close(self) -> None:
        self._workers.close()


def _holds_payloads(batch: pa.RecordBatch) -> bool:
    """All entries of a batch have one tag."""
    return bool(batch["tag"][0].as_py() == PAYLOAD)
