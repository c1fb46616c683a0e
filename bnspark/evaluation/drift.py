"""How far each table has moved since an earlier model. Variables, parents and states are matched by name."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from bnspark.arrays import Floats
from bnspark.learning.relabelling import find_best_order
from bnspark.network import Network, Variable
from bnspark.records import Drift


def find_drift(before: Network, after: Network, hidden: Collection[str] = ()) -> list[Drift]:
    """The tables that both models have, with the same parents, from the one that moved most.

    A row's distance is the probability that has gone to other states. A table's drift is the mean distance of its rows,
    weighted by their cases in both models, so that a row with three cases raises no alarm.
    """
    before = _with_matched_labels(before, after, hidden)
    moves: list[Drift] = []
    for variable in after:
        old = before[variable.name] if variable.name in before.index else None
        if old is None or old.table is None or variable.table is None or set(old.parents) != set(variable.parents):
            continue
        table = _aligned(old.table, before, after, variable)
        counts = None if old.counts is None else _aligned(old.counts, before, after, variable)
        distances = (1 - np.minimum(table, variable.table).sum(axis=1)).clip(0)
        weights = sum((_row_shares(each) for each in (counts, variable.counts) if each is not None), np.zeros(1))
        weights = np.broadcast_to(weights if weights.any() else 1.0, distances.shape)
        row = int((distances * weights).argmax())
        state = int(np.abs(variable.table[row] - table[row]).round(12).argmax())
        moves.append(
            {
                "variable": variable.name,
                "drift": float(np.average(distances, weights=weights)),
                "state": variable.states[state],
                "given": after.row_states(variable, row),
                "before": float(table[row, state]),
                "after": float(variable.table[row, state]),
            }
        )
    return sorted(moves, key=lambda move: -move["drift"])


def _with_matched_labels(before: Network, after: Network, hidden: Collection[str]) -> Network:
    """Children come first. At first a table is averaged over other hidden parents, whose labels may not match yet."""
    names = [name for name in reversed(after.parents_first()) if name in hidden and name in before.index]
    for unmatched in (names, []) if len(names) > 1 else ([],):
        for name in names:
            before = before.with_variables([_renamed(before, after, name, set(unmatched) - {name})])
    return before


def _renamed(before: Network, after: Network, name: str, unmatched: Collection[str]) -> Variable:
    """A hidden variable's states, under the names of the later model's that are most like them."""
    states = after[name].states
    if set(before[name].states) != set(states):
        return before[name]
    suits = np.zeros((len(states), len(states)))
    for child in (each for each in after if name in each.parents and each.name in before.index):
        if (old := before[child.name]).table is not None and child.table is not None and old.parents == child.parents:
            shape, axis = after.axes(child), child.parents.index(name)
            averaged = tuple(place for place, parent in enumerate(child.parents) if parent in unmatched)
            tables = (_aligned(old.table, before, after, child), child.table)
            means = (each.reshape(shape).mean(axis=averaged, keepdims=True) for each in tables)
            one, other = (np.moveaxis(each, axis, 0).reshape(len(states), -1) for each in means)
            suits += one @ other.T
    later = {states[earlier]: state for earlier, state in zip(find_best_order(suits), states, strict=True)}
    return replace(before[name], states=tuple(later[state] for state in before[name].states))


def _aligned(cells: Floats, before: Network, after: Network, variable: Variable) -> Floats:
    """An earlier table's cells in the later one's order, with zeros for states that it lacked."""
    old = before.family(before[variable.name])
    names = [member.name for member in old]
    array = cells.reshape([len(member.states) for member in old])
    array = array.transpose([names.index(member.name) for member in after.family(variable)])
    for axis, member in enumerate(after.family(variable)):
        place_of = {state: place for place, state in enumerate(before[member.name].states)}
        places = np.array([place_of.get(state, -1) for state in member.states])
        array = array.take(places, axis) * (places >= 0).reshape(-1, *[1] * (array.ndim - 1 - axis))
    return array.reshape(after.shape(variable))


def _row_shares(counts: Floats) -> Floats:
    return counts.sum(axis=1) / (counts.sum() or 1)  # type: ignore[no-any-return]
