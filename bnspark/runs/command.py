"""What a run that writes a model is asked to do, and the fingerprint by which the same command is known again."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bnspark import uris
from bnspark.formats.document import to_document
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.options.parsing import Options
from bnspark.runs.engines import Access
from bnspark.runs.guards import Guards
from bnspark.sources.listing import digest
from bnspark.store.output import Output

WAYS = ("engine", "scan", "iterate")
_NOT_OF_THE_MODEL = {"out", "overwrite", "max_iter", "scratch", "min_cases", "max_drift", *WAYS}


@dataclass(frozen=True)
class Command:
    cases: Any
    network: Network | None  # that it starts from
    settings: Settings
    options: Options  # as they go into the record and the fingerprint
    access: Access
    guards: Guards
    overwrite: bool
    is_dry_run: bool = False
    is_in_place: bool = False  # whether it updates the very model that it will replace
    batch_id: str | None = None

    def fingerprint(self, cases: object, has_early_defaults: bool = False) -> str:
        """Equal for two runs that would learn the same model. `cases` is whatever identifies them.

        The early defaults are those of release 0.1.0: plain tables, and a virtual count of 1 even in their zeros.
        """
        # Options at their defaults are left out, so that a release which adds one still finds its checkpoints.
        options = self.options.model_dump(exclude=_NOT_OF_THE_MODEL, exclude_defaults=True)
        network = self.network
        if network and has_early_defaults:
            network = network.with_plain_tables()
        described = [to_document(network) if network else None, options, self.settings.estimate, cases]
        return digest(json.dumps(described if has_early_defaults else [*described, "learned prior"], sort_keys=True))


def open_output(cases: Any, given: Mapping[str, Any]) -> Output:
    """It takes the options before they are checked, so that a run which they make fail is recorded too."""
    folder = None if given.get("dry_run") else uris.file_of(given.get("out"))
    return Output(folder, uris.files_of(cases))
