"""The noisy-MAX form, which for two states is the noisy-OR.

Count the variable's states from 0 for absent. Given that it is at most k, it is k unless every cause fails:

    P(Y = k | Y <= k, parents) = 1 - the product over the terms that apply of (1 - chance[term, k]).

So each level k is a noisy-OR of its own, on the cases with Y <= k. The parameters are those chances. In the rates
r = -log(1 - chance), the likelihood is concave, and Newton's method finds its maximum among r >= 0.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
import scipy  # Its modules load on first use.

from bnspark.arrays import Flags, Floats
from bnspark.conditionals.base import Parameters, Slope
from bnspark.conditionals.formed import Formed, FormedFamily
from bnspark.conditionals.newton import maximise
from bnspark.forms import list_terms_by_row, make_noisy_max_table, to_one_hot
from bnspark.network import Network, Variable

PENALTY = 1e-9  # On each rate. Without any prior, it keeps a rate finite where a cause has never failed.
_FIRST_RATE = 0.1
_EVEN_CASES = 2.0


class NoisyMaxFamily(FormedFamily):
    bounds = (0.0, 1.0)

    def __init__(self, network: Network, variable: Variable) -> None:
        self._parent_sizes = network.count_parent_states(variable)
        states = len(variable.states)
        self._first_terms = np.cumsum([1, *self._parent_sizes]).tolist()
        self._is_absent_last = variable.is_absent_last
        self._order = slice(None, None, -1 if variable.is_absent_last else 1)
        self._shape = self._first_terms[-1], states - 1
        self.parameter_count = self._shape[0] * self._shape[1]
        self.is_never = np.zeros(self._shape, dtype=bool)  # chances that are held at 0
        self._is_always = np.zeros(self._shape, dtype=bool)  # and at 1
        for parent, first, state in zip(variable.parents, self._first_terms, variable.absent or (), strict=False):
            self.is_never[first + network[parent].states.index(state)] = True
        if variable.zeros is not None:
            self._hold_zeros(variable.zeros[:, self._order] == 0)

    @cached_property
    def _design(self) -> Floats:
        """[row, term]"""
        return to_one_hot(list_terms_by_row(self._parent_sizes), self._shape[0])

    def fit(self, counts: Floats, start: Parameters | None) -> Parameters:
        """Every fit starts afresh: from a rate of zero, the first steps would only double it."""
        counts = counts[:, self._order]
        below = counts.cumsum(axis=1)
        chances = 1.0 * self._is_always
        for level in range(self._shape[1]):
            is_free = ~self.is_never[:, level] & ~self._is_always[:, level]
            rows = (below[:, level + 1] > 0) & (self._design @ self._is_always[:, level] == 0)
            rows &= self._design @ is_free > 0
            rates = np.zeros(self._shape[0])
            rates[is_free] = _fit_noisy_or(self._design[rows][:, is_free], counts[rows, level + 1], below[rows, level])
            self.move_to_leak(rates)
            chances[is_free, level] = -np.expm1(-rates[is_free])
        return chances.ravel()

    def to_table(self, parameters: Parameters) -> Floats:
        return make_noisy_max_table(self.to_terms(parameters), self._parent_sizes, self._is_absent_last)

    def to_terms(self, parameters: Parameters) -> Floats:
        chances = np.column_stack([np.ones(self._shape[0]), parameters.reshape(self._shape)])
        at_most = np.ones_like(chances)
        at_most[:, :-1] = np.cumprod(1 - chances[:, :0:-1], axis=1)[:, ::-1]
        terms: Floats = at_most * chances
        return terms[:, self._order]

    def from_terms(self, terms: Floats) -> Parameters:
        rising = terms[:, self._order]
        at_most = rising.cumsum(axis=1)[:, 1:]
        chances: Floats = np.divide(rising[:, 1:], at_most, out=np.zeros_like(at_most), where=at_most > 0)
        return chances.ravel()

    def find_identified(self, parameters: Parameters) -> Flags:
        is_identified = ~self.is_never & ~self._is_always
        chances = parameters.reshape(self._shape)
        for first, end in pairwise(self._first_terms):
            for level in np.flatnonzero(~self.is_never[first:end].any(axis=0)):
                is_identified[first + chances[first:end, level].argmin(), level] = False
        return is_identified.ravel()

    def choose_virtual_counts(self, counts: Floats) -> Floats:
        """Two cases spread over all rows keep each effect from 1. One spread as the cases are keeps the leak from 0."""
        cases = counts.sum(axis=1, keepdims=True)
        by_row = _EVEN_CASES / len(counts) + cases / (cases.sum() or 1)
        return np.broadcast_to(by_row / counts.shape[1], counts.shape)

    def _hold_zeros(self, is_allowed: Flags) -> None:
        may_reach = is_allowed[:, 1:]  # [row, level]
        may_stay_below = np.logical_or.accumulate(is_allowed, axis=1)[:, :-1]
        self.is_never |= self._design.T @ (may_stay_below & ~may_reach) > 0
        self._is_always |= (self._design.T @ may_stay_below == 0) & ~self.is_never

    def move_to_leak(self, rates: Floats) -> None:
        """What all states of a parent share cannot be told from the leak. So its weakest state has no effect."""
        for first, end in pairwise(self._first_terms):
            shared = rates[first:end].min()
            rates[first:end] -= shared
            rates[0] += shared


def _fit_noisy_or(design: Floats, successes: Floats, failures: Floats) -> Floats:
    """The rates r >= 0 with the highest sum of successes x log(1 - exp(-R)) - failures x R, for R = design r."""
    if not design.size:
        return np.zeros(design.shape[1])
    costs = design.T @ failures + PENALTY
    design = design[successes > 0]
    successes = successes[successes > 0]

    def score(rates: Floats) -> float:
        with np.errstate(divide="ignore"):
            return float(successes @ np.log(-np.expm1(-design @ rates.clip(0))) - costs @ rates)

    def find_next_step(rates: Floats) -> Floats:
        odds = 1 / np.expm1((design @ rates).clip(max=700))  # of a failure
        information = (design.T * (successes * odds * (1 + odds))) @ design
        return find_step(rates, design.T @ (successes * odds) - costs, information)

    return maximise(score, find_next_step, np.full(len(costs), _FIRST_RATE)).clip(0)


def find_step(rates: Floats, gradient: Floats, information: Floats) -> Floats:
    """To the maximum of the quadratic model among r >= 0, which is a problem of non-negative least squares."""
    scales = np.sqrt(information.diagonal() + 1e-6 * np.abs(gradient) + 1e-30)
    root = np.linalg.cholesky(information / np.outer(scales, scales) + 1e-10 * np.eye(len(rates))).T
    target = root @ (rates * scales) + scipy.linalg.solve_triangular(root, gradient / scales, trans="T")
    step: Floats = scipy.optimize.nnls(root, target, maxiter=100 * len(rates))[0] / scales - rates
    return step


class NoisyMax(Formed):
    form = "noisy-max"
    family_class = NoisyMaxFamily

    def move_to(self, position: Floats, slope: Slope, update: Parameters) -> Parameters:
        """A chance that the M-step puts at a bound stays there, and no other reaches one."""
        is_inside = (update > 0) & (update < 1)
        return np.where(is_inside, position.clip(update / 10, 1 - (1 - update) / 10), update)
