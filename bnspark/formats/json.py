"""JSON: the one format that holds everything a network has."""

import json
from collections import Counter
from typing import Any

from pydantic_core import to_json

from bnspark.errors import InputError
from bnspark.formats.document import from_document, to_document
from bnspark.formats.text import decode_text
from bnspark.network import Network
from bnspark.wording import quoted


def read(data: bytes) -> Network:
    text = decode_text(data)
    try:
        document = json.loads(text, object_pairs_hook=_refuse_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid JSON: {error}.") from None
    return from_document(document)


def write(network: Network) -> str:
    return _lay_out(to_document(network), "\n") + "\n"


def _refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {quoted(key)} more than once")
    return members


def _lay_out(value: Any, newline: str) -> str:
    """Put each member of an object, and each row of a table, on its own line. `newline` carries the indentation."""
    inner = newline + "  "
    if isinstance(value, dict) and value:
        members = (f"{_write_compactly(str(key))}: {_lay_out(member, inner)}" for key, member in value.items())
        return "{" + inner + f",{inner}".join(members) + newline + "}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[" + inner + f",{inner}".join(_lay_out(item, inner) for item in value) + newline + "]"
    text = _write_compactly(value)
    if '"' in text:
        return text
    # Without strings, every comma and bracket is syntax, so a whole table is laid out by replacement.
    text = text.replace(",", ", ")
    return f"[{inner}{text[1:-1]}{newline}]".replace("], [", f"],{inner}[") if "], [" in text else text


def _write_compactly(value: Any) -> str:
    return to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()
