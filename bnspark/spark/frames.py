"""Cases in any DataFrame."""

import io
import re
from collections.abc import Sequence
from contextlib import redirect_stdout
from inspect import signature
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, StructType

from bnspark.engine import Expected, Header, Inventory, Selection, Task
from bnspark.errors import InputError
from bnspark.sources.listing import recorded_name
from bnspark.spark.bit_packing import Packing
from bnspark.spark.tasks import map_partitions

# Newer versions of Spark need a time zone for a timestamp, and older ones take none.
_ZONE: dict[str, Any] = {"timezone": "UTC"} if "timezone" in signature(to_arrow_type).parameters else {}


class FrameSource:
    scans = ("spark",)

    def __init__(self, frame: DataFrame, name: str, inventory: Inventory | None) -> None:
        if frame.isStreaming:
            raise InputError("a streaming DataFrame cannot be fitted. Pass a batch of it.")
        self._frame = frame
        self.inventory = inventory
        self.headers: Sequence[Header] = [Header(name, arrow_columns(frame.schema))]

    def list_input_files(self) -> list[str]:
        if self.inventory:
            return []
        files = dict.fromkeys([*self._frame.inputFiles(), *_find_cached_files(self._frame)])
        return [recorded_name(unquote(uri)) for uri in files]

    def entries(self, selection: Selection, task: Task[pa.RecordBatch], expected: Expected) -> DataFrame:
        return scanned(self._frame, [None if place is None else at(place) for place in selection[0]], task, expected)


def describe_choice(cases: DataFrame | str) -> str:
    """The steps by which a DataFrame or a named table chooses rows from its files, alike in every session."""
    frame = SparkSession.active().table(cases) if isinstance(cases, str) else cases
    with redirect_stdout(io.StringIO()) as printed:
        frame.explain(extended=True)
    _, _, later_plans = printed.getvalue().partition("== Analyzed Logical Plan ==")
    plan, _, _ = later_plans.partition("== Optimized")
    # Drop the drawing of the tree, and the numbers that a session gives to columns.
    steps = (re.sub(r"^[\s:+-]+|#\d+L?", "", line) for line in plan.splitlines()[2:])
    return "\n".join(step for step in steps if step and not step.startswith(("Relation", "SubqueryAlias")))


def _find_cached_files(frame: DataFrame) -> list[str]:
    """The files behind a cache, which `inputFiles` leaves out. Spark Connect has no way to list them."""
    if "_jdf" not in vars(frame):
        return []
    plans = frame._jdf.queryExecution()
    if "InMemoryRelation" not in plans.optimizedPlan().toString():
        return []
    leaves = plans.analyzed().collectLeaves()
    nodes = (leaves.apply(place) for place in range(leaves.size()))
    relations = (node.relation() for node in nodes if node.nodeName() == "LogicalRelation")
    on_files = (relation for relation in relations if relation.getClass().getSimpleName() == "HadoopFsRelation")
    return [uri for relation in on_files for uri in relation.inputFiles()]


def scanned(
    frame: DataFrame, columns: Sequence[Column | None], task: Task[pa.RecordBatch], expected: Expected
) -> DataFrame:
    """Users' names never reach Spark's resolver, which ignores case and splits at dots: columns go by place."""
    chosen = by_place(frame).select(
        *(sql.lit(None).cast("boolean") if column is None else column for column in columns)
    )
    packing = Packing([field.dataType for field in chosen.schema], expected)
    return map_partitions(by_place(chosen).selectExpr(*packing.expressions), packing.unpack, task)


def at(place: int) -> Column:
    """A column of the frame that `scanned` is given."""
    return sql.col(f"c{place}")


def arrow_columns(schema: StructType) -> list[tuple[str, pa.DataType]]:
    def arrow_type(datatype: DataType) -> pa.DataType:
        try:
            return to_arrow_type(datatype, **_ZONE)
        except (TypeError, ValueError, NotImplementedError):  # Such a column is refused only if it is used.
            return pa.struct([(datatype.simpleString(), pa.null())])

    return [(field.name, arrow_type(field.dataType)) for field in schema]


def by_place(frame: DataFrame) -> DataFrame:
    return frame.toDF(*(f"c{place}" for place in range(len(frame.columns))))
