"""Posteriors from Gibbs chains that run until they agree, and are precise enough."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Codes, Floats, Ints
from bnspark.errors import InputError, RunError
from bnspark.inference.gibbs import Chains, NoPossibleStateError, Sampler
from bnspark.inference.layout import Layout

CHAINS = 32

_ROUND = 50  # Sweeps between new choices of the moves. The first round is not counted.
_AGREED = 1.01  # The chains agree below this R-hat.
_HOPELESS = 1.2  # Above this R-hat they are given up early,
_HOPELESS_AFTER = 1_000  # after this many sweeps.
_PATIENCE = 30  # Otherwise they get this many times the sweeps that independent draws would need.


class Estimates(NamedTuple):
    means: list[Floats]  # [group][combination of its states]
    errors: list[Floats]
    r_hat: float
    draws: int


def estimate(
    layout: Layout,
    tables: Floats,
    codes: Codes,
    variables: Ints,
    cells: Ints,
    groups: Sequence[Sequence[int]],
    precision: float,
    seed: int,
) -> Estimates:
    """Sample the variables of some fragments. The errors come from the spread of the chains, which are independent."""
    # Every sampled variable is watched, since a trap in any of them biases the rest.
    tally = _Tally(layout, [*groups, *([variable] for variable in variables)])
    try:
        sampler = Sampler(layout, tables)
        is_dispersed = np.arange(CHAINS) < CHAINS // 4
        chains = Chains(sampler, variables, cells, is_dispersed, np.random.default_rng(seed))
    except NoPossibleStateError:
        raise InputError("the evidence is impossible, or the sampler could find no state that fits it.") from None
    asked_cells = tally.starts[len(groups)]
    most_sweeps = 4 * _HOPELESS_AFTER + _PATIENCE * 0.25 / precision**2 / CHAINS
    for _ in range(_ROUND):
        chains.sweep(sampler.runner())
    while True:
        chains.choose_moves()
        for _ in range(_ROUND):
            chains.sweep(sampler.runner())
            tally.add(np.where(codes >= 0, codes, chains.states))
        shares = tally.counts / tally.sweeps
        draws = tally.sweeps * CHAINS
        means = shares.mean(axis=0)
        between = shares.var(axis=0, ddof=1)
        r_hat = _find_r_hat(shares, between, tally.sweeps)
        # An error is never less than for independent draws, nor zero for a state that has not turned up.
        least_variance = (means * (1 - means) + 2 / draws) / draws
        errors = np.sqrt(np.maximum(between / CHAINS, least_variance))
        if r_hat < _AGREED and errors[:asked_cells].max() <= precision:
            cuts = tally.starts[1 : len(groups)]
            return Estimates(np.split(means[:asked_cells], cuts), np.split(errors[:asked_cells], cuts), r_hat, draws)
        if tally.sweeps >= (_HOPELESS_AFTER if r_hat > _HOPELESS else most_sweeps):
            raise RunError(
                f"the chains disagree after {tally.sweeps:,} sweeps (R-hat {r_hat:.3g}), so there is no answer. "
                "Nearly deterministic tables tie too many variables together. Try --method exact."
            )


def _find_r_hat(shares: Floats, between: Floats, sweeps: int) -> float:
    """The largest potential scale reduction (Gelman and Rubin, 1992), for `shares` of [chain, cell].

    R-hat = sqrt(1 + B / W). B is the variance of a share p between the chains, and W is the mean of p (1 - p), the
    variance within one. Adding 1 / sweeps to W keeps the ratio finite where no chain ever changes its state.
    """
    within = (shares * (1 - shares)).mean(axis=0)
    return float(np.sqrt(1 + between / (within + 1 / sweeps)).max())


class _Tally:
    """How often each chain has had each combination of each group's states. The groups' cells lie end to end."""

    def __init__(self, layout: Layout, groups: Sequence[Sequence[int]]) -> None:
        shapes = [layout.states[list(group)].tolist() for group in groups]
        self.starts = np.cumsum([0, *map(prod, shapes)])
        self.counts = np.zeros((CHAINS, self.starts[-1]))
        self.sweeps = 0
        self._members = np.concatenate(groups)
        self._strides = np.array([prod(shape[axis + 1 :]) for shape in shapes for axis in range(len(shape))])
        self._first_members = np.cumsum([0, *map(len, groups)])[:-1]

    def add(self, states: Codes) -> None:
        # This is `np.ravel_multi_index` for all groups in one call, as there is a group for every variable.
        cells = np.add.reduceat(states[self._members] * self._strides[:, None], self._first_members)
        self.counts[np.arange(CHAINS), cells + self.starts[:-1, None]] += 1
        self.sweeps += 1
