"""A folder of Parquet files that appears whole or not at all."""

import posixpath
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from pyarrow.fs import FileSelector, FileSystem, FileType

from bnspark.errors import InputError
from bnspark.store import uris

_SIGNATURE = b"Written by bnspark.\n"  # In _SUCCESS. It tells our output from real cases that Spark wrote.
_UNSHARED = "a worker cannot write to --out, which all of them must reach"
_OUR_FILES = re.compile(r"part-.*\.parquet|_SUCCESS|\..*\.crc")


@contextmanager
def staged_folder(out: uris.Location, overwrite: bool) -> Iterator[tuple[FileSystem, str]]:
    """Give a hidden folder beside `out` to write into, and put it in the place of `out` if all goes well."""
    filesystem, path = uris.resolve(out)
    parent, name = posixpath.split(path.rstrip("/"))
    draft, old = (posixpath.join(parent, f".{name}.{uuid.uuid4().hex}") for _ in range(2))
    _check_replaceable(out, overwrite)
    try:
        filesystem.create_dir(draft)
    except OSError as error:
        raise InputError(f"{uris.shown(out)} cannot be written: {error}") from None
    try:
        yield filesystem, draft
        with filesystem.open_output_stream(f"{draft}/_SUCCESS") as stream:
            stream.write(_SIGNATURE)
        if uris.exists(out):
            _move(filesystem, path, old)
        _move(filesystem, draft, path)
        uris.remove(filesystem, old)
    finally:
        uris.remove(filesystem, draft)


@contextmanager
def worker_writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{_UNSHARED}: {error}") from None


def keep_only(filesystem: FileSystem, folder: str, names: set[str]) -> None:
    """Delete what failed and repeated tasks have written."""
    found = {info.base_name for info in filesystem.get_file_info(FileSelector(folder))}
    if names - found:
        raise InputError(f"{_UNSHARED}: it wrote to a folder of its own.")
    for name in found - names:
        filesystem.delete_file(f"{folder}/{name}")


def _check_replaceable(out: uris.Location, overwrite: bool) -> None:
    filesystem, path = uris.resolve(out)
    names = [info.base_name for info in filesystem.get_file_info(FileSelector(path))] if uris.is_folder(out) else []
    if not names and (uris.is_folder(out) or not uris.exists(out)):
        return
    is_ours = "_SUCCESS" in names and uris.read_bytes(uris.child(out, "_SUCCESS")) == _SIGNATURE
    for name in [name for name in names if not (is_ours and _OUR_FILES.fullmatch(name))] if names else [path]:
        raise InputError(f"--out would replace {name}, which bnspark did not write. Choose another.")
    if not overwrite:
        raise InputError(f"{uris.shown(out)} exists. Pass --overwrite to replace it, or choose another --out.")


def _move(filesystem: FileSystem, source: str, target: str) -> None:
    if filesystem.type_name in ("local", "hdfs") or filesystem.get_file_info(source).type == FileType.File:
        filesystem.move(source, target)
        return
    # Object stores cannot rename a folder. There the sign of a whole one is _SUCCESS, which goes last.
    for info in sorted(filesystem.get_file_info(FileSelector(source)), key=lambda info: info.base_name == "_SUCCESS"):
        filesystem.move(info.path, f"{target}/{info.base_name}")
