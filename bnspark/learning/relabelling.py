"""The likelihood cannot tell a hidden variable's states apart (label switching). These rules decide which is which."""

from collections.abc import Iterator, Sequence

import numpy as np

from bnspark.arrays import Floats, Ints
from bnspark.conditionals.base import Parameters, Statistics
from bnspark.conditionals.space import ParameterSpace
from bnspark.learning.steps import Step

_HINT = 1e-6  # The weight of a network's tables where they are only a starting point.
_FLOOR = 1e-12


def match_names(space: ParameterSpace, step: Step, hidden: Sequence[str]) -> Parameters | None:
    """A start near the step, with hidden states exchanged to suit the fixed tables, the prior and the given tables.

    None if no exchange suits them better.
    """
    prior = space.prior
    guide = prior.added + _HINT * prior.given * (prior.has_given & prior.is_learned)
    fixed_logs = np.log(np.maximum(prior.given, _FLOOR)) * ~prior.is_learned
    update = space.to_cells(step.update)
    source = np.arange(len(guide))
    for name in hidden:
        logs = np.log(np.maximum(update[source], _FLOOR))
        counts = step.statistics[source]
        affinity = sum(  # [state now, state that it would become]
            logs[cells] @ guide[cells].T + counts[cells] @ fixed_logs[cells].T for cells in _group_cells(space, name)
        )
        source = source[_reorder_cells(space, name, find_best_order(np.asarray(affinity)))]
    if (source == np.arange(len(source))).all():
        return None
    return space.from_cells(0.99 * update[source] + 0.01 * space.rows.uniform)


def order_by_prevalence(space: ParameterSpace, counts: Statistics, hidden: Sequence[str]) -> Ints:
    """The cell that each cell should take its value from, so that each variable's commonest state comes first."""
    source = np.arange(len(counts))
    for name in hidden:
        shares = space.rows.split(counts)[space.network.index[name]].sum(axis=0)
        source = source[_reorder_cells(space, name, np.argsort(-shares, kind="stable"))]
    return source


def find_best_order(affinity: Floats) -> Ints:
    """The order with the highest total of `affinity[order[state], state]`. In a tie, states stay as they are."""
    from scipy.optimize import linear_sum_assignment  # It is slow to import.

    staying = 1e-11 * (np.abs(affinity).max() or 1) * np.eye(len(affinity))
    order: Ints = linear_sum_assignment(affinity.T + staying, maximize=True)[1]
    return order


def _group_cells(space: ParameterSpace, name: str) -> Iterator[Ints]:
    """For each family that holds the variable, its cells as [state of the variable, the rest]."""
    network, rows = space.network, space.rows
    for variable, start, size in zip(network, rows.table_starts, rows.sizes, strict=True):
        members = [member.name for member in network.family(variable)]
        if name in members:
            cells = np.arange(start, start + size).reshape(network.axes(variable))
            yield np.moveaxis(cells, members.index(name), 0).reshape(len(network[name].states), -1)


def _reorder_cells(space: ParameterSpace, name: str, order: Ints) -> Ints:
    source = np.arange(space.rows.sizes.sum())
    for cells in _group_cells(space, name):
        source[cells] = cells[order]
    return source
