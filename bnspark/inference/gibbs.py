"""Blocked Gibbs sampling on one fragment.

A *move* holds a cutset at its present states, and draws all other variables together, by exact inference. A *sweep*
is enough moves to draw each variable at least once. A family is *tied* if its table has zeros, so that its members may
be unable to change one at a time. Where it can, a sweep also draws all members of each tied family in one move.
"""

import numpy as np
from numpy.typing import NDArray

from bnspark.arrays import Floats, Ints
from bnspark.inference.cutsets import Cutset, Cutter
from bnspark.inference.layout import Layout, cell_count, has_zeros
from bnspark.inference.run import COUNT_AND_DRAW, DRAW, Request, Runner
from bnspark.inference.sampling import draw_in_turn

WIDEST = 729  # The most cells in a move's clique, unless a tied family has more. Smaller cliques are no faster.

# An impossible start is repaired under tables whose zeros are raised to these floors in turn.
_FLOORS = (1e-2, 1e-4, 1e-8, 1e-30)
_ATTEMPTS = 30
_MOST_EXTRA_MOVES = 8  # For tied families, once each variable has had its move.
_URGENT = 1e6  # The `need` of a variable that no move of the sweep has drawn yet.


class NoPossibleStateError(Exception):
    pass


class Sampler:
    """What the chains of all fragments share, under one set of tables."""

    def __init__(self, layout: Layout, tables: Floats) -> None:
        self.layout = layout
        self.tables = tables.copy()
        self.cutter = Cutter(layout)
        self.is_tied = has_zeros(layout, tables)
        self._runners: dict[float, Runner] = {}

    def runner(self, floor: float = 0.0) -> Runner:
        if floor not in self._runners:
            self._runners[floor] = Runner(self.layout, np.maximum(self.tables, floor)[None])
        return self._runners[floor]


class Chains:
    """Chains side by side. `states` is [variable, chain], and is possible under the sampler's tables."""

    def __init__(
        self,
        sampler: Sampler,
        variables: Ints,
        cells: Ints,
        is_dispersed: NDArray[np.bool_],
        random: np.random.Generator,
    ) -> None:
        """A dispersed chain starts anywhere, which finds broad regions. The others follow the tables."""
        layout = sampler.layout
        self._sampler = sampler
        self._variables = variables
        self._random = random
        self._cells = cells[cells < cell_count(layout)]  # Unit cells change nothing.
        self._families = layout.family_of[self._cells]
        self._chains = np.arange(len(is_dispersed))
        self.states = np.zeros((len(layout.states), len(is_dispersed)), dtype=np.int16)
        self._chances = np.zeros(self.states.shape)
        self._request = Request.blank(layout)._replace(states=self.states, chances=self._chances, is_paired=True)
        self._moves: list[Cutset] = []
        self.choose_moves()
        self._start(is_dispersed)

    def choose_moves(self) -> None:
        """Choose the moves of a sweep, partly at random."""
        sampler = self._sampler
        variables = self._variables
        members = sampler.cutter.members[self._families]
        is_waiting = np.zeros(len(sampler.layout.states), dtype=bool)
        is_waiting[variables] = True
        is_open = is_waiting[members] & (sampler.cutter.strides[self._families] > 0)
        is_stuck = sampler.is_tied[self._families]
        open_states = np.where(is_open, sampler.layout.states[members], 1)
        widest = open_states[is_stuck].prod(axis=1).max(initial=WIDEST)
        self._moves = []
        extra_moves = 0
        while is_waiting.any() or (is_stuck.any() and extra_moves < _MOST_EXTRA_MOVES):
            if not is_waiting.any():
                extra_moves += 1
            need = _URGENT * is_waiting + 3 * self._random.random(len(is_waiting))
            need[members[is_stuck]] += _URGENT / 1000
            move = sampler.cutter.cut(variables, self._cells, need[variables], widest)
            self._moves.append(move)
            is_held = np.zeros_like(is_waiting)
            is_held[move.held] = True
            is_waiting &= is_held
            is_stuck = is_stuck & (is_held[members] & is_open).any(axis=1)

    def sweep(self, runner: Runner, weight: float | None = None) -> Floats:
        """Make each move. Chain i uses the runner's set of tables i, modulo the number of sets.

        With a `weight`, each chain adds the expected counts of that many cases to the counts of its set.
        Return a score for each chain, which is minus infinity if it has met an impossible state.
        """
        scores = np.zeros(len(self._chains))
        weights = np.full(len(scores), (weight or 1.0) / max(len(self._moves), 1))
        request = self._request._replace(mode=DRAW if weight is None else COUNT_AND_DRAW)
        for move in self._moves:
            self._chances[self._variables] = self._random.random((len(self._variables), len(scores)))
            runner.run(move.block(self.states, weights), request, self._chains, scores)
        return scores

    def _start(self, is_dispersed: NDArray[np.bool_]) -> None:
        sampler = self._sampler
        variables = self._variables
        layout = self._sampler.layout
        chances = np.full(self.states.shape, -1.0)
        chances[variables] = self._random.random(chances[variables].shape)
        cell_of = np.full(len(layout.states), -1)
        cell_of[self._families] = self._cells
        is_to_draw = (chances[sampler.cutter.members, 0] >= 0) & (sampler.cutter.strides > 0)  # [family, member]
        waiting = is_to_draw.sum(axis=1)
        draw_in_turn(layout, sampler.tables, cell_of, waiting, chances, np.empty(layout.states.max()), self.states)
        anywhere = chances[variables] * layout.states[variables, None]
        self.states[variables] = np.where(is_dispersed, anywhere, self.states[variables])
        is_possible = np.isfinite(self.sweep(sampler.runner()))
        if not is_possible.all():
            self._repair(is_possible)

    def _repair(self, is_possible: NDArray[np.bool_]) -> None:
        """Find a possible state for each chain that lacks one."""
        possible_states = self.states.copy()
        for _ in range(_ATTEMPTS):
            for floor in _FLOORS:
                self.sweep(self._sampler.runner(floor))
            is_new = np.isfinite(self.sweep(self._sampler.runner())) & ~is_possible
            possible_states[:, is_new] = self.states[:, is_new]
            is_possible = is_possible | is_new
            if is_possible.all():
                self.states[:] = possible_states
                return
            self.choose_moves()
        raise NoPossibleStateError
