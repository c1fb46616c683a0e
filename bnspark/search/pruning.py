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


def unsupported(fitted: Fit, data: TrainingData, gains: Mapping[Arc, float], costs: Mapping[Arc, float]) -> set[Arc]:
    """At most one arc into each variable, among those with a cost: the observed values lose less than that without it.

    `gains` are in log-likelihood on the completed cases. No table is fitted again, so no loss is understated.
    """
    network, rows = fitted.network, TableRows(fitted.network)
    # The cases that hold a family whole give an arc about their share of its gain, so most arcs need no trial.
    whole = rows.by_table(data.observed) / data.summary.weight
    doubtful = [arc for arc, cost in costs.items() if gains[arc] * whole[network.index[arc[1]]] < _MARGIN * cost]
    trials = (_without(network, rows, arc) for arc in doubtful)
    gained = (each.log_likelihood - (fitted.log_likelihood or 0) for each in data.expect_each(trials, "Trying arcs"))
    ranked = sorted((change + costs[arc], arc) for change, arc in zip(gained, doubtful, strict=True))
    return set({arc[1]: arc for profit, arc in ranked if profit > 0}.values())


def _without(network: Network, rows: TableRows, arc: Arc) -> Floats:
    """The tables, with the child's the same for all states of the parent."""
    tables, child = lower_tables(network), network[arc[1]]
    assert child.counts is not None
    counts = child.counts.reshape(network.axes(child))
    pooled = counts.sum(axis=child.parents.index(arc[0]), keepdims=True) + 1
    own = rows.split(tables)[network.index[child.name]]
    own[:] = np.broadcast_to(pooled / pooled.sum(axis=-1, keepdims=True), counts.shape).reshape(own.shape)
    return tables
