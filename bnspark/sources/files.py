"""Files of cases that pyarrow reads, whichever engine has listed them."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.fs import FileSystem

from bnspark.engine import Declared, Header, Selection
from bnspark.errors import InputError, NoCasesError
from bnspark.sources.batches import coalesced, positional
from bnspark.sources.readers import Footer, Reader
from bnspark.sources.types import kind_of

Found = TypeVar("Found")

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TASK_CELLS = 2_000_000_000  # About half a minute of work: long enough to merge well, short enough to retry.
REMOTE_THREADS = 32


class File(NamedTuple):
    path: str
    header: int
    partition: dict[str, str | None]  # the values that its `name=value` folders give, as text
    group_rows: Sequence[int]  # rows by row group; empty where only Spark can open the file


class Piece(NamedTuple):
    """Row groups of one file."""

    file: File
    groups: list[int]


@dataclass(frozen=True)
class Dataset:
    files: Sequence[File]
    headers: Sequence[Header]


def describe(root: str, paths: Sequence[str], footers: Sequence[Footer]) -> Dataset:
    """Group files by their columns. A partition folder's value comes before a column of the same name."""
    headers: dict[Header, tuple[int, str]] = {}
    files, last, number = [], None, 0
    for path, footer in zip(paths, footers, strict=True):
        if not footer.schema.names:  # An empty text file.
            continue
        partition = partition_values(root, path)
        if (footer._replace(group_rows=()), list(partition)) != last:
            stored = [(field.name, field.type) for field in footer.schema if field.name not in partition]
            columns = (*stored, *((name, pa.string()) for name in partition))
            said = dict(zip(footer.schema.names, footer.declared, strict=False))
            declared = tuple(said.get(name, Declared()) for name, _ in columns) if said else ()
            header = Header("", columns, footer.weight, footer.has_findings, footer.is_text, declared)
            number, _ = headers.setdefault(header, (len(headers), path))
            last = footer._replace(group_rows=()), list(partition)
        files.append(File(path, number, partition, footer.group_rows))
    if not files:
        raise no_files(root, exists=True)
    return Dataset(files, [header._replace(place=path) for header, (_, path) in headers.items()])


def open_dataset(filesystem: FileSystem, reader: Reader, root: str, paths: Sequence[str]) -> Dataset:
    """Read the footers of the files found under `root`, the path given up to its first wildcard."""
    return describe(root, paths, for_each_file(filesystem, lambda path: reader.footer(filesystem, path), paths))


def for_each_file(filesystem: FileSystem, function: Callable[[str], Found], paths: Sequence[str]) -> list[Found]:
    """Many at a time, where each means a wait for the network."""
    with ThreadPoolExecutor(REMOTE_THREADS) as pool:
        return list(map(function, paths) if filesystem.type_name == "local" else pool.map(function, paths))


def share_out(dataset: Dataset, columns: int, cores: int) -> list[list[Piece]]:
    """Cut the row groups into tasks of about equal rows, enough of them to keep the cores busy."""
    groups = [(file, group, rows) for file in dataset.files for group, rows in enumerate(file.group_rows) if rows]
    total = sum(rows for _, _, rows in groups)
    tasks: list[list[tuple[File, int]]] = [[] for _ in range(cores * (1 + total * columns // (cores * _TASK_CELLS)))]
    for (file, group, rows), end in zip(groups, accumulate(rows for _, _, rows in groups), strict=True):
        tasks[(2 * end - rows) * len(tasks) // (2 * total)].append((file, group))
    return [
        [Piece(file, [group for _, group in run]) for file, run in groupby(task, key=lambda pair: pair[0])]
        for task in tasks
        if task
    ]


def read(
    filesystem: FileSystem, reader: Reader, headers: Sequence[Header], selection: Selection, pieces: Sequence[Piece]
) -> Iterator[pa.RecordBatch]:
    """The selected columns of some pieces."""

    def batches(file: File, groups: list[int]) -> Iterator[pa.RecordBatch]:
        header, places = headers[file.header], selection[file.header]
        names = [None if place is None else header.columns[place][0] for place in places]
        for batch in reader.read(filesystem, file.path, groups, stored_columns(file, header, places)):
            found = dict(zip(batch.schema.names, batch.columns, strict=True))
            for name in file.partition.keys() & names:
                found[name] = pa.repeat(pa.scalar(file.partition[name], pa.string()), batch.num_rows)
            yield positional([found.get(name) for name in names], batch.num_rows)

    return coalesced(batch for piece in pieces for batch in batches(*piece))


def stored_columns(file: File, header: Header, places: Sequence[int | None]) -> dict[str, pa.DataType]:
    """Those of the selected columns that must be read from inside the file."""
    chosen = dict(header.columns[place] for place in places if place is not None)
    return {name: type_ for name, type_ in chosen.items() if name not in file.partition and kind_of(type_) != "nulls"}


def holds_rows(filesystem: FileSystem, reader: Reader, path: str) -> bool:
    footer = reader.footer(filesystem, path)
    if not (footer.is_text and footer.schema.names):  # The rows of a text file are an estimate.
        return bool(footer.schema.names) and any(footer.group_rows)
    batches = reader.read(filesystem, path, [0], {footer.schema.names[0]: pa.string()})
    return any(batch.num_rows for batch in batches)


def no_files(pattern: str, exists: bool) -> InputError:
    return NoCasesError(f"{pattern} holds no cases.") if exists else InputError(f"{pattern} does not exist.")


def partition_values(root: str, path: str) -> dict[str, str | None]:
    folders = posixpath.dirname(path).split("/")[root.rstrip("/").count("/") + 1 :]
    pairs = (folder.split("=", 1) for folder in folders if re.match("[^=]+=", folder))
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in pairs}
