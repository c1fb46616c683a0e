"""What passes between the E-step, the M-step and the loop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats
from bnspark.conditionals.base import Parameters, Statistics


class Pass(NamedTuple):
    """One pass over the data, which serves several sets of parameters at once."""

    number: int  # from 1
    sweeps: int | None = None  # of a sampler, if they are not to be its usual number
    is_trial: bool = False  # Then a sampler that finds no possible state gives a likelihood of zero, and no error.


class Expectation(NamedTuple):
    """What the E-step gives for one set of parameters."""

    parameters: Parameters
    statistics: Statistics  # the expected sufficient statistics
    log_likelihood: float  # of the observed values, without any that are sampled
    memory: Floats = np.zeros(0)  # [variable]: what sampled chains remember of their starts, in units of chance


class Step(NamedTuple):
    """One point on EM's way, with what its E-step and M-step tell."""

    parameters: Parameters
    statistics: Statistics
    objective: float  # the log-likelihood plus the log prior
    update: Parameters  # where plain EM goes next


EStep = Callable[[Floats, Pass], list[Expectation]]  # It takes parameters as [set, parameter].
Progress = Callable[[int, float | None, float], None]  # passes, the best objective if known, its estimated distance


def report_nothing(passes: int, objective: float | None, distance: float) -> None:
    """The `Progress` of a fit that nobody watches."""


class ImpossibleStartError(Exception):
    """Under these parameters the data has probability zero."""

    def __init__(self, parameters: Parameters) -> None:
        super().__init__()
        self.parameters = parameters
