"""The first lines of a text file, cut into fields in one of the ways that it may have been written."""

import csv
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from statistics import median_high
from typing import NamedTuple

from bnspark.sources.delimited.dialects import single_spaced, with_doubled_quotes


class Line(NamedTuple):
    fields: list[str]  # without outer spaces
    end: int  # in characters
    is_quoted: bool  # whether it starts with a quote
    is_padded: bool  # whether a space follows a separator

    @property
    def filled(self) -> int:
        """How many fields have text. The first always counts, as an index column has no name."""
        return 1 + sum(map(bool, self.fields[1:]))


class Columns(NamedTuple):
    names: list[str]
    spare: int = 0  # the empty fields that each row has after the last of them


class Sample:
    """With `is_aligned`, runs of blanks part the fields. Lines without any value are left out."""

    def __init__(self, lines: Sequence[str], separator: str, is_aligned: bool = False) -> None:
        self.separator = separator
        self.is_aligned = is_aligned
        self.lines: list[Line] = []
        ends = list(accumulate(map(len, lines)))
        plain = (with_doubled_quotes(line, separator) for line in lines)
        source = map(single_spaced, plain) if is_aligned else plain
        reader = csv.reader(source, delimiter=separator, skipinitialspace=separator != " ")
        start = 0
        with suppress(csv.Error):  # A quote is left open, which the parser of the rows reports.
            for fields in reader:
                first = lines[start]
                start = reader.line_num
                fields = [field.strip() for field in fields]
                if any(field.strip(",;") for field in fields):
                    self.lines.append(Line(fields, ends[start - 1], first.startswith('"'), f"{separator} " in first))

    def columns_under(self, place: int) -> Columns:
        """The columns, if this line is the header. It may lack the separators that end the rows, or R's row names."""
        header, rows = self.lines[place], self.lines[place + 1 :]
        names = list(header.fields)
        width = median_high(len(row.fields) for row in rows) if rows else len(names)
        while not names[-1] and (len(names) > width or self.separator == " "):
            names.pop()
        if width <= len(names):
            return Columns(names)
        if not any(field for row in rows for field in row.fields[len(names) :]):
            return Columns(names, 0 if self.separator == " " else width - len(names))
        return Columns(["", *names] if self._has_row_names(header, rows, len(names)) else names)

    def misfits(self, place: int, columns: Columns) -> int:
        """How many of the lines below this one do not have these columns."""
        width = len(columns.names) + columns.spare
        return sum(not self._has_width(row.fields, width) for row in self.lines[place + 1 :])

    def _has_width(self, fields: Sequence[str], width: int) -> bool:
        if self.separator == " ":
            return len(fields) >= width and not any(fields[width:])
        return len(fields) == width

    def _has_row_names(self, header: Line, rows: Sequence[Line], names: int) -> bool:
        """R's write.table starts each row with a name of its own. Unless it is told not to, it quotes them."""
        whole = [row for row in rows if self._has_width(row.fields, names + 1)]
        if len({row.fields[0] for row in whole}) < max(len(rows) - 1, len(whole), 1):  # The last may be cut off.
            return False
        if all(line.is_quoted for line in (header, *whole)):
            return True
        is_numbered = all(row.fields[0].isdecimal() for row in whole)
        return names > 1 and len(whole) > 1 and (self.separator == "\t" or (self.separator == " " and is_numbered))
