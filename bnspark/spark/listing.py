"""The files that Spark finds at a path, under the names that pyarrow knows them by."""

import os
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from urllib.parse import unquote

from pyarrow.fs import FileSystem
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from bnspark import uris
from bnspark.errors import InputError
from bnspark.sources.commits import SINK_LOG
from bnspark.sources.files import no_files
from bnspark.sources.listing import Listing
from bnspark.sources.source import exists_in, folders_above

NO_COLUMN = "_bnspark_none int"  # A schema given spares Spark the job that would infer one.
# A session may be set to skip a file that it cannot read, which would be cases lost without a word.
STRICT_OPTIONS = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}

_SUMMARIES = ("_metadata", "_common_metadata")  # Spark lists these footers of Parquet, but reads no rows from them.
_NO_CONNECTOR = re.compile("No FileSystem for scheme|Class \\S+ not found")


def pattern_of(given: str) -> str:
    """A local file may have this very name, wildcards and all."""
    return escaped(given) if not uris.is_uri(given) and uris.exists(given) else given


def listed_by_spark(spark: SparkSession, given: str) -> Listing | None:
    """None where the location is for pyarrow: Spark has no connector for it, or it carries options or credentials."""
    if uris.shown(given) != given:
        return None
    pattern = pattern_of(given)
    try:
        found = _find(spark, pattern)
    except Exception as error:  # Classic Spark and Connect raise unrelated classes.
        if _NO_CONNECTOR.search(str(error)):
            return None
        raise
    if found is None:
        raise no_files(given, exists=False)
    found = [uri for uri in found if not posixpath.basename(uri).startswith(_SUMMARIES)]
    if not found:
        raise no_files(given, exists=True)
    written, filesystem = uris.prefix_of(found[0]), _filesystem(found[0])
    paths = sorted(unquote(uri[len(written) :]) for uri in found)
    fixed = given if pattern != given else uris.before_wildcard(given)
    prefix = "file://" if written.startswith("file:") else written
    listing = Listing(filesystem, prefix, _root_among(fixed, paths[0]), paths, is_glob=fixed != given)
    if filesystem is None:
        _refuse_unread_logs(spark, listing)
    return listing.committed()


def _refuse_unread_logs(spark: SparkSession, listing: Listing) -> None:
    """Where pyarrow cannot read what a table has committed, Spark must: it does so only for the table's own folder."""
    exists, first = existence_test(spark, listing), listing.paths[0]
    for folder in folders_above([first]):
        if (listing.is_glob or folder != listing.root) and exists(f"{escaped(folder)}/{SINK_LOG}"):
            raise InputError(
                f"the streaming sink {listing.uri(folder)} may hold files that were never committed. "
                "Give that folder itself as the cases, and choose among them with --where."
            )
    if "-tid-" in posixpath.basename(first) and (listing.is_glob or not _is_databricks(spark)):
        folder = posixpath.dirname(first)
        if exists(f"{escaped(folder)}/_{{started,committed}}_*"):
            raise InputError(
                f"{listing.uri(folder)} has Databricks' commit markers, which pyarrow cannot reach, and may hold "
                "superseded files. Give the table's folder on Databricks, or give pyarrow the credentials for it."
            )


def _is_databricks(spark: SparkSession) -> bool:
    return "DATABRICKS_RUNTIME_VERSION" in os.environ or spark.catalog.functionExists("current_version")


def existence_test(spark: SparkSession, listing: Listing) -> Callable[[str], bool]:
    def by_spark(pattern: str) -> bool:
        with suppress(Exception):  # A folder above the cases that we may not list.
            return _find(spark, listing.uri(pattern)) is not None
        return False

    return partial(exists_in, listing.filesystem) if listing.filesystem else by_spark


def escaped(path: str) -> str:
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def _find(spark: SparkSession, pattern: str) -> list[str] | None:
    try:
        return spark.read.schema(NO_COLUMN).option("recursiveFileLookup", True).parquet(pattern).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error):
            return None
        raise


def _filesystem(uri: str) -> FileSystem | None:
    """pyarrow's way to a file that Spark has listed, if it has one: it lacks Spark's credentials and some schemes."""
    with suppress(InputError):
        filesystem, path = uris.resolve(uri)
        # On Azure, pyarrow's paths start with the container, and Spark's do not.
        if path == unquote(uri[len(uris.prefix_of(uri)) :]) and uris.exists(uri):
            return filesystem
    return None


def _root_among(root: str, path: str) -> str:
    """The root as it is spelled at the start of the paths that were listed under it."""
    tail = root[len(uris.prefix_of(root)) :] if uris.is_uri(root) else root
    tail = "/".join(part for part in tail.split("/") if part not in ("", ".", ".."))
    match = re.search(f"(?:^|/){re.escape(tail)}(?=/|$)", path)
    return path[: match.end()] if match else ""
