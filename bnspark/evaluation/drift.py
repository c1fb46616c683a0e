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
    before = _match_hidden_labels(before, after, hidden)
    moves: list[Drift] = []
    for variable in after:
        old = before[variable.name] if variable.name in before.index else None
        if old is None or old.table is None or variable.table is None or set(old.parents) != set(variable.parents):
            continue
        table = _align(old.table, before, after, variable)
        counts = None if old.counts is None else _align(old.counts, before, after, variable)
        distances = (1 - np.minimum(table, variable.table).sum(axis=1)).clip(0)
        weights = _weigh_rows(len(distances), counts, variable.counts)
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


def _match_hidden_labels(before: Network, after: Network, hidden: Collection[str]) -> Network:
    """The earlier model, with the states of its hidden variables named as in the later one. Children go first."""
    names = [name for name in reversed(after.parents_first()) if name in hidden and name in before.index]
    if len(names) > 1:
        # A rough round averages each table over its other hidden parents, whose labels may not match yet.
        for name in names:
            before = before.with_variables([_rename_states(before, after, name, set(names) - {name})])
    for name in names:
        before = before.with_variables([_rename_states(before, after, name, ())])
    return before


def _rename_states(before: Network, after: Network, name: str, unmatched: Collection[str]) -> Variable:
    """Give a hidden variable's states the names of the later model's states that act most alike on its children."""
    states = after[name].states
    if set(before[name].states) != set(states):
        return before[name]

    def arrange_by_state(child: Variable, table: Floats) -> Floats:
        averaged = tuple(place for place, parent in enumerate(child.parents) if parent in unmatched)
        means: Floats = table.reshape(after.axes(child)).mean(axis=averaged, keepdims=True)
        return np.moveaxis(means, child.parents.index(name), 0).reshape(len(states), -1)

    affinity = np.zeros((len(states), len(states)))  # [earlier state, later state]
    for child in after:
        if name not in child.parents or child.name not in before.index:
            continue
        old = before[child.name]
        if old.table is not None and child.table is not None and old.parents == child.parents:
            old_table = _align(old.table, before, after, child)
            affinity += arrange_by_state(child, old_table) @ arrange_by_state(child, child.table).T
    new_names = {states[earlier]: state for earlier, state in zip(find_best_order(affinity), states, strict=True)}
    return replace(before[name], states=tuple(new_names[state] for state in before[name].states))


def _align(cells: Floats, before: Network, after: Network, variable: Variable) -> Floats:
    """An earlier table's cells in the later one's order, with zeros for states that it lacked."""
    old = before.family(before[variable.name])
    names = [member.name for member in old]
    array = cells.reshape([len(member.states) for member in old])
    array = array.transpose([names.index(member.name) for member in after.family(variable)])
    for axis, member in enumerate(after.family(variable)):
        place_of = {state: place for place, state in enumerate(before[member.name].states)}
        places = np.array([place_of.get(state, -1) for state in member.states])
        array = array.take(places, axis)
        np.moveaxis(array, axis, 0)[places < 0] = 0
    return array.reshape(after.shape(variable))


def _weigh_rows(rows: int, *counts_by_model: Floats | None) -> Floats:
    """Each row's share of the cases, summed over the models. Without any counts, the rows weigh the same."""
    weights = np.zeros(rows)
    for counts in counts_by_model:
        if counts is not None:
            weights += counts.sum(axis=1) / (counts.sum() or 1)
    return weights if weights.any() else np.ones(rows)
