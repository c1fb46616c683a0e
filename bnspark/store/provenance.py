"""What a model has taken in, so that `update` counts no case twice and leaves none out."""

import posixpath
from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator

from bnspark.errors import InputError
from bnspark.network import Network
from bnspark.store.stamps import Stamp


class Provenance(BaseModel):
    """The `intake` of a model.json. The sums are faded with the counts."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False)

    weight: float = 0  # of all cases, before sampling weights are rescaled
    squared_weight: float = 0
    whole: dict[str, float] = {}  # by variable: how much of its counts was observed, and not inferred
    cases: float = 0  # how many cases `missing` was counted over
    missing: dict[str, float] = {}  # by variable: the cases without a value
    has_untallied: bool = False  # whether the counts hold cases that `missing` was not counted over
    files: dict[str, str] = {}  # name: stamp
    expired: dict[str, str] = {}  # likewise, of files that have since gone
    root: str | None = None  # where the last cases were found, if they were files
    grows: bool = False  # whether files of several batches lay there together
    has_unfiled: bool = False  # whether some cases came from no file, as those of a table in memory
    where: str | None = None  # the condition of the fit
    conditions: list[str] = []  # all that files were read under, in the order of the stamps' bits
    batches: list[str] = []
    queries: list[str] = []  # digests of how rows were chosen from files, where no stamp tells
    before: dict[str, Any] | None = None  # in a model that has not converged: the last one that had

    @field_validator("files", "expired")
    @classmethod
    def _check_stamps(cls, files: dict[str, str]) -> dict[str, str]:
        for text in files.values():
            Stamp.parse(text).size  # noqa: B018
        return files

    @staticmethod
    def of(network: Network) -> "Provenance":
        try:
            stored = Provenance.model_validate(network.intake)
        except ValidationError as error:
            raise InputError(f"the model's intake is damaged at {error.errors()[0]['loc'][0]}.") from None
        run = network.run
        if stored.cases or not run:
            return stored
        # The intake has no tallies, so they are taken from the record of the last run.
        is_updated = "updates" in run
        from_run = {
            "cases": run.get("cases", 0),
            "missing": run.get("missing", {}),
            "has_untallied": is_updated,
            "has_unfiled": not (stored.files or stored.expired),
            "where": None if is_updated else run.get("settings", {}).get("where"),
        }
        return stored.model_copy(update=from_run)

    def with_query(self, query: str | None) -> "Provenance":
        if query is None or query in self.queries:
            return self
        return self.model_copy(update={"queries": [*self.queries, query]})

    def with_frame(self, input_files: Collection[str]) -> "Provenance":
        """Record cases that were not given as files. It is not known which rows of their input files they were."""
        if not input_files:
            return self.model_copy(update={"root": None, "has_unfiled": True})
        unknown = [name for name in input_files if name not in self.files or Stamp.parse(self.files[name]).taken]
        files = self.files | dict.fromkeys(unknown, str(Stamp("")))
        root = "/".join(posixpath.commonprefix([name.split("/")[:-1] for name in input_files]))
        return self.model_copy(update={"files": files, "root": root})
