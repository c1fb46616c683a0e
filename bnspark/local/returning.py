"""`predict` gives back the kind of table that it was given."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import pyarrow as pa
import pyarrow.compute as pc

from bnspark.engine import Header
from bnspark.entries import ENTRY_SCHEMA, Sums
from bnspark.local import containers
from bnspark.local.predicting import Reporter, into_arrow, into_pandas, predict_columns
from bnspark.local.sources import StreamSource, TableSource, make_header
from bnspark.prediction.columns import PROBABILITY, Prediction, Predictor
from bnspark.prediction.filling import plain_type, values_for

Planner = Callable[[Sequence[Header]], Prediction]

_CHANGED_BY_ARROW = {"BIT", "TIME WITH TIME ZONE", "UHUGEINT"}  # DuckDB's types that travel as text.


def predict_in_kind(cases: Any, plan: Planner, report: Reporter) -> Any:
    """A table that only has Arrow's stream interface comes back as an Arrow table."""
    if containers.is_pandas(cases):
        source = TableSource(cases)
        return into_pandas(cases, predict_columns(source, plan(source.headers), report))
    if containers.is_polars(cases):
        return _predict_polars(cases, plan, report)
    if containers.is_duckdb(cases):
        return _predict_duckdb(cases, plan, report)
    if isinstance(cases, pa.RecordBatchReader):
        return _predict_reader(cases, plan, report)
    if isinstance(cases, pa.RecordBatch):
        table = _predict_arrow(pa.Table.from_batches([cases]), plan, report)
        return pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
    if containers.is_dataset(cases) or containers.is_scanner(cases):
        import pyarrow.dataset

        dataset = pyarrow.dataset.dataset(_predict_arrow(cases.to_table(), plan, report))
        return dataset if containers.is_dataset(cases) else dataset.scanner()
    return _predict_arrow(
        cases if isinstance(cases, pa.Table) else containers.open_reader(cases).read_all(), plan, report
    )


def _predict_arrow(table: pa.Table, plan: Planner, report: Reporter) -> pa.Table:
    source = TableSource(table)
    return into_arrow(table, predict_columns(source, plan(source.headers), report))


def _predict_reader(reader: pa.RecordBatchReader, plan: Planner, report: Reporter) -> pa.RecordBatchReader:
    """Each batch is answered as it is read, so the stream may have no end."""
    asked = plan([make_header(reader.schema)])
    schema = asked.schema(reader.schema)

    def generate_batches() -> Iterator[pa.RecordBatch]:
        predictor = Predictor(asked)
        for batch, predicted in predictor.predict(reader):
            yield pa.record_batch(predicted.beside(batch), schema=schema)
        report(asked, Sums(pa.Table.from_batches(predictor.entries(), ENTRY_SCHEMA)))

    return pa.RecordBatchReader.from_batches(schema, generate_batches())


def _predict_duckdb(relation: Any, plan: Planner, report: Reporter) -> Any:
    """The result lies in memory, and belongs to the relation's connection, so that it can be joined to its tables."""
    import duckdb

    sent = (
        f"#{place}::VARCHAR" if str(kind) in _CHANGED_BY_ARROW else f"#{place}"
        for place, kind in enumerate(relation.types, 1)
    )
    given = pa.table(relation.project(", ".join(sent))).rename_columns(relation.columns)
    table = _predict_arrow(given, plan, report)
    columns = []
    for place, name in enumerate(table.column_names):
        column = duckdb.ColumnExpression(f"c{place}")
        if place < given.num_columns and _fits_type_of(table.column(place), given.column(place)):
            column = column.cast(relation.types[place])  # Arrow has no ENUM, UUID or HUGEINT.
        columns.append(column.alias(name))
    # A relation does not give out its connection. But its query finds a table by the name of a local variable.
    bnspark_predictions = table.rename_columns([f"c{place}" for place in range(table.num_columns)])  # noqa: F841
    view = f"bnspark_{uuid4().hex}"
    found = relation.query(view, "FROM bnspark_predictions")
    relation.query(view, f"DROP VIEW IF EXISTS {view}")
    return found.project(*columns)


def _fits_type_of(filled: pa.ChunkedArray, given: pa.ChunkedArray) -> bool:
    """Not where an imputed state is no member of an ENUM, or the column had no type."""
    if pa.types.is_dictionary(given.type) and len(given):
        return len(filled.chunk(0).dictionary) == len(given.chunk(0).dictionary)
    return bool(filled.type == given.type)


def _predict_polars(frame: Any, plan: Planner, report: Reporter) -> Any:
    import polars

    asked = plan([make_header(containers.open_stream(frame).schema)])
    if isinstance(frame, polars.DataFrame):
        return _add_to_polars(asked, report, frame)
    predict = partial(_add_to_polars, asked, None)
    is_row_by_row = asked.draws is None  # Parts that were drawn apart would share their random numbers.
    return frame.map_batches(
        predict,
        schema=predict(frame.clear().collect()).schema,
        streamable=is_row_by_row,
        slice_pushdown=is_row_by_row,
        predicate_pushdown=False,
        projection_pushdown=False,
    )


def _add_to_polars(asked: Prediction, report: Reporter | None, frame: Any) -> Any:
    """The columns that pass through never leave Polars. The types of the result do not depend on its rows."""
    import polars

    stream = containers.open_stream(frame)
    predicted = predict_columns(StreamSource(stream), asked, report)
    frame = polars.concat([frame] * asked.copies)
    columns = []
    for column, place in asked.imputed:
        if place is not None:
            datatype = stream.schema.types[place]
            is_binned = column.vocabulary.bounds is not None
            states = pa.array([], plain_type(datatype)) if is_binned else values_for(column.vocabulary, datatype)
            values = polars.Series(states)
            fills = polars.Series(predicted.fills[place]) if len(frame) else values.clear()
            columns.append(_fill_polars(frame.to_series(place), fills, values))
    for field, added in predicted.added:
        is_struct = field.type == PROBABILITY and not _has_maps()
        states = asked.models[0].network[field.name.removesuffix("_probability")].states if is_struct else ()
        columns.append(polars.Series(field.name, _as_struct(added, states) if is_struct else added))
    return frame.with_columns(columns)


def _fill_polars(series: Any, fills: Any, values: Any) -> Any:
    """It keeps its dtype. An Enum gains those of the `values` that it lacks."""
    import polars

    dtype = values.dtype if series.dtype == polars.Null else series.dtype
    if isinstance(dtype, polars.Enum):
        dtype = polars.Enum(list(dict.fromkeys([*dtype.categories, *values])))
    return fills.zip_with(fills.is_not_null(), series.cast(fills.dtype)).cast(dtype).alias(series.name)


def _has_maps() -> bool:
    import polars

    return hasattr(polars, "Map")


def _as_struct(maps: pa.ChunkedArray, states: Sequence[str]) -> pa.StructArray:
    """A field for each state, for the releases of Polars that have no map type."""
    fields = [pc.map_lookup(maps, pa.scalar(state), "first").combine_chunks() for state in states]
    return pa.StructArray.from_arrays(fields, list(states), mask=maps.is_null().combine_chunks())
