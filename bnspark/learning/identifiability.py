"""Find the tables that the cases do not identify.

A prior makes the optimum unique even where the data cannot, so restarts that agree prove nothing. Here the fitted
tables are shaken, and EM runs again on the likelihood alone: ends that fit equally well but differ show a ridge.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Flags, Floats
from bnspark.conditionals.geometry import TableRows
from bnspark.conditionals.space import ParameterSpace
from bnspark.learning.em import EmRun
from bnspark.learning.restarts import MultiStart
from bnspark.learning.steps import Step

_PASSES = 100
_TOLERANCE = 1e-3
_SHAKE = 0.5  # The share of random tables in a probe's start.
_DIFFERENT = 0.01  # As a share of a family's counts.


class Identifiability(NamedTuple):
    is_unidentified: Flags | None  # [variable]; None if the probes did not settle
    passes: int


def probe_identifiability(
    fit: MultiStart, space: ParameterSpace, best: Step, is_suspect: Flags, probes: int, seed: int
) -> Identifiability:
    """Only the cells that are suspect are shaken. The probes use passes that the fit has left."""
    rows = space.rows
    probing = replace(
        fit,
        space=space.with_added(0),
        tolerance=_TOLERANCE,
        max_passes=min(fit.max_passes, fit.passes + _PASSES),
        trace=list(fit.trace),
    )
    random = np.random.default_rng([seed, 1])
    cells = space.to_cells(best.update)
    starts = (space.from_cells(cells + _SHAKE * (rows.draw(random) - cells) * is_suspect) for _ in range(probes))

    def have_met(runs: list[EmRun]) -> bool:
        """Probes that come together have found no ridge, however long they would still take to converge."""
        return len(runs) > 1 and bool(_find_spread(rows, runs).max() < _DIFFERENT / 2)

    ends = probing.run_until(have_met, starts)
    if ends and not have_met(ends):
        ends = [run for run in probing.find_best(ends) if run.converged]
    is_unidentified = _find_spread(rows, ends) > _DIFFERENT if len(ends) > 1 else None
    return Identifiability(is_unidentified, probing.passes - fit.passes)


def _find_spread(rows: TableRows, runs: list[EmRun]) -> Floats:
    """For each family, how far the runs' counts differ, as a share of them."""
    spreads = []
    for family in zip(*(rows.split(run.best.statistics) for run in runs), strict=True):
        # Counts weigh each row by its cases. Sorted, they are the same for ends that differ only in hidden labels.
        counts = np.array([np.sort(own, axis=None) for own in family])
        spreads.append(np.ptp(counts, axis=0).max() / (counts[0].sum() or 1))
    return np.array(spreads)
