"""A quasi-Newton step in place of EM's own, and an estimate of how slow EM is.

The gradient follows from the expected statistics at no cost, and EM's step is that gradient over the information of
complete data (Jamshidian and Jennrich, 1997). L-BFGS (Nocedal, 1980) starts from that diagonal, so it has only to learn
the information that is missing. It is written out here because scipy's owns the loop, and our starts share each pass.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats
from bnspark.conditionals.base import Parameters, Slope, Space
from bnspark.learning.steps import Step

_MEMORY = 20  # steps
_MEMORY_PARAMETERS = 10_000_000  # Large networks remember fewer steps.
_LEAST_INFORMATION = 1e-100
_MOST_SCALE = 10.0
_MOST_STRETCH = 1e3
_FAILURES_FORGIVEN = 5


class _Pair(NamedTuple):
    move: Floats
    change: Floats  # the gradient before the move, less the one after
    curvature: float  # their product


class Lbfgs:
    def __init__(self, space: Space, parameter_count: int) -> None:
        self._space = space
        self._pairs: deque[_Pair] = deque(maxlen=int(np.clip(_MEMORY_PARAMETERS // parameter_count, 2, _MEMORY)))
        self._rates: deque[float] = deque([1.0], maxlen=_MEMORY)
        self._stretch = 1.0  # of the next step
        self._failures = 0  # of the latest proposals, in a row

    @property
    def slowest_rate(self) -> float:
        """The least share of the way to the optimum that an EM step covers, in any direction lately tried."""
        return min(self._rates)

    def observe(self, before: Step, after: Step, was_proposed: bool, has_risen: bool) -> None:
        """Along a move, EM's rate is the observed curvature over the curvature that complete data would give."""
        old, new = self._find_slope(before), self._find_slope(after)
        move = (new.position - old.position) * (new.information > 0)
        change = old.gradient - new.gradient
        curvature = _dot(move, change)
        complete_curvature = _dot(move * move, (old.information + new.information) / 2)
        if complete_curvature > 0:
            self._rates.append(abs(curvature) / complete_curvature)
        if curvature > 0:
            self._pairs.append(_Pair(move, change, curvature))
        else:  # Near a saddle, what was learned misleads, and ever longer steps get away soonest.
            self._pairs.clear()
        if was_proposed:
            self._failures = 0 if has_risen else self._failures + 1
        if not has_risen:
            self._stretch = min(self._stretch, 1.0) / 2
        elif self._failures < _FAILURES_FORGIVEN:  # Or each plain step would restore the very length that has failed.
            self._stretch = min(2 * self._stretch, 1.0 if self._pairs else _MOST_STRETCH)

    def propose(self, step: Step) -> Parameters:
        """The parameters that the quasi-Newton direction leads to."""
        slope = self._find_slope(step)
        return self._space.move_to(slope.position + self._stretch * self._find_direction(slope), slope, step.update)

    def forget(self) -> None:
        """Free the memory that only further steps would need."""
        self._pairs.clear()

    def _find_direction(self, slope: Slope) -> Floats:
        """The two-loop recursion: the gradient, times the estimate of the inverse Hessian."""
        can_move = slope.information > _LEAST_INFORMATION
        inverse = np.divide(1, slope.information, out=np.zeros_like(slope.information), where=can_move)
        direction = slope.gradient.copy()
        shares = []
        for pair in reversed(self._pairs):
            shares.append(_dot(pair.move, direction) / pair.curvature)
            direction -= shares[-1] * pair.change
        direction *= inverse
        if self._pairs and (size := _dot(self._pairs[-1].change ** 2, inverse)) > 0:
            direction *= min(max(self._pairs[-1].curvature / size, 1.0), _MOST_SCALE)
        for pair, share in zip(self._pairs, reversed(shares), strict=True):
            direction += (share - _dot(pair.change, direction) / pair.curvature) * pair.move
        return direction

    def _find_slope(self, step: Step) -> Slope:
        return self._space.find_slope(step.parameters, step.statistics, step.update)


def _dot(left: Floats, right: Floats) -> float:
    return float((left * right).sum())  # Not BLAS, whose idle threads would spin on the kernel's cores.
