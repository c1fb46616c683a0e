"""The column that, in the case files of Hugin and Netica, says how many cases a row stands for."""

from bnspark.sources.delimited.head import Head
from bnspark.sources.delimited.streams import HUGIN, NETICA
from bnspark.sources.readers import UNSURE_WEIGHT

_MANY_NUMBERS = 20  # Among so many counts some are equal, or out of order.


def weight_column(head: Head, tool: str | None) -> str | None:
    if tool == NETICA:
        return next((name for name in head.names if name.casefold() == "numcases"), None)
    if tool == HUGIN and "#" in head.names:
        return UNSURE_WEIGHT if head.names[0] != "#" or _may_be_labels(head) else "#"
    return None


def _may_be_labels(head: Head) -> bool:
    """Whether the first column may number the rows. Counts are written to merge equal rows, and they recur."""
    numbers = [int(row[0]) for row in head.rows if row[0].isdecimal()]
    distinct = len(set(numbers))
    if distinct < len(numbers):
        return distinct >= _MANY_NUMBERS and numbers == sorted(numbers)
    is_run = distinct > 2 and max(numbers) - min(numbers) < distinct
    has_equal_rows = len({tuple(row[1:]) for row in head.rows}) < len(head.rows)
    return distinct >= _MANY_NUMBERS or is_run or (distinct > 1 and has_equal_rows)
