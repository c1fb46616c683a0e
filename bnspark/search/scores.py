"""Scores of families, each with those of all families one parent away. Sets of variables are bits of an integer."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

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
    virtual: float  # and in each cell
    n_log_n: Floats


class Scorer:
    def __init__(self, count: Count, states: Ints, cases: float, kind: Kind, ess: float) -> None:
        self._count, self.states = count, states
        penalty = {"bic": math.log(cases) / 2, "aic": 1.0}.get(kind, 0.0)
        self._rule = _Rule(penalty, ess * (kind == "bdeu"), float(kind == "k2"), _N_LOG_N)

    def score(self, families: Sequence[Family]) -> Iterator[Scored]:
        listed, size = [[*members(parents), child] for child, parents in families], len(self.states)
        for family, counts in zip(listed, self._count(listed), strict=True):
            found = np.zeros(size + len(family))
            _score(counts, self.states, np.array(family), self._rule, np.empty((len(counts), 1)), found)
            *removed, score = found[size:].tolist()
            yield Scored(score, found[:size], dict(zip(family, removed, strict=False)))


def members(bits: int) -> list[int]:
    found = []
    while bits:
        found.append((bits & -bits).bit_length() - 1)
        bits &= bits - 1
    return found


@kernel
def _score(counts: Floats, states: Ints, family: Ints, rule: _Rule, table: Floats, found: Floats) -> None:
    """`found` gets the scores with each variable added, then with each parent removed, and last the family's own."""
    width, stride = states[family[-1]], len(counts)
    _add_scores(counts, states, width, rule, found)
    for place, member in enumerate(family):
        size = states[member] if place + 1 < len(family) else 1
        stride //= size
        fill(table[:, 0], 0.0)
        for cell in range(len(counts)):
            table[cell // (stride * size) * stride + cell % stride, 0] += counts[cell, : states[0]].sum()
        _add_scores(table[: len(counts) // size], _ONE, width, rule, found[len(states) + place :])


@part
def _add_scores(counts: Floats, states: Ints, width: int, rule: _Rule, found: Floats) -> None:
    """For each variable, the score of the table whose rows, of `width` counts, lie in that variable's columns."""
    for start in range(0, len(counts), width):
        rows, first = counts[start : start + width], 0
        for variable, size in enumerate(states):
            virtual, total = rule.ess / (size * len(counts)) + rule.virtual, -rule.penalty * size * (width - 1)
            for state in range(first, first + size):
                total += _marginal(rows, state, virtual) if virtual else _likelihood(rows, state, rule.n_log_n)
            found[variable] += total
            first += size


@part
def _likelihood(rows: Floats, column: int, n_log_n: Floats) -> float:
    """The log-likelihood of one row of a table, at its maximum."""
    cases = score = 0.0
    for state in range(len(rows)):
        cases += rows[at(state), at(column)]
        score += _times_log(rows[at(state), at(column)], n_log_n)
    return score - _times_log(cases, n_log_n)


@part
def _times_log(count: float, n_log_n: Floats) -> float:
    whole = int(min(count, len(n_log_n) - 1))
    return n_log_n[at(whole)] if whole == count else count * math.log(count)


@part
def _marginal(rows: Floats, column: int, virtual: float) -> float:
    """The log of the likelihood of one row of a table, averaged over the prior."""
    cases = score = 0.0
    for count in rows[:, column]:
        if count > 0:
            cases += count
            score += math.lgamma(count + virtual) - math.lgamma(virtual)
    return score + math.lgamma(virtual * len(rows)) - math.lgamma(cases + virtual * len(rows)) if cases else 0.0
