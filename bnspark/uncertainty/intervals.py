"""An interval for each probability: that of a beta distribution with as many cases as its information is worth.

A probability p in a row of n complete cases has the posterior Beta(p n, (1 - p) n), so for a family that is whole in
every case that informs it, the interval is exact. Elsewhere n becomes

    n / (inflation from missing values) / (design effect of sampling weights).

The error of a learned prior lowers n further.
"""

from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy  # Its modules load on first use.

from bnspark.arrays import Flags, Floats
from bnspark.conditionals.geometry import TableRows
from bnspark.conditionals.space import ParameterSpace
from bnspark.engine import Engine
from bnspark.errors import InputError
from bnspark.learning.restarts import MultiStart
from bnspark.lowering.lower import lower_tables
from bnspark.network import Network
from bnspark.records import IntervalsRecord
from bnspark.training.data import TrainingData, prepare
from bnspark.training.fitting import Fit
from bnspark.uncertainty.information import Information
from bnspark.uncertainty.learned_priors import count_prior_draws, draw_prior_errors

LEVEL = 0.95

_JEFFREYS = 0.5
_LEAST_CASES_OF_A_FORM = 0.01  # Virtual ones, in its whole table.
_DRAWS = 100
_DRAWS_OF_A_LARGE_JOB = 40
_LARGE_JOB_CELLS = 20_000_000  # Cases x variables, or cells x draws.
_MOST_CELLS = 1_000_000
_PASSES = 500
_TOLERANCE = 1e-4


class _Posterior(NamedTuple):
    centre: Floats  # [cell]
    cases: Floats  # [cell]: how many complete ones its information is worth
    draws: Floats  # [draw, cell]: of the deviations of the logs
    record: IntervalsRecord
    network: Network  # with the intervals of its forms' parameters


def check_affordable(data: TrainingData, space: ParameterSpace) -> None:
    if data.sampling:
        raise InputError("--intervals needs exact inference, and some cases are too dense for it. Raise --max-cells.")
    cells = len(data.observed)
    if (data.fragments.count or not space.is_plain.all()) and cells > _MOST_CELLS:
        raise InputError(
            f"with missing values or --form, --intervals takes up to {_MOST_CELLS:,} cells; here are {cells:,}."
        )


def with_intervals(engine: Engine, fitted: Fit, data: TrainingData, seed: int) -> tuple[Network, IntervalsRecord]:
    """The fitted network with its intervals and deviations, and a record of how they were found."""
    network, space = fitted.network, fitted.space
    rows, prior = space.rows, space.prior
    cells = lower_tables(network)
    counts = rows.join(variable.counts for variable in network)
    varies = prior.is_learned & prior.is_allowed & (rows.count_flags(prior.is_allowed) > 1)
    of_forms = np.maximum(prior.virtual, _LEAST_CASES_OF_A_FORM / rows.spread(rows.sizes))
    of_tables = make_proper(rows, prior.virtual, counts, prior.is_allowed)
    proper = space.with_added(np.where(space.is_plain, of_tables, of_forms))
    added = proper.prior.added
    is_weighted = data.split.encoding.weighting.sampling is not None
    has_gaps = rows.spread_flags(rows.by_table(counts - data.observed) > 1e-9)
    is_inferred = varies & (has_gaps | is_weighted | ~space.is_plain)  # Such cells have no posterior in closed form.

    centre = proper.estimate(counts)
    if not is_inferred.any():
        no_draws = np.zeros((0, len(cells)))
        record: IntervalsRecord = {"level": LEVEL, "method": "dirichlet"}
        posterior = _Posterior(proper.to_cells(centre), rows.totals(counts + added), no_draws, record, network)
    else:
        if (added != prior.added).any():  # The information is taken at the posterior's mode.
            em = MultiStart(partial(data.e_step, proper), proper, _TOLERANCE, _PASSES, data.sets_at_once)
            centre = em.run([centre])[0].best.update
        posterior = _find_posterior(engine, network, data, proper, proper.to_cells(centre), is_inferred, seed)

    cases = _add_variance(cells, posterior.cases, _find_prior_variances(fitted, data, seed))
    lower, upper = find_beta_interval(cells, posterior.centre, cases)
    # Zero is allowed where no case was seen, the prior is weak, and all else is worth less than a case.
    lower[space.is_plain & (data.observed == 0) & (added <= 1) & (posterior.centre * posterior.cases < added + 1)] = 0
    lower[~prior.is_allowed] = 0
    upper[rows.count_flags(lower > 0) == (lower > 0)] = 1  # All other cells of the row may be zero.
    alternatives = rows.join_sets([variable.alternatives for variable in network], cells)
    within = np.vstack([lower, upper, cells, alternatives])
    lower = np.where(varies, within.min(axis=0), cells)
    upper = np.where(varies, within.max(axis=0), cells)
    return _write(posterior.network, rows, lower, upper, posterior, is_inferred), posterior.record


def find_beta_interval(estimates: Floats, centres: Floats, cases: Floats) -> Floats:
    """[lower or upper, probability]. `centres` are the probabilities under the prior of `make_proper`.

    That prior is only there to give empty cells a variance. So it may move an interval by no more than half a case.
    """
    tails = np.array([[1 - LEVEL], [1 + LEVEL]]) / 2
    cases = cases.clip(max=1e13)
    hits = estimates * cases + ((centres - estimates) * cases).clip(-_JEFFREYS, _JEFFREYS)
    ends: Floats = scipy.special.betaincinv(hits.clip(_JEFFREYS), (cases - hits).clip(_JEFFREYS), tails)
    return ends


