"""The parameters of a whole network: those of each kind of distribution, end to end."""

from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Flags, Floats, Ints
from bnspark.conditionals.base import Cells, Conditional, Parameters, Slope, Space, Statistics
from bnspark.conditionals.geometry import TableRows
from bnspark.conditionals.kinds import find_kind
from bnspark.conditionals.prior import Prior
from bnspark.conditionals.table import Tables
from bnspark.network import Network


class _Part(NamedTuple):
    kind: Conditional
    parameters: slice
    cells: Ints | slice


class ParameterSpace(Space):
    """Each method hands every kind its own parts of the vectors, and joins what they give back."""

    def __init__(self, network: Network, prior: Prior) -> None:
        self.network = network
        self.prior = prior
        self.rows = prior.rows
        is_learned = prior.is_learned[self.rows.table_starts]
        kinds = [
            find_kind(variable) if learns else Tables for variable, learns in zip(network, is_learned, strict=True)
        ]
        self.is_plain = self.rows.spread_flags([kind is Tables for kind in kinds])  # [cell]: whether it is a parameter
        self._parts: list[_Part] = []
        first = 0
        for kind in dict.fromkeys(kinds):
            is_own = [other is kind for other in kinds]
            variables = list(compress(network, is_own))
            cells: Ints | slice = slice(None)
            own_prior = prior
            if not all(is_own):
                cells = np.flatnonzero(self.rows.spread_flags(is_own))
                own_prior = prior.take(cells, TableRows(network, variables))
            instance = kind(network, variables, own_prior)
            self._parts.append(_Part(instance, slice(first, first + instance.parameter_count), cells))
            first += instance.parameter_count
        self.parameter_count = first

    def with_added(self, added: Floats | float) -> "ParameterSpace":
        """Under other virtual counts."""
        return ParameterSpace(self.network, self.prior.with_added(added))

    def estimate(self, counts: Statistics) -> Parameters:
        """The M-step where there are no current parameters."""
        return self.m_step(counts, self.from_cells(self.rows.uniform))

    def m_step(self, statistics: Statistics, current: Parameters) -> Parameters:
        return _join(kind.m_step(statistics[cells], current[own]) for kind, own, cells in self._parts)

    def log_prior(self, parameters: Parameters) -> float:
        return sum(kind.log_prior(parameters[own]) for kind, own, _ in self._parts)

    def to_cells(self, parameters: Parameters) -> Cells:
        all_cells = np.empty(len(self.rows.uniform))
        for kind, own, cells in self._parts:
            all_cells[cells] = kind.to_cells(parameters[own])
        return all_cells

    def from_cells(self, all_cells: Cells) -> Parameters:
        return _join(kind.from_cells(all_cells[cells]) for kind, _, cells in self._parts)

    def with_plain_cells(self, parameters: Parameters, all_cells: Cells) -> Parameters:
        """With these cells in the plain tables. Other kinds keep their parameters."""
        return _join(
            kind.from_cells(all_cells[cells]) if isinstance(kind, Tables) else parameters[own]
            for kind, own, cells in self._parts
        )

    def write(self, parameters: Parameters, counts: Statistics) -> Network:
        written = (kind.write(parameters[own], counts[cells]) for kind, own, cells in self._parts)
        return self.network.with_variables(variable for variables in written for variable in variables)

    def weigh_changes(self, statistics: Statistics, parameters: Parameters) -> Floats:
        return _join(kind.weigh_changes(statistics[cells], parameters[own]) for kind, own, cells in self._parts)

    def find_heights(self, parameters: Parameters) -> Floats:
        return _join(kind.find_heights(parameters[own]) for kind, own, _ in self._parts)

    def lift(self, update: Parameters, is_growing: Flags) -> Parameters | None:
        lifted = [kind.lift(update[own], is_growing[own]) for kind, own, _ in self._parts]
        if all(each is None for each in lifted):
            return None
        pairs = zip(self._parts, lifted, strict=True)
        return _join(update[part.parameters] if each is None else each for part, each in pairs)

    def find_slope(self, parameters: Parameters, statistics: Statistics, update: Parameters) -> Slope:
        slopes = [kind.find_slope(parameters[own], statistics[cells], update[own]) for kind, own, cells in self._parts]
        return Slope(*map(_join, zip(*slopes, strict=True)))

    def move_to(self, position: Floats, slope: Slope, update: Parameters) -> Parameters:
        return _join(
            kind.move_to(position[own], Slope(*(vector[own] for vector in slope)), update[own])
            for kind, own, _ in self._parts
        )


def _join(vectors: Iterable[Floats]) -> Floats:
    first, *rest = vectors
    return np.concatenate([first, *rest]) if rest else first
