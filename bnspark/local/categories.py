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
        Declared() if own is None or len(own) > _MOST_LEVELS else _declare(_list_chunks(to_arrow(own.to_series())))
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
        declared.append(_declare(dictionaries) if is_small else Declared())
    return tuple(declared)


def declare_polars(frame: Any) -> tuple[Declared, ...]:
    import polars

    return tuple(_declare_texts(dtype.categories if isinstance(dtype, polars.Enum) else ()) for dtype in frame.dtypes)


def declare_duckdb(relation: Any) -> tuple[Declared, ...]:
    return tuple(_declare_texts(dict(own.children)["values"] if own.id == "enum" else ()) for own in relation.types)


def _list_chunks(column: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    return list(column.chunks) if isinstance(column, pa.ChunkedArray) else [column]


def _declare_texts(levels: Sequence[str]) -> Declared:
    return Declared(tuple(levels) if len(levels) <= _MOST_LEVELS else ())


def _declare(dictionaries: Sequence[pa.Array]) -> Declared:
    texts = (text for own in dictionaries if kind_of(own.type) for text in _list_texts(own))
    return Declared(tuple(dict.fromkeys(texts)))


def _list_texts(levels: pa.Array) -> list[str]:
    """In their order, as cells with these values would be read."""
    column = indexed(levels)
    texts = column.texts("categories")
    return [texts[index - column.base] for index in column.indexes.drop_null().to_pylist()]
