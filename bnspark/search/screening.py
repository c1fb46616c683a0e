"""What a change could gain in the log-likelihood of the observed values, judged from expected counts.

Missing values are expected to follow the current graph, so expected counts understate what a new arc gains. To second
order, they show that gain times the share of the information that was observed. That share is at least the share of
the cases that hold the whole family. So, row by row of the new table,

    gain on the observed values <= gain on the expected counts / share of the row's cases that are whole.

Likewise, what an arc's removal loses is at least what the whole cases alone would lose.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy  # It loads `special` on first use, which a search on complete cases never makes.

from bnspark.arrays import Floats, Ints
from bnspark.search.changes import Change
from bnspark.search.counting import FamilyCounter
from bnspark.search.refits import Fitted, pool
from bnspark.search.scores import members

_TINY = 1e-12
_MARGIN = 1.5  # The bounds hold only to second order, and the counts are of draws.


class Prospect(NamedTuple):
    """A change's gain in log-likelihood."""

    likely: float
    most: float


class Additions(NamedTuple):
    """Each array is [child, new parent]."""

    gains: Floats  # on the expected counts
    hopes: Floats  # the most that the observed values could gain
    shares: Floats  # of the cases that hold the new family whole


def screen_additions(fitted: Fitted, completed: FamilyCounter, incomplete: FamilyCounter) -> Additions:
    families = [[*members(parents), child] for child, parents in enumerate(fitted.parents)]
    states = completed.states
    pairs = zip(completed.count(families), incomplete.count(families), strict=True)
    by_child = [_screen_family(states, child, *counts) for child, counts in enumerate(pairs)]
    return Additions(*map(np.array, zip(*by_child, strict=True)))


def _screen_family(states: Ints, child: int, counts: Floats, whole: Floats) -> tuple[Floats, Floats, Floats]:
    """Both counts are [cell of the family, state of any variable]."""
    firsts = states.cumsum() - states
    counts = counts.reshape(-1, states[child], counts.shape[1])
    rows = counts.sum(axis=1)  # [row of the table, state of the new parent]
    whole_rows = whole.reshape(counts.shape).sum(axis=1)
    pooled = counts[:, :, : states[0]].sum(axis=2, keepdims=True)
    pooled /= pooled.sum(axis=1, keepdims=True).clip(_TINY)
    row_gains = scipy.special.xlogy(counts, counts / (rows[:, None] * pooled).clip(_TINY)).sum(axis=1)
    shares = np.add.reduceat(whole_rows.sum(axis=0) + _TINY, firsts) / rows[:, : states[0]].sum()
    row_shares = (whole_rows + shares.repeat(states)) / (rows + 1)  # A row with few cases is like the others.
    gains = np.add.reduceat(row_gains.sum(axis=0), firsts)
    hopes = np.add.reduceat((row_gains / row_shares).sum(axis=0), firsts)
    return gains, hopes, shares


def find_least_loss(fitted: Fitted, removal: Change) -> float:
    counts = fitted.counts[removal.child]
    table = counts / counts.sum(axis=-1, keepdims=True).clip(_TINY)
    whole = table * fitted.whole[removal.child].sum(axis=-1, keepdims=True)
    return _find_pooling_loss(whole, fitted, removal) / _MARGIN


def judge_addition(additions: Additions, addition: Change) -> Prospect:
    pair = addition.child, addition.parent
    return Prospect(math.sqrt(abs(additions.gains[pair] * additions.hopes[pair])), _MARGIN * additions.hopes[pair])


def judge_turn(fitted: Fitted, additions: Additions, turn: Change, turned_counts: Floats) -> Prospect:
    """A turn is the same as giving both ends each other's parents, which gains, and then removing some, which loses.

    `turned_counts` are the expected counts of the old parent's new family.
    """
    _, parent, child = turn
    of_parent, of_child = fitted.parents[parent], fitted.parents[child] ^ 1 << parent
    lent = [(child, other) for other in members(of_parent & ~of_child)]
    lent += [(parent, other) for other in members(of_child & ~of_parent)]
    pooled = pool(turned_counts, of_parent | 1 << child, of_parent)
    net = _maximise(turned_counts) - _maximise(pooled) - _find_pooling_loss(fitted.counts[child], fitted, turn)
    share = min(additions.shares[pair] for pair in lent) * additions.shares[parent, child]
    gain = max(net, sum(additions.gains[pair] for pair in lent))
    hope = max(net / share, sum(additions.hopes[pair] for pair in lent))
    return Prospect(net, _MARGIN * hope - share * (gain - net) / _MARGIN)


def _find_pooling_loss(counts: Floats, fitted: Fitted, change: Change) -> float:
    parents = fitted.parents[change.child]
    return _maximise(counts) - _maximise(pool(counts, parents, parents ^ 1 << change.parent))


def _maximise(counts: Floats) -> float:
    """The log-likelihood of a family's counts, at its maximum."""
    rows = counts.sum(axis=-1)
    return float(scipy.special.xlogy(counts, counts).sum() - scipy.special.xlogy(rows, rows).sum())
