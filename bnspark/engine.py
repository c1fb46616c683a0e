"""What the commands ask of an engine. `spark/` and `local/` implement it, and neither knows any statistics.

A *task* turns one partition's input into entries (see `entries.py`). The engine sums their amounts for the driver.
Where it is asked to, it also keeps their payloads, and gives a handle to them.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import NamedTuple, Protocol, TypeVar

import pyarrow as pa

from bnspark.arrays import Floats
from bnspark.entries import Sums, error_entries
from bnspark.errors import InputError
from bnspark.records import EnginePath

PARTITION_BYTES = 64 << 20
PARTITION: ContextVar[int] = ContextVar("partition")  # The number of the one that the running task has.


class Declared(NamedTuple):
    """What a table says of a column, beside its name and its type."""

    levels: tuple[str, ...] = ()  # its categories, in their order, used or not
    label: str | None = None


class Header(NamedTuple):
    """The columns that some of the cases have."""

    place: str  # for messages: the first file with these columns
    columns: Sequence[tuple[str, pa.DataType]]
    weight: str | None = None  # the column that, by the file's format, says how many cases a row stands for
    has_findings: bool = False  # whether values follow the notation of Hugin's and Netica's case files
    is_text: bool = False  # whether the header itself had to be found
    declared: Sequence[Declared] = ()  # [column], or empty where nothing is declared


class Status(NamedTuple):
    """What a file system says of a file. Times are in nanoseconds."""

    size: int
    modified: int
    inode: int  # 0 in a store that has none
    changed: int  # unlike `modified`, a program cannot set it back


class Inventory(Protocol):
    """The files that the cases are in, by the names that a model knows them by."""

    root: str

    @property
    def statuses(self) -> Mapping[str, Status]: ...

    def digest(self, sizes: Mapping[str, int]) -> dict[str, str]:
        """The digests of so many first bytes of some files; empty where none can be taken."""

    def brief_content(self, name: str, size: int) -> str:
        """How a stamp without a full digest gives the content of the file's first bytes."""

    def brief_stamp(self, name: str) -> str:
        """The whole of such a stamp."""

    def find_gone(self, names: Collection[str]) -> set[str]:
        """Of files that are not listed, those that are gone, and not just left out."""


class Job(NamedTuple):
    """One pass over the cases or the payloads."""

    key: str  # A resumed run finds the job's results under it, so it must not change.
    title: str  # for those who watch the cluster


Input = TypeVar("Input")
Payload = bytes | memoryview
Task = Callable[[Iterator[Input]], Iterator[pa.RecordBatch]]
Reducer = Callable[[Iterator[Payload], Floats], Floats]
Selection = Sequence[Sequence[int | None]]  # [header][wanted column]: its place in the header, if it is there
Expected = Sequence[Sequence[str]]  # [wanted column]: the values that it probably holds, as a hint for speed


class ReleasedError(RuntimeError):
    """A handle was used after it had been closed or regrouped."""


class Kept(Protocol):
    """A handle to payloads that the engine keeps. It is valid until it is closed, whatever else the engine does."""

    def regroup(self, job: Job, task: Task[Payload]) -> "tuple[Sums, Kept]":
        """Run a task over the payloads, those of one bucket together. Keep the task's own, and close this handle."""

    def reduce(self, title: str, function: Reducer, value: Floats, result_size: int) -> Floats:
        """Broadcast a value, apply the function to each partition's payloads, and add up the results.

        Each result has `result_size` numbers. Their sum is returned flat.
        """

    def close(self) -> None: ...


class Engine(Protocol):
    headers: Sequence[Header]
    inventory: Inventory | None  # None where the cases are not files
    input_files: Collection[str]  # those that a DataFrame is made from
    path: EnginePath  # the way taken, for the run record

    def scan(self, job: Job, selection: Selection, task: Task[pa.RecordBatch], expected: Expected = ()) -> Sums:
        """Run a task over the cases. Its batches hold the selected columns in order, with nulls for absent ones."""

    def scan_and_keep(
        self, job: Job, selection: Selection, task: Task[pa.RecordBatch], expected: Expected = ()
    ) -> tuple[Sums, Kept]:
        """Likewise, and keep the task's payloads."""

    def close(self) -> None:
        """Close every handle that is still open."""


def count_partitions(size: float, cores: int) -> int:
    """How many partitions `size` bytes of payloads are regrouped into: a whole number for each core."""
    return cores * (1 + int(size) // (cores * PARTITION_BYTES))


def run_task(task: Task[Input], inputs: Iterator[Input], partition: int) -> Iterator[pa.RecordBatch]:
    """Run a task so that bad input becomes an entry: an exception would be retried, and logged with a stack trace."""
    PARTITION.set(partition)
    try:
        yield from (batch for batch in task(inputs) if batch.num_rows)
    except InputError as error:
        yield error_entries(error)
