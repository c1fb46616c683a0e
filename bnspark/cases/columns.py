"""Find the column that each variable or weight is read from."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from bnspark.engine import Header, Selection
from bnspark.errors import InputError
from bnspark.sources.names import Names
from bnspark.sources.types import kind_of
from bnspark.wording import listing, quoted, suggestion


class Wanted(NamedTuple):
    column: str
    role: str  # for messages, such as 'variable "Age"'
    remedy: str
    is_weight: bool = False  # A weight cannot be missing.


def select(headers: Sequence[Header], wanted: Sequence[Wanted], absent_is_missing: bool) -> Selection:
    """Match the wanted columns to each header by name."""
    selection = []
    for header in headers:
        names = Names([name for name, _ in header.columns])
        selection.append([_choose_place(header, names.fitting(want.column), want) for want in wanted])
    for want, places in zip(wanted, zip(*selection, strict=True), strict=True):
        lacking = [header.place for header, place in zip(headers, places, strict=True) if place is None]
        if len(lacking) == len(headers):
            known = list(dict.fromkeys(name for header in headers for name, _ in header.columns))
            hint = suggestion(want.column, known) or f" The columns are {listing(known)}."
            raise InputError(f"the cases have no column {quoted(want.column)} for {want.role}.{hint} {want.remedy}")
        if lacking and (want.is_weight or not absent_is_missing):
            raise InputError(
                f"{lacking[0]} has no column {quoted(want.column)}, though other files do. "
                + ("Add it there." if want.is_weight else "Pass --absent missing to take its values there as missing.")
            )
    for header, chosen in zip(headers, selection, strict=True):
        if header.is_text and all(place is None for place in chosen):
            present = listing(quoted(name) for name, _ in header.columns)
            raise InputError(
                f"{header.place} has none of the columns wanted, but {present}. "
                "Leave it out, or name its separator with --separator."
            )
    return selection


def _choose_place(header: Header, fits: list[int], wanted: Wanted) -> int | None:
    if len(fits) > 1:
        raise InputError(
            f"{header.place} has more than one column that fits {wanted.role}: "
            f"{listing(quoted(header.columns[place][0]) for place in fits)}. Rename one, or choose with --column."
        )
    if fits:
        check_type(header.place, *header.columns[fits[0]])
    return fits[0] if fits else None


def check_type(place: str, column: str, datatype: pa.DataType) -> None:
    if kind_of(datatype) is None:
        raise InputError(
            f"column {quoted(column)} of {place} has the type {datatype}. Cast it to text, numbers or truth values."
        )
