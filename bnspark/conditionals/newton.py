"""Newton's method, for the concave likelihoods that the M-steps of forms maximise."""

from collections.abc import Callable

import numpy as np

from bnspark.arrays import Floats

_MOST_STEPS = 200
_MOST_HALVINGS = 40
_SETTLED = 1e-10
_ROUNDING = 1e-14


def maximise(score: Callable[[Floats], float], find_step: Callable[[Floats], Floats], start: Floats) -> Floats:
    """A step is halved until it does not lower the score."""
    point = start
    best = score(point)
    for _ in range(_MOST_STEPS):
        step = find_step(point)
        for _ in range(_MOST_HALVINGS):
            reached = score(point + step)
            if reached >= best - _ROUNDING * abs(best):
                break
            step = step / 2
        else:
            return point
        has_stalled = reached - best <= _ROUNDING * abs(reached)
        point = point + step
        best = reached
        if has_stalled or np.abs(step).max(initial=0) < _SETTLED:
            break
    return point
