"""Parse the rows below a header, and refuse those that would be misread."""

import atexit
import io
import re
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from bnspark.errors import InputError
from bnspark.sources.delimited import dialects
from bnspark.sources.delimited.head import Head
from bnspark.sources.delimited.streams import HUGIN
from bnspark.wording import counted, quoted

_BLOCK_BYTES = 1 << 22
_TOTAL = re.compile(r"\s*(grand )?(totals?|sum):?\s*", re.IGNORECASE)
_END = "\0end"
_LONGEST_WAIT = 0.5  # seconds


def cases_in(blocks: Iterator[str], head: Head, tool: str | None, path: str) -> Iterator[pa.RecordBatch]:
    """Batches of dictionary columns, as the file spells them, from its text below the header.

    A row of separators alone is a case without values. An empty line is one only between the rows of a single column.
    """
    plain = dialects.without_last_line_ends(_make_plain(block, head, tool, path) for block in blocks)
    keeps_empty_lines = len(head.names) + head.spare == 1 and tool is None
    last = None
    for batch in _parse(plain, head, keeps_empty_lines, path):
        _refuse_swallowed_rows(batch, head, path)
        cases = _drop_spare_fields(batch, head, path)
        _refuse_second_header(cases, head, path)
        is_filled = ~_find_rows_among(cases, [""])
        if is_filled.any():
            empty_at_end = is_filled[::-1].argmax()
            last = cases[: len(is_filled) - empty_at_end]
        yield cases
    if last is not None:
        _refuse_totals(last, path)


def text_of(column: pa.DictionaryArray, name: str, path: str) -> pa.DictionaryArray:
    """A column's values without outer spaces, or the quotes that a space before them has kept from the parser."""
    if pc.any(pc.match_substring(column.dictionary, "\ufffd")).as_py():
        raise InputError(f"column {quoted(name)} of {path} is not UTF-8 text. Save the file as UTF-8.")
    values = pc.replace_substring_regex(column.dictionary, r'^\s+"([^"]*)"\s*$', r"\1")
    return pa.DictionaryArray.from_arrays(column.indices, pc.utf8_trim_whitespace(values), safe=False)


class _Bytes(io.RawIOBase):
    """Blocks of text as the file that pyarrow reads."""

    def __init__(self, blocks: Iterable[str]) -> None:
        self._blocks = (block.encode() for block in blocks if block)
        self._held = b""
        _LENT.add(self)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        while len(self._held) < size and (block := next(self._blocks, b"")):
            self._held += block
        taken = self._held[:size]
        self._held = self._held[size:]
        return taken


_LENT: weakref.WeakSet[_Bytes] = weakref.WeakSet()  # those that pyarrow still holds


@atexit.register
def _wait_for_pyarrow() -> None:
    """Its reading thread needs Python to let go of a file, and aborts the process if Python is shutting down."""
    deadline = time.monotonic() + _LONGEST_WAIT
    while _LENT and time.monotonic() < deadline:
        time.sleep(0.01)


def _make_plain(text: str, head: Head, tool: str | None, path: str) -> str:
    if tool == HUGIN:
        text = dialects.without_hugin_comments(text, head.separator, len(head.names) + head.spare, path)
    text = dialects.with_doubled_quotes(text, head.separator)
    if head.is_aligned:
        return dialects.single_spaced(text)
    return dialects.without_last_blanks(text, len(head.names)) if head.separator == " " else text


def _parse(blocks: Iterator[str], head: Head, keeps_empty_lines: bool, path: str) -> Iterator[pa.RecordBatch]:
    names = [str(place) for place in range(len(head.names) + head.spare)]
    # pyarrow lets an open quote run to the end. So a last row is added, with a field too many, that `judge` must see.
    ending = head.separator * len(names) + _END
    odd_rows = []

    def judge(row: Any) -> str:
        if row.text.strip(f"{head.separator} \t"):
            odd_rows.append(row)
        return "error" if odd_rows and odd_rows[0].text != ending else "skip"

    unclosed = InputError(f"{path} has a quote that is never closed. Close it, or double it inside quotes.")
    # A row in the header's place keeps the first batch from being empty, which pyarrow cannot open.
    text = chain([head.separator.join(names)], _start_on_new_line(blocks), [f"\n{ending}"])
    try:
        batches = pyarrow.csv.open_csv(
            _Bytes(text),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=head.separator,
                newlines_in_values=True,
                ignore_empty_lines=not keeps_empty_lines,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
            ),
        )
        yield next(batches)[1:]
        yield from batches
    except pa.ArrowInvalid as error:
        if _is_row_past_block(error) or (odd_rows and odd_rows[0].text.endswith(_END)):
            raise unclosed from None
        if odd_rows:
            raise _explain_odd_row(odd_rows[0], len(names), path) from None
        raise
    if not odd_rows:
        raise unclosed


