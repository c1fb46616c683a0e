"""Hold some of a fragment's variables at given states, so that exact inference on the others is cheap.

The held variables are a *cutset*. Going through all its states gives the exact answer in little memory (cutset
conditioning: Pearl, Probabilistic Reasoning in Intelligent Systems, 1988). Gibbs sampling draws its states instead.
"""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Codes, Floats, Ints
from bnspark.inference.layout import Layout, Words, cell_count
from bnspark.inference.pack import Block, Packer
from bnspark.inference.run import COUNT, SCORE, Request, Runner

_WORDS_AT_ONCE = 1 << 20


class Cutset(NamedTuple):
    held: Ints  # variables
    size: float  # cells of all the cliques that are left
    shape: Words  # as in a block
    cells: Ints  # [family]
    touched: Ints  # the places in `cells` of the families that have a member held
    members: Ints  # [member, touched family]
    strides: Ints  # [member, touched family]; zero for a member that is not held

    def block(self, states: Codes, weights: Floats) -> Block:
        """One fragment for each column of `states`, which is [variable, fragment]."""
        offsets = (states[self.members] * self.strides[..., None]).sum(axis=0)
        cells = np.repeat(self.cells[None], len(weights), axis=0)
        cells[:, self.touched] += offsets.T
        words = np.concatenate([self.shape, cells.ravel()], dtype=self.shape.dtype, casting="unsafe")
        return Block.of_one_shape(weights, words)


class Cutter:
    """Chooses cutsets. `members` and `strides` are [family, member], with a stride of zero past the last member."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._packer = Packer(layout)
        sizes = np.diff(layout.member_start)
        is_member = np.arange(sizes.max()) < sizes[:, None]
        self.members = np.zeros(is_member.shape, dtype=np.int64)
        self.strides = np.zeros(is_member.shape, dtype=np.int64)
        self.members[is_member] = layout.member
        self.strides[is_member] = layout.stride

    def cut(self, variables: Ints, cells: Ints, need: Floats, widest: float) -> Cutset:
        """Hold variables until no clique passes `widest` cells. Those with the most `need` are spared."""
        cells = cells[cells < cell_count(self._layout)]  # Unit cells change nothing.
        shape, source, is_held, size = self._packer.cut(variables, cells, need, widest)
        cells = cells[source]
        families = self._layout.family_of[cells]
        members = self.members[families]
        strides = self.strides[families] * is_held[members]
        touched = np.flatnonzero(strides.any(axis=1))
        return Cutset(np.flatnonzero(is_held), size, shape, cells, touched, members[touched].T, strides[touched].T)

    def cut_to_fit(self, variables: Ints, cells: Ints, most_cells: int) -> Cutset:
        """Hold few variables, but enough for all cliques together to fit `most_cells`, where that is possible."""
        widest = float(most_cells)
        while True:
            cutset = self.cut(variables, cells, np.zeros(len(variables)), widest)
            if cutset.size <= most_cells or widest < 1:
                return cutset
            widest /= 4


def conditioning_cost(layout: Layout, cutset: Cutset) -> int:
    """The cells that conditioning goes through."""
    return prod(layout.states[cutset.held].tolist()) * int(cutset.size)


def count_by_conditioning(layout: Layout, cutset: Cutset, weight: float, runner: Runner) -> Floats:
    """Add a fragment's exact expected counts to the runner's, and return its log-likelihood under each set of tables.

    The first run finds how likely each state of the cutset is. The second counts each by its posterior probability.
    With e the observed values and c a state of the cutset, P(e) = sum_c P(c, e), and
    E[counts | e] = sum_c P(c | e) E[counts | c, e].
    """
    sets = len(runner.counts)

    def run(mode: int, states: Codes, weights: Floats) -> Floats:
        scores = np.zeros(len(weights))
        request = Request.blank(layout)._replace(mode=mode, is_paired=True)
        runner.run(cutset.block(states, weights), request, np.arange(len(weights)), scores)
        return scores.reshape(-1, sets)

    scores = [run(SCORE, states, np.ones(states.shape[1])) for states in _enumerate_states(layout, cutset, sets)]
    log_likelihood: Floats = np.logaddexp.reduce([np.logaddexp.reduce(part) for part in scores])
    divisor = np.where(log_likelihood == -np.inf, 0, log_likelihood)
    for states, part_scores in zip(_enumerate_states(layout, cutset, sets), scores, strict=True):
        run(COUNT, states, weight * np.exp(part_scores - divisor).ravel())
    return log_likelihood


def _enumerate_states(layout: Layout, cutset: Cutset, sets: int) -> Iterator[Codes]:
    """Yield arrays [variable, fragment] that list each combination of the held states `sets` times in a row."""
    sizes = layout.states[cutset.held].tolist()
    total = prod(sizes)
    step = max(1, _WORDS_AT_ONCE // (sets * len(layout.states)))
    for first in range(0, total, step):
        numbers = np.arange(first, min(total, first + step)).repeat(sets)
        states = np.zeros((len(layout.states), len(numbers)), dtype=np.int16)
        for variable, size in zip(cutset.held, sizes, strict=True):
            numbers, states[variable] = np.divmod(numbers, size)
        yield states
