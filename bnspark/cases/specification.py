"""What is to be learned, or applied to cases: a network with all that the user has said of its variables."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.records import FreedZero
from bnspark.sources.names import NUMBER


@dataclass(frozen=True)
class Specification:
    network: Network
    settings: Settings
    numbered: tuple[str, ...] = ()  # hidden variables whose states are only numbers
    bin_counts: Mapping[str, int] = field(default_factory=dict)  # of variables whose cuts are to come from the cases
    growing: tuple[str, ...] = ()  # the variables that have states, and to which the cases may add more
    freed: tuple[FreedZero, ...] = ()  # the zeros that the cases have contradicted
    common_bins: int | None = None  # of every undecided variable that turns out to hold measurements
    segment: str | None = None  # a variable that becomes a parent of all others, once its states are known

    @property
    def undecided(self) -> list[str]:
        """The variables that have no states, and of which no option says how their values become states."""
        settings = self.settings
        named_nulls = (name for name, state in settings.null_states.items() if not re.fullmatch(NUMBER, state))
        decided = {*self.bin_counts, *settings.top, *settings.map, *settings.unread, *named_nulls, self.segment}
        return [variable.name for variable in self.network if not variable.states and variable.name not in decided]

    def with_network(self, network: Network) -> "Specification":
        return replace(self, network=network)

    def with_settings(self, **changes: Any) -> "Specification":
        return replace(self, settings=self.settings.model_copy(update=changes))


@dataclass(frozen=True)
class ReadSpec:
    """What the user has said of these cases alone."""

    absent_is_missing: bool = False
    frequency_weight: str | None = None
    sampling_weight: str | None = None
    is_preview: bool = False  # Then no value is refused, and the states that are seen are noted.
