"""Posteriors from Gibbs chains that run until they agree, and are precise enough."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Codes, Floats, Ints
from bnspark.errors import InputError, RunError
from bnspark.inference.gibbs import Chains, NoPossibleStateError, Sampler
from bnspark.inference.layout import Layout

CHAINS = 32

_ROUND = 50  # Sweeps between new choices of the moves. The first round is not counted.
_AGREED = 1.01  # R-hat
_HOPELESS, _HOPELESS_AFTER = 1.2, 1_000
_PATIENCE = 30  # How many times the sweeps that independent draws would need.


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
        chains = Chains(sampler, variables, cells, np.arange(CHAINS) < CHAINS // 4, np.random.default_rng(seed))
    except NoPossibleStateError:
        raise InputError("the evidence is impossible, or the sampler could find no state that fits it.") from None
    asked = tally.starts[len(groups)]
    most = 4 * _HOPELESS_AFTER + _PATIENCE * 0.25 / precision**2 / CHAINS
    for _ in range(_ROUND):
        chains.sweep(sampler.runner())
    while True:
        chains.choose_moves()
        for _ in range(_ROUND):
            chains.sweep(sampler.runner())
            tally.add(np.where(codes >= 0, codes, chains.states))
        shares, draws = tally.counts / tally.sweeps, tally.sweeps * CHAINS
        means, between, within = shares.mean(0), shares.var(0, ddof=1), (shares * (1 - shares)).mean(0)
        r_hat = float(np.sqrt(1 + between / (within + 1 / tally.sweeps)).max())
        # Never less than for independent draws, nor zero for a state that has not turned up.
        errors = np.sqrt(np.maximum(between / CHAINS, (means * (1 - means) + 2 / draws) / draws))
        if r_hat < _AGREED and errors[:asked].max() <= precision:
            means, errors = (np.split(each[:asked], tally.starts[1 : len(groups)]) for each in (means, errors))
            return Estimates(means, errors, r_hat, draws)
        if tally.sweeps >= (_HOPELESS_AFTER if r_hat > _HOPELESS else most):
            raise RunError(
                f"the chains disagree after {tally.sweeps:,} sweeps (R-hat {r_hat:.3g}), so there is no answer. "
                "Nearly deterministic tables tie too many variables together. Try --method exact."
            )


class _Tally:
    """How often each chain has had each combination of each group's states."""

    def __init__(self, layout: Layout, groups: Sequence[Sequence[int]]) -> None:
        spans = [np.cumprod([1, *layout.states[list(group)[::-1]]]) for group in groups]
        self.starts = np.cumsum([0, *(each[-1] for each in spans)])
        self._members, self._strides = np.concatenate(groups), np.concatenate([each[-2::-1] for each in spans])
        self._firsts = np.cumsum([0, *map(len, groups)])[:-1]
        self.counts, self.sweeps = np.zeros((CHAINS, self.starts[-1])), 0

    def add(self, states: Codes) -> None:
        places = np.add.reduceat(states[self._members] * self._strides[:, None], self._firsts) + self.starts[:-1, None]
        self.counts[np.arange(CHAINS), places] += 1
        self.sweeps += 1
