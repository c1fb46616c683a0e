"""Plain conditional probability tables (CPTs): a free probability for each state and combination of parent states."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnspark.arrays import Flags, Floats
from bnspark.conditionals.base import Cells, Conditional, Parameters, Slope, Statistics
from bnspark.conditionals.prior import Prior, weighted_log
from bnspark.network import Network, Variable

_FLOOR = 1e-100  # Below this a probability counts as zero.
_LIFTED = 1e-6  # Where a tiny probability that keeps growing is put.
_LEAST_ROOT_SHARE = 0.3  # No quasi-Newton step takes a root below this share of where EM would put it.


class Tables(Conditional):
    """The parameters are the cells themselves. Those of a fixed table never change, nor do an expert's zeros."""

    def __init__(self, network: Network, variables: Sequence[Variable], prior: Prior) -> None:
        self._variables = variables
        self._prior = prior
        self._rows = prior.rows
        self._has_zeros = not prior.is_allowed.all()
        self.parameter_count = len(prior.given)

    @classmethod
    def suits(cls, variable: Variable) -> bool:
        return True

    @staticmethod
    def count_free_parameters(network: Network, variable: Variable) -> int:
        rows, states = network.shape(variable)
        return rows * (states - 1)

    def m_step(self, statistics: Statistics, current: Parameters) -> Parameters:
        """The smoothed MAP update: P(x | parents) = (N(x, parents) + a(x, parents)) / the sum of that over x."""
        return self.from_cells(self._rows.normalise(statistics + self._prior.added))

    def log_prior(self, parameters: Parameters) -> float:
        """The log density of Dirichlet(a + 1), whose mode that update is."""
        return weighted_log(self._prior.added, parameters)

    def to_cells(self, parameters: Parameters) -> Cells:
        return parameters

    def from_cells(self, cells: Cells) -> Parameters:
        if self._has_zeros:
            allowed = cells * self._prior.is_allowed
            cells = self._rows.normalise(np.where(self._rows.totals(allowed) > 0, allowed, self._prior.is_allowed))
        return np.where(self._prior.is_learned, cells, self._prior.given)

    def write(self, parameters: Parameters, counts: Statistics) -> list[Variable]:
        arrays = zip(self._variables, *map(self._rows.split, (parameters, counts, self._prior.virtual)), strict=True)
        written = []
        for variable, table, own, virtual in arrays:
            new = replace(variable.with_table(table, own), prior=virtual)
            written.append(new if variable.terms is None else new.with_terms(variable.terms))  # It was fixed.
        return written

    def weigh_changes(self, statistics: Statistics, parameters: Parameters) -> Floats:
        """A row with next to no cases, real or virtual, has no optimum to reach."""
        totals = self._rows.totals(statistics + self._prior.added)
        return (totals > 1e-6 * min(1.0, totals.max())).astype(np.float64)

    def find_heights(self, parameters: Parameters) -> Floats:
        return parameters

    def lift(self, update: Parameters, is_growing: Flags) -> Parameters | None:
        is_stuck = is_growing & (update < _LIFTED) & (self._prior.added == 0)
        if not is_stuck.any():
            return None
        return self.from_cells(self._rows.normalise(np.where(is_stuck, _LIFTED, update)))

    def find_slope(self, parameters: Parameters, statistics: Statistics, update: Parameters) -> Slope:
        """The coordinates are the roots r of the probabilities, in which an optimum at zero is like any other.

        With n cases in the row, and u the root of EM's update, the gradient is n (u^2 - r^2) / r, up to a factor that
        all cells share. That is the information n (1 + u / r), times EM's step u - r.
        """
        roots = np.sqrt(np.maximum(parameters, _FLOOR))
        updated_roots = np.sqrt(update)
        can_move = self._prior.is_learned & (update > _FLOOR)
        cases = self._rows.totals(statistics + self._prior.added) * can_move
        information = cases * (1 + updated_roots / roots)
        return Slope(roots, information * (updated_roots - roots), information)

    def move_to(self, position: Floats, slope: Slope, update: Parameters) -> Parameters:
        roots = np.maximum(position, _LEAST_ROOT_SHARE * np.sqrt(update))
        can_move = slope.information > 0
        return np.where(can_move, self._rows.normalise(roots * roots * can_move), update)