def _is_row_past_block(error: pa.ArrowInvalid) -> bool:
    """Whether a row ran on for more than a block. pyarrow has one class for all parse errors, so the text must tell."""
    return "straddl" in str(error)


def _start_on_new_line(blocks: Iterator[str]) -> Iterator[str]:
    if first := next(blocks, ""):
        yield f"\n{first}"
    yield from blocks


def _explain_odd_row(row: Any, width: int, path: str) -> InputError:
    is_first_and_longer = row.number == 2 and row.actual_columns == width + 1
    return InputError(
        f"{path}: row {row.number - 1:,} below the header has {counted(row.actual_columns, 'field')}, and the "
        f"header has {width}: {quoted(row.text)}. Correct it, or name the separator with --separator."
        + (" If each row starts with a name of its own, name that column too." if is_first_and_longer else "")
    )


def _refuse_swallowed_rows(batch: pa.RecordBatch, head: Head, path: str) -> None:
    """Two stray quotes make one value of all the rows between them. Its lines then have the separators of rows."""
    last = batch.num_columns - 1
    if not last:
        return
    pattern = re.escape(head.separator)
    if not (head.is_padded or head.separator == "\t"):
        pattern += "(?! )"  # In prose a space follows a comma.
    separator = re.compile(pattern)
    for place, column in enumerate(batch.columns):
        letters = column.dictionary.buffers()[2].to_pybytes()
        if b"\n" not in letters and b"\r" not in letters:
            continue
        for value in column.dictionary.to_pylist():
            first, *later = (len(separator.findall(line)) for line in re.split(r"[\r\n]+", value))
            if not later or value.endswith(_END):
                continue
            holds_a_whole_row = last in later[:-1]
            joins_two_rows = first == last - place and later[-1] == place
            if holds_a_whole_row or joins_two_rows:
                raise InputError(
                    f"{path} has a quoted value whose lines read as rows: {quoted(value)}. "
                    "If its quotes are text, double them and quote the field; if not, take its line breaks out."
                )


def _drop_spare_fields(batch: pa.RecordBatch, head: Head, path: str) -> pa.RecordBatch:
    width = len(head.names)
    for column in batch.columns[width:]:
        if values := [text for text in column.unique().to_pylist() if text.strip()]:
            raise InputError(f"{path} has the value {quoted(values[0])} after its last column. Name every column.")
    return batch.select(range(width)) if head.spare else batch


def _refuse_second_header(batch: pa.RecordBatch, head: Head, path: str) -> None:
    """Files that were joined leave their headers, perhaps in another order or with a byte-order mark."""
    if batch.num_columns == 1 or head.names_are_values:
        return
    suspects = _find_rows_among(batch, head.names)
    if suspects.any():
        columns = batch.filter(suspects).columns
        rows = np.column_stack([_strip_values(column).to_numpy(False)[column.indices] for column in columns])
        if (np.sort(rows, axis=1) == sorted(head.names)).all(axis=1).any():
            raise InputError(f"{path} repeats its header among the cases. Remove that row, or keep the files apart.")


def _refuse_totals(last: pa.RecordBatch, path: str) -> None:
    first, *others = (column[-1].as_py() for column in last.columns)
    is_total = _TOTAL.fullmatch(first) and others and not any(re.search(r"[^\W\d]", value) for value in others)
    labels = last.column(0).indices
    if is_total and (labels.to_numpy() == labels[-1].as_py()).sum() == 1:
        raise InputError(f"{path} ends in a row of totals, {quoted(first)}. Remove it or, if it is a case, move it up.")


def _find_rows_among(batch: pa.RecordBatch, texts: Sequence[str]) -> NDArray[np.bool_]:
    """Which rows hold nothing but these texts."""
    agrees = np.ones(batch.num_rows, dtype=bool)
    for column in batch.columns:
        is_among = pc.is_in(_strip_values(column), pa.array(texts)).to_numpy(zero_copy_only=False)
        agrees &= is_among[column.indices.to_numpy()]
        if not agrees.any():
            break
    return agrees


def _strip_values(column: pa.DictionaryArray) -> pa.Array:
    return pc.utf8_trim(column.dictionary, ' \t\ufeff"')
