"""The record of which files in a folder `predict` or `sample` has written."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, ValidationError

from bnspark import uris

Command = Literal["predict", "sample"]

SUCCESS_FILE = "_SUCCESS"
# It is there while files are replaced. It has a Parquet name but is not Parquet, so that every reader fails on it.
INCOMPLETE_FILE = "part-INCOMPLETE-run-bnspark-again.parquet"

_SIGNATURE = b"Written by bnspark.\n"  # All that version 0.1 put in _SUCCESS.
_UNLISTED_PREDICTIONS = re.compile(r"part-[0-9]{5,}-[0-9]{4,}-[0-9a-f]{32}\.parquet")


class Manifest(BaseModel):
    model_config = ConfigDict(defer_build=True)

    written_by: Literal["bnspark"]
    command: Command
    files: list[str]

    def encode(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"


def read_manifests(folder: uris.Location, names: Collection[str]) -> dict[str, Manifest]:
    """The manifests among a folder's files, by name. Another program's _SUCCESS is passed over."""
    manifests = {}
    for name in (SUCCESS_FILE, INCOMPLETE_FILE):
        if name not in names:
            continue
        data = uris.read_bytes(uris.child(folder, name))
        with suppress(ValidationError):
            manifests[name] = (
                _infer_manifest(folder, names) if data == _SIGNATURE else Manifest.model_validate_json(data)
            )
    return manifests


def _infer_manifest(folder: uris.Location, names: Collection[str]) -> Manifest:
    """Work out the manifest of a folder that is signed but lists nothing, from the names of its files."""
    if predictions := sorted(filter(_UNLISTED_PREDICTIONS.fullmatch, names)):
        return Manifest(written_by="bnspark", command="predict", files=predictions)
    numbered = dict(_list_numbered_files(folder, names))
    is_empty = [sum(groups) for groups in numbered.values()] == [0]  # Only predictions can have no rows.
    return Manifest(written_by="bnspark", command="predict" if is_empty else "sample", files=list(numbered))


def _list_numbered_files(folder: uris.Location, names: Collection[str]) -> Iterator[tuple[str, list[int]]]:
    """A sample's files, with their row groups' sizes. They count from 0, and all but the last have two full groups."""
    for number in count():
        name = f"part-{number:05d}.parquet"
        if name not in names:
            return
        filesystem, path = uris.resolve(uris.child(folder, name))
        try:
            footer = pq.read_metadata(path, filesystem=filesystem)
        except (OSError, pa.ArrowException):
            return
        groups = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
        yield name, groups
        if len(groups) != 2 or groups[0] != groups[1]:
            return
