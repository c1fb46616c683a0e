"""Our own files, at paths or URIs, through `pyarrow.fs`."""

import os
import posixpath
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
from pyarrow.fs import FileSelector, FileSystem, FileType, LocalFileSystem

from bnspark.errors import InputError

Location = str | os.PathLike[str]

# A scheme that credentials follow. Before an "@" Azure has its container, and after a port a path may hold one.
_SCHEME = r"(?:s3[an]?|gs)://(?=[^/@\s]*[@:])|(?!abfs|wasb)[a-zA-Z][a-zA-Z0-9+.-]+://(?=[^/@\s]*(?:@|:(?![0-9]+/)))"
_QUERY = re.compile(r"\?\w+=.*")
_OBJECT_STORES = ("s3", "gcs", "abfs")  # They have no folders to make, and replace an object in one step.


def is_uri(location: Location) -> bool:
    return re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+:/", os.fspath(location)) is not None


def file_of(source: object) -> str | None:
    """The path or URI that something was given as, if it was. Any text is one."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def files_of(source: object) -> list[str]:
    """The paths or URIs that something was given as, alone or in a list. There are none if it is anything else."""
    if isinstance(source, str | os.PathLike):
        return [os.fspath(source)]
    if isinstance(source, list | tuple | set | frozenset) and all(isinstance(own, str | os.PathLike) for own in source):
        return sorted(set(map(os.fspath, source)))
    return []


def shown_together(locations: Sequence[str]) -> str:
    first = shown(locations[0])
    return first if len(locations) == 1 else f"{first} and {len(locations) - 1:,} more"


def absolute(location: Location) -> str:
    """A URI as it is, and a path made absolute."""
    return os.fspath(location) if is_uri(location) else os.path.abspath(Path(location).expanduser())  # noqa: PTH100


def shown(location: Location) -> str:
    """The location without the credentials or query that a URI may carry."""
    text = os.fspath(location)
    return _QUERY.sub("", re.sub(f"^({_SCHEME}).*@", r"\1", text)) if is_uri(text) else text


def canonical(location: Location) -> str:
    """As shown, with one scheme for S3."""
    return re.sub("^s3[an]:", "s3:", shown(location))


def redacted(text: str) -> str:
    """A message without the credentials and queries of the URIs in it."""
    return re.sub(r"(://\S*?)\?\w+=[^\s'\")]*", r"\1", re.sub(rf"\b({_SCHEME})\S*@", r"\1", text))


def prefix_of(uri: str) -> str:
    """What comes before the path that pyarrow takes, which for an object store starts with the bucket."""
    match = re.match(r"file:/*(?=/)|(?:s3[an]?|gs)://|[^:]+:(?://[^/]*)?", uri)
    return match[0] if match else ""


def before_wildcard(pattern: str) -> str:
    """The folder that holds the first wildcard of a glob, or the path itself if it has none."""
    fixed, *rest = re.split(r"[*?\[{]", pattern, maxsplit=1)
    return posixpath.dirname(fixed) if rest else pattern


def resolve(location: Location) -> tuple[FileSystem, str]:
    if not is_uri(location):
        return LocalFileSystem(), Path(absolute(location)).as_posix()
    plain, query = _without_query(re.sub("^s3[an]:", "s3:", os.fspath(location)))
    try:  # Wildcards, spaces and letters past ASCII have no place in a URI.
        return FileSystem.from_uri(quote(plain, safe="/%=:@+") + query)  # type: ignore[no-any-return]
    except (OSError, pa.ArrowException):
        hint = ' In a secret, write "/" as %2F.' * ("@" in plain)
        raise InputError(f"pyarrow cannot reach {shown(location)}. Use a path, or a URI that it knows.{hint}") from None


def child(folder: Location, name: str) -> str:
    path, query = _without_query(os.fspath(folder))
    return posixpath.join(path, name) + query


def file_type(location: Location) -> FileType:
    filesystem, path = resolve(location)
    try:
        return filesystem.get_file_info(path).type
    except OSError as error:
        raise InputError(f"{shown(location)} cannot be reached: {error}") from None


def is_folder(location: Location) -> bool:
    return bool(file_type(location) == FileType.Directory)


def exists(location: Location) -> bool:
    return bool(file_type(location) != FileType.NotFound)


def names_in(folder: Location) -> list[str] | None:
    """None where there is no such folder, or it cannot be listed."""
    filesystem, path = resolve(folder)
    with suppress(OSError):
        return [info.base_name for info in filesystem.get_file_info(FileSelector(path))]
    return None


def delete(location: Location) -> None:
    """A file, or a folder with all in it. What cannot be deleted is left."""
    filesystem, path = resolve(location)
    with suppress(OSError):
        remove(filesystem, path)


def remove(filesystem: FileSystem, path: str) -> None:
    found = filesystem.get_file_info(path).type
    if found != FileType.NotFound:
        (filesystem.delete_dir if found == FileType.Directory else filesystem.delete_file)(path)


def move(filesystem: FileSystem, source: str, target: str) -> None:
    """A file. Not every object store can rename one."""
    if filesystem.type_name in _OBJECT_STORES:
        filesystem.copy_file(source, target)
        filesystem.delete_file(source)
    else:
        filesystem.move(source, target)


@contextmanager
def locked(folder: Location) -> Iterator[None]:
    """Keep other runs on this machine waiting. The lock ends with its process. Other file systems have none."""
    filesystem, path = resolve(folder)
    with ExitStack() as stack:
        if filesystem.type_name == "local" and os.name == "posix":
            import fcntl

            with suppress(OSError):  # A folder that cannot be made is reported by the write that follows.
                filesystem.create_dir(path)
                stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def holds(folder: Location, other: Location) -> bool:
    """Whether `other` is `folder` or lies inside it. `folder` may be a glob."""
    outer, inner = (
        (
            canonical(each).rstrip("/")
            if is_uri(each) and not os.fspath(each).startswith("file:")
            else _real_path(each)
        ).split("/")
        for each in (folder, other)
    )
    return len(inner) >= len(outer) and all(a == b or fnmatchcase(b, a) for a, b in zip(outer, inner, strict=False))


def read_bytes(location: Location) -> bytes:
    found = file_type(location)
    if found != FileType.File:
        raise InputError(f"{shown(location)} " + ("is a folder." if found == FileType.Directory else "does not exist."))
    filesystem, path = resolve(location)
    try:
        with filesystem.open_input_file(path) as stream:
            return stream.read()  # type: ignore[no-any-return]
    except OSError as error:
        raise InputError(f"{shown(location)} cannot be read: {error}") from None


def write_bytes(location: Location, data: bytes) -> None:
    """Replace a file in one step, so that a reader sees the old one or the new one. A link and a mode stay."""
    filesystem, path = resolve(location)
    if filesystem.type_name == "local":
        path = _real_path(location)
    folder, name = posixpath.split(path)
    draft = posixpath.join(folder, f".{name}.{uuid.uuid4().hex}")
    try:
        if filesystem.type_name in _OBJECT_STORES:
            with filesystem.open_output_stream(path, compression=None) as stream:
                stream.write(data)
            return
        filesystem.create_dir(folder)
        try:
            with filesystem.open_output_stream(draft, compression=None) as stream:
                stream.write(data)
            if filesystem.type_name == "local":
                with Path(draft).open("rb+") as file:
                    with suppress(OSError):  # There may be no file yet, or no modes on this disk.
                        shutil.copymode(path, draft)
                    os.fsync(file.fileno())  # Or a power cut could leave the new name with no content.
            filesystem.move(draft, path)
        finally:
            if filesystem.get_file_info(draft).type == FileType.File:
                filesystem.delete_file(draft)
    except OSError as error:
        raise InputError(f"{shown(location)} cannot be written: {error}") from None


def _without_query(location: str) -> tuple[str, str]:
    query = _QUERY.search(location) if is_uri(location) else None
    return (location[: query.start()], query[0]) if query else (location, "")


def _real_path(location: Location) -> str:
    return Path(os.path.realpath(resolve(location)[1])).as_posix().rstrip("/")
