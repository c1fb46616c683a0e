"""What the commands ask of an engine. `spark/` and `local/` implement it, and neither holds any statistics.

A *task* turns one partition's input into *entries*: a key (tag, index, text), an amount and perhaps a payload. The
engine sums the amounts by key for the driver, and keeps the payloads where they are for the next call.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from enum import IntEnum, auto
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from bnspark.errors import InputError, UnexpectedValueError, UnreadableError
from bnspark.network import Floats


class Tag(IntEnum):
    PAYLOAD = auto()  # index: its bucket; amount: its bytes
    BLANK = auto()
    ERROR = auto()  # index: its kind; text: the message
    COUNT = auto()  # index: a cell
    TOTAL = auto()  # text: which total
    MISSING = auto()  # index: a variable
    VALUE = auto()  # index: a variable; text: a value
    STATE = auto()  # index: a variable; text: the code of a state that was seen
    KIND = auto()  # index: a variable; text: the kind of type that held its values
    FILE = auto()  # text: the name of a file that a task has written, or the digest of a block of one
    PATTERN = auto()  # text: which variables are missing together
    CONFUSION = auto()  # These three score the predictions of a target.
    CALIBRATION = auto()
    RANKING = auto()


_ERRORS = (InputError, UnreadableError, UnexpectedValueError)

PARTITION_BYTES = 64 << 20
PARTITION: ContextVar[int] = ContextVar("partition")  # The number of the one that the running task has.
KEY = ["tag", "index", "text"]
ENTRY_SCHEMA = pa.schema(
    {"tag": pa.int32(), "index": pa.int64(), "text": pa.string(), "amount": pa.float64(), "payload": pa.binary()}
)


class Header(NamedTuple):
    """The columns that some of the cases have."""

    place: str  # for messages: the first file with these columns
    columns: Sequence[tuple[str, pa.DataType]]
    weight: str | None = None  # the column that, by the file's format, says how many cases a row stands for
    has_findings: bool = False  # whether values follow the notation of Hugin's and Netica's case files
    is_text: bool = False  # whether the header itself had to be found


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


Input = TypeVar("Input")
Task = Callable[[Iterator[Input]], Iterator[pa.RecordBatch]]
Reducer = Callable[[Iterator[bytes | memoryview], Floats], Floats]
Selection = Sequence[Sequence[int | None]]  # [header][wanted column]: its place in the header, if it is there
Expected = Sequence[Sequence[str]]  # [wanted column]: the values that it probably holds, as a hint for speed


class Sums:
    """Amounts summed by key, from entries that an engine may have summed in part. Raises a task's error."""

    def __init__(self, table: pa.Table) -> None:
        self._tags, self._indexes, self._amounts = (table[name].to_numpy() for name in ("tag", "index", "amount"))
        self.table, self._texts = table, table["text"]
        for kind, message in sorted(self.by_text(Tag.ERROR))[:1]:
            raise _ERRORS[kind](message)

    def by_index(self, tag: Tag, size: int = 0) -> Floats:
        chosen = self._tags == tag
        return np.bincount(self._indexes[chosen], self._amounts[chosen], minlength=size).astype(np.float64)

    def sparse(self, tag: Tag) -> tuple[NDArray[np.int64], Floats]:
        """The indexes that have an amount, in order, and their amounts."""
        chosen = self._tags == tag
        return _summed(self._indexes[chosen], self._amounts[chosen])

    def total(self, name: str) -> float:
        return self.totals().get(name, 0.0)

    def totals(self) -> dict[str, float]:
        return {name: total for (_, name), total in self.by_text(Tag.TOTAL).items()}

    def by_text(self, tag: Tag) -> dict[tuple[int, str], float]:
        totals: dict[tuple[int, str], float] = defaultdict(float)
        for row in np.flatnonzero(self._tags == tag).tolist():
            totals[int(self._indexes[row]), self._texts[row].as_py()] += float(self._amounts[row])
        return dict(totals)


