"""Conditions in Spark SQL that take from a file just the rows that earlier conditions have left."""

import re
from collections.abc import Iterable, Sequence

EVERY_ROW = "true"
OVERLAP = "bnspark:overlap"  # What Spark raises on a row that may have been taken before.

_TEXT = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`""")
_VARYING = re.compile(
    r"\b(?:current_(?:date|time|timestamp|user)|localtimestamp|select)\b|\bunix_timestamp\s*\(\s*\)"
    r"|\b(?:now|curdate|getdate|rand|randn|random|randstr|uniform|uuid|shuffle|monotonically_increasing_id"
    r"|spark_partition_id)\s*\(|\$\{",
    re.IGNORECASE,
)
_VARYING_DATE = re.compile(r"\b(?:date|timestamp)\s*['\"](?:now|today|yesterday|tomorrow)['\"]", re.IGNORECASE)


def normalise(condition: str | None) -> str | None:
    text = (condition or "").strip()
    return EVERY_ROW if text.lower() == EVERY_ROW else text or None


def lifts(condition: str | None) -> bool:
    """Whether it says that the condition of the fit no longer holds, by starting with the word true."""
    return re.match(rf"{EVERY_ROW}\b", condition or "", re.IGNORECASE) is not None


def find_columns(condition: str, columns: Iterable[str]) -> set[str]:
    """The columns that a condition names."""
    code = _TEXT.sub(lambda text: text[0] if text[0].startswith("`") else "''", condition)
    return {name for name in columns if name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code, re.IGNORECASE)}


def varies(condition: str) -> bool:
    """Whether it may choose other rows of the same file on another day: by the clock, by chance or by a subquery."""
    return bool(_VARYING.search(_TEXT.sub("''", condition)) or _VARYING_DATE.search(condition))


def narrow(condition: str, taken: Sequence[str], perhaps_taken: Sequence[str]) -> str:
    """The rows that meet the condition and none of `taken`. Spark fails if one meets any of `perhaps_taken`."""
    wanted = f"{_join_with_or([condition])} AND NOT {_join_with_or(taken)}"
    if not perhaps_taken:
        return wanted
    # The mark is put together by Spark, so that an error which merely quotes the condition does not hold it.
    failure = "CAST(raise_error(concat('{}', '{}', '{}')) AS STRING) IS NULL".format(*OVERLAP.partition(":"))
    check = f"IF({_join_with_or(perhaps_taken)}, {failure}, true)"
    return f"(\n{condition}\n) AND CASE WHEN {wanted} THEN {check} ELSE false END"


def _join_with_or(conditions: Sequence[str]) -> str:
    """The result is never null. A condition may end in a comment, so each gets lines of its own."""
    either = " OR ".join(f"(\n{condition}\n)" for condition in conditions)
    return f"coalesce({either or 'false'}, false)"
