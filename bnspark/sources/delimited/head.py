"""Find a text file's header: the first line that is filled like the rows, and names a wanted column if any is.

Lines above it are titles. A line that may be a case never displaces one above it, and where the first rows cannot show
which of two lines is the header, the file is refused.
"""

import io
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from bnspark.errors import InputError
from bnspark.sources.delimited.sample import Line, Sample
from bnspark.sources.delimited.streams import HUGIN, NETICA
from bnspark.sources.names import NUMBER, Names
from bnspark.wording import listing, quoted

_HEAD_LINES = 50  # The header must be among them.
_SAMPLE_LINES = 100
_SEPARATORS = "\t;, "  # Of two that fit equally well, the first is taken.
_HUGIN_COMMENT = re.compile(r"\s*%[\s%]")
_FEWEST_ROWS = 3  # It takes this many to show whether a name is also a value of the cases.


class Head(NamedTuple):
    names: list[str]
    separator: str = ","
    spare: int = 0  # the empty fields that each row has after the last column
    is_aligned: bool = False  # fields are parted by runs of blanks
    is_padded: bool = False  # a space follows the separator
    names_are_values: bool = False  # so a row of them is a case, as where items 1, 2 and 3 are ranked
    end: int = 0  # of the header, in characters
    titles: int = 0  # the lines above it that are not empty
    rows: Sequence[Sequence[str]] = ()  # the first ones


def find_head(text: str, path: str, tool: str | None, wanted: Names, separator: str | None) -> Head:
    lines = list(islice(io.StringIO(text, newline=""), _SAMPLE_LINES))
    if tool == HUGIN:
        lines = [" " * (len(line) - 1) + "\n" if _HUGIN_COMMENT.match(line) else line for line in lines]
    searches = [_Search(sample, wanted) for sample in _cut_samples(lines, tool, separator) if sample.lines]
    if not searches:
        return Head([])
    search = max(searches, key=lambda search: search.merit(is_given=separator is not None))
    head = search.head()
    is_garbled = re.search("[\0\ufffd]", "".join(head.names))
    if is_garbled and len(search.named(search.place)) < max(len(wanted), 1):
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    search.refuse_doubt(path)
    return head


def _cut_samples(lines: Sequence[str], tool: str | None, given: str | None) -> Iterator[Sample]:
    """The lines under each separator that they may have. A file of one column is read as if it had commas."""
    separators = given or [
        separator for separator in _SEPARATORS if separator == "," or any(separator in line for line in lines)
    ]
    blanks = " \t" if tool == NETICA else " "
    yield from (Sample(lines, separator) for separator in separators if not (tool == NETICA and separator in blanks))
    if any(separator in blanks for separator in separators):
        yield Sample(lines, " ", is_aligned=True)


