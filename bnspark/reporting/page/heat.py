"""Tables as the report shows them, and the rows that few cases support."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspark.arrays import Floats
from bnspark.network import Network, Variable

FEW_CASES, WIDE = 10, 0.5  # A row is weak with fewer cases, or with a wider interval.

_CELLS_OF_A_TABLE = (60, 3_000)
_MOST_STATES = 30
_WEAK_LISTED = 25


class Cell(NamedTuple):
    probability: float
    cases: float | None
    lower: float | None
    upper: float | None


class Row(NamedTuple):
    given: list[str]
    cells: list[Cell]
    cases: float | None
    is_weak: bool


class HeatMap(NamedTuple):
    place: int
    variable: Variable
    states: list[str]  # those shown
    rows: list[Row]  # likewise
    height: int
    weak: int
    is_fixed: bool
    digits: int


class WeakRow(NamedTuple):
    place: int
    name: str
    given: dict[str, str]
    cases: float
    width: float | None


class Weak(NamedTuple):
    count: int  # type: ignore[assignment]
    among: int  # the rows that were learned
    names: list[str]  # from the one with most
    rows: list[WeakRow]  # those that most cases meet


def heat_maps(network: Network, most_cells: int) -> list[HeatMap]:
    """A table that is too large keeps the rows and states with most cases."""
    room, found = int(np.clip(most_cells // len(network), *_CELLS_OF_A_TABLE)), []
    for place, variable in ((place, each) for place, each in enumerate(network) if each.table is not None):
        assert variable.table is not None
        weights, is_weak = variable.table if variable.counts is None else variable.counts, _is_weak(network, variable)
        columns = _largest(weights.sum(axis=0), _MOST_STATES)
        rows = [
            Row(
                list(network.row_states(variable, row).values()),
                list(_cells(variable, row, columns)),
                cases,
                is_weak[row],
            )
            for row in _largest(weights.sum(axis=1).round(6), room // len(columns))
            for cases in [None if variable.counts is None else variable.counts[row].sum()]
        ]
        narrowest = 1.0 if (widths := _widths(variable)) is None else widths.min(where=widths > 0, initial=1)
        states, is_fixed = [variable.states[at] for at in columns], variable.name in network.settings.get("fixed", ())
        digits = int(np.clip(np.ceil(0.5 - np.log10(narrowest)), 3, 6))
        found.append(HeatMap(place, variable, states, rows, len(weights), int(is_weak.sum()), is_fixed, digits))
    return found


def weak_rows(network: Network) -> Weak:
    counts, rows, among = {}, [], 0
    for place, variable in enumerate(network):
        if variable.counts is None or not _is_learned(network, variable):
            continue
        cases, widths = variable.counts.sum(axis=1), _widths(variable)
        weak, among = np.flatnonzero(_is_weak(network, variable)), among + len(cases)
        counts[variable.name] = len(weak)
        for row in weak[_largest(cases[weak], _WEAK_LISTED)].tolist():
            width = None if widths is None else widths[row]
            rows.append(WeakRow(place, variable.name, network.row_states(variable, row), cases[row], width))
    names = sorted(filter(counts.get, counts), key=lambda name: -counts[name])
    return Weak(sum(counts.values()), among, names, sorted(rows, key=lambda row: -row.cases)[:_WEAK_LISTED])


def _is_learned(network: Network, variable: Variable) -> bool:
    return len(variable.states) > 1 and variable.name not in network.settings.get("fixed", ())


def _is_weak(network: Network, variable: Variable) -> NDArray[np.bool_]:
    if variable.counts is None or not _is_learned(network, variable):
        return np.zeros(network.shape(variable)[0], dtype=bool)
    widths = _widths(variable)
    return (variable.counts.sum(axis=1) < FEW_CASES) | (widths is not None and widths > WIDE)  # type: ignore[no-any-return]


def _widths(variable: Variable) -> Floats | None:
    """Of each row's widest interval."""
    return None if variable.lower is None or variable.upper is None else (variable.upper - variable.lower).max(axis=1)


def _cells(variable: Variable, row: int, columns: list[int]) -> Iterator[Cell]:
    arrays = (variable.table, variable.counts, variable.lower, variable.upper)
    return map(Cell, *([None] * len(columns) if each is None else each[row, columns].tolist() for each in arrays))


def _largest(sizes: Floats, most: int) -> list[int]:
    """Their places, in order."""
    return sorted(np.argsort(-sizes, kind="stable")[:most].tolist())
