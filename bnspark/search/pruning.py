"""Find the arcs that only drawn values support.

Values drawn from a model repeat its dependences, true or not, so on completed cases an arc defends itself.
"""

from collections.abc import Mapping

import numpy as np

from bnspark.arrays import Floats
from bnspark.conditionals.geometry import TableRows
from bnspark.lowering.lower import lower_tables
from bnspark.network import Arc, Network
from bnspark.training.data import TrainingData
from bnspark.training.fitting import Fit

_MARGIN = 2


def find_unsupported(
    fitted: Fit, data: TrainingData, gains: Mapping[Arc, float], costs: Mapping[Arc, float]
) -> set[Arc]:
    """The arcs without which the observed values lose less log-likelihood than the arc costs in the score.

    Only the most profitable removal is returned for each child. `gains` are the arcs' log-likelihoods on the completed
    cases. No table is fitted again, so no loss is understated.
    """
    network = fitted.network
    rows = TableRows(network)
    # The cases that hold a family whole give an arc about their share of its gain, so most arcs need no trial.
    whole_shares = dict(zip(network.names, rows.by_table(data.observed) / data.summary.weight, strict=True))
    doubtful = [arc for arc, cost in costs.items() if gains[arc] * whole_shares[arc[1]] < _MARGIN * cost]
    trials = data.expect_each((_pool_over_parent(network, rows, arc) for arc in doubtful), "Trying arcs")
    profits = []
    for trial, arc in zip(trials, doubtful, strict=True):
        change = trial.log_likelihood - (fitted.log_likelihood or 0)
        profits.append((change + costs[arc], arc))
    best_by_child = {arc[1]: arc for profit, arc in sorted(profits) if profit > 0}  # The last one stays.
    return set(best_by_child.values())


def _pool_over_parent(network: Network, rows: TableRows, arc: Arc) -> Floats:
    """All the tables, with the child's made the same for every state of the arc's parent."""
    tables = lower_tables(network)
    child = network[arc[1]]
    assert child.counts is not None
    counts = child.counts.reshape(network.axes(child))
    pooled = counts.sum(axis=child.parents.index(arc[0]), keepdims=True) + 1
    child_table = rows.split(tables)[network.index[child.name]]
    child_table[:] = np.broadcast_to(pooled / pooled.sum(axis=-1, keepdims=True), counts.shape).reshape(
        child_table.shape
    )
    return tables
