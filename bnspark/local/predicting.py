"""Predictions for a table in memory, and their place beside its columns."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.entries import ENTRY_SCHEMA, Sums
from bnspark.inference.family_counts import distinct_rows
from bnspark.interrupts import map_on_threads
from bnspark.local.engine import Partitioned
from bnspark.prediction.columns import PROBABILITY, Predicted, Prediction, Predictor
from bnspark.prediction.filling import filled

Reporter = Callable[[Prediction, Sums], object]  # It is told what was counted, once all rows are predicted.


class Columns(NamedTuple):
    """What is predicted for a whole table, or for so many copies of it, one after the other."""

    fills: dict[int, pa.ChunkedArray]  # by place in the table; null where a cell stays
    added: list[tuple[pa.Field, pa.ChunkedArray]]
    copies: int


def predict_columns(source: Partitioned, asked: Prediction, report: Reporter | None) -> Columns:
    used, width = {place for each in asked.models for place in each.places}, len(source.headers[0].columns)

    def work(numbered: tuple[int, Iterator[pa.RecordBatch]]) -> tuple[list[Predicted], list[pa.RecordBatch]]:
        number, batches = numbered
        predictor = Predictor(asked, [number])
        return [predicted for _, predicted in predictor.predict(batches)], list(predictor.entries())

    selection = [[place if place in used else None for place in range(width)]]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        by_partition = map_on_threads(pool, work, list(enumerate(source.partitions(selection, pa.cpu_count()))))
    if report:
        report(asked, Sums(pa.Table.from_batches([own for _, each in by_partition for own in each], ENTRY_SCHEMA)))
    parts = [part for draw in range(asked.copies) for each, _ in by_partition for part in each[draw :: asked.copies]]
    added = [pa.chunked_array([part.added[at] for part in parts], field.type) for at, field in enumerate(asked.added)]
    filled_places = parts[0].fills if parts else ()
    fills = {place: pa.chunked_array([part.fills[place] for part in parts]) for place in filled_places}
    return Columns(fills, list(zip(asked.added, added, strict=True)), asked.copies)


def into_arrow(table: pa.Table, predicted: Columns) -> pa.Table:
    table = pa.concat_tables([table] * predicted.copies)
    for place, fills in predicted.fills.items():
        column = _filled(table.column(place), fills)
        table = table.set_column(place, table.field(place).with_type(column.type), column)
    for field, column in predicted.added:
        table = table.append_column(field, column)
    return table


def _filled(column: pa.ChunkedArray, fills: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    plain = filled(column, fills)
    if not pa.types.is_dictionary(column.type):
        return plain
    known = [chunk.dictionary.cast(plain.type) for chunk in column.chunks]  # Their order stays.
    values = pa.chunked_array([*known, *plain.chunks]).unique().drop_null()
    indexes = pc.index_in(plain, values).combine_chunks()
    return pa.DictionaryArray.from_arrays(indexes, values, ordered=column.type.ordered)


def into_pandas(frame: Any, predicted: Columns) -> Any:
    import pandas

    from bnspark.local.frames import with_fills

    if predicted.copies > 1:
        frame = frame.take(np.tile(np.arange(len(frame)), predicted.copies))
    frame = frame.copy(deep=False)
    for place, values in predicted.fills.items():
        series = frame.iloc[:, place]
        if values.null_count == len(values):
            continue
        if isinstance(series.dtype, pandas.ArrowDtype) and series.notna().any():
            column = _filled(series.array.__arrow_array__(), values)
            frame.isetitem(place, pandas.arrays.ArrowExtensionArray(column))
        else:
            frame.isetitem(place, with_fills(series, np.flatnonzero(values.is_valid()), values.drop_null()))
    for field, column in predicted.added:
        frame[field.name] = _dicts(column) if field.type == PROBABILITY else _to_pandas(column)
    return frame


def _to_pandas(column: pa.ChunkedArray) -> Any:
    """Integers and truth values with nulls get pandas' nullable dtypes, and not floats or objects."""
    import pandas

    if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
        nullable = pandas.array(np.empty(0, column.type.to_pandas_dtype())).dtype
        return column.to_pandas(types_mapper={column.type: nullable}.get).array
    return column.to_pandas().array


def _dicts(column: pa.ChunkedArray) -> Any:
    """Maps as Spark gives them to pandas. Posteriors recur, and a dict is copied far faster than it is built."""
    found, first = np.full(len(column), None, dtype=object), 0
    for chunk in column.chunks:
        if rows := len(chunk) - chunk.null_count:
            values = chunk.items.to_numpy().reshape(rows, -1)
            states = chunk.keys[: values.shape[1]].to_pylist()
            chosen, kinds = distinct_rows(values)
            dicts = map(dict, map(zip, repeat(states), zip(*values[chosen].T.tolist(), strict=True)))
            copies = map(dict.copy, np.fromiter(dicts, object)[kinds])
            found[first + np.flatnonzero(chunk.is_valid())] = np.fromiter(copies, object, rows)
        first += len(chunk)
    return found
