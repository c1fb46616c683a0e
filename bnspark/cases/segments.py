"""One model for all segments of the cases: the segment is a parent of every other variable."""

from dataclasses import replace

import numpy as np

from bnspark.arrays import Floats
from bnspark.network import Network, Variable, table_cells


def with_segment_as_parent(network: Network, segment: str) -> Network:
    """Each segment starts with the table, the prior and the zeros that the network gives."""
    count = len(network[segment].states)
    others = [variable for variable in network if variable.name != segment]
    changed = [_repeat(network, variable, segment, count) for variable in others if segment not in variable.parents]
    if network[segment].table is None and others and all(variable.table is not None for variable in others):
        changed.append(network[segment].with_table(np.full((1, count), 1 / count)))
    return network.with_variables(changed)


def _repeat(network: Network, variable: Variable, segment: str, count: int) -> Variable:
    table_cells(variable.name, [count, *network.axes(variable)])

    def repeat(cells: Floats | None) -> Floats | None:
        return None if cells is None else np.tile(cells, (count, 1))

    repeated = variable.with_table(repeat(variable.table))
    parents = (segment, *variable.parents)
    absent = variable.absent and (network[segment].states[0], *variable.absent)
    return replace(repeated, parents=parents, absent=absent, prior=repeat(variable.prior), zeros=repeat(variable.zeros))
