"""An expert's zeros stay zeros, unless they make a case impossible. Then as few are freed as will do."""

from dataclasses import replace

import numpy as np

from bnspark.arrays import Flags, Floats
from bnspark.cases.specification import Specification
from bnspark.conditionals.geometry import TableRows
from bnspark.learning.steps import Pass
from bnspark.network import Network
from bnspark.records import FreedZero
from bnspark.training.data import TrainingData

_TITLE = "Checking the zeros"
_TINY = 1e-30
_ONE_BY_ONE = 20  # So many are freed singly. After that, a quarter as many again in each round.
_MOST_RETRIED = 50


def free_zeros(spec: Specification, data: TrainingData) -> Specification:
    network = spec.network
    learned = [variable for variable in network if variable.name not in spec.settings.fixed]
    if all(variable.zeros is None for variable in learned):
        return spec
    rows = TableRows(network)
    is_learned = rows.spread_flags([name not in spec.settings.fixed for name in network.names])
    was_zero = is_learned & (rows.join(variable.zeros for variable in network) > 0)
    is_zero = was_zero & (data.observed == 0)
    if data.fragments.count:
        # Only which cells are zero matters here, so the learned tables are even.
        cells = np.where(is_learned, rows.uniform, rows.join((variable.table for variable in network), rows.uniform))
        is_zero = _free_for_fragments(data, cells, is_zero)
    is_freed = was_zero & ~is_zero
    if not is_freed.any():
        return spec
    changed = [
        replace(variable, zeros=1.0 * zeros if zeros.any() else None)
        for variable, zeros, freed in zip(network, rows.split(is_zero), rows.split(is_freed), strict=True)
        if freed.any()
    ]
    return replace(spec, network=network.with_variables(changed), freed=_describe(network, rows, is_freed))


def _free_for_fragments(data: TrainingData, cells: Floats, is_zero: Flags) -> Flags:
    """Greedily free the zero that the most cases need; then put back any that the later ones have made needless."""
    is_zero = is_zero.copy()

    def is_possible() -> bool:
        return data.expect((cells * ~is_zero)[None], _TITLE, Pass(0, is_trial=True))[0].log_likelihood > -np.inf

    freed: list[int] = []
    while is_zero.any() and not is_possible():
        # With the zeros made tiny, a case's posterior falls on one only where there is no way round it.
        softened = data.expect(np.where(is_zero, _TINY, cells)[None], _TITLE, Pass(0, is_trial=True))[0]
        if softened.log_likelihood == -np.inf:  # A fixed table is to blame, and EM will say so.
            return is_zero
        needs = np.where(is_zero, softened.statistics, -1)
        count = 1 if len(freed) < _ONE_BY_ONE else len(freed) // 4
        neediest = np.argsort(-np.float32(needs / needs.max()), kind="stable")[:count]  # Rounding must not break ties.
        neediest = neediest[needs[neediest] >= 1e-9 * needs.max()]
        is_zero[neediest] = False
        freed += neediest.tolist()
    for cell in freed[:-1][:_MOST_RETRIED]:
        is_zero[cell] = True
        is_zero[cell] = is_possible()
    return is_zero


def _describe(network: Network, rows: TableRows, is_freed: Flags) -> tuple[FreedZero, ...]:
    return tuple(
        {"variable": variable.name, "state": variable.states[state], "given": network.row_states(variable, row)}
        for variable, freed in zip(network, rows.split(is_freed), strict=True)
        for row, state in np.argwhere(freed).tolist()
    )
