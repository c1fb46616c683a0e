"""The parameters of a whole network: those of each kind of distribution, end to end."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Flags, Floats, Ints
from bnspark.conditionals.base import Cells, Conditional, Parameters, Slope, Space, Statistics
from bnspark.conditionals.geometry import TableRows
from bnspark.conditionals.kinds import find_kind
from bnspark.conditionals.prior import Prior
from bnspark.conditionals.table import Tables
from bnspark.errors import InputError
from bnspark.network import Network
from bnspark.wording import quoted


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
        by_kind = defaultdict(list)
        for variable in network:
            by_kind[find_kind(variable)].append(variable)
        self._parts: list[_Part] = []
        first = 0
        for kind, variables in by_kind.items():
            cells: Ints | slice = slice(None)
            own_prior = prior
            if len(by_kind) > 1:
                cells = np.flatnonzero(self.rows.spread_flags([find_kind(variable) is kind for variable in network]))
                own_prior = prior.take(cells, TableRows(network, variables))
            instance = kind(network, variables, own_prior)
            self._parts.append(_Part(instance, slice(first, first + instance.parameter_count), cells))
            first += instance.parameter_count

    def with_added(self, added: Floats | float) -> "ParameterSpace":
        """Under other virtual counts."""
        return ParameterSpace(self.network, self.prior.with_added(added))

    def require_tables(self, purpose: str) -> None:
        """For work that takes the cells themselves to be the parameters."""
        if others := [variable.name for variable in self.network if find_kind(variable) is not Tables]:
            raise InputError(f"{purpose} needs plain tables, and {quoted(others[0])} has another kind of distribution.")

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
