"""The rows that the cases cannot tell, and the answers that rest on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnspark.arrays import MISSING, Codes, Flags, Floats
from bnspark.conditionals.geometry import TableRows
from bnspark.graph.ancestry import find_ancestors
from bnspark.inference.per_case import CaseInference
from bnspark.lowering.lower import lower, lower_tables
from bnspark.metadata import Settings
from bnspark.network import Network, Variable
from bnspark.records import FittedSkip
from bnspark.uncertainty.skips import recall_skips, select_cells

NO_CHANGE = 1e-9  # Of a probability, by rounding alone.


@dataclass(frozen=True)
class Untold:
    """A network with the model's joint distribution, in which all that the cases leave open is in some free cells.

    The model's variables keep their places, and hidden ones may follow them.
    """

    network: Network
    is_free: Flags  # [cell]
    skips: Sequence[FittedSkip]

    def draw_tables(self, seed: int) -> Floats:
        """Cells with other free rows, none of them special: an answer that can change at all changes with them."""
        rows = TableRows(self.network)
        weights = np.random.default_rng(seed).uniform(0.1, 1, len(self.is_free))
        return np.where(self.spread_over_rows(), rows.normalise(weights * self.is_free), lower_tables(self.network))

    def spread_over_rows(self) -> Flags:
        """For each cell, whether its row is free."""
        return TableRows(self.network).count_flags(self.is_free) > 0

    def widen(self, codes: Codes) -> Codes:
        hidden = np.full((len(self.network) - len(codes), codes.shape[1]), MISSING, dtype=np.int16)
        return np.vstack([codes, hidden])


def find_untold(model: Network) -> Untold | None:
    """A table that is fixed or was replaced is its owner's word, and so are a table's zeros."""
    if model.wide:  # Its fit looks for no skip patterns.
        return None
    fixed = Settings.of(model).fixed
    network = Network(tuple(Variable(own.name, own.states, own.parents, own.table) for own in model))
    free: dict[str, Flags] = {}
    skips = []
    for skip in sorted(recall_skips(model), key=lambda skip: skip["untold"] != "rows"):
        name, decider = skip["variable"], skip["where"]
        if not (skip["untold"] and {name, decider} <= set(model.names)) or name in fixed or model[name].counts is None:
            continue
        if skip["untold"] != "rows":
            network = _split(network, name, decider, has_no_children=skip["untold"] == "cells")
            if name in free:
                free[network.names[-1]] = free.pop(name)
        elif decider not in network[name].parents:
            continue
        cells = select_cells(network, skip)
        if skip["untold"] == "rows" and (zeros := model[name].zeros) is not None:
            cells &= (zeros == 0) & ((zeros == 0).sum(axis=1, keepdims=True) > 1)
        if cells.any():
            free[name] = cells | free.get(name, False)
            skips.append(skip)
    if not skips:
        return None
    is_free = [free.get(own.name, np.zeros(network.shape(own), dtype=bool)).ravel() for own in network]
    return Untold(network, np.concatenate(is_free), skips)


def _split(network: Network, name: str, decider: str, has_no_children: bool) -> Network:
    """Where the skipped values were inferred, several tables share the guess, and no row holds it alone.

    So a hidden variable takes the place of this one in those tables. This one becomes its copy, with the decider as a
    second parent, and so has rows for the skipped cases. With `has_no_children`, the hidden one takes all of them.
    """
    variable = network[name]
    hidden = replace(variable, name=f"{name} (inferred {len(network)})")
    table = np.tile(np.eye(len(variable.states)), (len(network[decider].states), 1))
    above = find_ancestors(network, [decider])
    variables = []
    for own in network:
        if own.name == name:
            variables.append(replace(own, parents=(decider, hidden.name), table=table))
        elif has_no_children or own.name in above or decider in own.parents:
            variables.append(replace(own, parents=tuple(hidden.name if each == name else each for each in own.parents)))
        else:
            variables.append(own)
    return Network((*variables, hidden))


class UntoldProbe:
    """Finds the answers that rest on free rows, by inferring them under two choices of those rows."""

    def __init__(self, untold: Untold, cases: int) -> None:
        self._untold = untold
        self._layout = lower(untold.network).layout
        self._inferences = [CaseInference(self._layout, untold.draw_tables(seed), cases, True) for seed in (0, 1)]

    def check_posteriors(self, codes: Codes, places: Sequence[int]) -> Flags:
        """[place, case]: whether the variable is missing, and its posterior rests on them."""
        rests = np.zeros((len(places), codes.shape[1]), dtype=bool)
        is_exposed = self._find_exposed(codes) & (codes[list(places)] == MISSING).any(axis=0)
        if is_exposed.any():
            wide = self._untold.widen(codes.compress(is_exposed, axis=1))
            first, second = (own.posteriors(wide, places, is_whole=False)[1] for own in self._inferences)
            sizes = self._layout.states[list(places)]
            has_changed = np.abs(first - second) > NO_CHANGE
            rests[:, is_exposed] = np.logical_or.reduceat(has_changed, sizes.cumsum() - sizes, axis=1).T
        return rests

    def check_likelihoods(self, codes: Codes) -> Flags:
        first, second = (own.log_likelihoods(self._untold.widen(codes)) for own in self._inferences)
        return ~np.isclose(first, second, rtol=0, atol=NO_CHANGE)

    def _find_exposed(self, codes: Codes) -> Flags:
        """The cases that may be among the skipped ones."""
        network = self._untold.network
        is_exposed = np.zeros(codes.shape[1], dtype=bool)
        for skip in self._untold.skips:
            may_be_skipped = np.append(np.isin(network[skip["where"]].states, skip["states"]), True)  # MISSING is last.
            is_exposed |= may_be_skipped[codes[network.index[skip["where"]]]]
        return is_exposed
