"""Cases that the local engine reads: a table in memory, or files."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import pyarrow as pa

from bnspark.engine import Header, Inventory, Selection
from bnspark.errors import InputError
from bnspark.sources import files
from bnspark.sources.batches import batch_rows, coalesced, positional
from bnspark.sources.listing import listed
from bnspark.sources.source import Source, exists_in, refuse_table_folders

Slicer = Callable[[slice], pa.Array | pa.ChunkedArray]  # Gives some rows of a column.

_FEWEST_CELLS = 200_000  # For a partition of its own.


class TableSource:
    """An Arrow table, or a pandas DataFrame, of which only the columns that are used get converted."""

    inventory: Inventory | None = None

    def __init__(self, table: Any) -> None:
        self._rows = len(table)
        self._slicer: Callable[[int], Slicer]
        if isinstance(table, pa.Table):
            columns = [(field.name, field.type) for field in table.schema]
            self._slicer = lambda place: table.column(place).__getitem__
        else:
            from bnspark.local import frames  # It imports pandas.

            columns = frames.columns_of(table)
            self._slicer = cache(lambda place: frames.slicer(table.iloc[:, place]))
        self.headers: Sequence[Header] = [Header("the table", columns)]

    def partitions(self, selection: Selection, cores: int) -> Sequence[Iterator[pa.RecordBatch]]:
        slicers = [None if place is None else self._slicer(place) for place in selection[0]]
        rows = self._rows
        count = min(cores, 1 + rows * len(slicers) // _FEWEST_CELLS)
        return [_batches(slicers, rows * part // count, rows * (part + 1) // count) for part in range(count)]


def _batches(slicers: Sequence[Slicer | None], start: int, stop: int) -> Iterator[pa.RecordBatch]:
    size = batch_rows(len(slicers))
    for first in range(start, stop, size):
        rows = slice(first, min(stop, first + size))
        columns = (pa.nulls(rows.stop - first) if slicer is None else slicer(rows) for slicer in slicers)
        table = pa.table({str(number): column for number, column in enumerate(columns)})
        yield from coalesced(positional(batch.columns, batch.num_rows) for batch in table.to_batches())


class FileSource:
    """A file, a folder or a glob, wherever pyarrow reaches."""

    def __init__(self, location: str, source: Source) -> None:
        listing = listed(location)
        assert listing.filesystem is not None
        self._filesystem = listing.filesystem
        refuse_table_folders(listing.paths, partial(exists_in, self._filesystem))
        if (kind := source.format_of(listing.paths)) == "json":
            raise InputError("JSON Lines are read by Spark. Drop --engine local.")
        self._reader = source.reader(kind)
        self.inventory: Inventory | None = (inventory := listing.inventory())
        paths = listing.to_read(inventory, source).paths
        self._dataset = files.open_dataset(self._filesystem, self._reader, listing.root, paths)
        self.headers = self._dataset.headers

    def partitions(self, selection: Selection, cores: int) -> Sequence[Iterator[pa.RecordBatch]]:
        shares = files.share_out(self._dataset, len(selection[0]), cores)
        return [files.read(self._filesystem, self._reader, self.headers, selection, pieces) for pieces in shares]
