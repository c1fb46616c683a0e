"""Where EM starts."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bnspark.learning.evidence import Evidence
from bnspark.learning.prior import Prior
from bnspark.network import Floats

Init = Literal["auto", "uniform", "random", "network"]

_MIX = 0.01
_RARE_SHARE = 0.1
_RARE_CASES_A_CELL = 10
_OFTEN_MISSING = 0.3


def rarely_whole(evidence: Evidence, prior: Prior) -> NDArray[np.bool_]:
    """For each cell, whether its family is learned and observed whole too seldom for its counts to give a start.

    So is each family of a parent that is often missing and has a state that is hardly ever seen: the missing values
    may hide a whole class.
    """
    rows, findings, layout = prior.rows, evidence.findings, evidence.cutting.layout
    whole = rows.by_table(evidence.counts)
    rare = (whole < _RARE_SHARE * findings.weight) & (whole < _RARE_CASES_A_CELL * rows.sizes)
    for variable, counts in enumerate(rows.split(evidence.counts)):
        families = layout.link[layout.link_start[variable] : layout.link_start[variable + 1]]
        is_often_missing = findings.missing[variable] > _OFTEN_MISSING * findings.cases
        rare[families] |= is_often_missing and len(families) > 1 and counts.sum(axis=0).min() < _RARE_CASES_A_CELL
    for indicator in evidence.cutting.reading.indicators.values():  # Its variable is never seen where it says yes.
        parents = layout.member[layout.member_start[indicator] : layout.member_start[indicator + 1] - 1]
        rare[indicator] |= findings.missing[parents].any()
    return np.logical_and(rows.spread(rare), prior.learned & (rows.uniform < 1))  # type: ignore[no-any-return]


def starts(init: Init, evidence: Evidence, prior: Prior, seed: int, as_given: bool, is_warm: bool) -> Iterator[Floats]:
    """The start that `init` names, and then random ones without end. `is_warm`: the network's tables were fitted."""
    rows, random = prior.rows, np.random.default_rng(seed)
    rare = rarely_whole(evidence, prior)
    counted = rows.normalised(evidence.counts + np.maximum(prior.added, 1))

    def with_fixed(tables: Floats) -> Floats:
        return np.where(prior.learned, tables, prior.given)

    # EM never leaves a zero, and never parts rows that start alike. A small random share prevents both.
    noise, mix = rows.random(random), 0.0 if as_given else _MIX
    if init == "auto":  # The user's tables or prior attach hidden states to their names.
        guide = np.where(
            prior.has_given, prior.given, np.where(is_informative(prior), rows.normalised(prior.virtual), noise)
        )
        first = np.where(rare, guide, counted)
        first += mix * (noise - first) * (rare | (rows.totals(evidence.counts) == 0))
    elif init == "network":
        # A fitted row whose cells all get virtual counts has no zero to be stuck in, and is near its optimum.
        is_mixed = (rows.totals(1.0 * (prior.added * prior.given == 0)) > 0) | (not is_warm)
        first = prior.given + mix * is_mixed * (np.where(rare, (noise + rows.uniform) / 2, rows.uniform) - prior.given)
    else:
        first = rows.uniform if init == "uniform" else noise
    yield with_fixed(first)
    while True:
        yield with_fixed(np.where(rare | (init != "auto") | (not rare.any()), rows.random(random), counted))


def is_informative(prior: Prior) -> NDArray[np.bool_]:
    """For each cell, whether its table's virtual counts are not all the same."""
    rows = prior.rows
    return rows.spread(rows.by_table(prior.virtual, np.maximum) > rows.by_table(prior.virtual, np.minimum)).astype(bool)
