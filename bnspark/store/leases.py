"""The hidden files that a run keeps in an output folder, and how another run tells that it is still alive.

A run holds a lease file. On a local disk it locks that, and the lock ends with its process. For other machines, and on
file systems without locks, it writes the lease again every so often.
"""

import os
import re
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType

RENEWAL_SECONDS = 30.0
LAPSE_SECONDS = 600.0

_OF_A_RUN = re.compile(r"(?P<prefix>\.bnspark-[0-9a-f]{32}-)(lease|.+\.draft)")


@contextmanager
def leased(filesystem: FileSystem, folder: str) -> Iterator[str]:
    """Yield the prefix of this run's paths. The files that still have it are deleted at the end."""
    prefix = f"{folder}/.bnspark-{uuid.uuid4().hex}-"
    lease = f"{prefix}lease"
    with ExitStack() as stack:
        stack.callback(_clear, filesystem, prefix)
        # The machine is named only once the lock is held, since a free lock then means that the run has ended.
        holder = _name_machine() if _take_lock(filesystem, lease, "ab", stack) else b""
        _write(filesystem, lease, holder)
        stack.enter_context(_renewing(filesystem, lease, holder))
        yield prefix


def clear_dead_runs(filesystem: FileSystem, own_prefix: str) -> None:
    """Delete what runs that were killed have left in this run's folder."""
    folder = own_prefix.rpartition("/")[0]
    with suppress(OSError):
        now = filesystem.get_file_info(f"{own_prefix}lease")  # By the store's clock, which may not be this machine's.
        matches = (_OF_A_RUN.fullmatch(info.base_name) for info in filesystem.get_file_info(FileSelector(folder)))
        for prefix in {f"{folder}/{match['prefix']}" for match in matches if match} - {own_prefix}:
            if _is_dead(filesystem, f"{prefix}lease", now):
                _clear(filesystem, prefix)


def _is_dead(filesystem: FileSystem, lease: str, now: FileInfo) -> bool:
    info = filesystem.get_file_info(lease)
    if info.type == FileType.NotFound:
        return True
    with suppress(OSError), ExitStack() as stack:
        if filesystem.type_name == "local" and Path(lease).read_bytes() == _name_machine():
            return _take_lock(filesystem, lease, "rb+", stack)
    return bool(info.mtime_ns and now.mtime_ns and now.mtime_ns - info.mtime_ns > LAPSE_SECONDS * 1e9)


def _take_lock(filesystem: FileSystem, path: str, mode: str, stack: ExitStack) -> bool:
    """Lock a file until the stack closes. False where it is locked already, or cannot be."""
    if filesystem.type_name != "local" or os.name != "posix":
        return False
    import fcntl

    try:
        fcntl.flock(stack.enter_context(Path(path).open(mode)), fcntl.LOCK_EX | fcntl.LOCK_NB)  # noqa: SIM115
    except OSError:
        return False
    return True


@contextmanager
def _renewing(filesystem: FileSystem, lease: str, holder: bytes) -> Iterator[None]:
    has_ended = threading.Event()

    def renew() -> None:
        while not has_ended.wait(RENEWAL_SECONDS):
            with suppress(OSError):
                _write(filesystem, lease, holder)

    thread = threading.Thread(target=renew, name="bnspark-lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()


def _clear(filesystem: FileSystem, prefix: str) -> None:
    """What cannot be deleted is left to the next run."""
    folder, _, start = prefix.rpartition("/")
    with suppress(OSError):
        for info in filesystem.get_file_info(FileSelector(folder)):
            if info.base_name.startswith(start):
                filesystem.delete_file(info.path)


def _write(filesystem: FileSystem, path: str, data: bytes) -> None:
    """Write in place, since a lock belongs to the file and not to its name."""
    with filesystem.open_output_stream(path, compression=None) as stream:
        stream.write(data)


def _name_machine() -> bytes:
    return socket.gethostname().encode()
