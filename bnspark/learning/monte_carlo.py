"""Monte Carlo EM, for fits in which some counts are sampled (Wei and Tanner, 1990).

The objective is then unknown, and EM magnifies each step's noise by an unknown factor. So the error is measured, as in
Gelman and Rubin (1992): once EM has settled, it goes on as several independent *replicates*, from tables that were
shaken apart. The answer is their mean over a span of iterations, and their spread gives its error.
"""

from typing import NamedTuple

import numpy as np

from bnspark.learning.evidence import Expect
from bnspark.learning.prior import Prior
from bnspark.learning.race import Progress
from bnspark.learning.sampled import IS_HASTY, Sampling
from bnspark.network import Floats

REPLICATES = len(IS_HASTY)
MOST_SWEEPS = 256  # Unless the user starts with more.

_SHAKE = 0.25  # The share of random tables in a replicate's start.
_FLOOR = 1e-9  # Of a learned probability. A zero that chance has made would stay for ever.
_FIRST_SPAN, _GROWTH = 8, 1.5
_STANDARD_ERRORS = 5  # In the stated error. Few replicates give only a rough standard error.
_FAR_BELOW_THE_SHAKE = 0.01
_LASTING = 0.3  # The correlation between two spans of how the replicates differ.
_SETTLED = 3  # Steps in a row that are no larger than their noise, before the replicates part.

# The precision wanted, as a share of the standard errors that complete cases would give, up to so many in a row.
_PRECISION, _MOST_CASES = 0.3, 250_000


class Outcome(NamedTuple):
    counts: Floats
    passes: int
    converged: bool
    sweeps: int
    is_mixed: bool  # whether the chains forgot their starts
    error: float | None  # how far any probability may be from the exact fit's; unknown before convergence
    noise: float | None  # the standard error of a probability, as a root mean square by cases


class ImpossibleTablesError(Exception):
    """Under these tables some case that is not sampled has probability zero."""

    def __init__(self, tables: Floats) -> None:
        super().__init__()
        self.tables = tables


class _Estimate(NamedTuple):
    """From one span of iterations."""

    counts: Floats
    error: float
    noise: float
    is_precise: bool
    is_biased: bool  # by the chains' starts


class _EStep:
    """The E-step of all replicates in one pass. It doubles the sweeps while the chains remember their starts."""

    def __init__(self, expect: Expect, sampling: Sampling, max_passes: int) -> None:
        self._expect = expect
        self._max_passes = max_passes
        self._most_sweeps = max(MOST_SWEEPS, sampling.sweeps)
        self._memories: list[Floats] = []  # [pass with this many sweeps, variable]
        self.sampling = sampling
        self.is_mixed = True

    @property
    def passes(self) -> int:
        return self.sampling.iteration

    @property
    def is_over(self) -> bool:
        return self.passes >= self._max_passes or not self.is_mixed

    def __call__(self, tables: Floats) -> Floats:
        """Counts, as [replicate, cell]."""
        self.sampling = self.sampling._replace(iteration=self.passes + 1)
        found = self._expect(tables, f"EM iteration {self.passes}", self.sampling)
        if found[0].log_likelihood == -np.inf:
            raise ImpossibleTablesError(tables[0])
        self._memories = [*self._memories[-49:], found[0].memory]
        # One pass's memory has a standard deviation below 1 where the chains mix, and is typically a third of that.
        if np.mean(self._memories, axis=0).max() > 0.2 + 2 / np.sqrt(len(self._memories)):
            self.double_sweeps()
        return np.array([each.counts for each in found])

    def double_sweeps(self) -> None:
        """Or, at the limit, give the chains up."""
        self._memories = []
        self.is_mixed = self.sampling.sweeps < self._most_sweeps
        self.sampling = self.sampling._replace(sweeps=min(2 * self.sampling.sweeps, self._most_sweeps))


def fit_by_sampling(
    start: Floats,
    expect: Expect,
    sampling: Sampling,
    prior: Prior,
    tolerance: float,
    max_passes: int,
    progress: Progress,
) -> Outcome:
    e_step = _EStep(expect, sampling, max_passes)
    counts = _settle(start, e_step, prior, tolerance, progress)
    found = _replicate(counts, e_step, prior, tolerance, progress)
    error, noise = (found.error, found.noise) if found.is_precise else (None, None)
    return Outcome(found.counts, e_step.passes, found.is_precise, e_step.sampling.sweeps, e_step.is_mixed, error, noise)


