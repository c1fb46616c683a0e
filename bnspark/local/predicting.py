"""Predictions for a table in memory, given back as the same kind of table."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.analysis.prediction import PROBABILITY, Predicted, Prediction, Predictor
from bnspark.cases.filling import filled
from bnspark.engine import Header
from bnspark.inference.tally import distinct_rows
from bnspark.local.sources import TableSource


def predicted_table(table: Any, prediction_for: Callable[[Sequence[Header]], Prediction]) -> Any:
    source = TableSource(table)
    asked = prediction_for(source.headers)
    used, width = {place for each in asked.members for place in each.places}, len(source.headers[0].columns)

    def work(batches: Iterator[pa.RecordBatch]) -> list[Predicted]:
        predictor = Predictor(asked)
        found = [predictor.predict(batch) for batch in batches]
        predictor.refuse_unknown_values()
        return found

    selection = [[place if place in used else None for place in range(width)]]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        parts = [part for each in pool.map(work, source.partitions(selection, pa.cpu_count())) for part in each]
    added = [pa.chunked_array([part.added[at] for part in parts], field.type) for at, field in enumerate(asked.added)]
    fills = {place: [part.fills[place] for part in parts] for place in (parts[0].fills if parts else ())}
    return (_into_arrow if isinstance(table, pa.Table) else _into_pandas)(table, fills, asked.added, added)


def _into_arrow(table: pa.Table, fills: dict[int, list[pa.Array]], fields: list[pa.Field], added: list[Any]) -> Any:
    for place, chunks in fills.items():
        field, column = table.field(place), filled(table.column(place), pa.chunked_array(chunks))
        if pa.types.is_dictionary(field.type):  # Its order stays.
            known = [chunk.dictionary.cast(column.type) for chunk in table.column(place).chunks]
            values = pa.chunked_array([*known, *column.chunks]).unique().drop_null()
            indexes = pc.index_in(column, values).combine_chunks()
            column = pa.DictionaryArray.from_arrays(indexes, values, ordered=field.type.ordered)
        table = table.set_column(place, field.with_type(column.type), column)
    for field, column in zip(fields, added, strict=True):
        table = table.append_column(field, column)
    return table


def _into_pandas(frame: Any, fills: dict[int, list[pa.Array]], fields: list[pa.Field], added: list[Any]) -> Any:
    frame = frame.copy(deep=False)
    for place, chunks in fills.items():
        series = frame.iloc[:, place].copy()
        rows = np.concatenate([chunk.is_valid().to_numpy(zero_copy_only=False) for chunk in chunks])
        values = [value for chunk in chunks for value in chunk.drop_null().to_pylist()]
        if series.dtype.kind in "Of" and values:
            series, values = _made_alike(series, values)
        series.iloc[np.flatnonzero(rows)] = values
        frame.isetitem(place, series)
    for field, column in zip(fields, added, strict=True):
        frame[field.name] = _dicts(column) if field.type == PROBABILITY else column.to_pandas().array
    return frame


def _made_alike(series: Any, values: list[Any]) -> tuple[Any, list[Any]]:
    """A series that can take the values, and the values as the objects that it has for them, such as intervals."""
    is_categorical = str(series.dtype) == "category"
    if series.dtype.kind == "f":  # Only a column of NaN alone is given text.
        return series.astype(object) if isinstance(values[0], str) else series, values
    held = list(series.cat.categories if is_categorical else series.dropna().unique())
    numbers = [each for each in held if isinstance(each, Real) and not isinstance(each, bool)]
    objects = {str(each): each for each in held}
    for text in {str(value) for value in values if numbers and re.fullmatch("-?[0-9]+", str(value))}:
        objects.setdefault(text, type(numbers[0])(text))  # type: ignore[call-arg]
    values = [objects.get(str(value), value) for value in values]
    return series.cat.add_categories(sorted(set(values) - set(held))) if is_categorical else series, values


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
