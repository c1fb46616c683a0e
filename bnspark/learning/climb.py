"""EM from one start. The caller runs the E-steps, so that it can run those of many starts in one pass."""

import numpy as np

from bnspark.learning.curvature import Curvature
from bnspark.learning.evidence import Statistics
from bnspark.learning.prior import Prior
from bnspark.learning.step import Step
from bnspark.network import Floats

_HOLD = 3  # Steps in a row that must look converged.
_ROUNDING = 1e-14  # Of the objective, relative; and of a probability.
SLOWEST_PACE = 1e-4  # Slower directions are ridges, on which no point is better than another.
_REVIVED = 1e-6
_STALL_PASSES, _STALL_GAIN = 20, 0.02


class Climb:
    """Evaluate `proposal`, pass its statistics to `take`, and go on until `converged`."""

    step: Step  # the best so far

    def __init__(self, start: Floats, prior: Prior, tolerance: float, accelerate: bool) -> None:
        self.proposal = start
        self.trace: list[float] = []  # the objective of `step` after each pass
        self.distance = np.inf  # the estimate of how far any probability still is from the optimum
        self._prior, self._tolerance, self._accelerate = prior, tolerance, accelerate
        self._curvature = Curvature(prior)
        self._is_leap = False
        self._held = 0

    @property
    def converged(self) -> bool:
        return self._held >= _HOLD

    def gain(self, passes: int) -> float:
        """Of the objective, over so many of the latest passes."""
        return self.trace[-1] - self.trace[-1 - passes] if len(self.trace) > passes else np.inf

    def take(self, statistics: Statistics) -> None:
        step = Step.at(statistics, self._prior)
        # A plain step cannot lower the objective. A leap can, and then it is dropped for the plain step.
        succeeded = not self._is_leap or step.objective >= self.step.objective - _ROUNDING * abs(self.step.objective)
        if self.trace and np.isfinite(step.objective + self.step.objective):
            self._curvature.observe(self.step, step, succeeded)
        if succeeded:
            self.step = step
        self.trace.append(self.step.objective)
        self._is_leap = self._accelerate and succeeded
        self.proposal = self._curvature.leap(step) if self._is_leap else self.step.update
        if succeeded:
            self._judge(step)

    def retire(self) -> None:
        """Free the memory that only further steps would need."""
        self._curvature = Curvature(self._prior)

    def _judge(self, step: Step) -> None:
        totals = self._prior.rows.totals(step.counts + self._prior.added)
        informed = totals > 1e-6 * min(1.0, totals.max())
        change = (step.update - step.tables) * informed
        largest = np.abs(change).max()
        is_certain = largest <= max(self._tolerance * SLOWEST_PACE, _ROUNDING)  # Near enough at any pace.
        by_pace = largest / max(self._curvature.slowest_pace, SLOWEST_PACE)
        self.distance = 0.0 if is_certain else max(by_pace, np.abs((self.proposal - step.tables) * informed).max())
        # A tiny probability that still grows moves too little to show in the distance, however far it has to go.
        growing = change > max(10 * self._tolerance, 1e-9) * step.tables
        # Along a curved ridge only the prior pulls, and with many cases its optimum is millions of steps away.
        is_creeping = self._curvature.slowest_pace < SLOWEST_PACE and largest <= self._tolerance / 10
        is_near = self.distance <= self._tolerance or (
            is_creeping and self._accelerate and self.gain(_STALL_PASSES) < _STALL_GAIN
        )
        self._held = self._held + (_HOLD if is_certain else 1) if is_near and not growing.any() else 0
        if is_near and self._is_leap and (stuck := growing & (step.update < _REVIVED) & (self._prior.added == 0)).any():
            revived = self._prior.rows.normalised(np.where(stuck, _REVIVED, step.update))
            self.proposal = np.where(self._prior.learned, revived, step.update)
