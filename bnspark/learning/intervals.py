"""An interval for each probability: that of a beta distribution with as many cases as its information is worth.

Where a family is whole in every case that informs it, that is its exact Dirichlet posterior.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # Its modules load on first use.

from bnspark.errors import InputError
from bnspark.learning.evidence import Evidence, gather
from bnspark.learning.information import Information
from bnspark.learning.prior import Prior
from bnspark.learning.race import Race
from bnspark.learning.rows import Rows
from bnspark.network import Floats, Network

LEVEL = 0.95

_JEFFREYS = 0.5
_DRAWS, _DRAWS_OF_A_LARGE_JOB, _LARGE_JOB_CELLS = 100, 40, 20_000_000  # Cases x variables, or cells x draws.
_MOST_CELLS = 1_000_000
_PASSES = 500


def check_affordable(evidence: Evidence) -> None:
    if evidence.sampling:
        raise InputError("--intervals needs exact inference, and some cases are too dense for it. Raise --max-cells.")
    if evidence.fragments and (cells := len(evidence.counts)) > _MOST_CELLS:
        raise InputError(f"with missing values, --intervals takes up to {_MOST_CELLS:,} cells; here are {cells:,}.")


def with_intervals(network: Network, evidence: Evidence, prior: Prior, seed: int) -> tuple[Network, dict[str, Any]]:
    """The fitted network with its intervals and deviations, and a record of how they were found."""
    rows, is_weighted = prior.rows, evidence.cutting.reading.sampling_weight is not None
    tables, counts = rows.joined(network, "table"), rows.joined(network, "counts")
    posterior, varies = prior.adding(proper(prior.virtual, counts)), prior.learned & (rows.uniform < 1)
    is_inferred = varies & rows.spread((rows.by_table(counts - evidence.counts) > 1e-9) | is_weighted)
    centre, cases = posterior.estimate(counts), rows.totals(counts + posterior.added)
    record, draws = {"level": LEVEL, "method": "dirichlet"}, np.zeros((0, len(tables)))
    if is_inferred.any():
        if (posterior.added != prior.added).any():  # The information is taken at the posterior's mode.
            centre = Race(evidence, evidence.expect, posterior, 1e-4, True, _PASSES).run([centre])[0].step.update
        is_large = max(evidence.findings.cases * len(network), len(tables) * _DRAWS) > _LARGE_JOB_CELLS
        information = Information(evidence, posterior, centre, is_inferred)
        found = information.deviations(_DRAWS_OF_A_LARGE_JOB if is_large else _DRAWS, np.random.default_rng([seed, 2]))
        weights = _mean_weights(evidence, rows, centre, information.counts) if is_weighted else np.ones(len(tables))
        others = (rows.totals(centre * weights) - centre * weights) / (1 - centre).clip(1e-300)
        effect = np.where(varies & is_weighted, (1 - centre) * weights + centre * others, 1)  # On the variance.
        cases, draws = information.cases / found.inflation / effect, found.draws * np.sqrt(weights)
        record |= {"method": "observed information", "draws": len(draws), "passes": found.passes}
        record["settled"] = found.is_settled
    lower, upper = beta_interval(centre, cases)
    # Zero is allowed where no case was seen, the prior is weak, and all else is worth less than a case.
    lower[(evidence.counts == 0) & (posterior.added <= 1) & (centre * cases < posterior.added + 1)] = 0
    upper[rows.totals(1.0 * (lower > 0)) == (lower > 0)] = 1
    within = np.vstack([lower, upper, tables, rows.sets(network, "alternatives", tables)])
    ends = (rows.split(np.where(varies, each, tables)) for each in (within.min(axis=0), within.max(axis=0)))
    each = zip(network, *ends, rows.split(centre), rows.columns(draws), rows.by_table(is_inferred), strict=True)
    variables = (
        replace(
            variable, lower=low, upper=high, centre=at if has_draws else None, deviations=own if has_draws else None
        )
        for variable, low, high, at, own, has_draws in each
    )
    return network.with_variables(variables), record


def beta_interval(means: Floats, cases: Floats) -> Floats:
    """[lower or upper, probability]"""
    tails, cases = np.array([[1 - LEVEL], [1 + LEVEL]]) / 2, cases.clip(max=1e13)
    return scipy.special.betaincinv((means * cases).clip(1e-9), ((1 - means) * cases).clip(1e-9), tails)  # type: ignore[no-any-return]


def proper(virtual: Floats, counts: Floats) -> Floats:
    """Under a virtual count near zero, an empty cell would be certain to be zero."""
    return np.where((virtual == 0) | (counts < 1), np.maximum(virtual, _JEFFREYS), virtual)


def _mean_weights(evidence: Evidence, rows: Rows, tables: Floats, counts: Floats) -> Floats:
    """For each cell, the rescaled sampling weight of its cases, averaged by weight. The evidence is spent afterwards.

    A cell whose cases weigh more than most holds fewer cases than its count says.
    """
    scale = evidence.findings.scale
    cutting = replace(evidence.cutting, reading=replace(evidence.cutting.reading, squares_weights=True))
    squared = gather(evidence.engine, cutting, evidence.most_cells, None, 0)
    squares = squared.expect(tables[None], "Weighing the cells")[0].counts * scale**2 / squared.findings.scale
    of_row = (rows.totals(squares) + 1e-9) / (rows.totals(counts) + 1e-9)
    return (squares + of_row**2) / (counts + of_row)  # As if with one more such case.
