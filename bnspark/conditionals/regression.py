"""A ridge softmax regression of a variable on its parents' states, fitted to the counts of its table.

    P(x | u) is proportional to exp(b[x] + the sum over parents j of b[j, u_j, x])

The coefficients of parent j have the prior Normal(0, 1 / ridge_j). Each ridge is estimated as the fit goes, by MacKay's
rule (Bayesian Interpolation, 1992): the number of coefficients that the cases determine, over their sum of squares.

The fit makes a fixed number of sweeps, so it is a smooth function of the counts.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Flags, Floats, Ints
from bnspark.forms import sum_terms
from bnspark.inference.compiled import fill, kernel, part

_SWEEPS = 20
_INTERCEPT_RIDGE = 0.05
_RIDGE_A_PARENT = 0.5  # The usual ridge. The more parents there are, the less each is expected to say.
_USUAL_RIDGE_WEIGHT = 1.0  # It counts as so many coefficients in each estimate.
_LARGEST_FALL = 1.5  # Of a coefficient in one step.
_LARGEST_SHIFT = 5.0  # Of a log odds, when a case is left out.
_NUDGE = 1e-5  # The share of a random disturbance that a derivative is taken over.


class _Design(NamedTuple):
    """A *term* is the intercept or a parent, and a *level* is one state of a term. Only rows with cases are listed."""

    levels: Ints  # [term, row]
    first_levels: Ints  # [term + 1]
    cases: Floats  # [row]


class _State(NamedTuple):
    coefficients: Floats  # [level, state]
    probabilities: Floats  # [row, state]
    expected: Floats  # [level, state]: the counts that these probabilities give
    factors: Floats  # [level, state]: scratch
    ridges: Floats  # [term]


class Regression:
    def __init__(self, counts: Floats, parent_sizes: Sequence[int], is_allowed: Flags) -> None:
        """`counts` and `is_allowed` have the shape of the table. A cell that is not allowed has probability zero."""
        self._parent_sizes = tuple(parent_sizes)
        self._is_allowed = is_allowed
        self.rows = np.flatnonzero(counts.any(axis=1))  # those with cases
        self._counts = counts[self.rows]
        first_levels = np.cumsum([0, 1, *parent_sizes])
        levels = np.array(np.unravel_index(self.rows, (1, *parent_sizes))) + first_levels[:-1, None]
        self._design = _Design(levels, first_levels, self._counts.sum(axis=1))
        self._observed = self._sum_by_level(self._counts)
        ridges = np.full(len(levels), _RIDGE_A_PARENT * len(parent_sizes))
        ridges[0] = _INTERCEPT_RIDGE
        self._state = self._fit(self._observed, ridges, learns_ridges=True)

    def predict(self) -> Floats:
        """The whole table."""
        return self._make_table(self._state.coefficients)

    def predict_left_out(self) -> Floats:
        """For each cell of the rows with cases: its probability, had one of its own cases not been there.

        That is one Newton step away from the fit. A log odds moves by its variance times the case's residual, and the
        variance is taken to be the sum over parents of 1 / (expected count + ridge).
        """
        left_out = np.empty_like(self._counts)
        _leave_out(self._design, self._state, self._counts, left_out, np.empty(self._counts.shape[1]))
        return left_out

    def draw_errors(self, dispersions: Floats, count: int, random: np.random.Generator) -> Floats:
        """[draw, row, state]: how far the true regression's table may be from `predict`.

        Each draw disturbs the counts and the prior means by their own noise, and follows the fit a little way, as in
        Papandreou and Yuille's Gaussian sampling by local perturbations. `dispersions` multiply each row's variance.
        """
        ridges = self._state.ridges
        probabilities = self._state.probabilities
        count_errors = np.sqrt((self._design.cases * dispersions[self.rows])[:, None] * probabilities)
        prior_errors = np.sqrt(np.repeat(ridges, np.diff(self._design.first_levels)))[:, None]
        undisturbed = self._make_table(self._fit(self._observed, ridges).coefficients)
        errors = np.empty((count, *undisturbed.shape))
        for error in errors:
            noise = count_errors * random.standard_normal(count_errors.shape)
            noise -= probabilities * noise.sum(axis=1, keepdims=True)  # A row keeps its number of cases.
            prior_noise = prior_errors * random.standard_normal(self._observed.shape)
            prior_noise -= prior_noise.mean(axis=1, keepdims=True)
            disturbed = self._fit(self._observed + _NUDGE * (self._sum_by_level(noise) + prior_noise), ridges)
            error[:] = (self._make_table(disturbed.coefficients) - undisturbed) / _NUDGE
        return errors

    def _fit(self, observed: Floats, ridges: Floats, learns_ridges: bool = False) -> _State:
        is_allowed = self._is_allowed[self.rows]
        even = is_allowed / is_allowed.sum(axis=1, keepdims=True)
        state = _State(np.zeros_like(observed), even, np.empty_like(observed), np.empty_like(observed), ridges.copy())
        _sweep(self._design, state, observed, learns_ridges)
        return state

    def _sum_by_level(self, cells: Floats) -> Floats:
        sums = np.zeros((self._design.first_levels[-1], cells.shape[1]))
        _add_by_level(self._design.levels, cells, sums)
        return sums

    def _make_table(self, coefficients: Floats) -> Floats:
        logs = np.where(self._is_allowed, sum_terms(coefficients, self._parent_sizes), -np.inf)
        weights: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
        weights /= weights.sum(axis=1, keepdims=True)
        return weights


@kernel
def _add_by_level(levels: Ints, cells: Floats, sums: Floats) -> None:
    for term in range(len(levels)):
        for row in range(len(cells)):
            for state in range(cells.shape[1]):
                sums[levels[term, row], state] += cells[row, state]


@kernel
def _sweep(design: _Design, fit: _State, observed: Floats, learns_ridges: bool) -> None:
    """Iterative scaling, one term at a time."""
    usual_ridge = fit.ridges[-1]
    for _ in range(_SWEEPS):
        for term in range(len(design.levels)):
            _expect(design, fit, term)
            _step(design, fit, observed, term)
            _scale_rows(design, fit, term)
            if term > 0:
                _centre(design, fit, term)
                if learns_ridges:
                    _estimate_ridge(design, fit, term, usual_ridge)


@part
def _expect(design: _Design, fit: _State, term: int) -> None:
    for level in range(design.first_levels[term], design.first_levels[term + 1]):
        fill(fit.expected[level], 0.0)
    for row in range(len(design.cases)):
        level = design.levels[term, row]
        for state in range(fit.expected.shape[1]):
            fit.expected[level, state] += design.cases[row] * fit.probabilities[row, state]


@part
def _step(design: _Design, fit: _State, observed: Floats, term: int) -> None:
    """Move each coefficient towards where observed count = expected count + ridge x coefficient."""
    ridge = fit.ridges[term]
    states = observed.shape[1]
    for level in range(design.first_levels[term], design.first_levels[term + 1]):
        total = 0.0
        for state in range(states):
            expected = fit.expected[level, state]
            newton = (observed[level, state] - expected - ridge * fit.coefficients[level, state]) / (expected + ridge)
            step = math.log1p(newton) if newton > 0 else max(newton, -_LARGEST_FALL)
            fit.factors[level, state] = math.exp(step)
            fit.coefficients[level, state] += step
            total += fit.coefficients[level, state]
        for state in range(states):  # What all states share changes no probability.
            fit.coefficients[level, state] -= total / states


@part
def _scale_rows(design: _Design, fit: _State, term: int) -> None:
    states = fit.factors.shape[1]
    for row in range(len(design.cases)):
        level = design.levels[term, row]
        total = 0.0
        for state in range(states):
            fit.probabilities[row, state] *= fit.factors[level, state]
            total += fit.probabilities[row, state]
        for state in range(states):
            fit.probabilities[row, state] /= total


@part
def _centre(design: _Design, fit: _State, term: int) -> None:
    """Move what a parent's levels share into the intercept, as far as that lowers the penalty."""
    first, end = design.first_levels[term], design.first_levels[term + 1]
    ridge = fit.ridges[term]
    for state in range(fit.coefficients.shape[1]):
        total = 0.0
        for level in range(first, end):
            total += fit.coefficients[level, state]
        shared = (ridge * total - fit.ridges[0] * fit.coefficients[0, state]) / (ridge * (end - first) + fit.ridges[0])
        for level in range(first, end):
            fit.coefficients[level, state] -= shared
        fit.coefficients[0, state] += shared


