"""Choose the engine for the cases given. Only the one chosen is imported."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from typing import Any

import pyarrow as pa

from bnspark import uris
from bnspark.engine import Engine, Inventory
from bnspark.errors import InputError
from bnspark.local.containers import is_pandas, open_stream
from bnspark.local.engine import LocalEngine
from bnspark.local.sources import FileSource, StreamSource, TableSource
from bnspark.runs.warm_up import warming_up
from bnspark.sources.files import no_files
from bnspark.sources.listing import list_all
from bnspark.sources.source import Source, TableFolderError, exists_in, refuse_table_folders
from bnspark.store.scratch import Scratch
from bnspark.wording import flag


@dataclass(frozen=True)
class Access:
    """Where the cases are, and who is to work on them."""

    source: Source
    engine: str = "auto"
    scan: str = "auto"
    iterate: str = "auto"
    scratch: str | None = None

    def with_source(self, **changes: Any) -> "Access":
        return replace(self, source=replace(self.source, **changes))


def require_pyspark() -> None:
    if find_spec("pyspark") is None:
        raise InputError(
            'pyspark is not installed. Run this with spark-submit, install the "spark" extra, or pass --engine local.'
        )


def is_spark_running() -> bool:
    """Whether this process has a Spark session, or was started by spark-submit."""
    if "PYSPARK_GATEWAY_PORT" in os.environ or "SPARK_REMOTE" in os.environ:
        return True
    if "pyspark.sql" not in sys.modules:
        return False
    from bnspark.spark.session import active_session

    return active_session() is not None


def list_without_spark(cases: Any, access: Access) -> Inventory | None:
    """The files of cases, where Spark would have to be started to list the same ones."""
    paths = uris.files_of(cases)
    is_local = paths and not any(map(uris.is_uri, paths)) and not is_spark_running()
    if not (is_local and access.source.is_plain_files and access.engine != "local"):
        return None
    listing = list_all(paths)
    try:
        refuse_table_folders(listing.paths, partial(exists_in, listing.filesystem))
    except TableFolderError:
        return None
    inventory = listing.inventory()
    listing.to_read(inventory, access.source)  # Raises where there is nothing to read.
    return inventory


@contextmanager
def open_engine(cases: Any, access: Access, scratch: Scratch | None = None) -> Iterator[Engine]:
    source = access.source
    is_unnamed = cases is None and not source.table and not source.format
    if is_unnamed or (cases is not None and source.table):
        raise InputError("name the cases once: with --cases, or with --table.")
    cases = gather_paths(cases)
    if paths := uris.files_of(cases):
        cases = [_locate(path, source) for path in paths]
    is_in_memory = not (cases is None or paths or is_spark_frame(cases))
    if is_in_memory or access.engine == "local":
        with closing(_make_local_engine(cases, access, is_in_memory)) as local:
            yield local
        return
    require_pyspark()
    from bnspark.spark.engine import open_spark_engine

    if paths:
        source = replace(source, paths=cases)
        cases = None
    with warming_up(), open_spark_engine(cases, source, access.scan, access.iterate, scratch) as engine:
        yield engine


def _make_local_engine(cases: Any, access: Access, is_in_memory: bool) -> LocalEngine:
    source = access.source
    needs_spark = {
        "engine": access.engine == "spark",
        "scan": access.scan == "spark",
        "iterate": access.iterate == "spark",
        "where": source.where,
        "table": source.table,
        "read_option": source.read_options,
        "scratch": access.scratch,
        "format": not source.is_plain_files,
    }
    if option := next((name for name, is_set in needs_spark.items() if is_set), None):
        remedy = "Drop it, or pass a path or a Spark DataFrame." if is_in_memory else "Drop it, or --engine local."
        raise InputError(f"{flag(option)} as given needs Spark, which this run does not use. {remedy}")
    if is_in_memory:
        return LocalEngine(_open_table(cases, source))
    if not isinstance(cases, list):
        raise InputError("--engine local reads files, and tables of pandas, Polars, DuckDB and Arrow.")
    return LocalEngine(FileSource(cases, source))


def _open_table(cases: Any, source: Source) -> TableSource | StreamSource:
    if isinstance(cases, pa.Table) or is_pandas(cases):
        return TableSource(cases)
    return StreamSource(open_stream(cases), source.wanted, is_scanned_once=source.passes_through)


def _locate(path: str, source: Source) -> str:
    """A path that Spark is yet to be started for is on this machine, so a wrong one need not wait for the JVM."""
    if uris.is_uri(path) or not source.is_plain_files or is_spark_running():
        return path
    path = uris.absolute(path)
    if not uris.exists(path) and not uris.exists(uris.before_wildcard(path)):
        raise no_files(path, exists=False)
    return path


def is_spark_frame(cases: Any) -> bool:
    return hasattr(type(cases), "mapInArrow")


def gather_paths(cases: Any) -> Any:
    """The cases as they are, but an iterator, such as that of `Path.glob`, as a list."""
    if isinstance(cases, Iterator) and not hasattr(cases, "__arrow_c_stream__"):
        cases = list(cases)
    if isinstance(cases, list | tuple | set) and not cases:
        raise InputError("the list of cases is empty.")
    return cases
