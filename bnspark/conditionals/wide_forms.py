"""The logistic and the noisy-MAX form, for variables that are wide. Their parameters are those of the narrow ones."""

from typing import NamedTuple, Protocol

import numpy as np

from bnspark.arrays import Flags, Floats, Ints
from bnspark.conditionals import logistic, noisy_max
from bnspark.conditionals.base import Parameters
from bnspark.forms import make_rows, to_one_hot
from bnspark.network import Network, Variable

_PRECISION = 0.25  # Of the normal prior of a coefficient, so its standard deviation is 2.
_VIRTUAL_CASES = 0.5  # In which each cause alone has failed; and as many in which the leak has not.
_HIGHEST_RATE = 35.0  # Its chance is 1, to rounding.


class Derivatives(NamedTuple):
    gradient: Floats
    information: Floats  # of complete cases

    def flatten(self) -> Floats:
        return np.concatenate([self.gradient, self.information.ravel()])

    @staticmethod
    def of(flat: Floats, parameters: int) -> "Derivatives":
        return Derivatives(flat[:parameters], flat[parameters:].reshape(parameters, parameters))


class WideForm(Protocol):
    """One wide variable. A *design* is [case, member]: the terms that apply."""

    parameter_count: int
    bounds: tuple[float, float]  # of any number in a term

    def to_terms(self, parameters: Parameters) -> Floats: ...

    def from_terms(self, terms: Floats) -> Parameters: ...

    def start(self, by_state: Floats, noise: Floats) -> Parameters:
        """From the variable's own counts. `noise` is [term], and parts the states of hidden parents."""

    def find_scores(self, parameters: Parameters, design: Ints, states: Ints) -> Floats:
        """[case, parameter]: the gradient of each case's log-likelihood."""

    def differentiate(self, parameters: Parameters, design: Ints, states: Ints, weights: Floats) -> Derivatives: ...

    def log_prior(self, parameters: Parameters) -> float: ...

    def add_prior(self, parameters: Parameters, derivatives: Derivatives) -> Derivatives: ...

    def step(self, parameters: Parameters, derivatives: Derivatives) -> Parameters:
        """The Newton step, for derivatives with the prior's."""

    def weigh_changes(self, parameters: Parameters) -> Floats: ...

    def move_to(self, position: Floats, update: Parameters) -> Parameters: ...

    def find_identified(self, parameters: Parameters) -> Flags: ...


class WideLogistic(WideForm):
    def __init__(self, network: Network, variable: Variable, has_prior: bool) -> None:
        self._family = logistic.LogisticFamily(network, variable)
        self.parameter_count = self._family.parameter_count
        self.bounds = self._family.bounds
        self._precisions = np.full(self.parameter_count, logistic.RIDGE)
        if has_prior:
            self._precisions[len(variable.states) - 1 :] = _PRECISION  # The intercepts come first.

    def to_terms(self, parameters: Parameters) -> Floats:
        return self._family.to_terms(parameters)

    def from_terms(self, terms: Floats) -> Parameters:
        return self._family.from_terms(terms)

    def start(self, by_state: Floats, noise: Floats) -> Parameters:
        terms = np.outer(noise, np.linspace(0, 1, len(by_state)))
        terms[0] = np.log(by_state + 1)
        return self.from_terms(terms)

    def find_scores(self, parameters: Parameters, design: Ints, states: Ints) -> Floats:
        matrix, _, residuals = self._compare(parameters, design, states)
        return (matrix[:, :, None] * residuals[:, None]).reshape(len(matrix), -1)

    def differentiate(self, parameters: Parameters, design: Ints, states: Ints, weights: Floats) -> Derivatives:
        matrix, shares, residuals = self._compare(parameters, design, states)
        gradient = (matrix.T @ (residuals * weights[:, None])).ravel()
        return Derivatives(gradient, logistic.find_information(matrix, weights, shares))

    def log_prior(self, parameters: Parameters) -> float:
        return -float(self._precisions @ parameters**2) / 2

    def add_prior(self, parameters: Parameters, derivatives: Derivatives) -> Derivatives:
        gradient, information = derivatives
        return Derivatives(gradient - self._precisions * parameters, information + np.diag(self._precisions))

    def step(self, parameters: Parameters, derivatives: Derivatives) -> Parameters:
        return parameters + logistic.find_step(*derivatives)

    def weigh_changes(self, parameters: Parameters) -> Floats:
        return np.full_like(parameters, logistic.STEEPEST_SLOPE)

    def move_to(self, position: Floats, update: Parameters) -> Parameters:
        return position.clip(update - logistic.LONGEST_STEP, update + logistic.LONGEST_STEP)

    def find_identified(self, parameters: Parameters) -> Flags:
        return self._family.find_identified(parameters)

    def _compare(self, parameters: Parameters, design: Ints, states: Ints) -> tuple[Floats, Floats, Floats]:
        """The design as a matrix; and for all states but the first, the probabilities and the residuals."""
        shares = make_rows("logistic", self.to_terms(parameters), design)
        residuals = (states[:, None] == np.arange(shares.shape[1])) - shares
        return self._family.make_matrix(design), shares[:, 1:], residuals[:, 1:]


