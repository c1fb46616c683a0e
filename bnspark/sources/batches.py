"""Arrow batches in the form and size that tasks take."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

_BATCH_CELLS = 4_000_000
_FEWEST_ROWS = 8_192  # Below this, the work of Python on each column outweighs that on its cells.


def batch_rows(columns: int) -> int:
    return max(_FEWEST_ROWS, _BATCH_CELLS // max(columns, 16))


def sliced(batches: Iterable[pa.RecordBatch], numbers_a_row: int) -> Iterator[pa.RecordBatch]:
    """Cut batches so that a result with `numbers_a_row` for each row is no larger than a usual batch."""
    rows = max(1, _BATCH_CELLS // max(numbers_a_row, 1))
    for batch in batches:
        yield from (batch[first : first + rows] for first in range(0, batch.num_rows, rows))


def positional(columns: Sequence[pa.Array | None], rows: int) -> pa.RecordBatch:
    """A batch whose columns are known by place alone; None becomes a column of nulls. So does no column at all."""
    arrays = [pa.nulls(rows) if column is None else column for column in columns or [None]]
    return pa.RecordBatch.from_arrays(arrays, names=[f"c{place}" for place in range(len(arrays))])


def coalesced(batches: Iterable[pa.RecordBatch], fewest_rows: int = 0) -> Iterator[pa.RecordBatch]:
    """Join runs of small batches that have the same types. Rows keep their order: results are joined by position."""
    fewest_rows = max(fewest_rows, _FEWEST_ROWS)
    waiting: list[pa.RecordBatch] = []
    rows = 0
    for batch in batches:
        is_large = batch.num_rows >= fewest_rows
        if waiting and (is_large or not batch.schema.equals(waiting[0].schema)):
            yield from _join(waiting)
            waiting, rows = [], 0
        if batch.num_rows:
            waiting.append(batch)
            rows += batch.num_rows
        if rows >= fewest_rows:
            yield from _join(waiting)
            waiting, rows = [], 0
    yield from _join(waiting)


def _join(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    return pa.Table.from_batches(batches).combine_chunks().to_batches() if len(batches) > 1 else batches
