"""Make room in a fitted network for states that its cases lacked."""

from dataclasses import replace

import numpy as np

from bnspark.arrays import Floats
from bnspark.network import Network, Variable, table_cells


def with_more_states(network: Network, name: str, states: tuple[str, ...]) -> Network:
    """The network in which a variable has these states, among which are all that it had.

    A new state has no counts, and the mean prior of the others. It starts as likely as if one case had shown it, and
    its children's rows start as the mean of those for the other states.
    """
    old = {state: place for place, state in enumerate(network[name].states)}
    sources = [old.get(state, len(old)) for state in states]
    affected = (variable for variable in network if name in (variable.name, *variable.parents))
    changed = {variable.name: _widen_variable(network, variable, name, sources) for variable in affected}
    changed[name] = replace(changed[name], states=states)
    return network.with_variables(changed.values())


def _widen_variable(network: Network, variable: Variable, name: str, sources: list[int]) -> Variable:
    """`sources` has, for each state of `name`, its place before, or the place after the last."""
    if variable.name in network.wide:
        return variable.with_table(None)
    axes = network.axes(variable)
    axis = (*variable.parents, variable.name).index(name)
    new_axes = [len(sources) if place == axis else size for place, size in enumerate(axes)]
    table_cells(variable.name, new_axes)

    def widen(cells: Floats | None, new: Floats | float | None = None) -> Floats | None:
        if cells is None:
            return None
        shaped = cells.reshape(axes)
        mean = shaped.mean(axis, keepdims=True)
        added = mean if new is None else np.broadcast_to(new, mean.shape)
        return np.concatenate([shaped, added], axis).take(sources, axis).reshape(-1, new_axes[-1])

    share = None
    if variable.name == name and variable.counts is not None:
        share = 1 / (variable.counts.reshape(axes).sum(-1, keepdims=True) + axes[-1])
    table = widen(variable.table, share)
    if table is not None:
        table /= table.sum(axis=1, keepdims=True)
    widened = variable.with_table(table, widen(variable.counts, 0.0))
    return replace(widened, prior=widen(variable.prior), zeros=widen(variable.zeros, 0.0))
