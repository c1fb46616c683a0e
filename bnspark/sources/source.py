"""How the user said that cases are to be read, and the format that files then have."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from pyarrow.fs import FileSelector, FileSystem, FileType

from bnspark.engine import Inventory
from bnspark.errors import InputError
from bnspark.sources.labelled import Labelled
from bnspark.sources.readers import Orc, Parquet, Reader

_EXTENSIONS = {
    **dict.fromkeys(["csv", "tsv", "txt", "dat", "data", "cas"], "csv"),
    **dict.fromkeys(["json", "jsonl", "ndjson"], "json"),
    "orc": "orc",
    **dict.fromkeys(["sav", "zsav"], "spss"),
    "dta": "stata",
    **dict.fromkeys(["sas7bdat", "xpt"], "sas"),
    **dict.fromkeys(["xlsx", "xlsm", "xlsb", "xls", "ods"], "xlsx"),
}
NOT_FOR_SPARK = ("csv", "spss", "stata", "sas", "xlsx")  # The formats that only Python decodes.
# A glob that shows a folder to be such a table, and what Spark needs to read it.
_TABLES = {
    "delta": ("_delta_log", "io.delta:delta-spark"),
    "iceberg": ("metadata/*.metadata.json*", "org.apache.iceberg:iceberg-spark-runtime"),
    "hudi": (".hoodie", "org.apache.hudi:hudi-spark-bundle"),
}

# Given the files, and a test of whether one holds any case: those to read, each with any condition in place of `where`.
Choice = Callable[[Inventory, Callable[[str], bool]], Mapping[str, str | None]]


@dataclass(frozen=True)
class Source:
    wanted: Mapping[str, Sequence[str]]  # the columns that will be asked for, each with its missing-value markers
    format: str | None = None
    separator: str | None = None
    sheet: str | None = None
    paths: Sequence[str] = ()  # of files, folders or globs, where Spark is to read them
    table: str | None = None
    read_options: Mapping[str, str] = field(default_factory=dict)
    where: str | None = None
    unread: Choice | None = None
    passes_through: bool = False  # whether the columns that are not wanted are read too

    @property
    def is_plain_files(self) -> bool:
        """Whether pyarrow can do the reading, if the files turn out to be of a format that it knows."""
        is_known = self.format in (None, "parquet", "orc", *NOT_FOR_SPARK)
        return is_known and not self.table and not self.read_options

    def format_of(self, paths: Sequence[str]) -> str:
        """The format given, or that of the extensions. Parquet files need none."""
        if self.format:
            return self.format
        found = {
            _EXTENSIONS.get(path.lower().removesuffix(".gz").rpartition(".")[2], "parquet"): path for path in paths
        }
        if len(found) > 1:
            raise InputError(f"the cases mix formats: {' and '.join(found.values())}. Choose some with a glob.")
        return next(iter(found))

    def reader(self, kind: str) -> Reader:
        if self.sheet is not None and kind != "xlsx":
            raise InputError("--sheet applies only to Excel files. Drop it.")
        if kind in ("csv", "xlsx"):
            from bnspark.sources.delimited import Delimited
            from bnspark.sources.excel import Excel

            text_reader = Delimited(self.separator, list(self.wanted), self.passes_through)
            return text_reader if kind == "csv" else Excel(self.sheet, text_reader)
        if kind in NOT_FOR_SPARK:
            return Labelled(kind)
        return Orc() if kind == "orc" else Parquet()


class TableFolderError(InputError):
    def __init__(self, folder: str, kind: str) -> None:
        super().__init__(
            f"the {kind.title()} table {folder} has files that hold deleted and superseded rows too. Give "
            f"that folder itself as the cases, to a Spark session that has its connector. {connector_advice(kind)}"
        )
        self.folder, self.kind = folder, kind


def connector_advice(kind: str) -> str:
    package = f"{_TABLES[kind][1]}, for your Spark version," if kind in _TABLES else "its connector"
    return f"Add {package} with spark-submit --packages."


def refuse_table_folders(paths: Sequence[str], exists: Callable[[str], bool]) -> None:
    """Look above each file for the log of a table format. `exists` takes a path whose last part may be a glob."""
    first = {paths[0], os.path.realpath(paths[0]) if paths[0].startswith("/") else paths[0]}  # It may be a link.
    folders = folders_above([*paths, *first])
    # Partition folders may be thousands, so only those above the first file are looked at.
    above_first = {each for each in folders if any(path.startswith(f"{each}/") for path in first)}
    for folder in sorted(each for each in folders if "=" not in each.rpartition("/")[2] or each in above_first):
        for kind, (sign, _) in _TABLES.items():
            if (kind != "iceberg" or f"{folder}/data" in folders) and exists(f"{folder}/{sign}"):
                raise TableFolderError(folder, kind)


def folders_above(paths: Sequence[str]) -> set[str]:
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def exists_in(filesystem: FileSystem, pattern: str) -> bool:
    folder, _, name = pattern.rpartition("/")
    try:
        if "*" not in name:
            return bool(filesystem.get_file_info(pattern).type != FileType.NotFound)
        wanted = re.compile(re.escape(name).replace(r"\*", ".*"))
        return any(wanted.fullmatch(info.base_name) for info in filesystem.get_file_info(FileSelector(folder)))
    except OSError:  # No such folder, or one above the cases that we may not list.
        return False
