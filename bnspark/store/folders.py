"""An output folder of Parquet files. A reader either finds it whole or fails.

Only the files that its manifest lists are ever replaced.
"""

import logging
import posixpath
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pyarrow.fs import FileSelector, FileSystem, FileType

from bnspark import uris
from bnspark.errors import InputError
from bnspark.store.leases import clear_dead_runs, leased
from bnspark.store.manifest import INCOMPLETE_FILE, SUCCESS_FILE, Command, Manifest, read_manifests
from bnspark.wording import listing

log = logging.getLogger(__name__)

_UNSHARED = "a worker cannot write to --out, which all of them must reach"
_WRITTEN_BY = {"predict": "predictions", "sample": "a sample"}


class Drafts(NamedTuple):
    """Where tasks write: files in the output folder that readers pass over."""

    filesystem: FileSystem
    prefix: str

    def path(self, name: str) -> str:
        return f"{self.prefix}{name}.draft"


class _Contents(NamedTuple):
    ours: set[str]  # the files of earlier runs
    others: list[str]  # what a reader would take for a part of the output


class Folder(ExitStack):
    """As a context, it gives tasks a place for drafts, and deletes those that `publish` is not given."""

    drafts: Drafts

    def __init__(self, out: uris.Location, command: Command, overwrite: bool) -> None:
        super().__init__()
        self._out = out
        self._command = command
        self._overwrite = overwrite
        self._filesystem, path = uris.resolve(out)
        self._path = path.rstrip("/")

    def __enter__(self) -> "Folder":
        file_type = uris.file_type(self._out)
        if file_type == FileType.File:
            raise InputError(
                f"--out would replace {uris.shown(self._out)}, which bnspark did not write. Choose another."
            )
        with ExitStack() as stack, self._writing():
            if file_type == FileType.NotFound:
                self._filesystem.create_dir(self._path)
                stack.callback(self._remove_if_empty)
            with uris.locked(self._out):
                self._earlier, others = self._inspect()
            if others:
                raise self._explain_foreign(others)
            self.drafts = Drafts(self._filesystem, stack.enter_context(leased(self._filesystem, self._path)))
            clear_dead_runs(*self.drafts)
            self.push(stack.pop_all())
        return self

    def holds_any(self, files: Iterable[str]) -> bool:
        """Whether one of these files is earlier output here."""
        return bool(self._earlier) and any(map(self._holds, files))

    def publish(self, names: Collection[str]) -> None:
        """Put the drafts of these names in the place of the earlier output."""
        with self._writing(), uris.locked(self._out):
            drafts = self._filesystem.get_file_info([self.drafts.path(name) for name in names])
            if any(draft.type != FileType.File for draft in drafts):
                raise InputError(f"{_UNSHARED}: it wrote to a folder of its own.")
            earlier, others = self._inspect()
            self._record(INCOMPLETE_FILE, {*earlier, *names})
            uris.remove(self._filesystem, f"{self._path}/{SUCCESS_FILE}")
            for name in names:
                uris.move(self._filesystem, self.drafts.path(name), f"{self._path}/{name}")
            for name in earlier:
                uris.remove(self._filesystem, f"{self._path}/{name}")
            self._record(SUCCESS_FILE, names)
            uris.remove(self._filesystem, f"{self._path}/{INCOMPLETE_FILE}")
        clear_dead_runs(*self.drafts)
        if others:
            log.warning("Readers of %s will also find %s, which came during the run.", self._shown, listing(others))

    @property
    def _shown(self) -> str:
        return uris.shown(self._out)

    def _holds(self, file: str) -> bool:
        if uris.is_uri(file) or self._filesystem.type_name != "local":  # A store has many spellings, and mounts.
            return posixpath.basename(file) in self._earlier
        return uris.holds(self._out, file)

    def _inspect(self) -> _Contents:
        """What the folder holds. Refuse it if that may not be replaced."""
        entries = self._filesystem.get_file_info(FileSelector(self._path, allow_not_found=True))
        files = {info.base_name for info in entries if info.type == FileType.File}
        manifests = read_manifests(self._out, files)
        ours = files.intersection(name for manifest in manifests.values() for name in manifest.files)
        unknown = {info.base_name for info in entries} - ours - manifests.keys()
        if taken := unknown & {SUCCESS_FILE, INCOMPLETE_FILE}:
            raise self._explain_foreign(sorted(taken))
        other_commands = {manifest.command for manifest in manifests.values()} - {self._command}
        if ours and other_commands:
            raise InputError(
                f"{self._shown} holds {_WRITTEN_BY[other_commands.pop()]}, which {self._command} does not replace. "
                "Choose another --out."
            )
        if ours and not self._overwrite and INCOMPLETE_FILE not in manifests:
            raise InputError(f"{self._shown} exists. Pass --overwrite to replace it, or choose another --out.")
        # Readers pass over names that start with a dot or an underscore, unless they are partitions.
        visible = [name for name in unknown if not name.startswith((".", "_")) or "=" in name]
        return _Contents(ours, sorted(visible))

    def _explain_foreign(self, names: list[str]) -> InputError:
        return InputError(
            f"{self._shown} holds {listing(names, 3)}, which bnspark did not write. Move that, or choose another --out."
        )

    def _record(self, name: str, files: Collection[str]) -> None:
        manifest = Manifest(written_by="bnspark", command=self._command, files=sorted(files))
        draft = self.drafts.path(name)
        with self._filesystem.open_output_stream(draft) as stream:
            stream.write(manifest.encode())
        uris.move(self._filesystem, draft, f"{self._path}/{name}")

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self._shown} cannot be written: {error}") from None

    def _remove_if_empty(self) -> None:
        """Only a local disk can do that without a risk to files that are just arriving."""
        if self._filesystem.type_name == "local":
            with suppress(OSError):
                Path(self._path).rmdir()


def part_name(*numbers: int) -> str:
    """Names sort by their numbers. No two attempts at a task, and no two runs, have the same."""
    return f"part-{'-'.join(f'{number:05d}' for number in numbers)}-{uuid.uuid4().hex}.parquet"


@contextmanager
def worker_writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{_UNSHARED}: {error}") from None
