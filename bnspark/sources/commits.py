"""Files that lie in a table and are no part of it: uncommitted, superseded, or seen again through a link."""

import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache, partial
from itertools import chain
from urllib.parse import unquote

from pyarrow.fs import FileSelector, FileSystem

from bnspark.errors import InputError
from bnspark.sources.files import for_each_file
from bnspark.sources.source import exists_in, folders_above

SINK_LOG = "_spark_metadata"

_ACID = re.compile(r"/(?:base|(?:delete_)?delta)_(?:[0-9]{7}(?:_v?[0-9]+)*/|[0-9_v]+/bucket_[0-9])")
_SINK_BATCH = re.compile(r"([0-9]+)(\.compact)?")
_TRANSACTION = re.compile("-tid-([0-9]+)-")


def refuse_acid_table(root: str, paths: Sequence[str]) -> None:
    """Only Hive's metastore knows which of such a table's writes count."""
    for path in paths:
        if match := _ACID.search(path, len(root)):
            raise InputError(
                f"{path[: match.start()]} is a Hive ACID table: its base_ and delta_ folders hold deleted and "
                "superseded rows too. Export the table from Hive, or pass a DataFrame from a connector that reads it."
            )


def find_uncommitted(filesystem: FileSystem, root: str, paths: Sequence[str]) -> set[str]:
    """The files that a streaming sink's log above them, or Databricks' markers beside them, do not commit."""
    by_folder = defaultdict(list)
    for path in paths:
        if path != root or _TRANSACTION.search(path):  # One file is not worth listing what may be a vast folder.
            by_folder[posixpath.dirname(path)].append(path)
    unmarked = for_each_file(
        filesystem, lambda folder: _find_unmarked(filesystem, folder, by_folder[folder]), list(by_folder)
    )
    uncommitted = set(chain.from_iterable(unmarked))
    logs = [f"{folder}/{SINK_LOG}" for folder in folders_above(paths)]
    for log, exists in zip(logs, for_each_file(filesystem, partial(exists_in, filesystem), logs), strict=True):
        if exists:
            committed = _read_sink_log(filesystem, log)
            sink = log.removesuffix(SINK_LOG)
            in_sink = [path for path in paths if path.startswith(sink)]
            uncommitted |= {path for path in in_sink if posixpath.basename(path) not in committed}
    return uncommitted


def find_aliases(root: str, paths: Sequence[str]) -> set[str]:
    """The local paths that lead, by a symbolic link, to a file that is listed under its own."""
    by_target = defaultdict(list)
    real_folder = cache(os.path.realpath)
    for path in paths:
        folder, name = posixpath.split(path)
        target = os.path.realpath(path) if os.path.islink(path) else posixpath.join(real_folder(folder), name)  # noqa: PTH114
        by_target[target].append(path)
    real_root = os.path.realpath(root or "/").rstrip("/")
    aliases = set()
    for target, ways in by_target.items():
        if len(ways) > 1:
            links = [path for path in ways if real_root + path[len(root.rstrip("/")) :] != target]
            if len(links) == len(ways):  # Their folders may give the cases different values.
                raise InputError(f"{ways[0]} and {ways[1]} are links to one file. Choose one of them with a glob.")
            aliases.update(links)
    return aliases


def _read_sink_log(filesystem: FileSystem, log: str) -> set[str]:
    """The names of the committed files. They are unique, and unlike their paths they stay when the sink moves."""
    matches = map(_SINK_BATCH.fullmatch, _list_names(filesystem, log))
    batches = {int(match[1]): match[0] for match in matches if match}
    first = max((number for number, name in batches.items() if name.endswith(".compact")), default=0)
    names = set()
    for path in (f"{log}/{name}" for number, name in batches.items() if number >= first):
        try:
            _version, *lines = _read(filesystem, path).splitlines()
            entries = [json.loads(line) for line in lines if line]
            names |= {
                unquote(posixpath.basename(entry["path"])) for entry in entries if entry.get("action") != "delete"
            }
        except (ValueError, KeyError, TypeError, AttributeError):
            raise _explain_damage(path) from None
    return names


def _find_unmarked(filesystem: FileSystem, folder: str, paths: Collection[str]) -> list[str]:
    """A transaction leaves _started_N, files with "-tid-N-" in their names, and then _committed_N, which lists them."""
    markers = {name for name in _list_names(filesystem, folder) if name.startswith(("_started_", "_committed_"))}
    added: set[str] = set()
    removed: set[str] = set()
    for path in (f"{folder}/{name}" for name in markers if name.startswith("_committed_")):
        try:
            commit = json.loads(_read(filesystem, path))
            added.update(commit.get("added", ()))
            removed.update(commit.get("removed", ()))
        except (ValueError, TypeError, AttributeError):
            raise _explain_damage(path) from None

    def is_committed(name: str) -> bool:
        transaction = _TRANSACTION.search(name)
        is_marked = transaction is not None and not markers.isdisjoint(
            {f"_started_{transaction[1]}", f"_committed_{transaction[1]}"}
        )
        return name not in removed and (name in added or not is_marked)

    return [path for path in paths if not is_committed(posixpath.basename(path))]


def _list_names(filesystem: FileSystem, folder: str) -> list[str]:
    try:
        return [info.base_name for info in filesystem.get_file_info(FileSelector(folder))]
    except OSError:  # We may read a file in a folder that we may not list.
        return []


def _read(filesystem: FileSystem, path: str) -> bytes:
    try:
        with filesystem.open_input_file(path) as file:
            return file.read()  # type: ignore[no-any-return]
    except OSError:
        raise _explain_damage(path) from None


def _explain_damage(path: str) -> InputError:
    return InputError(
        f"{path} says which files are committed, and cannot be read. If a job is writing it, try again. "
        "Otherwise pass a DataFrame of the table."
    )
