"""Run EM from many starts, within one budget of passes, and pick the best."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from bnspark.conditionals.base import Parameters, Space
from bnspark.learning.convergence import find_gain
from bnspark.learning.em import EmRun, iterate
from bnspark.learning.steps import EStep, Progress, report_nothing

_AGREEING = 3  # starts
_MOST_ROUNDS = 4

# A start is hopeless when its gain over so many passes, so many times over, would leave it behind.
_PATIENCE = 8
_OPTIMISM = 30


@dataclass
class MultiStart:
    e_step: EStep
    space: Space
    tolerance: float
    max_passes: int
    runs_at_once: int  # in one pass
    accelerates: bool = True
    progress: Progress = report_nothing
    trace: list[float] = field(default_factory=list)  # the best objective so far, after each pass

    @property
    def passes(self) -> int:
        return len(self.trace)

    def run(self, starts: Iterable[Parameters], earlier: Sequence[EmRun] = ()) -> list[EmRun]:
        """Go on from each start until it converges, falls hopelessly behind, or the passes run out."""
        return self.run_until(lambda runs: False, starts, earlier)

    def run_until(
        self, is_done: Callable[[list[EmRun]], bool], starts: Iterable[Parameters], earlier: Sequence[EmRun] = ()
    ) -> list[EmRun]:
        """Likewise, but leave the runs under way as soon as a test of all runs so far is passed."""
        runs: list[EmRun] = []
        for batch in self._batch(starts):
            runs += batch
            for _ in self._iterate(batch, [*earlier, *runs]):
                if is_done(runs):
                    break
        return runs

    def watch(self, starts: Iterable[Parameters]) -> Iterator[list[EmRun]]:
        """As `run`, yielding all runs so far after each pass."""
        runs: list[EmRun] = []
        for batch in self._batch(starts):
            runs += batch
            for _ in self._iterate(batch, runs):
                yield runs

    def run_until_agreed(self, starts: Iterator[Parameters], round_size: int) -> list[EmRun]:
        """Add rounds of starts until the best objective has recurred."""
        runs: list[EmRun] = []
        for _ in range(_MOST_ROUNDS):
            runs += self.run(islice(starts, round_size), runs)
            if len(self.find_best(runs)) >= _AGREEING:
                break
        return runs

    def find_best(self, runs: Sequence[EmRun]) -> list[EmRun]:
        """Those that reached the best objective: the converged first, and otherwise in the order they started."""
        best = max(run.best.objective for run in runs)
        tied = [run for run in runs if run.best.objective >= best - find_margin(best, self.tolerance)]
        return sorted(tied, key=lambda run: not run.converged)

    def _batch(self, starts: Iterable[Parameters]) -> Iterator[list[EmRun]]:
        waiting = iter(starts)
        while self.passes < self.max_passes and (batch := list(islice(waiting, self.runs_at_once))):
            yield [EmRun(start, self.space, self.tolerance, self.accelerates) for start in batch]

    def _iterate(self, batch: Sequence[EmRun], all_runs: Sequence[EmRun]) -> Iterator[None]:
        for active in iterate(batch, self.e_step, self.space, first_pass=self.passes + 1):
            best = max(run.best.objective for run in all_runs)
            self.trace.append(best)
            self.progress(self.passes, best, max(run.stopping_rule.distance for run in active))
            for run in active:
                if self._is_hopeless(run, best):
                    run.end()
            yield
            if self.passes >= self.max_passes:
                return

    def _is_hopeless(self, run: EmRun, best: float) -> bool:
        gain = find_gain(run.trace, _PATIENCE)
        if not self.accelerates or not np.isfinite(gain):
            return False
        return best - run.best.objective > _OPTIMISM * gain + find_margin(best, self.tolerance)


def find_margin(objective: float, tolerance: float) -> float:
    """How far apart two runs to one optimum may end."""
    return 1e-4 + abs(objective) * max(1e-10, tolerance**2 / 10)
