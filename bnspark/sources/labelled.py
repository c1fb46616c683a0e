"""The files of SPSS, Stata and SAS. A labelled value is read as its label, and a missing code as missing."""

import io
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow.fs import FileSystem, FileType

from bnspark.engine import Declared
from bnspark.sources.batches import batch_rows
from bnspark.sources.extra import fetch, import_reader, parsing
from bnspark.sources.readers import Columns, Footer

_TOOLS = {"spss": "SPSS", "stata": "Stata", "sas": "SAS"}
_MOST_UNLABELLED = 20  # Beside more values without a label, the labels only mark special numbers.
_TRANSPORT_MARK = b"HEADER RECORD"


class _Content(NamedTuple):
    table: pa.Table
    declared: tuple[Declared, ...]


@dataclass(frozen=True)
class Labelled:
    kind: str

    def footer(self, filesystem: FileSystem, path: str) -> Footer:
        table, declared = self._load(filesystem, path)
        return Footer(table.schema, [table.num_rows], declared=declared)

    def read(self, filesystem: FileSystem, path: str, groups: list[int], columns: Columns) -> Iterator[pa.RecordBatch]:
        yield from self._load(filesystem, path).table.to_batches(batch_rows(len(columns)))

    def _load(self, filesystem: FileSystem, path: str) -> _Content:
        tool = _TOOLS[self.kind]
        catalog = _find_catalog(filesystem, path) if self.kind == "sas" else None
        return _parse(path, tool, fetch(filesystem, path, tool), fetch(filesystem, catalog, tool) if catalog else None)


def _find_catalog(filesystem: FileSystem, path: str) -> str | None:
    """SAS keeps value labels in a file of their own."""
    stems = posixpath.splitext(path)[0], posixpath.join(posixpath.dirname(path), "formats")
    candidates = (f"{stem}.sas7bcat" for stem in stems)
    return next((each for each in candidates if filesystem.get_file_info(each).type == FileType.File), None)


@lru_cache(1)  # A command passes over its cases several times.
def _parse(path: str, tool: str, data: bytes, catalog: bytes | None) -> _Content:
    library = import_reader("pyreadstat", tool)
    with parsing(path, tool, library.ReadstatError, library.PyreadstatError, ValueError, OverflowError):
        if tool == "SPSS":  # Only so are the missing codes told, whose labels are no categories.
            columns, meta = library.read_sav(io.BytesIO(data), user_missing=True, output_format="dict")
        elif tool == "Stata":
            columns, meta = library.read_dta(io.BytesIO(data), output_format="dict")
        else:
            read = library.read_xport if data.startswith(_TRANSPORT_MARK) else library.read_sas7bdat
            columns, meta = read(io.BytesIO(data), output_format="dict")
        label_sets = library.read_sas7bcat(io.BytesIO(catalog), output_format="dict")[1] if catalog else meta
    arrays = {}
    declared = []
    for name, values in columns.items():
        labels = label_sets.value_labels.get(meta.variable_to_label.get(name), {})
        arrays[name], levels = _convert(values, labels, meta.missing_ranges.get(name, ()))
        declared.append(Declared(levels, meta.column_names_to_labels.get(name) or None))
    return _Content(pa.table(arrays), tuple(declared))


def _convert(
    values: Sequence[Any], labels: Mapping[Any, str], missing: Sequence[Mapping[str, Any]]
) -> tuple[pa.Array, tuple[str, ...]]:
    """The column, and its categories in the order of their codes."""
    column = pa.array(values, from_pandas=True)
    if not (labels or missing):
        return column, ()
    is_text = pa.types.is_string(column.type)

    def is_value(code: Any) -> bool:
        """Among numbers, Stata's and SAS's missing codes are letters."""
        is_of_the_type = isinstance(code, str) == is_text and code == code
        return is_of_the_type and not any(ends["lo"] <= code <= ends["hi"] for ends in missing)

    encoded = column.dictionary_encode()
    codes = [code if code is not None and is_value(code) else None for code in encoded.dictionary.to_pylist()]
    labels = {code: label for code, label in labels.items() if label.strip() and is_value(code)}
    if not labels or pa.types.is_temporal(column.type):
        return pa.array(codes, column.type).take(encoded.indices), ()
    unlabelled = {code: str(code).removesuffix(".0") for code in codes if code is not None and code not in labels}
    texts = {**labels, **unlabelled}
    levels = tuple(texts[code] for code in sorted(texts)) if len(unlabelled) <= _MOST_UNLABELLED else ()
    return pa.array([texts.get(code) for code in codes], pa.string()).take(encoded.indices), levels