def _settle(tables: Floats, e_step: _EStep, prior: Prior, tolerance: float, progress: Progress) -> Floats:
    """Plain EM on the replicates' counts together, until its steps are small. Return the last counts."""
    small_steps = 0
    while True:
        each = e_step(np.tile(tables, (REPLICATES, 1)))
        counts = each.mean(axis=0)
        update = _m_step(counts, prior)
        variance = np.var([prior.estimate(own) for own in each], axis=0, ddof=1) / REPLICATES
        units = _squared_units(counts, prior, tolerance)
        step, noise = ((update - tables) ** 2 / units).sum(), (variance / units).sum()
        is_small = step <= 3 * noise or ((update - tables) ** 2 / units).max() < 1
        small_steps = small_steps + 1 if is_small else 0
        progress(e_step.passes, None, np.abs(update - tables).max())
        if small_steps == _SETTLED or e_step.is_over:
            return counts  # type: ignore[no-any-return]
        tables = update


def _replicate(counts: Floats, e_step: _EStep, prior: Prior, tolerance: float, progress: Progress) -> _Estimate:
    """Run the replicates for longer and longer spans, until their estimate is precise or the passes end."""
    random = np.random.default_rng([e_step.sampling.seed, 3])
    settled = _m_step(counts, prior)
    shakes = np.array([prior.rows.random(random) - settled for _ in range(REPLICATES)])
    tables = settled + _SHAKE * shakes * prior.learned
    estimate = _Estimate(counts, error=1.0, noise=1.0, is_precise=False, is_biased=False)
    span, earlier = _FIRST_SPAN, None
    while not estimate.is_precise:
        sweeps, total = e_step.sampling.sweeps, np.zeros_like(tables)
        for _ in range(span):
            if e_step.is_over:
                return estimate
            each = e_step(tables)
            total += each
            tables = np.array([_m_step(own, prior) for own in each])
            progress(e_step.passes, None, estimate.error)
        if e_step.sampling.sweeps != sweeps or not e_step.is_mixed:  # Some of these counts are biased.
            continue
        if earlier is not None:
            estimate = _judge(total / span, earlier, prior, tolerance)
        if estimate.is_biased:
            e_step.double_sweeps()
        span, earlier = round(_GROWTH * span), total / span
    return estimate


def _judge(latest: Floats, earlier: Floats, prior: Prior, tolerance: float) -> _Estimate:
    """The arguments are each replicate's mean counts, over the latest span and over the one before."""
    counts = latest.mean(axis=0)
    now, before = (np.array([prior.estimate(own) for own in each]) for each in (latest, earlier))
    variance = now.var(axis=0, ddof=1) / REPLICATES  # of their mean
    drift = np.abs(now.mean(axis=0) - before.mean(axis=0))
    errors = _STANDARD_ERRORS * np.sqrt(variance) + 2 * drift
    error = min(1.0, float(errors.max()))

    # The tests are on sums over all cells, each in units of the error that is small enough for it.
    units = np.sqrt(_squared_units(counts, prior, tolerance))
    apart, apart_before = ((each - each.mean(axis=0)) / units for each in (now, before))
    spread, spread_before = (apart**2).sum(), (apart_before**2).sum()
    is_inferred = variance + drift**2 > 1e-24
    is_close = (variance / units**2).sum() <= is_inferred.sum()
    # Noise alone makes the squared drift about 2.5 times the variance. More shows that EM is still on its way.
    is_still = ((drift / units) ** 2).sum() <= 5 * (variance / units**2).sum()
    # Replicates that differ in the same way in both spans have not forgotten the shake, or are biased.
    is_lasting = (apart * apart_before).sum() > _LASTING * np.sqrt(spread * spread_before)
    is_negligible = error <= tolerance or (error <= _FAR_BELOW_THE_SHAKE and (errors <= 3 * units).all())
    is_precise = is_negligible or (is_close and is_still and not is_lasting)
    from_haste = REPLICATES * (apart[IS_HASTY].mean(axis=0) ** 2).sum()  # By chance, a third of the spread.
    is_biased = not is_precise and is_lasting and from_haste > 0.6 * spread and spread > spread_before / 2

    cases = prior.rows.totals(counts) * is_inferred
    noise = np.sqrt((cases * variance).sum() / (cases.sum() or 1))
    return _Estimate(counts, error, float(noise), bool(is_precise), bool(is_biased))


def _squared_units(counts: Floats, prior: Prior, tolerance: float) -> Floats:
    """For each probability, the square of the error that is small enough."""
    cases = prior.rows.totals(counts + prior.added).clip(1e-9, _MOST_CASES)
    tables = prior.estimate(counts)
    variance: Floats = (tables * (1 - tables) + 1 / cases) / cases
    return np.maximum(_PRECISION**2 * variance, tolerance**2)


def _m_step(counts: Floats, prior: Prior) -> Floats:
    return np.maximum(prior.estimate(counts), _FLOOR * prior.learned)  # type: ignore[no-any-return]
