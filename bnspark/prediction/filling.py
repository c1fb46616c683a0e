"""States as values of a column's own type, to fill its missing cells with."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from bnspark.cases.dictionaries import indexed
from bnspark.cases.values import OTHER, Vocabulary
from bnspark.errors import InputError
from bnspark.sources.names import meaning
from bnspark.wording import quoted


def plain_type(datatype: pa.DataType) -> pa.DataType:
    """The type that a filled column has."""
    plain = datatype.value_type if pa.types.is_dictionary(datatype) else datatype
    return pa.string() if pa.types.is_null(plain) or str(plain) == "string_view" else plain


def values_for(vocabulary: Vocabulary, datatype: pa.DataType) -> pa.Array:
    """For each state, a value that would be read as it. Where --map names all states, the data has those words."""
    datatype, renamed, values = plain_type(datatype), vocabulary.renamed_values, []
    is_recoded = len(set(map(vocabulary.code, renamed))) == len(vocabulary.states)
    for code, state in enumerate(vocabulary.states):
        own = [state, str(meaning(state))]
        spellings = [*renamed, *own] if is_recoded else [*own, *renamed]
        fitting = (
            value for value in _cast(spellings, datatype) if vocabulary.code(indexed(value).texts("")[0]) == code
        )
        value = next(fitting, None)
        if value is None and state == OTHER and vocabulary.is_grouped:  # No one number stands for it, so the gap stays.
            value = pa.nulls(1, datatype)
        if value is None:
            raise InputError(
                f"the state {quoted(state)} of {quoted(vocabulary.variable)} cannot be imputed into a column of "
                f"{datatype}. Give it a value with --map, or cast the column to text."
            )
        values.append(value)
    return pa.concat_arrays(values)


def filled(column: pa.Array, fills: pa.Array) -> pa.Array:
    return pc.coalesce(fills, decoded(column, fills.type))


def decoded(column: pa.Array, datatype: pa.DataType) -> pa.Array:
    """A cast. Arrow cannot decode a dictionary of string views, as Polars makes them, in one step."""
    if pa.types.is_dictionary(column.type) and str(column.type.value_type) == "string_view":
        column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    return column.cast(datatype)


def _cast(texts: list[str], datatype: pa.DataType) -> Iterator[pa.Array]:
    for text in texts:
        for way in ([datatype], [pa.float64(), datatype]):  # "1.0" is an integer by the second.
            try:
                value = pa.array([text])
                for each in way:
                    value = value.cast(each)
            except pa.ArrowException:
                continue
            yield value
