"""The likelihood cannot tell a hidden variable's states apart. These rules decide which is which."""

from collections.abc import Iterator, Sequence

import numpy as np

from bnspark.inference.layout import Ints
from bnspark.learning.prior import Prior
from bnspark.learning.rows import Rows
from bnspark.learning.step import Step
from bnspark.network import Floats, Network

_HINT = 1e-6  # The weight of a network's tables where they are only a starting point.
_FLOOR = 1e-12


def anchored(network: Network, prior: Prior, step: Step, hidden: Sequence[str]) -> Floats | None:
    """The step's tables, with hidden states exchanged to suit the fixed tables, the prior and the network's tables.

    None if no exchange suits them better.
    """
    guide = prior.added + _HINT * prior.given * (prior.has_given & prior.learned)
    fixed_logs = np.log(np.maximum(prior.given, _FLOOR)) * ~prior.learned
    source = np.arange(len(guide))
    for name in hidden:
        logs, counts = np.log(np.maximum(step.update[source], _FLOOR)), step.counts[source]
        suits = sum(  # [state now, state that it would become]
            logs[cells] @ guide[cells].T + counts[cells] @ fixed_logs[cells].T
            for cells in _cells_by_state(network, prior.rows, name)
        )
        source = source[_reordering(network, prior.rows, name, best_order(np.asarray(suits)))]
    if (source == np.arange(len(source))).all():
        return None
    return np.where(prior.learned, 0.99 * step.update[source] + 0.01 * prior.rows.uniform, prior.given)


def by_falling_share(network: Network, rows: Rows, counts: Floats, hidden: Sequence[str]) -> Ints:
    """The cell that each cell should take its value from, so that the variables' states fall in share."""
    source = np.arange(len(counts))
    for name in hidden:
        shares = rows.split(counts)[network.index[name]].sum(axis=0)
        source = source[_reordering(network, rows, name, np.argsort(-shares, kind="stable"))]
    return source


def _cells_by_state(network: Network, rows: Rows, name: str) -> Iterator[Ints]:
    """For each family that holds the variable, its cells as [state of the variable, the rest]."""
    for place, (variable, end) in enumerate(zip(network, np.cumsum(rows.sizes), strict=True)):
        members = [*variable.parents, variable.name]
        if name in members:
            cells = np.arange(end - rows.sizes[place], end).reshape(network.axes(variable))
            yield np.moveaxis(cells, members.index(name), 0).reshape(len(network[name].states), -1)


def _reordering(network: Network, rows: Rows, name: str, order: Ints) -> Ints:
    source = np.arange(rows.sizes.sum())
    for cells in _cells_by_state(network, rows, name):
        source[cells] = cells[order]
    return source


def best_order(suits: Floats) -> Ints:
    """The order with the highest total of `suits[order[state], state]`. Where it is a tie, states stay as they are."""
    from scipy.optimize import linear_sum_assignment  # It is slow to import.

    staying = 1e-11 * (np.abs(suits).max() or 1) * np.eye(len(suits))
    order: Ints = linear_sum_assignment(suits.T + staying, maximize=True)[1]
    return order