class WideNoisyMax(WideForm):
    """Its parameters are the rates, as [term, level]."""

    def __init__(self, network: Network, variable: Variable, has_prior: bool) -> None:
        self._family = noisy_max.NoisyMaxFamily(network, variable)
        self.parameter_count = self._family.parameter_count
        self.bounds = self._family.bounds
        self._levels = len(variable.states) - 1
        self._is_absent_last = variable.is_absent_last
        self._members = 1 + len(variable.parents)
        self._virtual = _VIRTUAL_CASES if has_prior else 0.0

    def to_terms(self, parameters: Parameters) -> Floats:
        return self._family.to_terms(-np.expm1(-parameters))

    def from_terms(self, terms: Floats) -> Parameters:
        with np.errstate(divide="ignore"):
            return -np.log1p(-self._family.from_terms(terms)).clip(-_HIGHEST_RATE)

    def start(self, by_state: Floats, noise: Floats) -> Parameters:
        """The variable's own shares, with all members doing as much."""
        at_most = np.cumsum((by_state[::-1] if self._is_absent_last else by_state) + 1)
        rates = np.outer(np.exp(noise), np.diff(np.log(at_most)) / self._members)
        return (rates * ~self._family.is_never).ravel()

    def find_scores(self, parameters: Parameters, design: Ints, states: Ints) -> Floats:
        matrix, slopes, _ = self._compare(parameters, design, states)
        return (matrix[:, :, None] * slopes[:, None]).reshape(len(matrix), -1)

    def differentiate(self, parameters: Parameters, design: Ints, states: Ints, weights: Floats) -> Derivatives:
        matrix, slopes, curvatures = self._compare(parameters, design, states)
        information = np.zeros((self.parameter_count, self.parameter_count))
        for level, own in enumerate(curvatures.T * weights):
            rows = matrix[own > 0]
            information[level :: self._levels, level :: self._levels] = (rows.T * own[own > 0]) @ rows
        return Derivatives((matrix.T @ (slopes * weights[:, None])).ravel(), information)

    def log_prior(self, parameters: Parameters) -> float:
        with np.errstate(divide="ignore"):
            of_leak = np.log(-np.expm1(-parameters[: self._levels])).sum() if self._virtual else 0
        return float(self._virtual * of_leak - (self._virtual + noisy_max.PENALTY) * parameters.sum())

    def add_prior(self, parameters: Parameters, derivatives: Derivatives) -> Derivatives:
        odds = np.zeros_like(parameters)
        odds[: self._levels] = 1 / np.expm1(parameters[: self._levels].clip(1e-100))
        gradient = derivatives.gradient + self._virtual * (odds - 1) - noisy_max.PENALTY
        return Derivatives(gradient, derivatives.information + np.diag(self._virtual * odds * (1 + odds)))

    def step(self, parameters: Parameters, derivatives: Derivatives) -> Parameters:
        update = np.zeros_like(parameters)
        for level in range(self._levels):
            own = level + self._levels * np.flatnonzero(~self._family.is_never[:, level])
            information = derivatives.information[np.ix_(own, own)]
            update[own] = parameters[own] + noisy_max.find_step(parameters[own], derivatives.gradient[own], information)
            self._family.move_to_leak(update[level :: self._levels])
        # No step takes the leak to zero, where a case without any cause would be impossible.
        update[: self._levels] = np.maximum(update[: self._levels], parameters[: self._levels] / 10)
        return update.clip(0, _HIGHEST_RATE)

    def weigh_changes(self, parameters: Parameters) -> Floats:
        return np.exp(-parameters)

    def move_to(self, position: Floats, update: Parameters) -> Parameters:
        return position.clip(update / 10, np.minimum(10 * update, _HIGHEST_RATE))

    def find_identified(self, parameters: Parameters) -> Flags:
        return self._family.find_identified(parameters)

    def _compare(self, parameters: Parameters, design: Ints, states: Ints) -> tuple[Floats, Floats, Floats]:
        """The design as a matrix; and the log-likelihood's slope and curvature by the rate, as [case, level]."""
        matrix = to_one_hot(design, self.parameter_count // self._levels)
        reached = (self._levels - states if self._is_absent_last else states)[:, None]
        levels = 1 + np.arange(self._levels)
        odds = (reached == levels) / np.expm1((matrix @ parameters.reshape(-1, self._levels)).clip(1e-100, 700))
        return matrix, odds - (reached < levels), odds * (1 + odds)
