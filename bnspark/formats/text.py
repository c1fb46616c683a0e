"""Bytes to text."""

import io
import re

from bnspark.errors import InputError
from bnspark.wording import quoted

_REMEDY = "is not UTF-8 text. Save the file as UTF-8."
_UNDECODED = re.compile("[\ud800-\udfff]")


def decode_text(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, with or without a byte-order mark. Every kind of line end becomes a line feed."""
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", errors).read()
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise InputError(f"line {line} {_REMEDY}") from None


def require_unicode(*texts: str) -> None:
    """Refuse text that holds lone surrogates, which is what `surrogateescape` makes of other encodings."""
    for text in texts:
        if _UNDECODED.search(text):
            raise InputError(f"{quoted(text)} {_REMEDY}")
