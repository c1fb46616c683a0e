"""The parameters of wide variables, which have no table and so no counts.

Their statistics are the gradient and the information of the expected log-likelihood, at the current parameters.
The M-step is one Newton step (Lange's EM gradient algorithm, 1995), so it has the same fixed points as EM.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats
from bnspark.conditionals.base import Parameters, Slope, Space, Statistics
from bnspark.conditionals.space import ParameterSpace
from bnspark.conditionals.wide_forms import Derivatives, WideForm
from bnspark.network import Variable


class WidePart(NamedTuple):
    variable: Variable
    form: WideForm
    parameters: slice
    statistics: slice
    is_learned: bool


class WideSpace(Space):
    """The parameters of the tables, followed by those of the wide variables; and likewise the statistics."""

    always_rises = False

    def __init__(self, tables: ParameterSpace, forms: Sequence[WideForm], fixed: Collection[str]) -> None:
        self.tables = tables
        self.of_tables = slice(tables.parameter_count)
        self.counts = slice(len(tables.rows.uniform))
        self.parts = []
        parameters, statistics = self.of_tables, self.counts
        for name, form in zip(tables.network.wide, forms, strict=True):
            size = form.parameter_count
            parameters = slice(parameters.stop, parameters.stop + size)
            statistics = slice(statistics.stop, statistics.stop + size * (1 + size))
            self.parts.append(WidePart(tables.network[name], form, parameters, statistics, name not in fixed))
        self.statistic_count: int = statistics.stop

    def m_step(self, statistics: Statistics, current: Parameters) -> Parameters:
        update = current.copy()
        update[self.of_tables] = self.tables.m_step(statistics[self.counts], current[self.of_tables])
        for _, form, own, own_statistics, is_learned in self.parts:
            if is_learned:
                derivatives = Derivatives.of(statistics[own_statistics], form.parameter_count)
                update[own] = form.step(current[own], form.add_prior(current[own], derivatives))
        return update

    def log_prior(self, parameters: Parameters) -> float:
        of_forms = sum(part.form.log_prior(parameters[part.parameters]) for part in self.parts if part.is_learned)
        return self.tables.log_prior(parameters[self.of_tables]) + of_forms

    def weigh_changes(self, statistics: Statistics, parameters: Parameters) -> Floats:
        of_tables = self.tables.weigh_changes(statistics[self.counts], parameters[self.of_tables])
        return np.concatenate(
            [of_tables, *(part.form.weigh_changes(parameters[part.parameters]) for part in self.parts)]
        )

    def move_to(self, position: Floats, slope: Slope, update: Parameters) -> Parameters:
        """The slope is the default one, in the parameters themselves, so the tables are moved as cells."""
        cells = self.tables.to_cells(update[self.of_tables])
        wanted = self.tables.to_cells(position[self.of_tables]).clip(cells / 10)
        moved = update.copy()
        moved[self.of_tables] = self.tables.with_plain_cells(update[self.of_tables], self.tables.rows.normalise(wanted))
        for part in self.parts:
            if part.is_learned:
                moved[part.parameters] = part.form.move_to(position[part.parameters], update[part.parameters])
        return moved
