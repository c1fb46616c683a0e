"""The `settings` of a model: how its cases were read and its tables learned. Every later command applies them."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from bnspark.errors import InputError
from bnspark.network import Network

Estimate = Literal["smoothed", "mode", "ml"]


class BinMoments(BaseModel):
    """Of the numbers in one bin. A bin with too few cases has a mean and a variance that give none of them away."""

    model_config = ConfigDict(defer_build=True, frozen=True, allow_inf_nan=False)

    cases: float
    mean: float
    variance: float


class Settings(BaseModel):
    model_config = ConfigDict(defer_build=True, frozen=True)

    estimate: Estimate = "smoothed"
    textbook: bool = False
    hidden: list[str] = []
    fixed: list[str] = []
    missing: list[str] | None = None  # the markers of all variables; None for the default ones
    missing_by_variable: dict[str, list[str]] = {}
    columns: dict[str, str] = {}
    map: dict[str, dict[str, str]] = {}
    top: dict[str, int] = {}  # by variable: how many values it keeps as states; all the rest are the state "other"
    null_states: dict[str, str] = {}  # by variable: the state that a missing value is
    indicators: dict[str, str] = {}  # by variable: the one that says whether it is missing
    frequency_weight: str | None = None  # the columns that the model's cases were weighted by
    sampling_weight: str | None = None
    inferred: list[str] = []  # the variables whose states came from the data; all others have them for good
    types: dict[str, str] = {}  # by variable: the Arrow type that its column had in the fit, unless that was text
    unknown: Literal["error", "missing"] = "error"  # how a value that fits no state was taken
    bin_moments: dict[str, list[BinMoments]] = {}  # by binned variable: one for each state
    learned_priors: list[str] = []  # the variables whose `prior` came from the cases, and is learned again with them

    @staticmethod
    def of(network: Network) -> "Settings":
        try:
            return Settings.model_validate(network.settings)
        except ValidationError as error:
            raise InputError(f"the network's settings are damaged at {error.errors()[0]['loc'][0]}.") from None

    @property
    def unread(self) -> set[str]:
        """The variables that have no column."""
        return {*self.hidden, *self.indicators.values()}

    def find_columns(self, network: Network) -> dict[str, str]:
        """The column of each variable that has one."""
        unread = self.unread
        return {name: self.columns.get(name, name) for name in network.names if name not in unread}
