"""The statuses and digests of files, with the reading left to Spark's executors."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.fs import FileSystem
from pyspark.sql import DataFrame, SparkSession

from bnspark import uris
from bnspark.engine import Inventory, Status
from bnspark.entries import FILE, text_entries
from bnspark.sources.inventory import BLOCK_BYTES, DIGEST_LETTERS, Block, FileInventory, hash_block
from bnspark.sources.listing import Listing, digest
from bnspark.spark.failures import is_reading_failure
from bnspark.spark.listing import STRICT_OPTIONS, escaped
from bnspark.spark.session import cores, is_local
from bnspark.spark.tasks import describing_jobs, numbered, sum_entries

DRIVER_BYTES = 128 << 20  # The driver's threads hash this much in about the time that a job takes to start.

_TITLE = "Taking the digests of the files"
_TASK_BLOCKS = 64


def inventory_of(spark: SparkSession, listing: Listing, pattern: str | list[str]) -> Inventory:
    if listing.filesystem is None:
        return SparkInventory(spark, listing, pattern)
    return listing.inventory() if is_local(spark) else ClusterInventory(spark, listing)


class ClusterInventory(FileInventory):
    """Tasks hash the files through pyarrow."""

    def __init__(self, spark: SparkSession, listing: Listing) -> None:
        super().__init__(listing)
        self._spark = spark

    def _hash(self, blocks: Sequence[Block]) -> list[str]:
        if sum(block.stop - block.start for block in blocks) > DRIVER_BYTES:
            try:
                return self._hash_in_tasks(blocks)
            except Exception as error:  # The executors' pyarrow may lack the driver's credentials.
                if not is_reading_failure(error):
                    raise
        return super()._hash(blocks)

    def _hash_in_tasks(self, blocks: Sequence[Block]) -> list[str]:
        count = min(len(blocks), max(cores(self._spark), len(blocks) // _TASK_BLOCKS))
        task = partial(_hash_share, self._filesystem, blocks, count)
        with describing_jobs(self._spark, _TITLE):
            sums = sum_entries(numbered(self._spark, count, task), cores(self._spark))
        return [digest for _, digest in sorted(sums.by_text(FILE))]


class SparkInventory:
    """The inventory of files that only Spark can open.

    Spark holds a file whole to hash it, so a large one gets no digest.
    """

    def __init__(self, spark: SparkSession, listing: Listing, pattern: str | list[str]) -> None:
        self._spark = spark
        self._listing = listing
        self._pattern = pattern
        self._paths = {listing.name(path): path for path in listing.paths}
        self.root = listing.name(listing.root)

    @cached_property
    def statuses(self) -> Mapping[str, Status]:
        rows = self._read(self._pattern).selectExpr("path", "length", "unix_micros(modificationTime) * 1000").collect()
        seen = {self._name(uri): Status(size, time, inode=0, changed=time) for uri, size, time in rows}
        return {name: seen.get(name, Status(0, 0, 0, 0)) for name in self._paths}  # Spark leaves empty files out.

    def digest(self, sizes: Mapping[str, int]) -> dict[str, str]:
        digests = dict.fromkeys(sizes, "")
        small = [name for name, size in sizes.items() if size == self.statuses[name].size and 0 < size <= BLOCK_BYTES]
        if small:
            files = self._read([escaped(self._listing.uri(self._paths[name])) for name in small])
            with describing_jobs(self._spark, _TITLE):
                rows = files.selectExpr("path", "sha2(content, 256)").collect()
            digests |= {self._name(uri): whole[:DIGEST_LETTERS] for uri, whole in rows}
        return digests

    def brief_content(self, name: str, size: int) -> str:
        return digest(size, self.statuses[name].modified // 1000) if size else "empty"

    def brief_stamp(self, name: str) -> str:
        return self.brief_content(name, self.statuses[name].size)

    def find_gone(self, names: Collection[str]) -> set[str]:
        return {name for name in names if self._listing.rules_out(name)}

    def _read(self, paths: str | list[str]) -> DataFrame:
        return self._spark.read.options(recursiveFileLookup=True, **STRICT_OPTIONS).load(paths, "binaryFile")

    def _name(self, uri: str) -> str:
        return self._listing.name(unquote(uri[len(uris.prefix_of(uri)) :]))


def _hash_share(
    filesystem: FileSystem, blocks: Sequence[Block], count: int, numbers: Iterator[int]
) -> Iterator[pa.RecordBatch]:
    for number in numbers:
        places = range(number, len(blocks), count)
        yield text_entries(FILE, {(place, hash_block(filesystem, blocks[place])): 1 for place in places})
