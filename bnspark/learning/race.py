"""Run EM from many starts, all in the same passes over the fragments, and pick the best."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from bnspark.learning.climb import Climb
from bnspark.learning.evidence import Evidence, Expect
from bnspark.learning.impossible import impossible_cases
from bnspark.learning.prior import Prior
from bnspark.network import Floats

Progress = Callable[[int, float | None, float], None]  # passes, the best objective if known, its estimated distance

_AGREEING = 3
_MOST_ROUNDS = 4
_SMALL_JOB_CELLS = 2_000_000  # Cases x variables.
_PATIENCE = 8  # A start is hopeless when its gain over so many passes, `_OPTIMISM` times over, leaves it behind.
_OPTIMISM = 30


def unreported(passes: int, objective: float | None, distance: float) -> None:
    pass


@dataclass
class Race:
    evidence: Evidence
    expect: Expect
    prior: Prior
    tolerance: float
    accelerate: bool
    max_passes: int
    progress: Progress = unreported
    trace: list[float] = field(default_factory=list)  # the best objective so far, after each pass

    @property
    def passes(self) -> int:
        return len(self.trace)

    @property
    def is_over(self) -> bool:
        return self.passes >= self.max_passes

    @property
    def round_size(self) -> int:
        """Small jobs can afford more starts."""
        return 32 if self.evidence.findings.cases * len(self.prior.rows.sizes) <= _SMALL_JOB_CELLS else 8

    def run(
        self,
        starts: Iterable[Floats],
        rivals: Sequence[Climb] = (),
        is_decided: Callable[[list[Climb]], bool] = lambda _: False,
    ) -> list[Climb]:
        """Climb from each start until it converges, falls hopelessly behind, or the passes run out."""
        climbs: list[Climb] = []
        waiting = iter(starts)
        while not self.is_over and (heat := list(islice(waiting, self.evidence.sets_at_once))):
            active = [Climb(start, self.prior, self.tolerance, self.accelerate) for start in heat]
            climbs += active
            while active and not self.is_over and not (active[0].trace and is_decided(climbs)):
                self._advance(active)
                leader = max([*rivals, *climbs], key=_objective)
                self.trace.append(_objective(leader))
                self.progress(self.passes, _objective(leader), max(climb.distance for climb in active))
                for climb in [climb for climb in active if climb.converged or self._is_hopeless(climb, leader)]:
                    climb.retire()
                    active.remove(climb)
        return climbs

    def run_until_agreed(self, starts: Iterator[Floats]) -> list[Climb]:
        """Add rounds of starts until the best objective has recurred."""
        climbs: list[Climb] = []
        for _ in range(_MOST_ROUNDS):
            climbs += self.run(islice(starts, self.round_size), climbs)
            if len(self.tied(climbs)) >= _AGREEING:
                break
        return climbs

    def tied(self, climbs: Sequence[Climb]) -> list[Climb]:
        """Those that reached the best objective: the converged first, and otherwise in the order they started."""
        best = max(map(_objective, climbs))
        equals = [climb for climb in climbs if _objective(climb) >= best - margin(best, self.tolerance)]
        return sorted(equals, key=lambda climb: not climb.converged)

    def _advance(self, climbs: list[Climb]) -> None:
        found = self.expect(np.stack([climb.proposal for climb in climbs]), f"EM iteration {self.passes + 1}")
        for climb, statistics in zip(climbs, found, strict=True):
            if not climb.trace and statistics.log_likelihood == -np.inf:
                raise impossible_cases(self.evidence, self.prior, climb.proposal)
            climb.take(statistics)

    def _is_hopeless(self, climb: Climb, leader: Climb) -> bool:
        gain = climb.gain(_PATIENCE)
        if not self.accelerate or not np.isfinite(gain):
            return False
        return _objective(leader) - _objective(climb) > _OPTIMISM * gain + margin(_objective(leader), self.tolerance)


def margin(objective: float, tolerance: float) -> float:
    """How far apart two climbs to one optimum may end."""
    return 1e-4 + abs(objective) * max(1e-10, tolerance**2 / 10)


def _objective(climb: Climb) -> float:
    return climb.step.objective
