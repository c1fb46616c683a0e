"""Choose how Spark gets at the cases that the user has named."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import AtomicType, StringType, StructField, StructType

from bnspark import uris
from bnspark.errors import InputError
from bnspark.sources.files import partition_values
from bnspark.sources.listing import Listing, list_all, listed
from bnspark.sources.source import NOT_FOR_SPARK, Source, TableFolderError, refuse_table_folders
from bnspark.spark.frames import FrameSource
from bnspark.spark.inventory import inventory_of
from bnspark.spark.listing import STRICT_OPTIONS, escaped, existence_test, listed_by_spark, pattern_of
from bnspark.spark.paths import PathSource

# Spark's defaults would turn a broken line into nulls, and the text 01 into a number.
_JSON_OPTIONS = {"mode": "FAILFAST", "primitivesAsString": "true"}
_CHOOSE_FILES = {"pathglobfilter", "modifiedbefore", "modifiedafter", "recursivefilelookup"}


def open_source(spark: SparkSession, cases: DataFrame | str | None, source: Source) -> FrameSource | PathSource:
    paths = list(source.paths) or uris.files_of(cases)
    name = uris.shown_together(paths) if paths else source.table or "the DataFrame"
    if paths and source.format in (None, "parquet", "orc", "json", *NOT_FOR_SPARK):
        return _files(spark, paths, source)
    if source.table:
        frame = spark.read.options(**_options(source)).table(source.table)
    elif paths:
        frame = spark.read.options(**_options(source)).load(paths[0] if len(paths) == 1 else paths, source.format)
    elif cases is None or isinstance(cases, str):
        frame = spark.read.options(**source.read_options).load(format=source.format)
    else:
        frame = cases
    return FrameSource(_filter(frame, source.where), name, None)


def _list(spark: SparkSession, locations: Sequence[str]) -> tuple[Listing, bool]:
    """The files, and whether Spark can read them all."""
    for_pyarrow = []

    def list_one(location: str) -> Listing:
        if by_spark := listed_by_spark(spark, location):
            return by_spark
        for_pyarrow.append(location)
        return listed(location)

    return list_all(locations, list_one), not for_pyarrow


def _files(spark: SparkSession, locations: Sequence[str], source: Source) -> FrameSource | PathSource:
    listing, by_spark = _list(spark, locations)
    given, name = locations[0], uris.shown_together(locations)
    pattern = pattern_of(given) if len(locations) == 1 else None
    try:
        refuse_table_folders(listing.paths, existence_test(spark, listing))
    except TableFolderError as refusal:
        if not by_spark or refusal.folder != listing.root or listing.is_glob or pattern != given:
            raise
        return FrameSource(_filter(_table(spark, given, source, refusal), source.where), name, None)
    kind = source.format_of(listing.paths)
    if kind == "csv" and source.read_options:
        raise InputError("--read-option does not apply to text files, which Spark does not parse. Use --separator.")
    if kind in NOT_FOR_SPARK and source.read_options:
        raise InputError(f"--read-option does not apply to {kind} files, which Spark does not parse. Drop it.")
    is_plain = kind != "json" and not source.read_options
    if not by_spark and not (is_plain and (kind in NOT_FOR_SPARK or not source.where)):
        raise InputError(
            f"{name} is read with pyarrow, and JSON, --where and --read-option need Spark. "
            "Give Spark a connector for it, such as hadoop-aws, and keep credentials and options out of the URI."
        )
    if _CHOOSE_FILES & {key.lower() for key in source.read_options}:  # Which files those leave is Spark's business.
        frame = _frame(spark, listing, kind, source, None if listing.dropped else pattern, is_complete=False)
        return FrameSource(frame, name, None)
    patterns = pattern or [escaped(listing.uri(path)) for path in listing.paths]
    inventory = inventory_of(spark, listing, patterns)
    chosen = listing.to_read(inventory, source)
    whole = pattern if len(chosen.paths) == len(listing.paths) and not listing.dropped else None
    if is_plain:
        return PathSource(spark, chosen, inventory, kind, source, whole, is_for_spark=by_spark)
    return FrameSource(_frame(spark, chosen, kind, source, whole), name, inventory)


def _table(spark: SparkSession, folder: str, source: Source, refusal: TableFolderError) -> DataFrame:
    try:
        frame = spark.read.options(**_options(source)).load(folder, refusal.kind)
        frame.columns  # noqa: B018  # Connect looks for the connector only now.
    except Exception as error:
        if "DATA_SOURCE_NOT_FOUND" in str(error):
            raise refusal from None
        raise
    return frame


def _frame(
    spark: SparkSession, listing: Listing, kind: str, source: Source, whole: str | None, is_complete: bool = True
) -> DataFrame:
    """The rows that meet their file's condition. Unless it `is_complete`, the read options may leave files out."""

    def spell(paths: Sequence[str]) -> str | list[str]:
        return whole if whole and len(paths) == len(listing.paths) else [escaped(listing.uri(path)) for path in paths]

    by_condition = defaultdict(list)
    for path in listing.paths:
        by_condition[listing.conditions.get(path, source.where)].append(path)
    reader = spark.read.options(**(_JSON_OPTIONS if kind == "json" else {"mergeSchema": "true"}) | _options(source))
    if whole is None or len(by_condition) > 1:
        reader = reader.option("basePath", listing.uri(listing.root or "/"))
    frame = reader.load(spell(listing.paths), kind)
    if is_complete and len(frame.inputFiles()) < len(listing.paths):  # Spark has passed over subfolders.
        frame = reader.option("recursiveFileLookup", True).load(spell(listing.paths), kind)
    # Without a schema, the folder name=01 would give the number 1.
    partitions = {name for path in listing.paths for name in partition_values(listing.root, path)}
    texts = {f.name for f in frame.schema if isinstance(f.dataType, AtomicType)} if kind == "json" else partitions
    reader = reader.schema(
        StructType([StructField(f.name, StringType()) if f.name in texts else f for f in frame.schema])
    )
    parts = (_filter(reader.load(spell(paths), kind), condition) for condition, paths in by_condition.items())
    return reduce(lambda one, other: one.unionByName(other), parts)


def _filter(frame: DataFrame, condition: str | None) -> DataFrame:
    return frame.where(condition) if condition else frame


def _options(source: Source) -> dict[str, str]:
    return STRICT_OPTIONS | dict(source.read_options)
