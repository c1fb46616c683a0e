"""Find tables that the cases leave open.

A prior makes the optimum unique even where the data cannot, so restarts that agree prove nothing. Here the fitted
tables are shaken, and EM climbs again on the likelihood alone: ends that fit equally well but differ show a ridge.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bnspark.learning.climb import Climb
from bnspark.learning.race import Race
from bnspark.learning.rows import Rows
from bnspark.learning.step import Step
from bnspark.network import Floats

_PASSES = 100
_SHAKE = 0.5  # The share of random tables in a probe's start.
_DIFFERENT = 0.01  # As a share of a family's counts.


def open_tables(race: Race, step: Step, suspect: NDArray[np.bool_], seed: int) -> NDArray[np.bool_] | None:
    """For each variable, whether the likelihood leaves its table open; None if the probes did not settle."""
    rows, random = race.prior.rows, np.random.default_rng([seed, 1])
    limit = min(race.max_passes, race.passes + _PASSES)
    probing = replace(race, prior=race.prior.adding(0), tolerance=1e-3, max_passes=limit, trace=list(race.trace))
    noises = (rows.random(random) for _ in range(race.round_size // 2))
    shaken = (step.update + _SHAKE * (noise - step.update) * suspect for noise in noises)

    def have_met(probes: list[Climb]) -> bool:
        """Probes that come together have found no ridge, however long they would still take to converge."""
        return len(probes) > 1 and bool(_spread(rows, probes).max() < _DIFFERENT / 2)

    climbs = probing.run(shaken, is_decided=have_met)
    race.trace += race.trace[-1:] * (probing.passes - race.passes)
    ends = climbs if not climbs or have_met(climbs) else [climb for climb in probing.tied(climbs) if climb.converged]
    return _spread(rows, ends) > _DIFFERENT if len(ends) > 1 else None


def _spread(rows: Rows, climbs: list[Climb]) -> Floats:
    """For each family, how far the climbs' counts differ, as a share of them."""
    ends = [rows.split(climb.step.counts) for climb in climbs]
    # Counts weigh each row by its cases. Sorted, they are the same for ends that differ only in hidden labels.
    by_family = (np.array([np.sort(counts, axis=None) for counts in family]) for family in zip(*ends, strict=True))
    return np.array([np.ptp(counts, axis=0).max() / (counts[0].sum() or 1) for counts in by_family])
