"""Columns of pandas as Arrow arrays, and the way back for values that are filled in."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bnspark.cases.dictionaries import widened
from bnspark.sources.names import INFINITY, NUMBER, Names, meaning
from bnspark.sources.types import kind_of

_FIRST_ROWS = 100
_NUMBER_KINDS = set("biuf")  # NumPy's letters for truth values, integers and floats.
_END = f"{NUMBER}|{INFINITY}"
_INTERVAL = re.compile(rf"[\[(](?P<left>{_END}), (?P<right>{_END})[\])]")
_TRUTHS = {"true": True, "false": False}


def columns_of(frame: Any) -> list[tuple[str, pa.DataType]]:
    """Each name and type. The type of a column of objects is that of its first values."""
    return [(str(name), _find_type(frame, place, dtype)) for place, (name, dtype) in enumerate(frame.dtypes.items())]


def slicer(series: Any) -> Callable[[slice], pa.Array | pa.ChunkedArray]:
    """A function that converts some rows. All its results have one type, so objects are converted all at once."""
    if series.iloc[:1].isna().all() and series.isna().all():  # pandas calls it float, whatever it is for.
        return lambda rows: pa.nulls(rows.stop - rows.start)
    if series.dtype == object or isinstance(series.dtype, pandas.SparseDtype):
        whole = to_arrow(series)
        if series.dtype == object and pa.types.is_integer(whole.type):  # So that a state such as "3+" can be filled in.
            whole = whole.dictionary_encode().cast(pa.dictionary(pa.int32(), pa.string()))
        return lambda rows: whole[rows]
    return lambda rows: to_arrow(series.iloc[rows])


def to_arrow(series: Any) -> pa.Array | pa.ChunkedArray:
    """Intervals and mixed objects go by their text."""
    if isinstance(series.dtype, pandas.SparseDtype):
        return to_arrow(series.sparse.to_dense())
    if isinstance(series.dtype, pandas.IntervalDtype):
        codes, intervals = series.factorize()
        return _dictionary(codes, pa.array(map(str, intervals), pa.string()))
    if isinstance(series.dtype, pandas.CategoricalDtype):
        categories = to_arrow(series.cat.categories.to_series())
        values = pa.chunked_array([categories]).combine_chunks()
        return _dictionary(series.cat.codes.to_numpy(), values, series.cat.ordered)
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return _as_text(series)


def whole_table(frame: Any, imputed: Sequence[str]) -> pa.Table:
    """A pandas DataFrame, with the levels of a named index first. `imputed` are the columns that will be filled."""
    levels = (frame.index.get_level_values(number).to_series(frame.index) for number in range(frame.index.nlevels))
    is_in_columns = all(level.equals(frame.get(level.name)) for level in levels)
    frame = frame.reset_index(drop=is_in_columns or not any(frame.index.names), allow_duplicates=True)
    names = [str(name) for name in frame.columns]
    to_fill = Names(imputed)
    arrays = []
    for name, (_, series) in zip(names, frame.items(), strict=True):
        # pandas calls an empty column float, whatever it is for.
        is_untyped = to_fill.fitting(name) and series.dtype.kind == "f" and len(series) and series.isna().all()
        arrays.append(pa.nulls(len(series)) if is_untyped else to_arrow(series))
    return pa.table(arrays, names)


def with_fills(series: Any, rows: NDArray[np.intp], fills: pa.ChunkedArray) -> Any:
    """A copy with these values in these rows. It keeps its dtype, unless that cannot hold them."""
    if isinstance(series.dtype, pandas.SparseDtype):
        dense = with_fills(series.sparse.to_dense().astype(series.dtype.subtype), rows, fills)
        return dense.astype(pandas.SparseDtype(dense.dtype, series.dtype.fill_value))
    encoded = widened(fills.combine_chunks()).dictionary_encode()
    values = _as_held(encoded.dictionary.to_pylist(), series)
    if isinstance(series.dtype, pandas.CategoricalDtype):
        series = series.cat.add_categories([each for each in values if each not in series.cat.categories])
    try:
        new = pandas.array(values, series.dtype)
        array = series.array.copy()
        array[rows] = new.take(encoded.indices.to_numpy())
    except (TypeError, ValueError, NotImplementedError):
        if series.dtype == object:
            raise
        return with_fills(series.astype(object), rows, fills)
    return pandas.Series(array, series.index, series.dtype, series.name)


def _find_type(frame: Any, place: int, dtype: Any) -> pa.DataType:
    """Only where the first values cannot be states is the whole column converted."""
    if isinstance(dtype, pandas.StringDtype):
        return pa.string()
    if isinstance(dtype, np.dtype) and dtype.kind in _NUMBER_KINDS and dtype.itemsize <= 8:
        return pa.from_numpy_dtype(dtype)
    series = frame.iloc[:, place]
    first = series.iloc[:_FIRST_ROWS].dropna()
    first = first if len(first) else series.dropna().iloc[:_FIRST_ROWS]
    if not len(first):
        return pa.null()
    datatype = to_arrow(first).type
    return datatype if kind_of(datatype) else to_arrow(series).type


def _dictionary(codes: NDArray[np.integer[Any]], values: pa.Array, is_ordered: bool = False) -> pa.Array:
    plain = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), plain, ordered=is_ordered)


def _as_text(series: Any) -> pa.Array:
    """`read_csv` types a long file piece by piece, so "1" may stand beside 1 and 1.0. They take its spelling."""
    cells = series.to_numpy(object)
    is_missing = series.isna().to_numpy()
    texts = pa.array(map(str, cells), pa.large_string(), size=len(cells))
    encoded = pc.if_else(pa.array(is_missing), None, texts).dictionary_encode()
    written = {cell for cell in cells if isinstance(cell, str)}
    spellings = {meaning(text): text for text in sorted(written)}
    values = [
        text if text in written else spellings.get(meaning(text), re.sub(r"^(-?[0-9]+)\.0$", r"\1", text))
        for text in encoded.dictionary.to_pylist()
    ]
    return pa.DictionaryArray.from_arrays(encoded.indices, pa.array(values, pa.string()))


def _as_held(values: Sequence[Any], series: Any) -> list[Any]:
    """Values that went by their text, as the objects that the column has for them."""
    if not isinstance(values[0], str):
        return list(values)
    if series.dtype.kind in _NUMBER_KINDS:  # The column was empty.
        typed = [_truth(text) if series.dtype.kind == "b" else _number(text) for text in values]
        return list(values) if None in typed else typed
    is_categorical = isinstance(series.dtype, pandas.CategoricalDtype)
    if not (is_categorical or series.dtype == object or isinstance(series.dtype, pandas.IntervalDtype)):
        return list(values)
    held = list(series.cat.categories if is_categorical else series.dropna().unique())
    objects = {str(each): each for each in held}
    model = next((each for each in held if not isinstance(each, str)), None)
    return [objects[text] if text in objects else _like(model, text) for text in values]


def _like(model: Any, text: str) -> Any:
    """The object of the model's kind that has this text, or else the text."""
    found: Any = None
    if isinstance(model, bool | np.bool_):
        found = _truth(text)
    elif isinstance(model, Real):
        found = _number(text)
    elif isinstance(model, pandas.Interval) and (ends := _INTERVAL.fullmatch(text)):
        with suppress(ValueError, OverflowError):
            found = pandas.Interval(type(model.left)(ends["left"]), type(model.right)(ends["right"]), model.closed)
        found = found if str(found) == text else None
    return text if found is None else found


def _truth(text: str) -> bool | None:
    return _TRUTHS.get(str(meaning(text)))


def _number(text: str) -> float | None:
    number = meaning(text)
    if not isinstance(number, Decimal):
        return None
    return int(number) if number == int(number) else float(number)
