"""Scores of families, each with those of all families one parent away. Sets of variables are bits of an integer.

For a table of q rows and r states, with counts N_jk, row totals N_j, N cases in all, and G the gamma function:

    loglik   = sum_jk N_jk log N_jk - sum_j N_j log N_j
    aic      = loglik - q (r - 1)
    bic      = loglik - q (r - 1) log(N) / 2
    bdeu, k2 = sum_j [log G(r a) - log G(N_j + r a) + sum_k (log G(N_jk + a) - log G(a))]

The last is the log marginal likelihood under a Dirichlet prior of a virtual counts in each cell. K2 has a = 1 (Cooper
and Herskovits, 1992). BDeu has a = ess / (q r) (Buntine, 1991; Heckerman, Geiger and Chickering, 1995).
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import scipy  # It loads `special` on first use, which a search on complete cases never makes.

from bnspark.arrays import Floats, Ints
from bnspark.inference.compiled import at, fill, kernel, part

Kind = Literal["bic", "aic", "bdeu", "k2", "loglik"]
Count = Callable[[Sequence[Sequence[int]]], Iterable[Floats]]
Family = tuple[int, int]  # the child, and its parents

_ONE = np.ones(1, dtype=np.int64)
_N_LOG_N = np.arange(1 << 14) * np.log(np.arange(1 << 14).clip(1))


class Scored(NamedTuple):
    score: float
    added: Floats  # [variable]: the score with it as one more parent
    removed: dict[int, float]  # by parent: the score without it


class _Rule(NamedTuple):
    penalty: float  # for each free parameter
    ess: float  # virtual counts in a whole table
    virtual: float  # virtual counts in each cell
    n_log_n: Floats


class Scorer:
    def __init__(self, count: Count, states: Ints, cases: float, kind: Kind, ess: float) -> None:
        self._count = count
        self.states = states
        penalty = find_price(kind, cases)
        table_counts = ess if kind == "bdeu" else 0.0
        cell_counts = 1.0 if kind == "k2" else 0.0
        self._rule = _Rule(penalty, table_counts, cell_counts, _N_LOG_N)

    def score(self, families: Sequence[Family]) -> Iterator[Scored]:
        member_lists = [[*members(parents), child] for child, parents in families]
        size = len(self.states)
        for family, counts in zip(member_lists, self._count(member_lists), strict=True):
            scores = np.zeros(size + len(family))
            _score(counts, self.states, np.array(family), self._rule, np.empty((len(counts), 1)), scores)
            *removed, score = scores[size:].tolist()
            yield Scored(score, scores[:size], dict(zip(family, removed, strict=False)))


def find_price(kind: Kind, cases: float) -> float:
    """What a free parameter costs. The Bayesian scores have no such price."""
    return {"bic": math.log(cases) / 2, "aic": 1.0}.get(kind, 0.0)


def find_bayesian_penalty(counts: Floats, kind: Kind, ess: float) -> float:
    """By how much a family's BDeu or K2 score is below its log-likelihood. `counts` is [row, state]."""
    virtual = ess / counts.size if kind == "bdeu" else 1.0
    row_virtual = virtual * counts.shape[1]
    rows = counts.sum(axis=1)
    xlogy, gammaln = scipy.special.xlogy, scipy.special.gammaln
    by_cell = xlogy(counts, counts) - gammaln(counts + virtual) + gammaln(virtual)
    by_row = xlogy(rows, rows) - gammaln(rows + row_virtual) + gammaln(row_virtual)
    return float(by_cell.sum() - by_row.sum())


def members(bits: int) -> list[int]:
    """The variables in a set, from the lowest."""
    variables = []
    while bits:
        lowest_bit = bits & -bits
        variables.append(lowest_bit.bit_length() - 1)
        bits ^= lowest_bit
    return variables


@kernel
def _score(counts: Floats, states: Ints, family: Ints, rule: _Rule, table: Floats, scores: Floats) -> None:
    """Fill `scores`: with each variable added as a parent, then with each parent removed, and last as the family is.

    `counts` is [cell of the family, state of any variable]. `table` is room for the family's own counts.
    """
    width = states[family[-1]]
    stride = len(counts)
    _add_scores(counts, states, width, rule, scores)
    for place, member in enumerate(family):
        # Sum out one parent. The child's turn sums out nothing, which gives the family's own score.
        size = states[member] if place + 1 < len(family) else 1
        stride //= size
        fill(table[:, 0], 0.0)
        for cell in range(len(counts)):
            cell_without_member = cell // (stride * size) * stride + cell % stride
            table[cell_without_member, 0] += counts[
                cell, : states[0]
            ].sum()  # Any one variable's states hold all cases.
        _add_scores(table[: len(counts) // size], _ONE, width, rule, scores[len(states) + place :])


@part
def _add_scores(counts: Floats, states: Ints, width: int, rule: _Rule, scores: Floats) -> None:
    """Add the family's score with each variable as one more parent. `width` is the child's number of states.

    Each run of `width` cells in a column of `counts` is one row of such a table.
    """
    for start in range(0, len(counts), width):
        rows = counts[start : start + width]
        first = 0
        for variable, size in enumerate(states):
            virtual = rule.ess / (size * len(counts)) + rule.virtual
            total = -rule.penalty * size * (width - 1)
            for state in range(first, first + size):
                total += (
                    _score_marginal(rows, state, virtual) if virtual else _score_likelihood(rows, state, rule.n_log_n)
                )
            scores[variable] += total
            first += size


@part
def _score_likelihood(rows: Floats, column: int, n_log_n: Floats) -> float:
    """The log-likelihood of one row of a table, at its maximum."""
    cases = score = 0.0
    for state in range(len(rows)):
        cases += rows[at(state), at(column)]
        score += _look_up_n_log_n(rows[at(state), at(column)], n_log_n)
    return score - _look_up_n_log_n(cases, n_log_n)


@part
def _look_up_n_log_n(count: float, n_log_n: Floats) -> float:
    whole = int(min(count, len(n_log_n) - 1))
    return n_log_n[at(whole)] if whole == count else count * math.log(count)


@part
def _score_marginal(rows: Floats, column: int, virtual: float) -> float:
    """The log of the likelihood of one row of a table, averaged over the prior."""
    cases = score = 0.0
    for count in rows[:, column]:
        if count > 0:
            cases += count
            score += math.lgamma(count + virtual) - math.lgamma(virtual)
    return score + math.lgamma(virtual * len(rows)) - math.lgamma(cases + virtual * len(rows)) if cases else 0.0
