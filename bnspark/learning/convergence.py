"""The stopping rule of EM.

A small step does not show that the optimum is near. Close to it, EM covers a fixed share of the remaining way in each
step: its *rate*, which is one less the fraction of missing information (Dempster, Laird and Rubin, 1977). So

    distance to the optimum = size of the step / rate.
"""

from collections.abc import Sequence

import numpy as np

from bnspark.arrays import Flags
from bnspark.conditionals.base import Parameters, Space
from bnspark.learning.steps import Step

ROUNDING = 1e-14  # Of the objective, relative; and of a parameter.
SLOWEST_RATE = 1e-4  # Slower directions are ridges, on which no point is better than another.

_STEPS_IN_A_ROW = 3  # That must look converged.
_STALL_PASSES = 20
_STALL_GAIN = 0.02


class StoppingRule:
    def __init__(self, space: Space, tolerance: float, stops_on_a_ridge: bool) -> None:
        self._space = space
        self._tolerance = tolerance
        self._stops_on_a_ridge = stops_on_a_ridge
        self._steps_near = 0
        self.distance = np.inf  # the estimate of how far any parameter still is from the optimum

    @property
    def is_met(self) -> bool:
        return self._steps_near >= _STEPS_IN_A_ROW

    def judge(self, step: Step, proposal: Parameters, slowest_rate: float, trace: Sequence[float]) -> Flags:
        """Take in a step. Return which parameters alone keep it from looking converged, by creeping up from a bound."""
        weights = self._space.weigh_changes(step.statistics, step.parameters)
        change = (step.update - step.parameters) * weights
        largest = np.abs(change).max()
        is_certain = largest <= max(self._tolerance * SLOWEST_RATE, ROUNDING)  # Near enough at any rate.
        proposed = np.abs((proposal - step.parameters) * weights).max()
        self.distance = 0.0 if is_certain else max(largest / max(slowest_rate, SLOWEST_RATE), proposed)

        # Along a curved ridge only the prior pulls, and with many cases its optimum is millions of steps away.
        is_on_a_ridge = slowest_rate < SLOWEST_RATE and largest <= self._tolerance / 10
        has_stalled = self._stops_on_a_ridge and is_on_a_ridge and find_gain(trace, _STALL_PASSES) < _STALL_GAIN
        is_near = self.distance <= self._tolerance or has_stalled

        # A tiny probability that still grows moves too little to show in the distance, however far it has to go.
        is_growing: Flags = change > max(10 * self._tolerance, 1e-9) * self._space.find_heights(step.parameters)
        if is_near and not is_growing.any():
            self._steps_near += _STEPS_IN_A_ROW if is_certain else 1
        else:
            self._steps_near = 0
        return is_growing & is_near


def find_gain(trace: Sequence[float], passes: int) -> float:
    """Of the objective, over so many of the latest passes."""
    return trace[-1] - trace[-1 - passes] if len(trace) > passes else np.inf
