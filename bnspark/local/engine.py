"""The engine protocol on threads. The kernels and pyarrow release the GIL, so the threads run in parallel."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import pyarrow as pa

from bnspark.engine import (
    ENTRY_SCHEMA,
    Expected,
    Header,
    Input,
    Inventory,
    Reducer,
    Selection,
    Sums,
    Tag,
    Task,
    guarded,
    payloads,
    share_buckets,
)
from bnspark.interrupts import map_on_threads
from bnspark.network import Floats

_THREAD_BYTES = 1 << 17  # Less than this takes no longer to run than to hand to a thread.


class Source(Protocol):
    headers: Sequence[Header]
    inventory: Inventory | None

    def partitions(self, selection: Selection, cores: int) -> Sequence[Iterator[pa.RecordBatch]]: ...


class LocalBlocks:
    """Payloads in this process's memory, and the work that is done on them."""

    def __init__(self) -> None:
        self.cores: int = pa.cpu_count()
        self._pool = ThreadPoolExecutor(self.cores, thread_name_prefix="bnspark")
        self._partitions: list[list[pa.RecordBatch]] = []

    def hold(self, batches: Iterable[pa.RecordBatch]) -> None:
        """Take payload entries from another engine."""
        self._partitions = [list(batches)]

    def run(self, task: Task[Input], inputs: Sequence[Iterator[Input]]) -> Sums:
        """Run a task on each input, and hold the payloads that it gives."""
        results = map_on_threads(
            self._pool, lambda n: [batch for batch in guarded(task, inputs[n], n) if batch.num_rows], range(len(inputs))
        )
        self._partitions = [[batch for batch in each if batch["tag"][0].as_py() == Tag.PAYLOAD] for each in results]
        return Sums(pa.Table.from_batches([batch for each in results for batch in each], ENTRY_SCHEMA))

    def regroup(self, title: str, task: Task[bytes | memoryview]) -> Sums:
        buckets = defaultdict(list)
        for batch in (batch for partition in self._partitions for batch in partition):
            for bucket, data in zip(batch["index"].to_pylist(), payloads([batch]), strict=True):
                buckets[bucket].append(data)
        self._partitions = []
        size = sum(len(data) for each in buckets.values() for data in each)
        count = share_buckets(size, min(self.cores, 1 + size // _THREAD_BYTES))
        groups = [[bucket for bucket in sorted(buckets) if bucket % count == group] for group in range(count)]
        # Each bucket is let go as it is read, so that records and blocks are not both held in full.
        return self.run(task, [(data for bucket in group for data in buckets.pop(bucket)) for group in groups if group])

    def reduce(self, title: str, function: Reducer, value: Floats) -> Floats:
        shares = [self._partitions[first :: self.cores] for first in range(min(self.cores, len(self._partitions)))]
        first, *rest = map_on_threads(
            self._pool, lambda share: function(payloads(b for each in share for b in each), value), shares
        )
        return sum(rest, first)

    def close(self) -> None:
        self._partitions = []
        self._pool.shutdown(wait=False, cancel_futures=True)


class LocalEngine(LocalBlocks):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source = source
        self.headers, self.inventory = source.headers, source.inventory
        self.behind: Collection[str] = ()
        self.path: dict[str, Any] = {"engine": "local", "scan": "arrow", "iterate": "driver"}

    def scan(self, title: str, selection: Selection, task: Task[pa.RecordBatch], expected: Expected = ()) -> Sums:
        return self.run(task, self._source.partitions(selection, self.cores))
