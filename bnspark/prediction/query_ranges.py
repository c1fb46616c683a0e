"""The least and the greatest that a posterior can be, whatever the rows are that the cases cannot tell.

A posterior is a ratio of two functions that are linear in each table. So its extremes are where each free row is sure
of one state, and Dinkelbach's method finds them exactly for one table. Several tables take turns.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bnspark.arrays import MISSING, Codes, Flags, Floats
from bnspark.conditionals.geometry import TableRows
from bnspark.graph.ancestry import find_ancestors
from bnspark.inference.pack import FragmentTooLargeError
from bnspark.inference.per_case import CaseInference
from bnspark.lowering.lower import lower
from bnspark.prediction.untold import NO_CHANGE, Untold, UntoldProbe
from bnspark.records import FittedSkip

_ALMOST_NEVER = 1e-12  # In place of zero in a free row, so that the evidence stays possible.
_MOST_TURNS = 20
_CELLS_AT_ONCE = 4_000_000


class RangeFinder:
    def __init__(self, untold: Untold) -> None:
        self._untold = untold
        self._network = untold.network
        self._layout = lower(untold.network).layout
        self._rows = TableRows(untold.network)
        self._is_free = self._rows.split(untold.is_free)
        self._start = untold.draw_tables(0)
        self.probe = UntoldProbe(untold, cases=1)

    def find_skips(self, codes: Codes, targets: Sequence[int]) -> list[FittedSkip]:
        """Those that can matter to the targets."""
        relevant = self._find_relevant(codes, targets)
        return [skip for skip in self._untold.skips if skip["variable"] in relevant]

    def find_range(self, codes: Codes, target: int) -> Floats:
        """[state, least or greatest], for one case that lacks the target."""
        relevant = self._find_relevant(codes, [target])
        places = [at for at, name in enumerate(self._network.names) if name in relevant and self._is_free[at].any()]
        codes = self._untold.widen(codes)
        states = np.eye(self._layout.states[target])
        with suppress(FragmentTooLargeError):
            first = self._weigh_cells(self._start, codes, target, places[0])
            ends = [
                [sign * self._climb(codes, target, places, sign * own, first) for sign in (-1, 1)] for own in states
            ]
            return np.round(ends, 9).clip(0, 1) + 0.0  # type: ignore[no-any-return]
        return np.tile([0.0, 1.0], (len(states), 1))

    def _find_relevant(self, codes: Codes, targets: Sequence[int]) -> set[str]:
        asked = [*targets, *np.flatnonzero(codes[:, 0] != MISSING)]
        return find_ancestors(self._network, [self._network.names[place] for place in asked])

    def _climb(self, codes: Codes, target: int, places: Sequence[int], gains: Floats, first: Floats) -> float:
        """The greatest expected gain, where each of the target's states has one. `first` weighs the first table."""
        cells = self._start.copy()
        tables = self._rows.split(cells)
        best = _choose_rows(tables[places[0]], self._is_free[places[0]], first, gains)
        turns_without_gain = 1
        for place in [*places[1:], places[0]] * _MOST_TURNS:
            if turns_without_gain == len(places):
                break
            weights = self._weigh_cells(cells, codes, target, place)
            found = _choose_rows(tables[place], self._is_free[place], weights, gains)
            turns_without_gain = 1 if found > best + NO_CHANGE else turns_without_gain + 1
            best = max(best, found)
        return best

    def _weigh_cells(self, cells: Floats, codes: Codes, target: int, place: int) -> Floats:
        """[row, state, target's state]: in proportion to the derivative of P(target, evidence) by each cell."""
        cells = cells.copy()
        table = self._rows.split(cells)[place]
        table[:] = 1 / table.shape[1]
        variable = self._network.variables[place]
        members = [self._network.index[member.name] for member in self._network.family(variable)]
        combinations = np.indices(self._network.axes(variable), dtype=np.int16).reshape(len(members), -1)
        agrees = ((codes[members] == MISSING) | (codes[members] == combinations)).all(axis=0)
        scores = np.full(table.size, -np.inf)
        posteriors = np.zeros((table.size, self._layout.states[target]))
        parts = np.array_split(np.flatnonzero(agrees), 1 + agrees.sum() * len(codes) // _CELLS_AT_ONCE)
        inference = CaseInference(self._layout, cells, len(parts[0]))
        for part in parts:
            cases = codes.repeat(len(part), axis=1)
            cases[members] = combinations[:, part]
            scores[part], posteriors[part] = inference.posteriors(cases, [target], is_whole=True)
            if target in members:
                posteriors[part, cases[target]] = 1
        weights: Floats = np.exp(scores - scores.max())[:, None] * np.nan_to_num(posteriors)
        return weights.reshape(*table.shape, -1)


def _choose_rows(table: Floats, is_free: Flags, weights: Floats, gains: Floats) -> float:
    """Set the table's free rows so that the expected gain is greatest, and return that."""
    numerators = weights @ gains
    denominators = weights.sum(axis=2)
    rows = np.flatnonzero(is_free.any(axis=1))
    best = -np.inf
    while (ratio := float((table * numerators).sum() / (table * denominators).sum())) > best + NO_CHANGE**1.5:
        best = ratio
        slopes = np.where(is_free, numerators - ratio * denominators, -np.inf)[rows]
        table[rows] = _ALMOST_NEVER * is_free[rows]
        table[rows, slopes.argmax(axis=1)] = 1
    return max(best, ratio)
