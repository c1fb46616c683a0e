"""The categories that a table in memory declares for its columns."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from bnspark.cases.dictionaries import indexed
from bnspark.engine import Declared
from bnspark.sources.types import kind_of

_MOST_LEVELS = 2_000  # More could not be states.


def declare_pandas(frame: Any) -> tuple[Declared, ...]:
    from bnspark.local.frames import to_arrow  # It imports pandas.

    categories = (getattr(dtype, "categories", None) for dtype in frame.dtypes)
    return tuple(
        Declared() if own is None or len(own) > _MOST_LEVELS else _declare(to_arrow(own.to_series()))
        for own in categories
    )


def declare_arrow(table: pa.Table) -> tuple[Declared, ...]:
    """A dictionary may be only a way to store text. It declares categories if it is ordered, or came from pandas."""
    described = (table.schema.pandas_metadata or {}).get("columns", ())
    from_pandas = {column.get("field_name") for column in described if column.get("pandas_type") == "categorical"}
    declared = []
    for field, column in zip(table.schema, table.columns, strict=True):
        is_categorical = pa.types.is_dictionary(field.type) and (field.type.ordered or field.name in from_pandas)
        dictionaries = [chunk.dictionary for chunk in column.chunks] if is_categorical else []
        is_small = dictionaries and all(len(dictionary) <= _MOST_LEVELS for dictionary in dictionaries)
        declared.append(_declare(pa.chunked_array(dictionaries)) if is_small else Declared())
    return tuple(declared)


def declare_polars(frame: Any) -> tuple[Declared, ...]:
    import polars

    return tuple(_declare_texts(dtype.categories if isinstance(dtype, polars.Enum) else ()) for dtype in frame.dtypes)


def declare_duckdb(relation: Any) -> tuple[Declared, ...]:
    return tuple(_declare_texts(dict(own.children)["values"] if own.id == "enum" else ()) for own in relation.types)


def _declare_texts(levels: Sequence[str]) -> Declared:
    return Declared(tuple(levels) if len(levels) <= _MOST_LEVELS else ())


def _declare(levels: pa.Array | pa.ChunkedArray) -> Declared:
    if not kind_of(levels.type):
        return Declared()
    chunks = (indexed(chunk) for chunk in pa.chunked_array(levels if hasattr(levels, "chunks") else [levels]).chunks)
    plain = (own._replace(values=own.values.take(own.indexes.drop_null().to_numpy() - own.base)) for own in chunks)
    return Declared(tuple(dict.fromkeys(text for own in plain for text in own.texts("categories"))))
