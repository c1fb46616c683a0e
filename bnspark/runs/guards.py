"""The safety checks that keep the earlier model when a feed goes wrong."""

from collections.abc import Collection
from dataclasses import dataclass

from bnspark.errors import RefusedError
from bnspark.evaluation.drift import find_drift
from bnspark.network import Network
from bnspark.records import RunRecord
from bnspark.reporting.text import movement
from bnspark.wording import counted, quoted

_MOVES_RECORDED = 10


@dataclass(frozen=True)
class Guards:
    min_cases: int = 0
    max_drift: float | None = None

    def check_cases(self, cases: float) -> None:
        if cases < self.min_cases:
            raise RefusedError(
                f"the input holds {counted(cases, 'case')} with any value, and --min-cases is "
                f"{self.min_cases:,}. No model was written. Check the feed."
            )

    def check_drift(self, before: Network, after: Network, hidden: Collection[str], record: RunRecord) -> None:
        """The drift goes into `record` first, so that a refused run has it too."""
        record["drift"] = find_drift(before, after, hidden)[:_MOVES_RECORDED]
        if self.max_drift is None or not record["drift"]:
            return
        largest = record["drift"][0]
        if largest["drift"] > self.max_drift:
            raise RefusedError(
                f"the table of {quoted(largest['variable'])} moved by {largest['drift']:.3g}, and --max-drift is "
                f"{self.max_drift:g}: {movement(largest)}.\n"
                "The earlier model stays. Check the feed or, if the change is real, raise --max-drift."
            )
