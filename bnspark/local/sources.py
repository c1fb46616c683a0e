"""Cases that the local engine reads: a table in memory, a stream of batches, or files."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from typing import Any

import pyarrow as pa

from bnspark.engine import Header, Inventory, Selection
from bnspark.errors import InputError
from bnspark.local.categories import declare_arrow, declare_pandas
from bnspark.local.containers import Stream
from bnspark.sources import files
from bnspark.sources.batches import batch_rows, coalesced, positional, sliced
from bnspark.sources.listing import list_all
from bnspark.sources.names import Names
from bnspark.sources.source import Source, exists_in, refuse_table_folders

Slicer = Callable[[slice], pa.Array | pa.ChunkedArray]  # Gives some rows of a column.

_FEWEST_CELLS = 200_000  # For a partition of its own.


def make_header(schema: pa.Schema) -> Header:
    return Header("the table", [(field.name, field.type) for field in schema])


class TableSource:
    """An Arrow table, or a pandas DataFrame, of which only the columns that are used get converted."""

    inventory: Inventory | None = None

    def __init__(self, table: Any) -> None:
        self._rows = len(table)
        self._slicer: Callable[[int], Slicer]
        if isinstance(table, pa.Table):
            columns = make_header(table.schema).columns
            declared = declare_arrow(table)
            self._slicer = lambda place: table.column(place).__getitem__
        else:
            from bnspark.local import frames  # It imports pandas.

            columns = frames.columns_of(table)
            declared = declare_pandas(table)
            self._slicer = cache(lambda place: frames.slicer(table.iloc[:, place]))
        self.headers: Sequence[Header] = [Header("the table", columns, declared=declared)]

    def partitions(self, selection: Selection, cores: int) -> Sequence[Iterator[pa.RecordBatch]]:
        slicers = [None if place is None else self._slicer(place) for place in selection[0]]
        rows = self._rows
        count = min(cores, 1 + rows * len(slicers) // _FEWEST_CELLS)
        return [_batches(slicers, rows * part // count, rows * (part + 1) // count) for part in range(count)]


class StreamSource:
    """The columns that are used are read once and kept, since a query may give its rows in another order each time.

    `expected` names columns that a later scan will want. With `is_scanned_once`, nothing is kept.
    """

    inventory: Inventory | None = None

    def __init__(self, stream: Stream, expected: Collection[str] = (), is_scanned_once: bool = False) -> None:
        self.headers: Sequence[Header] = [make_header(stream.schema)._replace(declared=stream.declared)]
        self._stream = stream
        self._is_scanned_once = is_scanned_once
        names = Names(stream.schema.names)
        self._expected = {place for name in expected for place in names.fitting(name)}
        if stream.is_one_shot:  # A column that is passed over now could not be had later.
            self._expected = set(range(len(stream.schema)))
        self._table: pa.Table | None = None
        self._places: list[int] = []  # of its columns in the stream

    def partitions(self, selection: Selection, cores: int) -> Sequence[Iterator[pa.RecordBatch]]:
        wanted = {place for place in selection[0] if place is not None}
        if self._is_scanned_once:
            return [coalesced(self._pass_on(selection[0], sorted(wanted)))]
        if self._table is None or not wanted.issubset(self._places):
            self._read(sorted(wanted.union(self._expected, self._places)) or [0])
        numbers = {place: number for number, place in enumerate(self._places)}
        kept = [None if place is None else numbers[place] for place in selection[0]]
        return TableSource(self._table).partitions([kept], cores)

    def _pass_on(self, selected: Sequence[int | None], places: list[int]) -> Iterator[pa.RecordBatch]:
        for batch in sliced(self._stream.read(places), len(places)):
            columns = dict(zip(places, batch.columns, strict=True))
            yield positional([None if place is None else columns[place] for place in selected], batch.num_rows)

    def _read(self, places: list[int]) -> None:
        batches = list(self._stream.read(places))
        schema = batches[0].schema if batches else pa.schema(map(self._stream.schema.field, places))
        table = pa.Table.from_batches(batches, schema)
        if self._table is not None and len(table) != len(self._table):
            raise InputError(
                f"the table gave {len(self._table):,} rows when it was first read, and then {len(table):,}. "
                "Collect it, and pass the result."
            )
        self._table, self._places = table, places


def _batches(slicers: Sequence[Slicer | None], start: int, stop: int) -> Iterator[pa.RecordBatch]:
    size = batch_rows(len(slicers))
    for first in range(start, stop, size):
        rows = slice(first, min(stop, first + size))
        columns = (pa.nulls(rows.stop - first) if slicer is None else slicer(rows) for slicer in slicers)
        table = pa.table({str(number): column for number, column in enumerate(columns)})
        yield from coalesced(positional(batch.columns, batch.num_rows) for batch in table.to_batches())


class FileSource:
    """Files, folders or globs, wherever pyarrow reaches."""

    def __init__(self, locations: Sequence[str], source: Source) -> None:
        listing = list_all(locations)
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
