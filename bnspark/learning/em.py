"""Expectation maximisation (Dempster, Laird and Rubin, 1977), from several starts in the same passes over the data."""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from bnspark.conditionals.base import Parameters, Space
from bnspark.learning.acceleration import Lbfgs
from bnspark.learning.convergence import ROUNDING, StoppingRule
from bnspark.learning.steps import EStep, ImpossibleStartError, Pass, Step


def iterate(runs: Sequence["EmRun"], e_step: EStep, space: Space, first_pass: int = 1) -> Iterator[list["EmRun"]]:
    """Yield the runs that have just made a step, until all have ended. The caller may end some, or stop early."""
    for number in count(first_pass):
        active = [run for run in runs if not run.has_ended]
        if not active:
            return
        expectations = e_step(np.stack([run.proposal for run in active]), Pass(number))
        for run, (parameters, statistics, log_likelihood, _) in zip(active, expectations, strict=True):
            if log_likelihood == -np.inf and not run.trace:
                raise ImpossibleStartError(parameters)
            update = space.m_step(statistics, parameters)
            run.advance(Step(parameters, statistics, log_likelihood + space.log_prior(parameters), update))
        yield active


class EmRun:
    """EM from one start. It proposes the parameters for the next E-step, and keeps the best step so far."""

    best: Step

    def __init__(self, start: Parameters, space: Space, tolerance: float, accelerates: bool) -> None:
        self.proposal = start
        self.trace: list[float] = []  # the objective of `best` after each pass
        self.has_ended = False
        self.stopping_rule = StoppingRule(space, tolerance, accelerates)
        self._space = space
        self._lbfgs = Lbfgs(space, len(start))
        self._accelerates = accelerates
        self._is_plain = True  # whether the proposal is the M-step's own

    @property
    def converged(self) -> bool:
        return self.stopping_rule.is_met

    def advance(self, step: Step) -> None:
        # A plain step cannot lower the objective. A quasi-Newton one can, and is then dropped for the plain step.
        is_safe = not self.trace or (self._is_plain and self._space.always_rises)
        has_risen = is_safe or step.objective >= self.best.objective - ROUNDING * abs(self.best.objective)
        if self._is_plain and not has_risen:  # An M-step that is only a Newton step has overshot.
            self.trace.append(self.best.objective)
            self.proposal = (self.best.parameters + step.parameters) / 2
            return
        if self.trace and np.isfinite(step.objective + self.best.objective):
            self._lbfgs.observe(self.best, step, not self._is_plain, has_risen)
        if has_risen:
            self.best = step
        self.trace.append(self.best.objective)
        self._is_plain = not (self._accelerates and has_risen)
        self.proposal = self.best.update if self._is_plain else self._lbfgs.propose(step)
        if not has_risen:
            return
        is_creeping = self.stopping_rule.judge(step, self.proposal, self._lbfgs.slowest_rate, self.trace)
        if self.converged:
            self.end()
        elif self._accelerates and (lifted := self._space.lift(step.update, is_creeping)) is not None:
            self.proposal = lifted

    def end(self) -> None:
        self.has_ended = True
        self._lbfgs.forget()
