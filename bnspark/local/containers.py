"""The kinds of table that the local engine takes, and how each gives its columns as an Arrow stream.

No library is imported to tell its tables: whoever has one has imported it.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from bnspark.engine import Declared
from bnspark.errors import InputError
from bnspark.local.categories import declare_duckdb, declare_polars


class Stream(NamedTuple):
    """A table that is not yet in Arrow's memory."""

    schema: pa.Schema
    read: Callable[[Sequence[int]], Iterable[pa.RecordBatch]]  # the columns at these places
    is_one_shot: bool = False
    declared: Sequence[Declared] = ()  # as in `Header`


def is_instance(cases: Any, module: str, *classes: str) -> bool:
    library = sys.modules.get(module)
    return library is not None and isinstance(cases, tuple(getattr(library, name) for name in classes))


def is_pandas(cases: Any) -> bool:
    return hasattr(type(cases), "iloc") and hasattr(cases, "columns")


def is_polars(cases: Any) -> bool:
    return is_instance(cases, "polars", "DataFrame", "LazyFrame")


def is_duckdb(cases: Any) -> bool:
    return is_instance(cases, "duckdb", "DuckDBPyRelation")


def is_dataset(cases: Any) -> bool:
    return is_instance(cases, "pyarrow.dataset", "Dataset")


def is_scanner(cases: Any) -> bool:
    return is_instance(cases, "pyarrow.dataset", "Scanner")


def open_stream(cases: Any) -> Stream:
    """Arrow's stream interface cannot leave columns out, so a table that can do so itself is asked to."""
    if is_polars(cases):
        frame = cases.lazy()
        frame = frame.cast(
            {name: str for name, dtype in frame.collect_schema().items() if str(dtype).endswith("Int128")}
        )
        empty = frame.clear().collect()
        return Stream(empty.to_arrow().schema, partial(_read_polars, frame), declared=declare_polars(empty))
    if is_duckdb(cases):
        return Stream(pa.table(cases.limit(0)).schema, partial(_read_duckdb, cases), declared=declare_duckdb(cases))
    if is_dataset(cases):
        return Stream(cases.schema, lambda places: cases.to_batches(columns=[cases.schema.names[at] for at in places]))
    reader = open_reader(cases)
    return Stream(reader.schema, lambda places: (batch.select(places) for batch in reader), is_one_shot=True)


def open_reader(cases: Any) -> pa.RecordBatchReader:
    if isinstance(cases, pa.RecordBatchReader):
        return cases
    if isinstance(cases, pa.RecordBatch):
        return pa.RecordBatchReader.from_batches(cases.schema, [cases])
    if is_scanner(cases):
        return cases.to_reader()
    if not hasattr(cases, "__arrow_c_stream__"):
        raise _explain_kind(cases)
    try:
        return pa.RecordBatchReader.from_stream(cases)
    except pa.ArrowInvalid:  # A single column is a stream too.
        raise _explain_kind(cases) from None


def _read_polars(frame: Any, places: Sequence[int]) -> Iterable[pa.RecordBatch]:
    import polars

    # By place, since Polars takes a name such as "*" or "^a$" for a pattern.
    return list(frame.select(polars.nth(list(places))).collect().to_arrow().to_batches())


def _read_duckdb(relation: Any, places: Sequence[int]) -> Iterable[pa.RecordBatch]:
    return open_reader(relation.project(", ".join(f"#{place + 1}" for place in places)))  # type: ignore[no-any-return]


def _explain_kind(cases: Any) -> InputError:
    if isinstance(cases, list | tuple):
        return InputError("a list of cases may hold only paths. Make one table of rows, or of several tables.")
    return InputError(
        f"cases cannot be a {type(cases).__name__}. Pass a path, a list of paths, "
        "or a table of Spark, pandas, Polars, DuckDB or Arrow."
    )
