"""Monte Carlo EM, for fits in which some counts are sampled (Wei and Tanner, 1990).

The objective is then unknown, and EM magnifies each step's noise by an unknown factor. So the error is measured, as in
Gelman and Rubin (1992): once EM has settled, it goes on as several independent *replicates*, from tables that were
shaken apart. The answer is their mean over a span of iterations, and their spread gives its error.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats
from bnspark.conditionals.base import Cells, Parameters, Statistics
from bnspark.conditionals.space import ParameterSpace
from bnspark.learning.steps import EStep, ImpossibleStartError, Pass, Progress
from bnspark.records import SamplingRecord

# By replicate. A hasty chain starts anywhere, and gets half the sweeps to forget that. So any bias that comes from the
# chains' starts drives the replicates apart.
IS_HASTY = np.array([False, False, True, True])
REPLICATES = len(IS_HASTY)
MOST_SWEEPS = 256  # Unless the user starts with more.

_SETTLED = 3  # Steps in a row that are no larger than their noise, before the replicates part.
_SHAKE = 0.25  # The share of random tables in a replicate's start.
_FLOOR = 1e-9  # Of a learned probability. A zero that chance has made would stay for ever.
_FIRST_SPAN = 8
_GROWTH = 1.5
_STANDARD_ERRORS = 5  # In the stated error. Few replicates give only a rough standard error.
_FAR_BELOW_THE_SHAKE = 0.01
_LASTING = 0.3  # The correlation between two spans of how the replicates differ.

# The precision wanted, as a share of the standard errors that complete cases would give, up to so many in a row.
_PRECISION = 0.3
_MOST_CASES = 250_000


class SampledFit(NamedTuple):
    counts: Statistics
    passes: int
    converged: bool
    record: SamplingRecord


class _Estimate(NamedTuple):
    """From one span of iterations."""

    counts: Statistics
    error: float = 1.0  # how far any probability may be from the exact fit's
    noise: float = 1.0  # the standard error of a probability, as a root mean square by cases
    is_precise: bool = False
    is_biased: bool = False  # by the chains' starts


class SampledEStep:
    """The E-step of all replicates in one pass. It doubles the sweeps while the chains remember their starts."""

    def __init__(self, e_step: EStep, sweeps: int, max_passes: int) -> None:
        self._e_step = e_step
        self._max_passes = max_passes
        self._most_sweeps = max(MOST_SWEEPS, sweeps)
        self._memories: list[Floats] = []  # [pass with this many sweeps, variable]
        self.sweeps = sweeps
        self.passes = 0
        self.is_mixed = True

    @property
    def is_over(self) -> bool:
        return self.passes >= self._max_passes or not self.is_mixed

    def __call__(self, parameters: Floats) -> Floats:
        """Counts, as [replicate, cell]."""
        self.passes += 1
        expectations = self._e_step(parameters, Pass(self.passes, self.sweeps))
        if expectations[0].log_likelihood == -np.inf:
            raise ImpossibleStartError(parameters[0])
        self._memories = [*self._memories[-49:], expectations[0].memory]
        # One pass's memory has a standard deviation below 1 where the chains mix, and typically a third of that.
        if np.mean(self._memories, axis=0).max() > 0.2 + 2 / np.sqrt(len(self._memories)):
            self.double_sweeps()
        return np.array([expectation.statistics for expectation in expectations])

    def double_sweeps(self) -> None:
        """Or, at the limit, give the chains up."""
        self._memories = []
        self.is_mixed = self.sweeps < self._most_sweeps
        self.sweeps = min(2 * self.sweeps, self._most_sweeps)


@dataclass(frozen=True)
class MonteCarloEm:
    e_step: SampledEStep
    space: ParameterSpace
    tolerance: float
    seed: int
    progress: Progress

    def run(self, start: Parameters) -> SampledFit:
        estimate = self._replicate(self._settle(start))
        record: SamplingRecord = {
            "sweeps": self.e_step.sweeps,
            "mixed": self.e_step.is_mixed,
            "error": estimate.error if estimate.is_precise else None,
            "noise": estimate.noise if estimate.is_precise else None,
        }
        return SampledFit(estimate.counts, self.e_step.passes, estimate.is_precise, record)

    def _settle(self, parameters: Parameters) -> Statistics:
        """Plain EM on the replicates' counts together, until its steps are small. Return the last counts."""
        small_steps = 0
        while True:
            replicates = self.e_step(np.tile(parameters, (REPLICATES, 1)))
            counts: Statistics = replicates.mean(axis=0)
            update = self._m_step(counts)
            change = self.space.to_cells(update) - self.space.to_cells(parameters)
            variance = np.var([self._estimate_cells(own) for own in replicates], axis=0, ddof=1) / REPLICATES
            units = self._find_squared_units(counts)
            is_small = (change**2 / units).sum() <= 3 * (variance / units).sum() or (change**2 / units).max() < 1
            small_steps = small_steps + 1 if is_small else 0
            self.progress(self.e_step.passes, None, np.abs(change).max())
            if small_steps == _SETTLED or self.e_step.is_over:
                return counts
            parameters = update

    def _replicate(self, counts: Statistics) -> _Estimate:
        """Run the replicates for longer and longer spans, until their estimate is precise or the passes end."""
        e_step, space = self.e_step, self.space
        random = np.random.default_rng([self.seed, 3])
        settled = space.to_cells(self._m_step(counts))
        shaken = (settled + _SHAKE * (space.rows.draw(random) - settled) for _ in range(REPLICATES))
        parameters = np.array([space.from_cells(cells) for cells in shaken])
        estimate = _Estimate(counts)
        span = _FIRST_SPAN
        earlier = None
        while not estimate.is_precise:
            sweeps = e_step.sweeps
            total = np.zeros((REPLICATES, len(counts)))
            for _ in range(span):
                if e_step.is_over:
                    return estimate
                replicates = e_step(parameters)
                total += replicates
                parameters = np.array([self._m_step(own) for own in replicates])
                self.progress(e_step.passes, None, estimate.error)
            if e_step.sweeps != sweeps or not e_step.is_mixed:  # Some of these counts are biased.
                continue
            if earlier is not None:
                estimate = self._judge(total / span, earlier)
            if estimate.is_biased:
                e_step.double_sweeps()
            earlier = total / span
            span = round(_GROWTH * span)
        return estimate

    def _judge(self, latest: Floats, earlier: Floats) -> _Estimate:
        """The arguments are each replicate's mean counts, over the latest span and over the one before."""
        counts = latest.mean(axis=0)
        now = np.array([self._estimate_cells(own) for own in latest])
        before = np.array([self._estimate_cells(own) for own in earlier])
        variance = now.var(axis=0, ddof=1) / REPLICATES  # of their mean
        drift = np.abs(now.mean(axis=0) - before.mean(axis=0))
        errors = _STANDARD_ERRORS * np.sqrt(variance) + 2 * drift
        error = min(1.0, float(errors.max()))

        # The tests are on sums over all cells, each in units of the error that is small enough for it.
        units = np.sqrt(self._find_squared_units(counts))
        apart = (now - now.mean(axis=0)) / units
        apart_before = (before - before.mean(axis=0)) / units
        spread = (apart**2).sum()
        spread_before = (apart_before**2).sum()
        is_inferred = variance + drift**2 > 1e-24
        is_close = (variance / units**2).sum() <= is_inferred.sum()
        # Noise alone makes the squared drift about 2.5 times the variance. More shows that EM is still on its way.
        is_still = ((drift / units) ** 2).sum() <= 5 * (variance / units**2).sum()
        # Replicates that differ in the same way in both spans have not forgotten the shake, or are biased.
        is_lasting = (apart * apart_before).sum() > _LASTING * np.sqrt(spread * spread_before)
        is_negligible = error <= self.tolerance or (error <= _FAR_BELOW_THE_SHAKE and (errors <= 3 * units).all())
        is_precise = is_negligible or (is_close and is_still and not is_lasting)
        from_haste = REPLICATES * (apart[IS_HASTY].mean(axis=0) ** 2).sum()  # By chance, a third of the spread.
        is_biased = not is_precise and is_lasting and from_haste > 0.6 * spread and spread > spread_before / 2

        cases = self.space.rows.totals(counts) * is_inferred
        noise = np.sqrt((cases * variance).sum() / (cases.sum() or 1))
        return _Estimate(counts, error, float(noise), bool(is_precise), bool(is_biased))

    def _find_squared_units(self, counts: Statistics) -> Floats:
        """For each probability, the square of the error that is small enough."""
        cases = self.space.rows.totals(counts + self.space.prior.added).clip(1e-9, _MOST_CASES)
        cells = self._estimate_cells(counts)
        variance: Floats = (cells * (1 - cells) + 1 / cases) / cases
        return np.maximum(_PRECISION**2 * variance, self.tolerance**2)

    def _estimate_cells(self, counts: Statistics) -> Cells:
        return self.space.to_cells(self.space.estimate(counts))

    def _m_step(self, counts: Statistics) -> Parameters:
        return self.space.from_cells(np.maximum(self._estimate_cells(counts), _FLOOR))
