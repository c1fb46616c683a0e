"""Skip patterns between any two variables, from the counts of their gaps."""

from collections.abc import Iterable

import numpy as np

from bnspark.missingness.counts import Gaps
from bnspark.network import Network
from bnspark.records import FittedSkip, SkipPattern
from bnspark.uncertainty.skips import MOST_STRAYS, describe_skip, find_skipped_states

_MOST_OF_A_VARIABLE = 3
_MOST_CELLS = 1_000_000  # Of the table that finds which answers rest on a pattern.


def find_skipped_pairs(network: Network, gaps: Gaps, place: int, deciders: Iterable[int]) -> list[SkipPattern]:
    """The patterns of one variable, from that with the most cases."""
    ends = np.cumsum([1 + len(variable.states) for variable in network])
    skips = []
    for other in deciders:
        decider = network.variables[other]
        states = slice(ends[other] - len(decider.states), ends[other])
        cases = gaps.cases[states]
        seen = (cases - gaps.missing[place, states]).clip(0)
        is_skipped = find_skipped_states(cases, seen)
        if is_skipped.any():
            skips.append(describe_skip(network.names[place], decider, is_skipped, cases, seen))
    return sorted(skips, key=lambda skip: -skip["cases"])


def find_untold_cells(network: Network, gaps: Gaps) -> list[FittedSkip]:
    """For a graph that is learned. Nobody has vouched for its arcs, so they cannot tell a value that is never seen."""
    found: list[FittedSkip] = []
    for place in np.flatnonzero(gaps.summary.missing).tolist():
        others = (other for other in range(len(network)) if other != place)
        for skip in find_skipped_pairs(network, gaps, place, others)[:_MOST_OF_A_VARIABLE]:
            cells = len(network[skip["variable"]].states) ** 2 * len(network[skip["where"]].states)
            found.append({**skip, "untold": "cells" if skip["seen"] <= MOST_STRAYS and cells <= _MOST_CELLS else None})
    return found
