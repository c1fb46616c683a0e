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
    fields: tuple[str, ...] = ()  # as in `Nested`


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


class Nested(NamedTuple):
    """A field of a struct column."""

    column: str
    fields: tuple[str, ...] = ()  # from the outermost


def find_nested(headers: Sequence[Header], name: str) -> Nested:
    """A name such as a.b is a field of the struct a, where no column has that whole name."""
    if "." not in name:
        return Nested(name)
    columns = [column for header in headers for column in header.columns]
    if Names([own for own, _ in columns]).fitting(name):
        return Nested(name)
    for column, datatype in columns:
        if name.startswith(f"{column}.") and (fields := _find_fields(datatype, name.removeprefix(f"{column}."))):
            return Nested(column, fields)
    return Nested(name)


def take_field(column: pa.Array, fields: Sequence[str]) -> pa.Array:
    """It is missing where its struct is, and in a file that lacks it."""
    for field in fields:
        place = column.type.get_field_index(field) if pa.types.is_struct(column.type) else -1
        column = column.flatten()[place] if place >= 0 else pa.nulls(len(column))
    return column


def _find_fields(datatype: pa.DataType, name: str) -> tuple[str, ...]:
    for field in datatype if pa.types.is_struct(datatype) else ():
        if field.name == name:
            return (name,)
        rest = name.removeprefix(f"{field.name}.")
        if rest != name and (inner := _find_fields(field.type, rest)):
            return (field.name, *inner)
    return ()


def find_field_type(datatype: pa.DataType, fields: Sequence[str]) -> pa.DataType:
    return take_field(pa.nulls(0, datatype), fields).type if fields else datatype


def _choose_place(header: Header, fits: list[int], wanted: Wanted) -> int | None:
    if len(fits) > 1:
        raise InputError(
            f"{header.place} has more than one column that fits {wanted.role}: "
            f"{listing(quoted(header.columns[place][0]) for place in fits)}. Rename one, or choose with --column."
        )
    if fits:
        name, datatype = header.columns[fits[0]]
        check_type(header.place, ".".join([name, *wanted.fields]), find_field_type(datatype, wanted.fields))
    return fits[0] if fits else None


def check_type(place: str, column: str, datatype: pa.DataType) -> None:
    if kind_of(datatype) is None:
        raise InputError(
            f"column {quoted(column)} of {place} has the type {datatype}. Cast it to text, numbers or truth values."
        )
