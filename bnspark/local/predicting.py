"""Predictions for a table in memory, given back as the same kind of table."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.engine import Header
from bnspark.inference.family_counts import distinct_rows
from bnspark.interrupts import map_on_threads
from bnspark.local.sources import TableSource
from bnspark.prediction.columns import PROBABILITY, Predicted, Prediction, Predictor
from bnspark.prediction.filling import filled


def predicted_table(table: Any, prediction_for: Callable[[Sequence[Header]], Prediction]) -> Any:
    source = TableSource(table)
    asked = prediction_for(source.headers)
    used, width = {place for each in asked.models for place in each.places}, len(source.headers[0].columns)

    def work(batches: Iterator[pa.RecordBatch]) -> list[Predicted]:
        return [predicted for _, predicted in Predictor(asked).predict(batches)]

    selection = [[place if place in used else None for place in range(width)]]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        by_partition = map_on_threads(pool, work, source.partitions(selection, pa.cpu_count()))
    parts = [part for each in by_partition for part in each]
    added = [pa.chunked_array([part.added[at] for part in parts], field.type) for at, field in enumerate(asked.added)]
    fills = {place: [part.fills[place] for part in parts] for place in (parts[0].fills if parts else ())}
    return (_into_arrow if isinstance(table, pa.Table) else _into_pandas)(table, fills, asked.added, added)


def _into_arrow(table: pa.Table, fills: dict[int, list[pa.Array]], fields: list[pa.Field], added: list[Any]) -> Any:
    for place, chunks in fills.items():
        column = _filled(table.column(place), chunks)
        table = table.set_column(place, table.field(place).with_type(column.type), column)
    for field, column in zip(fields, added, strict=True):
        table = table.append_column(field, column)
    return table


def _filled(column: pa.ChunkedArray, chunks: list[pa.Array]) -> pa.Array | pa.ChunkedArray:
    plain = filled(column, pa.chunked_array(chunks))
    if not pa.types.is_dictionary(column.type):
        return plain
    known = [chunk.dictionary.cast(plain.type) for chunk in column.chunks]  # Their order stays.
    values = pa.chunked_array([*known, *plain.chunks]).unique().drop_null()
    indexes = pc.index_in(plain, values).combine_chunks()
    return pa.DictionaryArray.from_arrays(indexes, values, ordered=column.type.ordered)


def _into_pandas(frame: Any, fills: dict[int, list[pa.Array]], fields: list[pa.Field], added: list[Any]) -> Any:
    import pandas

    from bnspark.local.frames import with_fills

    frame = frame.copy(deep=False)
    for place, chunks in fills.items():
        series, values = frame.iloc[:, place], pa.chunked_array(chunks)
        if values.null_count == len(values):
            continue
        if isinstance(series.dtype, pandas.ArrowDtype) and series.notna().any():
            column = _filled(series.array.__arrow_array__(), chunks)
            frame.isetitem(place, pandas.arrays.ArrowExtensionArray(column))
        else:
            frame.isetitem(place, with_fills(series, np.flatnonzero(values.is_valid()), values.drop_null()))
    for field, column in zip(fields, added, strict=True):
        frame[field.name] = _dicts(column) if field.type == PROBABILITY else column.to_pandas().array
    return frame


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
