"""Find a text file's header: the line that names the most of the columns wanted. Lines above it are titles."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from statistics import median_high, median_low
from typing import NamedTuple

from bnspark.cases.bins import NUMBER
from bnspark.cases.delimited.streams import NETICA, single_spaced
from bnspark.cases.values import Names
from bnspark.errors import InputError

_HEAD_LINES = 50  # The header must be among them.
_SEPARATORS = ",;\t "


class Head(NamedTuple):
    names: list[str]
    separator: str = ","
    is_aligned: bool = False  # fields are parted by runs of blanks
    is_padded: bool = False  # a space follows the separator
    start: int = 0  # in characters
    titles: int = 0  # the lines above it that are not empty


def find_head(text: str, path: str, tool: str | None, wanted: Names, separator: str | None) -> Head:
    lines = list(islice(io.StringIO(text, newline=""), _HEAD_LINES))
    best, most, wanted = Head([]), -1, wanted or Names(_names_under_titles(lines, path, separator))
    for titles, number in enumerate(n for n, line in enumerate(lines) if line.strip(f"{_SEPARATORS}\r\n")):
        if most == len(wanted) and (most == 1 or titles > best.titles + 1):
            break
        for head in _readings(lines[number:], tool, separator or ("," if wanted.fitting(lines[number]) else None)):
            found = len({place for name in head.names for place in wanted.fitting(name)})
            # A title may list the variables too. Then the header is the next line, which has other names as well.
            is_under_title = found == most > 1 and titles == best.titles + 1 and set(head.names) != set(best.names)
            if found > most or is_under_title:
                best, most = head._replace(start=sum(map(len, lines[:number])), titles=titles), found
            if found == len(wanted):
                break
    if re.search("[\0\ufffd]", "".join(best.names)) and most < len(wanted):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return best


def _names_under_titles(lines: Sequence[str], path: str, given: str | None) -> list[str]:
    """With no names to look for, the header is the first line that is filled like the rows. None without titles."""
    body, tables = [line for line in lines if line.strip(f"{_SEPARATORS}\r\n")], []
    for separator in given or _SEPARATORS.strip(" "):
        with suppress(csv.Error):
            tables.append([next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in body])
    rows = max(tables, key=lambda rows: median_low(map(len, rows)) if rows else 0, default=[])
    if not rows or (width := median_high(map(len, rows))) < 2:
        return []
    filled = [1 + sum(bool(cell.strip()) for cell in row[1:]) for row in rows]  # An index column has no name.
    first = next((at for at, row in enumerate(rows) if len(row) == width and 2 * filled[at] > max(filled)), 0)
    if len(rows[0]) != width and 2 * len(rows[0]) > max(width, 2):
        return []  # A header with a name too many or too few.
    if first and any(re.fullmatch(NUMBER, cell.strip()) for cell in rows[first]):
        raise InputError(f"{path} starts with a line unlike its rows, and no line of names follows. Check its header.")
    return [name.strip() for name in rows[first] if name.strip()] if first else []


def _readings(lines: Sequence[str], tool: str | None, given: str | None) -> Iterator[Head]:
    """The first line as a header, under each separator that it may have."""
    for separator in [given] if given else _sniffed(lines[0].strip("\r\n")):
        is_aligned = (tool == NETICA and separator in " \t") or (separator == " " and "  " in lines[0])
        source, separator = ([single_spaced(lines[0])], " ") if is_aligned else (lines, separator)
        with suppress(csv.Error, StopIteration):
            names = next(csv.reader(source, delimiter=separator, skipinitialspace=separator != " "))
            yield Head([name.strip() for name in names], separator, is_aligned, f"{separator} " in lines[0])


def _sniffed(line: str) -> Iterator[str]:
    """The library's choice of separator, then its choice among the rest: a name may hold one of them."""
    left = _SEPARATORS
    with suppress(csv.Error):
        while left and (separator := csv.Sniffer().sniff(line, delimiters=left).delimiter) in left:
            yield separator
            left = left.replace(separator, "")
    if left == _SEPARATORS:  # One column.
        yield ","
