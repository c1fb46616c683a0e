"""A sheet of a workbook, read as the text file that it would be saved as. So titles and totals are told as there."""

import csv
import io
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
from pyarrow.fs import FileSystem

from bnspark.errors import InputError
from bnspark.sources.delimited import Delimited
from bnspark.sources.extra import fetch, import_reader, parsing
from bnspark.sources.readers import Columns, Footer
from bnspark.wording import listing, quoted

log = logging.getLogger(__name__)


class _Sheet(NamedTuple):
    name: str
    text: str
    others: Sequence[str]  # the other visible sheets that hold anything


@dataclass(frozen=True)
class Excel:
    sheet: str | None  # None for the one with the most cells
    text_reader: Delimited

    def footer(self, filesystem: FileSystem, path: str) -> Footer:
        sheet = _parse(path, fetch(filesystem, path, "Excel"), self.sheet)
        if sheet.others:
            others = listing(map(quoted, sheet.others))
            log.warning("%s: the sheet %s is read, and not %s. Choose with --sheet.", path, quoted(sheet.name), others)
        return self._reader.describe(sheet.text, len(sheet.text), None, path)

    def read(self, filesystem: FileSystem, path: str, groups: list[int], columns: Columns) -> Iterator[pa.RecordBatch]:
        sheet = _parse(path, fetch(filesystem, path, "Excel"), self.sheet)
        return self._reader.parse(iter([sheet.text]), None, path, columns)

    @property
    def _reader(self) -> Delimited:
        return replace(self.text_reader, separator=",")


@lru_cache(1)  # A command passes over its cases several times.
def _parse(path: str, data: bytes, wanted: str | None) -> _Sheet:
    library = import_reader("python_calamine", "Excel")
    with parsing(path, "Excel", library.CalamineError):
        book = library.CalamineWorkbook.from_filelike(io.BytesIO(data))
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"{path} has no sheet {quoted(wanted)}, but {listing(map(quoted, book.sheet_names))}.")
        visible = [own.name for own in book.sheets_metadata if own.visible == library.SheetVisibleEnum.Visible]
        names = visible if wanted is None else [wanted]
        texts = {name: _write_text(book.get_sheet_by_name(name, load_merged_cells=False).to_python()) for name in names}
    largest = max(texts, key=lambda name: texts[name].count(",") + texts[name].count("\n"), default="")
    return _Sheet(largest, texts.get(largest, ""), [name for name in texts if texts[name] and name != largest])


def _write_text(rows: Sequence[Sequence[object]]) -> str:
    """Empty rows are only layout."""
    text = io.StringIO()
    cells = ([_write_cell(cell) for cell in row] for row in rows)
    csv.writer(text).writerows(row for row in cells if any(row))
    return text.getvalue()


def _write_cell(cell: object) -> str:
    """Excel has no integers, and shows 15 digits of a number."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    return str(cell).lower() if isinstance(cell, bool) else str(cell).strip()
