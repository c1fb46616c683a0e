"""The types that columns had in a fit, as a model's settings keep them, so that its predictions can have them too."""

import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal

import pyarrow as pa

from bnspark.cases.columns import find_field_type
from bnspark.cases.encode import Encoding
from bnspark.engine import Header
from bnspark.metadata import Settings
from bnspark.network import Variable
from bnspark.sources.types import kind_of

UNTYPED = "untyped"  # A column of a text file.

_DECIMAL = re.compile(r"decimal128\((?P<precision>[0-9]+), (?P<scale>-?[0-9]+)\)")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")  # 007 is a code, and no number.


def describe_types(headers: Sequence[Header], encoding: Encoding) -> dict[str, str]:
    """By variable, for `Settings.types`. Columns of text are left out."""
    described = {}
    for number, column in enumerate(encoding.columns):
        places = zip(headers, (row[number] for row in encoding.selection), strict=True)
        types = (header.columns[place][1] for header, place in places if place is not None)
        datatype = unify_types([find_field_type(own, column.fields) for own in types])
        if headers[0].is_text:
            described[column.vocabulary.variable] = UNTYPED
        elif kind_of(datatype) in ("numbers", "truth values", "dates"):
            described[column.vocabulary.variable] = str(datatype)
    return described


def recall_type(variable: Variable, settings: Settings, is_for_text_files: bool) -> pa.DataType:
    """The type that a variable's states are given in. Bins, and mapped and hidden states, are text."""
    name = variable.name
    if variable.bounds or settings.map.get(name) or name in settings.unread or name not in settings.types:
        return pa.string()
    if settings.types[name] == UNTYPED:
        return pa.string() if is_for_text_files else _guess_type(variable.states)
    return _parse_type(settings.types[name])


def unify_types(types: Sequence[pa.DataType]) -> pa.DataType:
    """One that holds the values of all, or else text."""
    schemas = [pa.schema({"": _simplify(datatype)}) for datatype in types]
    with suppress(pa.ArrowException):
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    return pa.string()


def _simplify(datatype: pa.DataType) -> pa.DataType:
    """A type for the same values that every kind of table has."""
    if pa.types.is_dictionary(datatype):
        return _simplify(datatype.value_type)
    if pa.types.is_decimal(datatype) and datatype.precision <= 38:
        return pa.decimal128(datatype.precision, datatype.scale)
    return {pa.float16(): pa.float32(), pa.date64(): pa.date32()}.get(datatype, datatype)


def _parse_type(text: str) -> pa.DataType:
    with suppress(ValueError):
        if decimal := _DECIMAL.fullmatch(text):
            return pa.decimal128(int(decimal["precision"]), int(decimal["scale"]))
        return pa.type_for_alias(text)
    return pa.string()


def _guess_type(states: Sequence[str]) -> pa.DataType:
    """What a library that reads the text file would make of the column."""
    if all(state.lower() in ("true", "false") for state in states):
        return pa.bool_()
    if not all(map(_PLAIN_NUMBER.fullmatch, states)):
        return pa.string()
    is_whole = all(number == int(number) for number in map(Decimal, states))
    return pa.int64() if is_whole else pa.float64()
