"""Tables as the report shows them, and the rows that few cases support."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspark.arrays import Floats
from bnspark.metadata import Settings
from bnspark.network import Network, Variable
from bnspark.reporting.terms import TermTable, tabulate_terms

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
    rows: list[Row]  # those shown
    height: int
    weak: int
    is_fixed: bool
    digits: int
    terms: TermTable | None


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


def make_heat_maps(network: Network, most_cells: int) -> list[HeatMap]:
    fixed = Settings.of(network).fixed
    room = int(np.clip(most_cells // len(network), *_CELLS_OF_A_TABLE))
    return [
        _make_heat_map(network, variable, room, variable.name in fixed)
        for variable in network
        if variable.table is not None or variable.terms is not None
    ]


def _make_heat_map(network: Network, variable: Variable, room: int, is_fixed: bool) -> HeatMap:
    """A table of more than `room` cells keeps the rows and states with most cases."""
    place = network.index[variable.name]
    terms = tabulate_terms(network, variable)
    if variable.table is None:  # It is wide.
        return HeatMap(place, variable, list(variable.states), [], 0, 0, is_fixed, 0, terms)
    weights = variable.table if variable.counts is None else variable.counts
    is_weak = _flag_weak_rows(variable) if _is_learned(variable, is_fixed) else np.zeros(len(weights), dtype=bool)
    columns = _find_largest(weights.sum(axis=0), _MOST_STATES)
    rows = []
    for row in _find_largest(weights.sum(axis=1).round(6), room // len(columns)):
        given = list(network.row_states(variable, row).values())
        cases = None if variable.counts is None else variable.counts[row].sum()
        rows.append(Row(given, list(_make_cells(variable, row, columns)), cases, is_weak[row]))
    # Show enough digits to tell the ends of the narrowest interval apart.
    widths = _find_widths(variable)
    narrowest = 1.0 if widths is None else widths.min(where=widths > 0, initial=1)
    digits = int(np.clip(np.ceil(0.5 - np.log10(narrowest)), 3, 6))
    states = [variable.states[column] for column in columns]
    return HeatMap(place, variable, states, rows, len(weights), int(is_weak.sum()), is_fixed, digits, terms)


def find_weak_rows(network: Network) -> Weak:
    fixed = Settings.of(network).fixed
    weak_counts = {}
    rows = []
    learned_rows = 0
    for place, variable in enumerate(network):
        if variable.counts is None or not _is_learned(variable, variable.name in fixed):
            continue
        cases = variable.counts.sum(axis=1)
        widths = _find_widths(variable)
        weak = np.flatnonzero(_flag_weak_rows(variable))
        learned_rows += len(cases)
        if len(weak):
            weak_counts[variable.name] = len(weak)
        for row in weak[_find_largest(cases[weak], _WEAK_LISTED)].tolist():
            width = None if widths is None else widths[row]
            rows.append(WeakRow(place, variable.name, network.row_states(variable, row), cases[row], width))
    names = sorted(weak_counts, key=lambda name: -weak_counts[name])
    commonest = sorted(rows, key=lambda row: -row.cases)[:_WEAK_LISTED]
    return Weak(sum(weak_counts.values()), learned_rows, names, commonest)


def _is_learned(variable: Variable, is_fixed: bool) -> bool:
    """Whether each row is learned from its own cases."""
    return variable.counts is not None and len(variable.states) > 1 and not (is_fixed or variable.form)


def _flag_weak_rows(variable: Variable) -> NDArray[np.bool_]:
    assert variable.counts is not None
    is_weak: NDArray[np.bool_] = variable.counts.sum(axis=1) < FEW_CASES
    widths = _find_widths(variable)
    if widths is not None:
        is_weak |= widths > WIDE
    return is_weak


def _find_widths(variable: Variable) -> Floats | None:
    """The width of each row's widest interval."""
    return None if variable.lower is None or variable.upper is None else (variable.upper - variable.lower).max(axis=1)


def _make_cells(variable: Variable, row: int, columns: list[int]) -> Iterator[Cell]:
    arrays = (variable.table, variable.counts, variable.lower, variable.upper)
    fields = [[None] * len(columns) if array is None else array[row, columns].tolist() for array in arrays]
    return map(Cell, *fields)


def _find_largest(sizes: Floats, most: int) -> list[int]:
    """The places of the `most` largest sizes, in their original order."""
    return sorted(np.argsort(-sizes, kind="stable")[:most].tolist())
