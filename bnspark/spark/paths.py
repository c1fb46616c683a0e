"""Cases in files that pyarrow decodes or, if they are Parquet or ORC, Spark."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import DataType, StringType, StructField, StructType

from bnspark.cases.values import DEFAULT_MARKERS
from bnspark.engine import Expected, Header, Inventory, Selection, Task
from bnspark.errors import InputError
from bnspark.sources import files
from bnspark.sources.listing import Listing
from bnspark.sources.readers import Footer
from bnspark.sources.source import NOT_FOR_SPARK, Source
from bnspark.sources.times import selects_timestamps
from bnspark.spark.frames import arrow_columns, at, scanned
from bnspark.spark.listing import NO_COLUMN, STRICT_OPTIONS, escaped
from bnspark.spark.session import cores
from bnspark.spark.shipping import shipped
from bnspark.spark.tasks import numbered
from bnspark.wording import quoted

# Spark has no unsigned integers.
SIGNED = {pa.uint8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64(), pa.uint64(): pa.decimal128(20, 0)}


class PathSource:
    """The files' footers are read with pyarrow or, where that cannot open them, by Spark.

    `whole` is a pattern that gives just the files listed, if there is one.
    """

    def __init__(
        self,
        spark: SparkSession,
        listing: Listing,
        inventory: Inventory,
        kind: str,
        source: Source,
        whole: str | None,
        is_for_spark: bool,
    ) -> None:
        self._spark, self._listing, self._kind, self._where, self._whole = spark, listing, kind, source.where, whole
        self._reader = source.reader(kind)
        self._is_for_python = kind in NOT_FOR_SPARK
        self._markers = {column.casefold(): markers for column, markers in source.wanted.items()}
        if listing.filesystem is not None:
            self._dataset = files.open_dataset(listing.filesystem, self._reader, listing.root, listing.paths)
        elif self._is_for_python:
            raise InputError("such files are read with pyarrow, which cannot reach these. Pass a DataFrame of them.")
        else:
            footers = [Footer(pa.schema(arrow_columns(self._read([path]).schema))) for path in listing.paths]
            self._dataset = files.describe(listing.root, listing.paths, footers)
        self.headers = self._dataset.headers
        self.inventory: Inventory | None = inventory
        is_plain = listing.filesystem is not None and not self._where
        self.is_for_spark = is_for_spark or self._is_for_python
        self.scans = (
            ("spark",)
            if not is_plain
            else ("arrow",)
            if self._is_for_python or not is_for_spark
            else ("arrow", "spark")
        )

    def arrow_entries(self, selection: Selection, task: Task[pa.RecordBatch]) -> DataFrame:
        """Each task decodes its own files or row groups."""
        if self._kind == "orc" and self.is_for_spark and selects_timestamps(self.headers, selection):
            return self.entries(selection, task, ())  # pyarrow reads only those of the years 1678 to 2261.
        count, read = self._shares(self._dataset.files, selection)
        return numbered(self._spark, count, lambda numbers: task(read(numbers)))

    def entries(self, selection: Selection, task: Task[pa.RecordBatch], expected: Expected) -> DataFrame:
        # Spark reads with one schema. So each kind of file is read apart, as are files with other conditions.
        alike: dict[object, list[files.File]] = defaultdict(list)
        for file in self._dataset.files:
            names = _names(self.headers[file.header], selection[file.header])
            kind = None if self._is_for_python else (file.header, *(file.partition.get(name or "") for name in names))
            alike[kind, self._condition(file)].append(file)
        scan = self._scan_text if self._is_for_python else self._scan
        scans = (scan(each, selection, task, expected if len(alike) == 1 else ()) for each in alike.values())
        return reduce(lambda one, other: one.union(other), scans)

    def _condition(self, file: files.File) -> str | None:
        return self._listing.conditions.get(file.path, self._where)

    def _shares(
        self, group: Sequence[files.File], selection: Selection
    ) -> tuple[int, Callable[[Iterator[int]], Iterator[pa.RecordBatch]]]:
        """How many tasks there are, and the function that reads the batches of some."""
        shares = files.share_out(replace(self._dataset, files=group), len(selection[0]), cores(self._spark))
        read = partial(files.read, self._listing.filesystem, self._reader, self.headers, selection)
        return len(shares), lambda numbers: (batch for number in numbers for batch in read(shares[number]))

    def _scan(
        self, group: list[files.File], selection: Selection, task: Task[pa.RecordBatch], expected: Expected
    ) -> DataFrame:
        first, header, places = group[0], self.headers[group[0].header], selection[group[0].header]
        condition = self._condition(first)
        stored = files.stored_columns(first, header, [*places, *_mentioned(header, condition).values()])
        halves = [name for name, datatype in stored.items() if pa.types.is_float16(datatype)]
        if halves and not condition:  # Spark has no such type, and would give the raw bytes.
            count, read = self._shares(group, selection)
            return numbered(self._spark, count, lambda numbers: task(read(numbers)))
        if halves:
            raise InputError(
                f"--where needs Spark to read column {quoted(halves[0])} of {first.path}, and Spark has no 16-bit "
                "floats. Write that column with 32 bits."
            )
        fields = [StructField(name, _spark_type(datatype)) for name, datatype in stored.items()]
        # Unless it is told that they are text, Spark takes the folders R=01 and R=1 for one number.
        partitions = [StructField(name, StringType()) for name in first.partition] if condition else []
        is_whole = self._whole and len(group) == len(self._dataset.files) and not first.partition
        frame = self._read(
            None if is_whole else [file.path for file in group],
            StructType([*fields, *partitions]) if fields or partitions else NO_COLUMN,
            with_partitions=bool(partitions),
        )
        columns = {name: at(place) for place, name in enumerate(stored)}
        columns |= {name: sql.lit(value).cast("string") for name, value in first.partition.items()}
        chosen = [None if name is None else columns.get(name) for name in _names(header, places)]
        return scanned(frame.where(condition) if condition else frame, chosen, task, expected)

    def _scan_text(
        self, group: list[files.File], selection: Selection, task: Task[pa.RecordBatch], expected: Expected
    ) -> DataFrame:
        """The condition sees missing values as null."""
        condition = self._condition(group[0])
        mentioned, selected = [_mentioned(header, condition) for header in self.headers], len(selection[0])
        names = list(dict.fromkeys(name for each in mentioned for name in each))
        count, read = self._shares(
            group, [[*row, *map(each.get, names)] for row, each in zip(selection, mentioned, strict=True)]
        )
        columns = [f"_bnspark_{place}" for place in range(selected + len(names))]
        markers = [pa.array(self._markers.get(name, ["", *DEFAULT_MARKERS]), pa.string()) for name in names]

        def rows(numbers: Any) -> Iterator[pa.RecordBatch]:
            for batch in read(number for each in numbers for number in each.column(0).to_pylist()):
                texts = [column.cast(pa.string()) for column in batch.columns]
                pairs = zip(texts[selected:], markers, strict=True)
                seen = [pc.if_else(pc.is_in(each, own), None, each) for each, own in pairs]
                yield pa.record_batch([*texts[:selected], *seen], columns)

        frame = self._spark.range(count, numPartitions=count).mapInArrow(
            shipped(rows, gives_entries=False), ", ".join(f"{c} string" for c in columns)
        )
        frame = frame.toDF(*columns[:selected], *names).where(condition or "true")
        return scanned(frame, [at(place) for place in range(selected)], task, expected)

    def _read(
        self, paths: Sequence[str] | None, schema: StructType | str | None = None, with_partitions: bool = False
    ) -> DataFrame:
        reader = self._spark.read.format(self._kind).options(**STRICT_OPTIONS)
        reader = reader if schema is None else reader.schema(schema)
        if with_partitions:
            reader = reader.option("basePath", self._listing.uri(self._listing.root or "/"))
        else:
            reader = reader.option("recursiveFileLookup", True)
        return reader.load(self._whole if paths is None else [escaped(self._listing.uri(p)) for p in paths])


def _mentioned(header: Header, condition: str | None) -> dict[str, int]:
    """The places of the columns that the condition may use."""
    text = (condition or "").casefold()
    names = (name.casefold() for name, _ in header.columns)
    return {name: place for place, name in enumerate(names) if name and name in text}


def _names(header: Header, places: Sequence[int | None]) -> list[str | None]:
    return [None if place is None else header.columns[place][0] for place in places]


def _spark_type(datatype: pa.DataType) -> DataType:
    plain = datatype.value_type if pa.types.is_dictionary(datatype) else datatype
    for name in ("binary", "string"):
        plain = pa.type_for_alias(name) if str(plain) in (f"large_{name}", f"{name}_view") else plain
    if pa.types.is_decimal(plain) and plain.bit_width < 128:
        plain = pa.decimal128(plain.precision, plain.scale)
    try:
        return from_arrow_type(SIGNED.get(plain, plain), prefer_timestamp_ntz=True)
    except TypeError:  # Spark objects, naming the file, if the column is really read.
        return from_arrow_type(pa.binary())
