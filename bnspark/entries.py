"""What a task gives back: *entries*, each with a key (tag, index, text), an amount, and perhaps a payload of bytes.

The engine adds up the amounts by key for the driver. That is the groupBy from which all sufficient statistics come.
Payloads stay with the engine.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NewType

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from bnspark.arrays import Floats, Ints
from bnspark.errors import InputError, UnexpectedValueError, UnreadableError

Tag = NewType("Tag", int)

KEY = ["tag", "index", "text"]
ENTRY_SCHEMA = pa.schema(
    {"tag": pa.int32(), "index": pa.int64(), "text": pa.string(), "amount": pa.float64(), "payload": pa.binary()}
)


def make_tag(name: str) -> Tag:
    """Each module names the statistics that it sums. A name gives the same tag in every process."""
    return Tag(zlib.crc32(name.encode()) >> 1)


PAYLOAD = make_tag("payload")  # index: its bucket; amount: its bytes
BLANK = make_tag("blank")
ERROR = make_tag("error")  # index: its class, in _ERRORS; text: the message
TOTAL = make_tag("total")  # text: the name of a number
COUNT = make_tag("count")  # index: a place in a vector of counts
FILE = make_tag("file")  # text: the name of a file that a task has written, or the digest of a block of one

_ERRORS = (InputError, UnreadableError, UnexpectedValueError)


class Sums:
    """Amounts summed by key, from entries that an engine may have summed in part. Raises a task's error."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._tags = table["tag"].to_numpy()
        self._indexes = table["index"].to_numpy()
        self._texts = table["text"]
        self._amounts = table["amount"].to_numpy()
        if errors := self.by_text(ERROR):
            kind, message = min(errors)
            raise _ERRORS[kind](message)

    @property
    def payload_bytes(self) -> int:
        return int(self.by_index(PAYLOAD).sum())

    def by_index(self, tag: Tag, size: int = 0) -> Floats:
        chosen = self._tags == tag
        return np.bincount(self._indexes[chosen], self._amounts[chosen], minlength=size).astype(np.float64)

    def sparse(self, tag: Tag) -> tuple[Ints, Floats]:
        """The indexes that have an amount, in order, and their amounts."""
        chosen = self._tags == tag
        return _sum_by_index(self._indexes[chosen], self._amounts[chosen])

    def total(self, name: str) -> float:
        return self.totals().get(name, 0.0)

    def totals(self) -> dict[str, float]:
        return {name: total for (_, name), total in self.by_text(TOTAL).items()}

    def by_text(self, tag: Tag) -> dict[tuple[int, str], float]:
        totals: dict[tuple[int, str], float] = defaultdict(float)
        for row in np.flatnonzero(self._tags == tag).tolist():
            totals[int(self._indexes[row]), self._texts[row].as_py()] += float(self._amounts[row])
        return dict(totals)


def vector_entries(tag: Tag, vector: Floats) -> pa.RecordBatch:
    """Entries for the amounts of a vector that are not zero."""
    indexes = np.flatnonzero(vector)
    return _make_entries(tag, indexes, vector[indexes])


def sparse_entries(tag: Tag, indexes: Ints, amounts: Floats) -> pa.RecordBatch:
    return _make_entries(tag, *_sum_by_index(indexes, amounts))


def text_entries(tag: Tag, amounts: Mapping[tuple[int, str], float]) -> pa.RecordBatch:
    indexes = [index for index, _ in amounts]
    return _make_entries(tag, indexes, list(amounts.values()), texts=[text for _, text in amounts])


def total_entries(totals: Mapping[str, float]) -> pa.RecordBatch:
    return text_entries(TOTAL, {(0, name): total for name, total in totals.items()})


def payload_entries(by_bucket: Mapping[int, bytes]) -> pa.RecordBatch:
    payloads = list(by_bucket.values())
    return _make_entries(PAYLOAD, list(by_bucket), [len(payload) for payload in payloads], payloads=payloads)


def blank_entries(rows: int) -> pa.RecordBatch:
    """Entries that change no sum."""
    return _make_entries(BLANK, np.zeros(rows, dtype=np.int64), np.zeros(rows))


def error_entries(error: InputError) -> pa.RecordBatch:
    kind = _ERRORS.index(type(error)) if type(error) in _ERRORS else 0
    return text_entries(ERROR, {(kind, str(error)): 1})


def read_payloads(batches: Iterable[pa.RecordBatch]) -> Iterator[memoryview]:
    """Views of the payloads in batches that hold nothing else."""
    for column in (batch["payload"] for batch in batches if batch.num_rows):
        _, offsets, data = column.buffers()  # A scalar would be a copy.
        ends = np.frombuffer(offsets, np.int64 if pa.types.is_large_binary(column.type) else np.int32)
        for start, end in pairwise(ends[column.offset : column.offset + len(column) + 1].tolist()):
            yield memoryview(data)[start:end]


def _sum_by_index(indexes: Ints, amounts: Floats) -> tuple[Ints, Floats]:
    distinct, places = np.unique(indexes, return_inverse=True)
    return distinct, np.bincount(places, amounts).astype(np.float64)


def _make_entries(
    tag: Tag,
    indexes: ArrayLike,
    amounts: ArrayLike,
    texts: list[str] | None = None,
    payloads: list[bytes] | None = None,
) -> pa.RecordBatch:
    rows = np.size(indexes)
    columns = [
        np.full(rows, tag, dtype=np.int32),
        indexes,
        texts or pa.nulls(rows, pa.string()),
        amounts,
        payloads or pa.nulls(rows, pa.binary()),
    ]
    return pa.record_batch(columns, schema=ENTRY_SCHEMA)
