"""A text file's characters, and the tool whose notation they follow."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

import pyarrow as pa
from pyarrow.fs import FileSystem

from bnspark.sources.readers import decoding

NETICA, HUGIN = "Netica", "Hugin"

_HEAD_LETTERS = 1 << 18  # The header must start within the first block.
_BLOCK_LETTERS = 1 << 22
_BUFFER_BYTES = 1 << 20
_TOOLS = {".cas": NETICA, ".dat": HUGIN}
_NETICA_MARK = "~->[CASE-1]->~"
_NETICA_COMMENT = re.compile(r'("[^"\r\n]*")|//[^\r\n]*|/\*.*?\*/', re.DOTALL)  # The group is text that stays.


@contextmanager
def opened(filesystem: FileSystem, path: str) -> Iterator[tuple[str | None, Iterator[str]]]:
    """The tool, if any, and the file's text in blocks of whole lines, without Netica's comments.

    Bytes that are not UTF-8 become U+FFFD, which is an error only in a column that is used.
    """
    with decoding(filesystem, path, "text") as file:
        raw = pa.input_stream(file, "gzip" if path.lower().endswith(".gz") else None, _BUFFER_BYTES)
        with io.TextIOWrapper(raw, "utf-8-sig", "replace", newline="") as stream:
            first = stream.read(_HEAD_LETTERS)
            tool = NETICA if _NETICA_MARK in first[:200] else _TOOLS.get(path.lower().removesuffix(".gz")[-4:])
            yield tool, _read_blocks(first, stream, tool)


def _read_blocks(text: str, stream: TextIO, tool: str | None) -> Iterator[str]:
    while text := text + stream.readline():
        if tool == NETICA and text.rfind("/*") > text.rfind("*/"):  # The block must not end in a comment.
            text += stream.read()
        yield _NETICA_COMMENT.sub(r"\1", text) if tool == NETICA else text
        text = stream.read(_BLOCK_LETTERS)
