"""Learn the prior before EM starts, so that EM can hold it, and its objective never falls.

The prior is first learned from the observed counts. Where values are missing, each further round is a plain EM step
followed by a prior from its expected counts. No random start takes part, so the prior depends on the cases alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Flags, Floats
from bnspark.conditionals.base import Cells
from bnspark.conditionals.empirical import Family, learn_virtual_counts
from bnspark.conditionals.kinds import make_formed_family
from bnspark.conditionals.space import ParameterSpace
from bnspark.learning.steps import Expectation, Pass
from bnspark.training.data import TrainingData

_TITLE = "Learning the prior"
_MOST_ROUNDS = 10
_MORE_SWEEPS = 8
_FIRST_PASS = 1_000_000  # So that its random numbers are not those of an iteration of EM.
_SETTLED = 0.05  # A prior is held once a round moves its table by less, in squared standard errors over all its cells.
_TRUSTED_CASES = 30  # in which each member of a family is observed


class LearnedPrior(NamedTuple):
    space: ParameterSpace
    start: Cells | None  # the tables that the rounds ended with
    rounds: int
    noise: float = 0  # the most that a probability differs between two priors from independently sampled counts


def learn_prior(data: TrainingData, space: ParameterSpace) -> LearnedPrior:
    rows = space.rows
    is_empirical = space.prior.is_empirical[rows.table_starts]
    if not is_empirical.any():
        return LearnedPrior(space, None, 0)
    trusts = _find_trusts(data, space)
    counts = data.observed
    space = _learn_some(space, counts, data.observed, trusts, is_empirical)
    rounds = 0
    is_moving = is_empirical
    while data.fragments.count and is_moving.any() and rounds < _MOST_ROUNDS:
        expected = _expect(data, _estimate(space, counts), rounds)
        if expected.log_likelihood == -np.inf:  # EM will meet that too, and explain it.
            break
        rounds += 1
        has_changed = rows.by_table(np.abs(expected.statistics - counts)) > 0
        counts = expected.statistics
        before = _estimate(space, counts)
        space = _learn_some(space, counts, data.observed, trusts, is_moving & has_changed)
        after = _estimate(space, counts)
        moves = rows.totals(counts) * (after - before) ** 2 / (after + before + 1e-300)
        is_moving = rows.by_table(moves) > _SETTLED
    cells = _estimate(space, counts)
    if not (data.sampling and rounds):
        return LearnedPrior(space, cells, rounds)
    again = (_expect(data, cells, rounds + repeat).statistics for repeat in range(2))
    one, other = (_estimate(_learn_some(space, own, data.observed, trusts, is_empirical), counts) for own in again)
    return LearnedPrior(space, cells, rounds, float(np.abs(one - other).max()))


def _expect(data: TrainingData, cells: Cells, number: int) -> Expectation:
    """A sampler's noise stays in the prior, where EM cannot average it away. So it works harder here."""
    if not data.sampling:
        return data.expect(cells[None], _TITLE)[0]
    request = Pass(_FIRST_PASS + number, _MORE_SWEEPS * data.sampling.sweeps)
    return data.expect(cells[None], _TITLE, request)[0]


def _estimate(space: ParameterSpace, counts: Floats) -> Cells:
    """A cell without a virtual count gets one, since an EM step could not leave a zero there."""
    return space.to_cells(space.estimate(counts + (space.prior.added == 0) * space.prior.is_allowed))


def _find_trusts(data: TrainingData, space: ParameterSpace) -> list[float]:
    """For each family, how far the cases can be trusted to give its prior."""
    network, lowered = space.network, data.split.lowered
    is_half_seen = lowered.indicators.find_half_seen(lowered.layout, data.summary.missing > 0)
    seen = data.earlier_seen + data.summary.seen_cases
    shares = (seen / min(_TRUSTED_CASES, seen.max() or 1)).clip(max=1)
    return [
        0.0 if place in is_half_seen else min(shares[network.index[member.name]] for member in network.family(variable))
        for place, variable in enumerate(network)
    ]


def _learn_some(
    space: ParameterSpace, counts: Floats, whole: Floats, trusts: Sequence[float], is_chosen: Flags
) -> ParameterSpace:
    network, prior, rows = space.network, space.prior, space.rows
    virtual = prior.virtual.copy()
    views = rows.split(virtual)
    tables = list(zip(rows.split(counts), rows.split(whole), rows.split(prior.is_allowed), trusts, strict=True))
    plain = {}
    for place in np.flatnonzero(is_chosen).tolist():
        variable = network.variables[place]
        family = Family(network.axes(variable)[:-1], *tables[place])
        if formed := make_formed_family(network, variable):
            views[place][:] = formed.choose_virtual_counts(family.counts) * family.is_allowed
        else:
            plain[place] = family
    if plain:
        for place, learned in zip(plain, learn_virtual_counts(list(plain.values())), strict=True):
            views[place][:] = learned
    return ParameterSpace(network, prior.with_empirical(virtual))
