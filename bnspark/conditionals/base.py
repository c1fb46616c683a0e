"""What EM asks of a model, and what a kind of conditional distribution provides."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from bnspark.arrays import Flags, Floats
from bnspark.conditionals.prior import Prior
from bnspark.network import Network, Variable

Parameters = Floats
Cells = Floats
Statistics = Floats


class Slope(NamedTuple):
    """The objective near one point, in coordinates that suit a quasi-Newton step. Each has one for each parameter."""

    position: Floats
    gradient: Floats
    information: Floats  # of complete data, so that EM's step is gradient / information; zero where nothing can move


class Space(Protocol):
    """All that the optimiser knows of a model. The methods with a body suit parameters that have no bounds."""

    always_rises: bool = True  # whether the M-step is a maximum, so that it cannot lower the objective

    def m_step(self, statistics: Statistics, current: Parameters) -> Parameters:
        """The parameters that are best for these statistics. An M-step that iterates may start from `current`."""

    def log_prior(self, parameters: Parameters) -> float:
        """Up to a constant. The M-step raises the sum of this and the log-likelihood."""

    def weigh_changes(self, statistics: Statistics, parameters: Parameters) -> Floats:
        """What a change in each parameter is multiplied by before it is held to the tolerance."""
        return np.ones_like(parameters)

    def find_heights(self, parameters: Parameters) -> Floats:
        """How far each parameter is above a lower bound near which EM creeps."""
        return np.full_like(parameters, np.inf)

    def lift(self, update: Parameters, is_growing: Flags) -> Parameters | None:
        """The update, with growing parameters raised clear of such a bound. None if none is that near it."""
        return None

    def find_slope(self, parameters: Parameters, statistics: Statistics, update: Parameters) -> Slope:
        """`update` is the M-step's from these parameters."""
        return Slope(parameters, update - parameters, np.ones_like(parameters))

    def move_to(self, position: Floats, slope: Slope, update: Parameters) -> Parameters:
        """Valid parameters, at or near a position in the slope's coordinates."""
        return position


class Conditional(Space, Protocol):
    """One kind of distribution. An instance serves all the variables of that kind, so that its work is vectorised.

    Its cells and statistics are those of its own variables, in their order.
    """

    parameter_count: int

    def __init__(self, network: Network, variables: Sequence[Variable], prior: Prior) -> None:
        """`prior` is that of these variables' cells."""

    @classmethod
    def suits(cls, variable: Variable) -> bool:
        """Whether the variable is of this kind."""

    @staticmethod
    def count_free_parameters(network: Network, variable: Variable) -> int:
        """For BIC and AIC."""

    def to_cells(self, parameters: Parameters) -> Cells: ...

    def from_cells(self, cells: Cells) -> Parameters:
        """Parameters whose cells are near these. EM's starts are chosen as cells."""

    def write(self, parameters: Parameters, counts: Statistics) -> list[Variable]:
        """Its variables as a model holds them, each with its `table` and `counts`."""
