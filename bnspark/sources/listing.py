"""The files of cases at a location."""

import hashlib
import logging
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType

from bnspark import uris
from bnspark.engine import Inventory
from bnspark.errors import InputError, NoCasesError
from bnspark.sources.commits import find_aliases, find_uncommitted, refuse_acid_table
from bnspark.sources.files import holds_rows, no_files
from bnspark.sources.inventory import FileInventory
from bnspark.sources.source import Source
from bnspark.wording import counted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Listing:
    filesystem: FileSystem | None  # None: only Spark can open the files
    prefix: str  # what makes a path the URI that Spark takes
    root: str  # the path given, up to its first wildcard
    paths: Sequence[str]
    is_glob: bool
    dropped: frozenset[str] = frozenset()  # the names of files that are there, and no part of the table
    conditions: Mapping[str, str] = field(default_factory=dict)  # by path: what replaces the user's condition

    def uri(self, path: str) -> str:
        return self.prefix + path

    def name(self, path: str) -> str:
        return recorded_name(self.uri(path))

    def inventory(self) -> Inventory:
        return FileInventory(self)

    def committed(self) -> "Listing":
        """With each file of the table once, and no other."""
        refuse_acid_table(self.root, self.paths)
        if self.filesystem is None:
            return self
        aliases = find_aliases(self.root, self.paths) if self.filesystem.type_name == "local" else set()
        if uncommitted := find_uncommitted(self.filesystem, self.root, self.paths):
            log.info("Passing over %s that the table's log leaves out.", counted(len(uncommitted), "file"))
        dropped = aliases | uncommitted
        if len(dropped) == len(self.paths):
            raise InputError(
                f"the log of the table leaves out all these files, such as {self.name(self.paths[0])}. "
                "Wait for their job to commit them or, to read them anyway, copy them to a folder of their own."
            )
        paths = [path for path in self.paths if path not in dropped]
        return replace(self, paths=paths, dropped=frozenset(map(self.name, dropped)))

    def to_read(self, inventory: Inventory, source: Source) -> "Listing":
        """Without what a model has taken in already."""
        if source.unread is None:
            return self
        paths, kind = {self.name(path): path for path in self.paths}, source.format_of(self.paths)

        def holds_cases(name: str) -> bool:
            if self.filesystem is None or kind == "json":
                return inventory.statuses[name].size > 0
            return holds_rows(self.filesystem, source.reader(kind), paths[name])

        unread = source.unread(inventory, holds_cases)
        conditions = {paths[name]: condition for name, condition in unread.items() if condition}
        return replace(self, paths=sorted(paths[name] for name in unread), conditions=conditions)

    def rules_out(self, name: str) -> bool:
        """Whether a file that is not listed would be, if the table still had it."""
        return name in self.dropped or (not self.is_glob and name.startswith(f"{self.name(self.root)}/"))


def recorded_name(uri: str) -> str:
    """What a model knows a file by."""
    return re.sub("^file:/*(?=/)", "", uris.canonical(uri)) if uri != "file://" else ""


def listed(location: str) -> Listing:
    """A file, a folder or a glob, through pyarrow. As in Spark, names that start with "_" or "." are not data."""
    filesystem, pattern = uris.resolve(location)
    prefix = "file://" if filesystem.type_name == "local" else uris.prefix_of(uris.shown(location))
    pattern = pattern.rstrip("/")
    try:
        info = filesystem.get_file_info(pattern)
        is_glob = info.type == FileType.NotFound
        root = uris.before_wildcard(pattern) if is_glob else pattern
        globs = _alternatives(pattern[len(root) :].strip("/")) if is_glob and root != pattern else []
        found = [each for glob in globs for each in _matches(filesystem, root, glob.split("/"))] if is_glob else [info]
        paths = sorted({path for each in found for path in _files_in(filesystem, each)})
    except OSError as error:
        raise InputError(f"{uris.shown(location)} cannot be reached: {error}") from None
    if not paths:
        raise no_files(uris.shown(location), exists=bool(found))
    return Listing(filesystem, prefix, root, paths, is_glob).committed()


def list_all(locations: Sequence[str], list_one: Callable[[str], Listing] = listed) -> Listing:
    """Several locations are taken as a glob would be that matched just them. So each file is listed once."""
    if len(locations) == 1:
        return list_one(locations[0])
    listings = []
    for location in locations:
        try:
            listings.append(list_one(location))
        except NoCasesError:  # An empty folder must not hide the others. But Spark also passes over such a name.
            if posixpath.basename(location.rstrip("/")).startswith(("_", ".")):
                raise
            log.warning("%s holds no cases.", uris.shown(location))
    if not listings:
        raise no_files(uris.shown_together(locations), exists=True)
    first = listings[0]
    paths = sorted({path for listing in listings for path in listing.paths})
    folders = (posixpath.dirname(own.root) if own.root in own.paths else own.root for own in listings)
    root = "/".join(posixpath.commonprefix([folder.rstrip("/").split("/") for folder in folders]))
    stores = {(own.prefix, own.filesystem is None) for own in listings}
    if len(stores) > 1 or not (root or paths[0].startswith("/")):
        raise InputError(
            f"the cases {uris.shown_together(locations)} lie in different stores or buckets. "
            "Copy them to one, or fit on some and update with the others."
        )
    joined = Listing(first.filesystem, first.prefix, root, paths, is_glob=True).committed()
    return replace(joined, dropped=joined.dropped.union(*(listing.dropped for listing in listings)))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _alternatives(glob: str) -> list[str]:
    choice = re.search(r"\{([^{}]*)\}", glob)
    if not choice:
        return [glob]
    spelled = (glob[: choice.start()] + part + glob[choice.end() :] for part in choice[1].split(","))
    return [each for one in spelled for each in _alternatives(one)]


def _matches(filesystem: FileSystem, folder: str, parts: Sequence[str]) -> Iterator[FileInfo]:
    for info in filesystem.get_file_info(FileSelector(folder, allow_not_found=True)):
        if _is_data(info.base_name) and fnmatchcase(info.base_name, parts[0].replace("[^", "[!")):
            if len(parts) == 1:
                yield info
            elif info.type == FileType.Directory:
                yield from _matches(filesystem, info.path, parts[1:])


def _files_in(filesystem: FileSystem, found: FileInfo) -> list[str]:
    if found.type != FileType.Directory:
        return [found.path]
    inside = filesystem.get_file_info(FileSelector(found.path, recursive=True))
    paths = (info.path for info in inside if info.type != FileType.Directory)
    return [path for path in paths if all(map(_is_data, posixpath.relpath(path, found.path).split("/")))]


def _is_data(name: str) -> bool:
    is_hidden = name.startswith(".") or (name.startswith("_") and "=" not in name)
    return not is_hidden and not name.endswith(("._COPYING_", "_$folder$"))
