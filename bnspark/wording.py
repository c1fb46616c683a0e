"""The wording that messages share."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


def listing(items: Iterable[str], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    every = list(items)
    rest = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest


def quoted(text: str, most: int = 60) -> str:
    """Show users' text on one line, in quotes."""
    shown = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[:most])
    return f'"{shown}..."' if len(text) > most else f'"{shown}"'


def counted(number: float, noun: str) -> str:
    """Put a number before its noun: "1 case", "2,000 cases"."""
    return f"{number:,.0f} {noun}" + ("" if round(number) == 1 else "s")


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the nearest known name, or nothing if none is near."""
    by_lower_case = {other.lower(): other for other in known}
    nearest = get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean {quoted(by_lower_case[nearest[0]])}?" if nearest else ""


def flag(option: str, value: str | None = None) -> str:
    """An option as it is typed in a shell. A lone name is quoted, which sets it apart from the sentence around it."""
    name = "--" + option.replace("_", "-")
    if value is None:
        return name
    if re.fullmatch(r"[\w.]+=([\w.,:]*\w)?", value):
        return f"{name} {value}"
    escaped = value.replace("'", "'\\''")
    return f"{name} '{escaped}'"
