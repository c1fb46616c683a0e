"""The statuses and digests of files that pyarrow can open. No file is looked at until it is asked about."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
from pyarrow.fs import FileSystem, FileType

from bnspark.engine import Status
from bnspark.sources.files import REMOTE_THREADS, for_each_file
from bnspark.sources.readers import blaming

if TYPE_CHECKING:
    from bnspark.sources.listing import Listing

BLOCK_BYTES = 64 << 20  # Digests depend on it, so it cannot change.
DIGEST_LETTERS = 24

_READ_BYTES_LOCAL, _READ_BYTES_REMOTE = 1 << 20, 8 << 20
_TAIL_BYTES = 1 << 16


class Block(NamedTuple):
    """Blocks are hashed apart, so that even one file keeps all cores busy."""

    path: str
    start: int
    stop: int


class FileInventory:
    def __init__(self, listing: "Listing") -> None:
        assert listing.filesystem is not None
        self._listing, self._filesystem = listing, listing.filesystem
        self.root = listing.name(listing.root)

    @cached_property
    def statuses(self) -> Mapping[str, Status]:
        return dict(zip(self._paths, for_each_file(self._filesystem, self._status, self._listing.paths), strict=True))

    def digest(self, sizes: Mapping[str, int]) -> dict[str, str]:
        blocks = [
            Block(self._paths[name], start, min(size, start + BLOCK_BYTES))
            for name, size in sizes.items()
            for start in range(0, max(size, 1), BLOCK_BYTES)
        ]
        by_path = defaultdict(list)
        for block, digest in zip(blocks, self._hash(blocks), strict=True):
            by_path[block.path].append(digest)
        return {name: _join(by_path[self._paths[name]]) for name in sizes}

    def brief_content(self, name: str, size: int) -> str:
        tail = Block(self._paths[name], max(0, size - _TAIL_BYTES), size)
        return f"{size}-{hash_block(self._filesystem, tail)[:DIGEST_LETTERS]}"

    def brief_stamp(self, name: str) -> str:
        size, modified, _, _ = self.statuses[name]
        return self.brief_content(name, size) + (f"@{modified}" if size > _TAIL_BYTES else "")

    def find_gone(self, names: Collection[str]) -> set[str]:
        prefix = self._listing.name("")
        gone = {name for name in names if self._listing.rules_out(name)}
        # Of a file in another store nothing can be said.
        paths = [name.removeprefix(prefix) for name in names if name not in gone and name.startswith(prefix or "/")]
        is_gone = for_each_file(self._filesystem, self._is_gone, paths)
        return gone | {prefix + path for path, is_so in zip(paths, is_gone, strict=True) if is_so}

    @cached_property
    def _paths(self) -> dict[str, str]:
        return {self._listing.name(path): path for path in self._listing.paths}

    def _hash(self, blocks: Sequence[Block]) -> list[str]:
        with ThreadPoolExecutor(pa.cpu_count() if self._filesystem.type_name == "local" else REMOTE_THREADS) as pool:
            return list(pool.map(partial(hash_block, self._filesystem), blocks))

    def _status(self, path: str) -> Status:
        with blaming(path, "cases"):
            if self._filesystem.type_name == "local":
                found = os.stat(path)  # noqa: PTH116
                return Status(found.st_size, found.st_mtime_ns, found.st_ino, found.st_ctime_ns)
            info = self._filesystem.get_file_info(path)
            return Status(info.size or 0, info.mtime_ns or 0, inode=0, changed=info.mtime_ns or 0)

    def _is_gone(self, path: str) -> bool:
        try:
            return bool(self._filesystem.get_file_info(path).type == FileType.NotFound)
        except OSError:  # A place that we may no longer look at.
            return False


def hash_block(filesystem: FileSystem, block: Block) -> str:
    step = _READ_BYTES_LOCAL if filesystem.type_name == "local" else _READ_BYTES_REMOTE
    digest = hashlib.sha256()
    with blaming(block.path, "cases"), filesystem.open_input_file(block.path) as file:
        for start in range(block.start, block.stop, step):
            digest.update(file.read_at(min(step, block.stop - start), start))
    return digest.hexdigest()


def _join(digests: Sequence[str]) -> str:
    whole = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
    return whole[:DIGEST_LETTERS]
