"""Numbers to interval states."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import Codes, Floats
from bnspark.cases.dictionaries import widened
from bnspark.errors import InputError
from bnspark.network import Variable
from bnspark.sources.names import INFINITY, NUMBER
from bnspark.wording import quoted

OUTSIDE = -1

_WITH_COMMA = re.compile(r"\s*[+-]?[0-9.]*[0-9],[0-9][0-9,.]*(?:[eE][+-]?[0-9]+)?\s*")


def numbers_in(column: pa.Array) -> Floats:
    """Each cell's number, or NaN where it holds none."""
    if pa.types.is_dictionary(column.type):
        values = np.append(numbers_in(column.dictionary), np.nan)
        return values[column.indices.cast(pa.int32()).fill_null(-1).to_numpy()]  # type: ignore[no-any-return]
    column = widened(column)
    if not (pa.types.is_integer(column.type) or pa.types.is_float64(column.type)):
        # By way of text, a float32 0.7 is 0.7, and not just below a cut there.
        texts = pc.utf8_trim_whitespace(column.cast(pa.string(), safe=False))
        column = pc.if_else(pc.match_substring_regex(texts, f"^(?:{NUMBER}|{INFINITY})$"), texts, None)
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)  # type: ignore[no-any-return]


def comma_advice(texts: Iterable[str]) -> str:
    """What to do, if some of these would be numbers but for a comma. 35,025 may be either of two numbers."""
    example = min(filter(_WITH_COMMA.fullmatch, texts), default=None)
    if example is None:
        return ""
    return f"A value with a comma, such as {quoted(example)}, is no number. Write a decimal point, and no comma."


def bins_of(numbers: Floats, bounds: Sequence[float]) -> Codes:
    """The interval [low, high) that holds each number. The last holds its upper end, and one of no width its value."""
    edges = np.array(bounds)
    bins = np.searchsorted(edges[1:-1], numbers, side="right").astype(np.int16)
    for point in np.flatnonzero(edges[:-1] == edges[1:]):
        bins[numbers == edges[point]] = point
    bins[~((numbers >= edges[0]) & (numbers <= edges[-1]))] = OUTSIDE
    return bins


def with_cuts(variable: Variable, cuts: Sequence[float]) -> Variable:
    """The variable cut at these points. States that it lists name the bins; otherwise they are named by their ends."""
    bounds = (-np.inf, *sorted(set(cuts)), np.inf)
    name = quoted(variable.name)
    if variable.bounds not in (None, bounds):
        raise InputError(f"the network already gives {name} its bins. Drop --cuts and --bins for it.")
    if variable.states and len(variable.states) != len(bounds) - 1:
        raise InputError(f"{name} lists {len(variable.states)} states, but its cuts make {len(bounds) - 1} bins.")
    intervals = (_name_interval(low, high) for low, high in pairwise(bounds))
    return replace(variable, states=variable.states or tuple(intervals), bounds=bounds)


def _name_interval(low: float, high: float) -> str:
    opening = "(" if low == -np.inf else "["
    return f"{opening}{_format_number(low)}, {_format_number(high)})"


def _format_number(number: float) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")