@part
def _estimate_ridge(design: _Design, fit: _State, term: int, usual_ridge: float) -> None:
    first, end = design.first_levels[term], design.first_levels[term + 1]
    states = fit.coefficients.shape[1]
    determined = 0.0
    squares = 0.0
    for level in range(first, end):
        cases = 1e-300
        for state in range(states):
            cases += fit.expected[level, state]
        for state in range(states):
            expected = fit.expected[level, state]
            information = expected * (1 - expected / cases) * states / (states - 1)
            determined += information / (information + fit.ridges[term])
            squares += fit.coefficients[level, state] ** 2
    determined *= (1 - 1 / states) * (1 - 1 / (end - first))  # They sum to zero both ways.
    fit.ridges[term] = (determined + _USUAL_RIDGE_WEIGHT) / (squares + _USUAL_RIDGE_WEIGHT / usual_ridge)


@kernel
def _leave_out(design: _Design, fit: _State, counts: Floats, left_out: Floats, raised: Floats) -> None:
    for term in range(1, len(design.levels)):
        _expect(design, fit, term)
    for row in range(len(counts)):
        total = 0.0
        for state in range(counts.shape[1]):
            probability = fit.probabilities[row, state]
            own_part = probability * min(design.cases[row], 1.0)
            variance = 0.0
            for term in range(1, len(design.levels)):
                variance += 1 / (fit.expected[design.levels[term, row], state] - own_part + fit.ridges[term])
            # The state that the case had falls, and the others rise.
            left_out[row, state] = probability * math.exp(-variance * (1 - probability) * min(counts[row, state], 1.0))
            raised[state] = probability * math.exp(min(variance * probability, _LARGEST_SHIFT))
            total += raised[state]
        for state in range(counts.shape[1]):
            left_out[row, state] /= left_out[row, state] + max(total - raised[state], 1e-300)