class Engine(Protocol):
    """A `title` says what a call is for, to those who watch the cluster."""

    headers: Sequence[Header]
    inventory: Inventory | None  # None where the cases are not files
    behind: Collection[str]  # the files that a DataFrame is made from
    path: dict[str, Any]  # the way taken, for the run record

    def scan(self, title: str, selection: Selection, task: Task[pa.RecordBatch], expected: Expected = ()) -> Sums:
        """Run a task over the cases. Its batches hold the selected columns in order, with nulls for absent ones."""

    def regroup(self, title: str, task: Task[bytes | memoryview]) -> Sums:
        """Run a task over the scan's payloads, those of one bucket together. The task's own become the blocks."""

    def reduce(self, title: str, function: Reducer, value: Floats) -> Floats:
        """Broadcast a value, apply the function to each partition's blocks, and add up the results."""

    def close(self) -> None:
        """Release all that is kept."""


def amounts(tag: Tag, by_index: Floats) -> pa.RecordBatch:
    """Entries for the amounts of a vector that are not zero."""
    indexes = np.flatnonzero(by_index)
    return _entries(tag, indexes, by_index[indexes])


def sparse_amounts(tag: Tag, indexes: NDArray[np.int64], values: Floats) -> pa.RecordBatch:
    return _entries(tag, *_summed(indexes, values))


def tallies(tag: Tag, by_text: Mapping[tuple[int, str], float]) -> pa.RecordBatch:
    return _entries(tag, [index for index, _ in by_text], list(by_text.values()), texts=[text for _, text in by_text])


def parcels(by_bucket: Mapping[int, bytes]) -> pa.RecordBatch:
    """Entries that carry payloads."""
    data = list(by_bucket.values())
    return _entries(Tag.PAYLOAD, list(by_bucket), [len(each) for each in data], payloads=data)


def blanks(rows: int) -> pa.RecordBatch:
    """Entries that change no sum."""
    return _entries(Tag.BLANK, np.zeros(rows, dtype=np.int64), np.zeros(rows))


def payloads(batches: Iterable[pa.RecordBatch]) -> Iterator[memoryview]:
    """Views of the payloads in batches that hold nothing else."""
    for column in (batch["payload"] for batch in batches if batch.num_rows):
        _, offsets, data = column.buffers()  # A scalar would be a copy.
        ends = np.frombuffer(offsets, np.int64 if pa.types.is_large_binary(column.type) else np.int32)
        for start, end in pairwise(ends[column.offset : column.offset + len(column) + 1].tolist()):
            yield memoryview(data)[start:end]


def share_buckets(size: float, cores: int) -> int:
    """How many partitions `size` bytes of payloads are regrouped into: a whole number for each core."""
    return cores * (1 + int(size) // (cores * PARTITION_BYTES))


def guarded(task: Task[Input], inputs: Iterator[Input], partition: int) -> Iterator[pa.RecordBatch]:
    """Run a task so that bad input becomes an entry: an exception would be retried, and logged with a stack trace."""
    PARTITION.set(partition)
    try:
        yield from task(inputs)
    except InputError as error:
        yield tallies(Tag.ERROR, {(_ERRORS.index(type(error)) if type(error) in _ERRORS else 0, str(error)): 1})


def _summed(indexes: NDArray[np.int64], values: Floats) -> tuple[NDArray[np.int64], Floats]:
    distinct, places = np.unique(indexes, return_inverse=True)
    return distinct, np.bincount(places, values).astype(np.float64)


def _entries(
    tag: Tag, indexes: ArrayLike, values: ArrayLike, texts: list[str] | None = None, payloads: list[bytes] | None = None
) -> pa.RecordBatch:
    rows = np.size(indexes)
    columns = [
        np.full(rows, tag, dtype=np.int32),
        indexes,
        texts or pa.nulls(rows, pa.string()),
        values,
        payloads or pa.nulls(rows, pa.binary()),
    ]
    return pa.record_batch(columns, schema=ENTRY_SCHEMA)