class _Search:
    """The search for the header under one separator. `place` is the line that it has chosen."""

    def __init__(self, sample: Sample, wanted: Names) -> None:
        self._sample = sample
        self._lines = sample.lines
        self._wanted = wanted
        self._most_filled = max(line.filled for line in self._lines[len(self._lines) // 2 :])
        self._places = range(min(len(self._lines), _HEAD_LINES))
        self.place = self._find_by_names() if wanted else self._find_by_shape()
        while (rival := self._find_rival()) is not None and self._is_no_case(rival):
            self.place = rival
        self._columns = sample.columns_under(self.place)

    def head(self) -> Head:
        header = self._lines[self.place]
        rows = [line.fields for line in self._lines[self.place + 1 :]]
        return Head(
            names=self._columns.names,
            separator=self._sample.separator,
            spare=self._columns.spare,
            is_aligned=self._sample.is_aligned,
            is_padded=header.is_padded,
            names_are_values=_recur_as_values(header.fields, rows),
            end=header.end,
            titles=self.place,
            rows=rows,
        )

    def merit(self, is_given: bool) -> tuple[int, ...]:
        """The higher, the likelier that this is the file's separator."""
        names, separator = self._columns.names, self._sample.separator
        is_parted = len(names) > 1 and self._most_filled > 1
        is_possible = is_given or len(names) > 1 or separator == ","
        has_gaps = separator == " " and "" in names[1:]  # Then the columns are aligned.
        odd_lines = self.place + self._sample.misfits(self.place, self._columns)
        is_table = len(names) > 1 and self._fits_rows(self.place)
        return is_possible, len(self.named(self.place)), not has_gaps, is_table, is_parted, -odd_lines

    def named(self, place: int) -> set[int]:
        """The wanted columns that a line names."""
        return {column for field in set(self._lines[place].fields) for column in self._wanted.fitting(field)}

    def refuse_doubt(self, path: str) -> None:
        if not self._wanted and self.place and self._is_like_a_case(self.place):
            raise InputError(
                f"{path} starts with a line unlike its rows, and no line of names follows. Check its header."
            )
        if (rival := self._find_rival()) is not None:
            raise InputError(
                f"{path} has two lines that could be its header: {_show_line(self._lines[self.place])}; and "
                f"{_show_line(self._lines[rival])}. Remove the one that is a title. "
                "If the second is a case, move it down."
            )

    def _find_rival(self) -> int | None:
        """A later line that may be the real header, since a title may list variables too.

        It names more of the variables than the chosen line does, or it is the next line and names as many.
        """
        header = self._lines[self.place]
        named_count = len(self.named(self.place))
        if not named_count:
            return None
        for place in self._places[self.place + 1 :]:
            fields = set(self._lines[place].fields)
            spelled = sum(field in self._wanted for field in fields)
            names_enough = spelled > named_count or (spelled == named_count > 1 and place == self.place + 1)
            if names_enough and fields != set(header.fields) and not self._is_like_a_case(place):
                return place
        return None

    def _is_no_case(self, place: int) -> bool:
        """Whether several rows follow, and hold none of the line's names in any column."""
        rows = self._lines[place + 1 :]
        names = {field for field in self._lines[place].fields if field in self._wanted}
        return len(rows) >= _FEWEST_ROWS and all(names.isdisjoint(row.fields) for row in rows)

    def _find_by_shape(self) -> int:
        if self._sample.separator == " ":  # Any title has spaces, and so may the values of a single column.
            return 0
        return next((place for place in self._places if self._is_filled(place)), 0)

    def _find_by_names(self) -> int:
        first = next((place for place in self._places if self._is_filled(place) or self.named(place)), 0)
        for place in self._places[first:]:
            if self._is_filled(place) and self.named(place) and self._fits_rows(place):
                return place if place == first or self._are_titles(range(first, place), place) else first
        return next((place for place in self._places if self.named(place) and not self._is_like_a_case(place)), first)

    def _are_titles(self, above: range, place: int) -> bool:
        """Whether lines that might be the header, or cases, can be passed over for this one."""
        rows = self._lines[place + 1 :]
        for line in (self._lines[earlier] for earlier in above if self._is_filled(earlier)):
            if all(_is_in_column(field, column, rows) for column, field in enumerate(line.fields)):
                return False
        return not self._is_like_a_case(place)

    def _is_filled(self, place: int) -> bool:
        return 2 * self._lines[place].filled > self._most_filled

    def _fits_rows(self, place: int) -> bool:
        rows = len(self._lines) - place - 1
        return 2 * self._sample.misfits(place, self._sample.columns_under(place)) <= rows

    def _is_like_a_case(self, place: int) -> bool:
        """Whether any of what would be its names is a number, or a value of that column in another row."""
        others = [line for line in self._lines[1:] if line.fields != self._lines[place].fields]
        return any(
            re.fullmatch(NUMBER, field) or _is_in_column(field, column, others)
            for column, field in enumerate(self._lines[place].fields)
            if field and (not self._wanted or self._wanted.fitting(field))
        )


def _is_in_column(field: str, column: int, lines: Sequence[Line]) -> bool:
    return any(line.fields[column : column + 1] == [field] for line in lines)


def _recur_as_values(names: Collection[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether each of a header's names is a value in several rows that are no copies of it."""
    counts = Counter(field for row in rows if row != names for field in set(row))
    return all(counts[name] >= _FEWEST_ROWS for name in names if name)


def _show_line(line: Line) -> str:
    return listing(map(quoted, line.fields), 4)
