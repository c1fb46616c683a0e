"""What the kinds with few parameters share. Each variable is fitted by itself, to its real and virtual counts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Protocol

import numpy as np

from bnspark.arrays import Flags, Floats
from bnspark.conditionals.base import Cells, Conditional, Parameters, Statistics
from bnspark.conditionals.prior import Prior, weighted_log
from bnspark.errors import InputError
from bnspark.forms import Form
from bnspark.network import Network, Variable
from bnspark.wording import quoted

_MOST_PARAMETERS = 2_000  # Of one variable. Newton's method takes their cube in time.


class FormedFamily(Protocol):
    """One variable's distribution. Its tables and counts are [row, state]."""

    parameter_count: int
    bounds: ClassVar[tuple[float, float]]  # of any number in a term

    def __init__(self, network: Network, variable: Variable) -> None: ...

    def fit(self, counts: Floats, start: Parameters | None) -> Parameters:
        """The maximum likelihood."""

    def to_table(self, parameters: Parameters) -> Floats: ...

    def to_terms(self, parameters: Parameters) -> Floats:
        """As a model holds them."""

    def find_identified(self, parameters: Parameters) -> Flags:
        """The parameters that have a standard error: without those that are held, or that others stand in for."""

    def choose_virtual_counts(self, counts: Floats) -> Floats:
        """The default prior."""


class Formed(Conditional):
    form: ClassVar[Form]
    family_class: ClassVar[type[FormedFamily]]

    def __init__(self, network: Network, variables: Sequence[Variable], prior: Prior) -> None:
        self._variables = variables
        self._prior = prior
        self._families = [self.family_class(network, variable) for variable in variables]
        for variable, family in zip(variables, self._families, strict=True):
            refuse_many_parameters(variable, family.parameter_count)
        self._ends = np.cumsum([family.parameter_count for family in self._families])
        self.parameter_count = int(self._ends[-1])

    @classmethod
    def suits(cls, variable: Variable) -> bool:
        return variable.form == cls.form and len(variable.states) > 1

    @staticmethod
    def count_free_parameters(network: Network, variable: Variable) -> int:
        parent_sizes = network.count_parent_states(variable)
        return (1 + sum(parent_sizes) - len(parent_sizes)) * (len(variable.states) - 1)

    def m_step(self, statistics: Statistics, current: Parameters) -> Parameters:
        parts = zip(
            self._families, self._prior.rows.split(statistics + self._prior.added), self._split(current), strict=True
        )
        return np.concatenate([family.fit(counts, start) for family, counts, start in parts])

    def log_prior(self, parameters: Parameters) -> float:
        """The virtual counts act as so many more cases (a conjugate prior)."""
        return weighted_log(self._prior.added, self.to_cells(parameters))

    def to_cells(self, parameters: Parameters) -> Cells:
        parts = zip(self._families, self._split(parameters), strict=True)
        return np.concatenate([family.to_table(own).ravel() for family, own in parts])

    def from_cells(self, cells: Cells) -> Parameters:
        parts = zip(self._families, self._prior.rows.split(cells * self._prior.is_allowed), strict=True)
        return np.concatenate([family.fit(table, None) for family, table in parts])

    def write(self, parameters: Parameters, counts: Statistics) -> list[Variable]:
        rows = self._prior.rows
        parts = zip(
            self._families, self._split(parameters), rows.split(counts), rows.split(self._prior.virtual), strict=True
        )
        return [
            replace(variable.with_table(family.to_table(own), cases).with_terms(family.to_terms(own)), prior=virtual)
            for variable, (family, own, cases, virtual) in zip(self._variables, parts, strict=True)
        ]

    def _split(self, parameters: Parameters) -> list[Parameters]:
        return np.split(parameters, self._ends[:-1])


def refuse_many_parameters(variable: Variable, count: int) -> None:
    if count > _MOST_PARAMETERS:
        raise InputError(
            f"the {variable.form} form of {quoted(variable.name)} would have {count:,} parameters; the limit is "
            f"{_MOST_PARAMETERS:,}. Give it fewer parents, or group some states with --top."
        )
