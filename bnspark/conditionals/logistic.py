"""The logistic form: a multinomial logistic (softmax) regression of a variable on its parents' states.

The first state of the variable, and of each parent, is the reference. So a coefficient is a log odds ratio.
"""

import numpy as np

from bnspark.arrays import Flags, Floats, Ints
from bnspark.conditionals.base import Parameters, Slope, Statistics
from bnspark.conditionals.formed import Formed, FormedFamily
from bnspark.conditionals.newton import maximise
from bnspark.forms import list_terms_by_row, make_logistic_table, to_one_hot
from bnspark.network import Network, Variable

RIDGE = 1e-9  # Without any prior, it keeps a coefficient finite where the cases are separated.
LONGEST_STEP = 5.0
STEEPEST_SLOPE = 0.25  # Of a probability by a log odds.


class LogisticFamily(FormedFamily):
    bounds = (-np.inf, np.inf)

    def __init__(self, network: Network, variable: Variable) -> None:
        self._parent_sizes = network.count_parent_states(variable)
        states = len(variable.states)
        self._has_parameters = np.concatenate([[True], *(np.arange(size) > 0 for size in self._parent_sizes)])  # [term]
        self._shape = int(self._has_parameters.sum()), states - 1
        self.parameter_count = self._shape[0] * self._shape[1]

    def fit(self, counts: Floats, start: Parameters | None) -> Parameters:
        rows = np.flatnonzero(counts.any(axis=1))
        design = self.make_matrix(list_terms_by_row(self._parent_sizes)[rows])
        counts = counts[rows]
        cases = counts.sum(axis=1, keepdims=True)

        def find_logs(parameters: Parameters) -> Floats:
            odds = np.column_stack([np.zeros(len(rows)), design @ parameters.reshape(self._shape)])
            logs: Floats = odds - np.logaddexp.reduce(odds, axis=1, keepdims=True)
            return logs

        def score(parameters: Parameters) -> float:
            return float((counts * find_logs(parameters)).sum() - RIDGE * parameters @ parameters / 2)

        def find_next_step(parameters: Parameters) -> Floats:
            shares = np.exp(find_logs(parameters))[:, 1:]
            gradient = (design.T @ (counts[:, 1:] - cases * shares)).ravel() - RIDGE * parameters
            information = find_information(design, cases[:, 0], shares) + RIDGE * np.eye(len(parameters))
            return find_step(gradient, information)

        return maximise(score, find_next_step, np.zeros(self.parameter_count) if start is None else start)

    def to_table(self, parameters: Parameters) -> Floats:
        return make_logistic_table(self.to_terms(parameters), self._parent_sizes)

    def to_terms(self, parameters: Parameters) -> Floats:
        terms = np.zeros((len(self._has_parameters), self._shape[1] + 1))
        terms[self._has_parameters, 1:] = parameters.reshape(self._shape)
        return terms

    def from_terms(self, terms: Floats) -> Parameters:
        """Each reference state's term moves into the intercept."""
        against_first: Floats = terms[:, 1:] - terms[:, :1]
        references = against_first[~self._has_parameters]
        against_first[0] += references.sum(axis=0)
        against_first[1:] -= references.repeat(self._parent_sizes, axis=0)
        return against_first[self._has_parameters].ravel()  # type: ignore[no-any-return]

    def make_matrix(self, design: Ints) -> Floats:
        """[row, term that has parameters], from the terms that apply in each row."""
        return to_one_hot(design, len(self._has_parameters))[:, self._has_parameters]

    def find_identified(self, parameters: Parameters) -> Flags:
        return np.ones(len(parameters), dtype=bool)

    def choose_virtual_counts(self, counts: Floats) -> Floats:
        """One case for each parameter, even over the rows and spread by the variable's shares (Clogg et al., 1991)."""
        by_state = counts.sum(axis=0) + 1 / counts.shape[1]
        return np.tile(self.parameter_count / len(counts) * by_state / by_state.sum(), (len(counts), 1))


def find_step(gradient: Floats, information: Floats) -> Floats:
    step = np.linalg.lstsq(information, gradient, rcond=1e-15)[0].astype(np.float64)
    return step / max(1, np.abs(step).max() / LONGEST_STEP)


def find_information(design: Floats, cases: Floats, shares: Floats) -> Floats:
    """The sum over rows of n x (x x') x (diag(p) - p p'), for parameters in the order [term, state]."""
    terms, states = design.shape[1], shares.shape[1]
    information = np.empty((terms, states, terms, states))
    for one, other in zip(*np.triu_indices(states), strict=True):
        covariances = cases * shares[:, one] * ((one == other) - shares[:, other])
        information[:, one, :, other] = information[:, other, :, one] = (design.T * covariances) @ design
    return information.reshape(terms * states, -1)


class Logistic(Formed):
    form = "logistic"
    family_class = LogisticFamily

    def weigh_changes(self, statistics: Statistics, parameters: Parameters) -> Floats:
        return np.full_like(parameters, STEEPEST_SLOPE)

    def move_to(self, position: Floats, slope: Slope, update: Parameters) -> Parameters:
        return position.clip(update - LONGEST_STEP, update + LONGEST_STEP)
