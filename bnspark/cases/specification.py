"""What is to be learned, or applied to cases: a network with all that the user has said of its variables."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.records import FreedZero


@dataclass(frozen=True)
class Specification:
    network: Network
    settings: Settings
    numbered: tuple[str, ...] = ()  # hidden variables whose states are only numbers
    bin_counts: Mapping[str, int] = field(default_factory=dict)  # of variables whose cuts are to come from the cases
    gains_states: bool = False  # whether the cases may add to states that came from earlier ones
    freed: tuple[FreedZero, ...] = ()  # the zeros that the cases have contradicted

    def with_network(self, network: Network) -> "Specification":
        return replace(self, network=network)

    def with_settings(self, **changes: Any) -> "Specification":
        return replace(self, settings=self.settings.model_copy(update=changes))


@dataclass(frozen=True)
class ReadSpec:
    """What the user has said of these cases alone."""

    unknown_is_missing: bool = False
    absent_is_missing: bool = False
    frequency_weight: str | None = None
    sampling_weight: str | None = None
    is_preview: bool = False  # Then no value is refused, and the states that are seen are noted.
