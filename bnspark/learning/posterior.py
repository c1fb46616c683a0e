"""Draws of the tables from their posterior, and the intervals that go with them.

Where a family is whole in every case that informs it, its rows are Dirichlet. The others come from the Bayesian
bootstrap: each draw is EM's optimum with random weights on the cases and on the virtual counts. With nothing missing
that is the same Dirichlet. Fragments are weighed apart, as those of one case share no table, and so hardly correlate.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import scipy  # Its modules load on first use.
from numpy.typing import NDArray

from bnspark.errors import InputError
from bnspark.inference.layout import tables_of
from bnspark.learning.blocks import Resampling
from bnspark.learning.climb import Climb
from bnspark.learning.evidence import Evidence
from bnspark.learning.fitting import Fit
from bnspark.learning.labels import suiting
from bnspark.learning.prior import Prior
from bnspark.learning.rows import Rows
from bnspark.learning.starts import rarely_whole
from bnspark.network import Floats, Network

LEVEL = 0.95

_TAILS = np.array([1 - LEVEL, 1 + LEVEL]) / 2
_DRAWS = (20, 100)  # The fewest and the most.
_DRAWN_CELLS = 20_000_000  # In all draws together.
_DIRICHLET_DRAWS = 1_000
_JEFFREYS = 0.5  # Stands in for a virtual count of zero, under which an empty cell would be certain to be zero.
_LEAST_SHAPE = 0.01  # Smaller gamma draws underflow.
_MOST_PASSES = 300
_NEAR = 0.3  # Standard errors: how far a draw's worst cell may be from its optimum.
_STALL_PASSES, _STALL_GAIN = 10, 0.3  # On a ridge, one point is as good a draw as another.
_HARDLY_WHOLE = 0.01


def check_affordable(evidence: Evidence) -> None:
    if evidence.sampling:
        raise InputError("--intervals needs exact inference, and some cases are too dense for it. Raise --max-cells.")
    if evidence.fragments and len(evidence.counts) > (most := _DRAWN_CELLS // _DRAWS[0]):
        raise InputError(
            f"with missing values, --intervals takes up to {most:,} cells; here are {len(evidence.counts):,}."
        )


def with_intervals(fitted: Fit, evidence: Evidence, prior: Prior, seed: int) -> tuple[Network, dict[str, Any]]:
    """The fitted network with its intervals and draws, and a record of how they were found."""
    network, rows, tables = fitted.network, prior.rows, tables_of(fitted.network)
    counts, virtual = _joined(network, "counts"), _proper(prior.virtual)
    is_inferred = prior.learned & rows.spread(rows.by_table(counts - evidence.counts) > 1e-9)
    own = counts + virtual  # The shape that each cell has in its row's Dirichlet.
    ends = _quantiles(own, rows.totals(own) - own)
    record, draws = {"level": LEVEL, "method": "dirichlet"}, np.zeros((0, len(tables)))
    if is_inferred.any():
        found = list(_bootstrap(fitted, evidence, prior, counts, seed))
        draws = np.array([draw for draw, _ in found])
        own, ends = np.where(is_inferred, _beta_like(draws)[0], own), np.where(is_inferred, interval_of(draws), ends)
        passes = [passes for _, passes in found]
        record |= {"method": "bootstrap", "draws": len(draws), "passes": max(passes)}
        record["unsettled"] = passes.count(_MOST_PASSES)
    lower, upper = ends
    # Zero is allowed where no case was seen, the prior is weak, and all else is worth less than a case.
    lower[(evidence.counts == 0) & (virtual <= 1) & (own < virtual + 1)] = 0
    upper[rows.totals(lower > 0) == (lower > 0)] = 1
    others = _sets(network, "alternatives", tables)
    lower, upper = np.vstack([lower, tables, others]).min(axis=0), np.vstack([upper, tables, others]).max(axis=0)
    lower, upper = (rows.split(np.where(prior.learned & (rows.uniform < 1), each, tables)) for each in (lower, upper))
    variables = (
        replace(variable, lower=low, upper=high, draws=sets if inferred else None)
        for variable, low, high, sets, inferred in zip(
            network, lower, upper, rows.columns(draws), rows.by_table(is_inferred), strict=True
        )
    )
    return network.with_variables(variables), record


def table_draws(network: Network, seed: int) -> Iterator[Floats]:
    """Of a network that has intervals. A table whose intervals have no width is fixed."""
    rows, tables, random = Rows(network), tables_of(network), np.random.default_rng(seed)
    shapes = np.maximum(_joined(network, "counts") + _proper(_joined(network, "prior")), _LEAST_SHAPE)
    is_drawn = rows.spread([each.draws is not None for each in network])
    is_free = rows.spread(rows.by_table(_joined(network, "upper") - _joined(network, "lower")) > 0) > is_drawn
    stored, count = _sets(network, "draws", tables), np.clip(_DRAWN_CELLS // len(tables), _DRAWS[0], _DIRICHLET_DRAWS)
    for each in stored if len(stored) else [tables] * count:
        yield np.where(is_free, rows.normalised(random.standard_gamma(shapes)), each)


def alternatives_of(network: Network) -> Floats:
    """[set, cell]; empty where the cases identify the model."""
    return _sets(network, "alternatives", tables_of(network))


def interval_of(draws: Floats) -> Floats:
    """[lower or upper, column], of probabilities drawn as [draw, column]."""
    # Draws on a ridge end where it does, and a beta's tails would go on.
    least, low, high, most = np.quantile(draws, [0, 0.15, 0.85, 1], axis=0)
    return _quantiles(*_beta_like(draws)).clip(2 * least - low, 2 * most - high)


def _bootstrap(
    fitted: Fit, evidence: Evidence, prior: Prior, counts: Floats, seed: int
) -> Iterator[tuple[Floats, int]]:
    """Each draw, and the passes that it took."""
    network, rows, tables = fitted.network, prior.rows, tables_of(fitted.network)
    hidden = [network.names[place] for place in np.flatnonzero(evidence.findings.is_never_observed)]
    random, is_loose = np.random.default_rng([seed, 2]), _loose(fitted, evidence, prior, counts, hidden)
    shapes = np.maximum(evidence.counts + _proper(prior.virtual), _LEAST_SHAPE)
    fragments = replace(evidence, counts=np.zeros(len(tables)))  # Each draw's prior brings its whole counts.
    start = np.where(prior.learned, rows.normalised(counts + _proper(prior.virtual)), tables)
    count = int(np.clip(_DRAWN_CELLS // len(tables), *_DRAWS))
    for first in range(0, count, evidence.sets_at_once):
        numbers = range(first, min(count, first + evidence.sets_at_once))
        priors = {number: prior.adding(random.standard_gamma(shapes)) for number in numbers}
        climbs = {n: Climb(np.where(is_loose, rows.random(random), start), priors[n], 0.0, True) for n in numbers}
        active = dict(climbs)
        for passes in range(1, _MOST_PASSES + 1):
            resampling = Resampling([(seed, number) for number in active], evidence.findings.scale)
            proposals = np.stack([climb.proposal for climb in active.values()])
            found = fragments.expect(proposals, f"Drawing tables, pass {passes}", resampling)
            for climb, statistics in zip(active.values(), found, strict=True):
                climb.take(statistics)
            if not (
                active := {n: climb for n, climb in active.items() if not _is_near(climb, priors[n], is_loose.any())}
            ):
                break
        for climb in climbs.values():
            draw = climb.step.update[suiting(network, prior, climb.step, hidden, counts)]
            yield np.where(prior.learned, draw, tables), len(climb.trace)


def _loose(fitted: Fit, evidence: Evidence, prior: Prior, counts: Floats, hidden: list[str]) -> NDArray[np.bool_]:
    """The cells that start each draw at random. Along a ridge, EM would otherwise stay where it is put."""
    network, rows, named = fitted.network, prior.rows, fitted.search.unidentified
    is_open = rarely_whole(evidence, prior) if named is None else rows.spread([name in named for name in network.names])
    is_seen = rows.spread([not {each.name, *each.parents} & set(hidden) for each in network])
    is_unseen_row = is_seen * (rows.totals(evidence.counts) < _HARDLY_WHOLE * rows.totals(counts))
    return prior.learned & (is_open + is_unseen_row > 0)  # type: ignore[no-any-return]


def _is_near(climb: Climb, prior: Prior, has_ridge: bool) -> bool:
    """A slow direction has a longer way to go than its step shows, and also a larger standard error."""
    step = climb.step
    cases = prior.rows.totals(step.counts + prior.added) + 1
    variance = (step.update * (1 - step.update) + 1 / cases) / cases
    is_close = ((step.update - step.tables) ** 2 <= _NEAR**2 * climb.pace * variance).all()
    return len(climb.trace) > 2 and bool(is_close or (has_ridge and climb.gain(_STALL_PASSES) < _STALL_GAIN))


def _beta_like(draws: Floats) -> Floats:
    """The two shapes of a beta with the draws' mean and variance. Few draws widen it, as they would Student's t."""
    widening = (scipy.special.stdtrit(len(draws) - 1, _TAILS[1]) / scipy.special.ndtri(_TAILS[1])) ** 2 * (
        1 + 1 / len(draws)
    )
    mean, variance = draws.mean(axis=0), widening * draws.var(axis=0, ddof=1)
    return np.array([mean, 1 - mean]) * (mean * (1 - mean) / variance.clip(1e-30) - 1).clip(0.1, 1e13)  # type: ignore[no-any-return]


def _quantiles(own: Floats, rest: Floats) -> Floats:
    return scipy.special.betaincinv(own.clip(1e-9), rest.clip(1e-9), _TAILS[:, None])  # type: ignore[no-any-return]


def _proper(virtual: Floats) -> Floats:
    return np.where(virtual > 0, virtual, _JEFFREYS)


def _joined(network: Network, kind: str) -> Floats:
    rows = Rows(network)
    return rows.joined((getattr(each, kind) for each in network), np.zeros_like(rows.uniform))


def _sets(network: Network, kind: str, tables: Floats) -> Floats:
    """[set, cell], with the network's own table for a variable that has no such sets."""
    own = [getattr(each, kind) for each in network]
    sets = np.tile(tables, (max((len(each) for each in own if each is not None), default=0), 1))
    for columns, given in zip(Rows(network).columns(sets), own, strict=True):
        columns[:] = columns if given is None else given
    return sets
