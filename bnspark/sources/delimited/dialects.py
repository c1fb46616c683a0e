"""Rewrite the habits of other programs as the plain CSV that pyarrow parses. Text comes in blocks of whole lines."""

import csv
import re
from collections.abc import Iterable, Iterator

from bnspark.errors import InputError
from bnspark.wording import quoted

_ALIGNED_FIELD = re.compile(r'"[^"]*(?:""[^"]*)*"|~?\{[^}]*\}|~?\[[^\]]*\]|\S+')
_DOUBLED = r'"[^"]*(?:""[^"]*)*"'  # A quoted field, as the standard has it.
_ESCAPED = r'"[^"\\]*(?:\\.[^"\\]*)*"'  # As Spark and R write it.
_LINE_START, _LINE_END = r"(?<![^\r\n])", r"(?![^\r\n])"


def single_spaced(text: str) -> str:
    """Separate fields by one space. A set or an interval is quoted, to stay one field."""
    lines = (_ALIGNED_FIELD.findall(line) for line in re.split(r"\r\n?|\n", text))
    return "\n".join(" ".join(f'"{field}"' if field[0] in "{[~" else field for field in line) for line in lines)


def with_doubled_quotes(text: str, separator: str) -> str:
    """Double the quotes that a backslash escapes, in those rows that are well formed only if it does."""
    if "\\" not in text or '\\"' not in text:  # One letter is found much faster than two.
        return text
    mark = re.escape(separator)
    fields = (rf'(?:{in_quotes}|[^"{mark}\r\n]*)' for in_quotes in (_DOUBLED, _ESCAPED))
    standard, escaped = (f"{field}(?:{mark}{field})*{_LINE_END}" for field in fields)

    def rewrite_field(field: re.Match[str]) -> str:
        return re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), field[0])

    def rewrite_row(row: re.Match[str]) -> str:
        return row[0] if row["standard"] is not None else re.sub(_ESCAPED, rewrite_field, row[0], flags=re.DOTALL)

    return re.sub(f"{_LINE_START}(?:(?P<standard>{standard})|{escaped})", rewrite_row, text, flags=re.DOTALL)


def without_last_blanks(text: str, width: int) -> str:
    """Drop the spaces that follow a row's last field. Those that end a shorter row stand for missing values."""
    if not (text.endswith(" ") or any(end in text and f" {end}" in text for end in "\r\n")):
        return text
    field = rf'(?:{_DOUBLED}|[^" \r\n]*)'
    return re.sub(f"{_LINE_START}({field}(?: {field}){{{width - 1}}}) +{_LINE_END}", r"\1", text)


def without_hugin_comments(text: str, separator: str, width: int, path: str) -> str:
    """Any program may write a .dat file, so a line that starts with % is a comment only if it cannot be a row."""

    def drop(line: re.Match[str]) -> str:
        plain = line[0].strip()
        if len(plain.split() if separator == " " else next(csv.reader([plain], delimiter=separator))) == width:
            raise InputError(
                f"{path} has the line {quoted(plain)}, which may be a case or one of Hugin's comments. "
                "Remove it if it is a comment. If it is a case, give the file the extension .csv."
            )
        return ""

    return re.sub(rf"{_LINE_START}[ \t]*%[^\r\n]*\r?\n?", drop, text) if "%" in text else text


def without_last_line_ends(blocks: Iterable[str]) -> Iterator[str]:
    """The text up to its last line that is not empty."""
    held = ""
    for block in blocks:
        if body := block.rstrip("\r\n"):
            yield held + body
            held = ""
        held += block[len(body) :]
