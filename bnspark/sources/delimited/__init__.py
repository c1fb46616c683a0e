"""Delimited text: CSV, TSV, and the case files of Hugin, Netica and GeNIe. Every value is read as text."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import pyarrow as pa
from pyarrow.fs import FileSystem

from bnspark.sources.delimited.head import Head, find_head
from bnspark.sources.delimited.rows import cases_in, text_of
from bnspark.sources.delimited.streams import NETICA, opened
from bnspark.sources.delimited.weights import weight_column
from bnspark.sources.names import UNNAMED, Names
from bnspark.sources.readers import Columns, Footer, blaming
from bnspark.sources.union_schema import distinct_names

log = logging.getLogger(__name__)

_MOST_TITLES = 3  # More lines than this above a header may be cases.


@dataclass(frozen=True)
class Delimited:
    separator: str | None
    wanted: Sequence[str]  # the columns by which the header is known
    passes_through: bool = False  # as in `Source`

    def footer(self, filesystem: FileSystem, path: str) -> Footer:
        with opened(filesystem, path) as (tool, blocks):
            first = next(blocks, "")
        with blaming(path, "text"):
            size = filesystem.get_file_info(path).size
        return self.describe(first, size, tool, path)

    def read(self, filesystem: FileSystem, path: str, groups: list[int], columns: Columns) -> Iterator[pa.RecordBatch]:
        with opened(filesystem, path) as (tool, blocks):
            yield from self.parse(blocks, tool, path, columns)

    def describe(self, first: str, size: int, tool: str | None, path: str) -> Footer:
        """From the first block of a text of `size` bytes."""
        head = self._find_head(first, path, tool)
        if head.titles > _MOST_TITLES:
            log.warning("%s: the %d lines above the header are not read.", path, head.titles)
        if {"idnum", "numcases"} <= {name.casefold() for name in head.names}:
            tool = NETICA
        schema = pa.schema([(name, pa.string()) for name in self._name_columns(head)])
        rows = 1 + size // (4 * len(head.names) + 1)  # An estimate, at four bytes a field.
        return Footer(schema, [rows], weight_column(head, tool), has_findings=tool is not None, is_text=True)

    def parse(self, blocks: Iterator[str], tool: str | None, path: str, columns: Columns) -> Iterator[pa.RecordBatch]:
        first = next(blocks, "")
        head = self._find_head(first, path, tool)
        names = self._name_columns(head)
        for cases in cases_in(chain([first[head.end :]], blocks), head, tool, path):
            arrays = [text_of(cases.column(names.index(name)), name, path) for name in columns]
            yield pa.record_batch(arrays, list(columns)) if arrays else cases

    @cached_property
    def _wanted(self) -> Names:
        return Names(self.wanted)

    def _name_columns(self, head: Head) -> list[str]:
        """Wanted columns keep their names, so that two for one variable are refused."""
        names = _name_unnamed(head.names)
        if not self.passes_through:
            return names
        pairs = zip(names, distinct_names(names), strict=True)
        return [name if self._wanted.fitting(name) else numbered for name, numbered in pairs]

    def _find_head(self, text: str, path: str, tool: str | None) -> Head:
        return find_head(text, path, tool, self._wanted, self.separator)


def _name_unnamed(names: Sequence[str]) -> list[str]:
    """Columns are read by name, so where several have none, each is named by its place."""
    if names.count("") < 2:
        return list(names)
    return [name or f"{UNNAMED}{place}" for place, name in enumerate(names)]
