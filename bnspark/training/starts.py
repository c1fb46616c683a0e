"""Where EM starts. Starts are chosen as cells, and each kind of distribution turns them into its own parameters."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from bnspark.arrays import Flags
from bnspark.conditionals.base import Cells, Parameters
from bnspark.conditionals.prior import Prior
from bnspark.conditionals.space import ParameterSpace
from bnspark.training.data import TrainingData

Init = Literal["auto", "uniform", "random", "network"]

_MIX = 0.01  # EM never leaves a zero, and never parts rows that start alike. A small random share prevents both.
_RARE_SHARE = 0.1
_RARE_CASES_A_CELL = 10
_OFTEN_MISSING = 0.3


def find_rarely_observed(data: TrainingData, prior: Prior) -> Flags:
    """For each cell, whether its family is learned and observed whole too seldom for its counts to give a start.

    So is each family of a parent that is often missing and has a state that is hardly ever seen: the missing values
    may hide a whole class.
    """
    rows, summary, lowered = prior.rows, data.summary, data.split.lowered
    layout = lowered.layout
    whole = rows.by_table(data.observed)
    is_rare = (whole < _RARE_SHARE * summary.weight) & (whole < _RARE_CASES_A_CELL * rows.sizes)
    for variable, counts in enumerate(rows.split(data.observed)):
        families = layout.link[layout.link_start[variable] : layout.link_start[variable + 1]]
        is_often_missing = summary.missing[variable] > _OFTEN_MISSING * summary.cases
        if is_often_missing and len(families) > 1 and counts.sum(axis=0).min() < _RARE_CASES_A_CELL:
            is_rare[families] = True
    is_rare[lowered.indicators.find_half_seen(layout, summary.missing > 0)] = True
    return rows.spread_flags(is_rare) & prior.is_learned & (rows.uniform < 1)


def generate_starts(
    init: Init, data: TrainingData, space: ParameterSpace, seed: int, counted: Cells | None, is_as_given: bool
) -> Iterator[Parameters]:
    """The start that `init` names, and then random ones without end."""
    prior, rows = space.prior, space.rows
    random = np.random.default_rng(seed)
    is_rare = find_rarely_observed(data, prior)
    if counted is None:
        counted = rows.normalise(data.observed + np.maximum(prior.added, 1))
    noise = rows.draw(random)
    mix = 0.0 if is_as_given else _MIX
    if init == "auto":
        first = np.where(is_rare, _guess_tables(prior, noise), counted)
        first += mix * (noise - first) * (is_rare | (rows.totals(data.observed) == 0))
    elif init == "network":
        # A fitted row whose cells all get virtual counts has no zero to be stuck in, and is near its optimum.
        may_stick = (prior.added * prior.given == 0) & prior.is_allowed
        is_mixed = (rows.count_flags(may_stick) > 0) | (not space.network.is_fitted)
        mixed_in = np.where(is_rare, (noise + rows.uniform) / 2, rows.uniform)
        first = prior.given + mix * is_mixed * (mixed_in - prior.given)
    else:
        first = rows.uniform if init == "uniform" else noise
    yield space.from_cells(first)
    is_drawn = is_rare if init == "auto" and is_rare.any() else np.ones_like(is_rare)
    while True:
        yield space.from_cells(np.where(is_drawn, rows.draw(random), counted))


def _guess_tables(prior: Prior, noise: Cells) -> Cells:
    """The user's tables, or else an informative prior, since they attach hidden states to their names."""
    rows = prior.rows
    is_informative = rows.by_table(prior.virtual, np.maximum) > rows.by_table(prior.virtual, np.minimum)
    from_prior = np.where(rows.spread_flags(is_informative) & ~prior.is_empirical, rows.normalise(prior.virtual), noise)
    return np.where(prior.has_given, prior.given, from_prior)