def _add_variance(shares: Floats, cases: Floats, variances: Floats) -> Floats:
    """How many cases a share is still worth, once it has this much more variance."""
    return cases / (1 + cases * variances / (shares * (1 - shares)).clip(1e-300))  # type: ignore[no-any-return]


def make_proper(rows: TableRows, virtual: Floats, counts: Floats, is_allowed: Flags) -> Floats:
    """Under a virtual count near zero, an empty cell would be certain to be zero.

    It gets its share of one case for the row (Perks, 1947), which for two states is Jeffreys's prior.
    """
    least = is_allowed / rows.count_flags(is_allowed).clip(1)
    return np.where((virtual == 0) | (counts < 1), np.maximum(virtual, least), virtual)


def _find_prior_variances(fitted: Fit, data: TrainingData, seed: int) -> Floats:
    network, rows = fitted.network, fitted.space.rows
    seen = dict(zip(network.names, data.summary.seen_cases / data.summary.cases, strict=True))
    random = np.random.default_rng([seed, 3])
    count = count_prior_draws(len(rows.uniform))
    variances = {
        name: np.square(draw_prior_errors(network, network[name], seen, count, random)).mean(axis=0)
        for name in fitted.learned_priors
    }
    return rows.join(map(variances.get, network.names))


def _find_posterior(
    engine: Engine,
    network: Network,
    data: TrainingData,
    space: ParameterSpace,
    centre: Floats,
    is_inferred: Flags,
    seed: int,
) -> _Posterior:
    is_large = max(data.summary.cases * len(space.network), len(centre) * _DRAWS) > _LARGE_JOB_CELLS
    information = Information(data, network, space.prior, centre, is_inferred)
    random = np.random.default_rng([seed, 2])
    deviations = information.draw_deviations(_DRAWS_OF_A_LARGE_JOB if is_large else _DRAWS, random)
    cases = information.cases / deviations.inflation
    for tangents in information.tangents.values():  # A plain cell's leverage would be 1 - p.
        cases[tangents.place] *= (1 - centre[tangents.place]) / tangents.leverages.clip(1e-300)
    weights = np.ones_like(centre)
    if data.split.encoding.weighting.sampling is not None:
        weights = _find_mean_weights(engine, data, space.rows, centre, information.counts)
        cases = cases / np.where(is_inferred, _find_design_effect(space.rows, centre, weights), 1)
    draws = deviations.draws * np.sqrt(weights)
    formed = (
        tangents.with_intervals(network[name], deviations.standard * np.sqrt(weights), deviations.noise)
        for name, tangents in information.tangents.items()
    )
    record: IntervalsRecord = {
        "level": LEVEL,
        "method": "observed information",
        "draws": len(draws),
        "passes": deviations.passes,
        "settled": deviations.is_settled,
    }
    return _Posterior(centre, cases, draws, record, network.with_variables(formed))


def read_with_squared_weights(engine: Engine, data: TrainingData) -> TrainingData:
    encoding = data.split.encoding
    squaring = replace(encoding, weighting=replace(encoding.weighting, sampling_power=2))
    return prepare(engine, replace(data.split, encoding=squaring))


def _find_mean_weights(engine: Engine, data: TrainingData, rows: TableRows, cells: Floats, counts: Floats) -> Floats:
    """For each cell, sum(w^2) / sum(w) over its cases, with the weights w rescaled. This reads the cases again."""
    with closing(read_with_squared_weights(engine, data)) as squared:
        expected = squared.expect(cells[None], "Weighing the cells")[0].statistics
    squares = expected * data.summary.scale**2 / squared.summary.scale
    of_row = (rows.totals(squares) + 1e-9) / (rows.totals(counts) + 1e-9)
    # Each cell gets one more case of its row's mean weight, so that an empty cell has that mean.
    return (squares + of_row**2) / (counts + of_row)


def _find_design_effect(rows: TableRows, cells: Floats, weights: Floats) -> Floats:
    """What the weights multiply the variance of a share p by, from its linearisation (Kish, Survey Sampling, 1965):

    (1 - p) x the mean weight in its cell + p x the mean weight in the rest of its row.
    """
    of_the_rest = (rows.totals(cells * weights) - cells * weights) / (1 - cells).clip(1e-300)
    return (1 - cells) * weights + cells * of_the_rest  # type: ignore[no-any-return]


def _write(
    network: Network, rows: TableRows, lower: Floats, upper: Floats, posterior: _Posterior, is_inferred: Flags
) -> Network:
    variables = [
        replace(variable, lower=low, upper=high)
        for variable, low, high in zip(network, rows.split(lower), rows.split(upper), strict=True)
    ]
    centres = rows.split(posterior.centre)
    deviations = rows.split_sets(posterior.draws)
    for place in np.flatnonzero(rows.by_table(is_inferred.astype(np.float64))):
        variables[place] = replace(variables[place], centre=centres[place], deviations=deviations[place])
    return network.with_variables(variables)
