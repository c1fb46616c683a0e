"""The default prior, which is learned from the counts (empirical Bayes). The virtual counts of a row are

    s1 x a regression on the parents + s2 x the variable's own shares + s3 x uniform.

Each table has its own three *strengths* s. They are those that best predict each case from all the others:

    the sum over cells of N x log((N - 1 + virtual count) / (row's N - 1 + s1 + s2 + s3)),

in which the regression and the shares leave that case out too. A weak prior holds the strengths where cases are few.
With few cases a row is then the regression's, and with many it is its own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Flags, Floats, Ints
from bnspark.conditionals.regression import Regression

# The prior of the logs of the strengths is normal. Its mean is for one parent and two states, and grows with both.
_USUAL_LOGS = np.array([-1.0, -2.5, 0.15])
_GROWTH_WITH_PARENTS = np.array([2.0, 2.0, 0.0])
_GROWTH_WITH_STATES = 0.5
_PRECISIONS = 1 / np.array([2.0, 2.0, 0.65]) ** 2

_MOST_STEPS = 100
_LONGEST_STEP = 1.5
_LEAST_CURVATURE = 0.05
_SETTLED = 1e-6

_SMALL_PRIOR_A_TABLE = 1.0
_SMALL_PRIOR_A_ROW = 0.1  # At least.


class Family(NamedTuple):
    """The arrays have the shape of its table."""

    parent_sizes: Sequence[int]
    counts: Floats  # expected ones
    whole: Floats  # the part of them that was observed. Only that can show how far rows stray from the regression.
    is_allowed: Flags
    trust: float  # from 0, where a member is hidden, to 1


class _LeftOut(NamedTuple):
    """Each array has an entry for each cell with cases: what remains when one of them is left out."""

    cases: Floats
    in_cell: Floats
    in_row: Floats
    means: Floats  # [mean, cell]


def learn_virtual_counts(families: Sequence[Family]) -> list[Floats]:
    means, left_out = zip(*map(_find_means, families), strict=True)
    usual_logs = np.array([_find_usual_logs(family) for family in families])
    strengths = np.exp(_find_best_logs(left_out, usual_logs))
    virtual = []
    for family, (regression, shares, uniform), own in zip(families, means, strengths, strict=True):
        learned = own[0] * regression + own[1] * shares + own[2] * uniform
        # Counts that were all inferred only repeat the tables. They get a prior that leaves them near their maximum.
        small = shares * max(_SMALL_PRIOR_A_TABLE / len(shares), _SMALL_PRIOR_A_ROW)
        virtual.append(family.trust * learned + (1 - family.trust) * small)
    return virtual


def _find_usual_logs(family: Family) -> Floats:
    parents = max(1, len(family.parent_sizes))
    states = family.counts.shape[1]
    logs: Floats = _USUAL_LOGS + _GROWTH_WITH_PARENTS * np.log(parents) + _GROWTH_WITH_STATES * np.log(states / 2)
    return logs


def _find_means(family: Family) -> tuple[list[Floats], _LeftOut]:
    """The three tables that the prior mixes, and what they predict for each case without it."""
    is_allowed, whole = family.is_allowed, family.whole
    uniform = is_allowed / is_allowed.sum(axis=1, keepdims=True)
    rows, states = np.nonzero(whole)
    cases = whole[rows, states]
    removed = np.minimum(cases, 1)
    means = [uniform] * 3
    predicted = np.tile(uniform[rows, states], (3, 1))
    if len(whole) > 1 and whole.shape[1] > 1:
        by_state = family.counts.sum(axis=0) + 1 / whole.shape[1]
        by_row = is_allowed @ by_state
        means[1] = is_allowed * by_state / by_row[:, None]
        predicted[1] = (by_state[states] - removed) / (by_row[rows] - removed)
        if family.trust:
            regression = Regression(family.counts, family.parent_sizes, is_allowed)
            means[0] = regression.predict()
            predicted[0] = regression.predict_left_out()[np.searchsorted(regression.rows, rows), states]
    return means, _LeftOut(cases, cases - removed, whole.sum(axis=1)[rows] - removed, predicted)


class _Score(NamedTuple):
    values: Floats  # [family]
    gradients: Floats  # [family, strength]
    hessians: Floats  # [family, strength, strength]


def _find_best_logs(by_family: Sequence[_LeftOut], usual_logs: Floats) -> Floats:
    """Newton's method, for all families at once. A family whose step has lowered its score tries half of that step."""
    cells = _LeftOut(*(np.concatenate(arrays, axis=-1) for arrays in zip(*by_family, strict=True)))
    family_of = np.repeat(np.arange(len(by_family)), [len(own.cases) for own in by_family])
    logs = usual_logs.copy()
    best = _score(cells, family_of, logs, usual_logs)
    lengths = np.ones(len(logs))
    for _ in range(_MOST_STEPS):
        steps = _find_newton_steps(best) * lengths[:, None]
        tried = _score(cells, family_of, logs + steps, usual_logs)
        has_risen = tried.values >= best.values - 1e-12 * (1 + np.abs(best.values))
        logs[has_risen] += steps[has_risen]
        for kept, new in zip(best, tried, strict=True):
            kept[has_risen] = new[has_risen]
        lengths = np.where(has_risen, 1, lengths / 2)
        if np.abs(steps).max() < _SETTLED:
            break
    return logs


def _find_newton_steps(score: _Score) -> Floats:
    """The score need not be concave, so each curvature is taken by its size."""
    curvatures, directions = np.linalg.eigh(score.hessians)
    along = np.einsum("fsd,fs->fd", directions, score.gradients) / np.abs(curvatures).clip(_LEAST_CURVATURE)
    steps = np.einsum("fsd,fd->fs", directions, along)
    return steps / (np.abs(steps).max(axis=1, keepdims=True) / _LONGEST_STEP).clip(1)  # type: ignore[no-any-return]


def _score(cells: _LeftOut, family_of: Ints, logs: Floats, usual_logs: Floats) -> _Score:
    """The leave-one-out log-likelihood plus the log prior, with its derivatives by the logs of the strengths."""

    def sum_by_family(values: Floats) -> Floats:
        return np.bincount(family_of, cells.cases * values, minlength=len(logs)).astype(np.float64)

    strengths = np.exp(logs).T[:, family_of]
    virtual = strengths * cells.means
    in_cell = cells.in_cell + virtual.sum(axis=0)
    in_row = cells.in_row + strengths.sum(axis=0)
    of_cell = virtual / in_cell
    of_row = strengths / in_row
    gradients = np.column_stack([sum_by_family(own) for own in of_cell - of_row])
    hessians = (gradients - _PRECISIONS)[:, None] * np.eye(3)
    for one, other in zip(*np.tril_indices(3), strict=True):  # `eigh` reads only the lower triangle.
        hessians[:, one, other] += sum_by_family(of_row[one] * of_row[other] - of_cell[one] * of_cell[other])
    away = logs - usual_logs
    values = sum_by_family(np.log(in_cell / in_row)) - (_PRECISIONS * away**2).sum(axis=1) / 2
    return _Score(values, gradients - _PRECISIONS * away, hessians)
