"""What the readers of the "files" extra share. Their libraries read a whole file at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from pyarrow.fs import FileSystem

from bnspark.errors import InputError
from bnspark.sources.readers import blaming, unreadable


def import_reader(module: str, kind: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{kind} files are read with {module}, which is not installed. "
            'Install the "files" extra, on the executors too: pip install "bnspark[files]".'
        ) from None


def fetch(filesystem: FileSystem, path: str, kind: str) -> bytes:
    with blaming(path, kind), filesystem.open_input_stream(path) as file:
        return bytes(file.read())


@contextmanager
def parsing(path: str, kind: str, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise unreadable(path, kind, str(error)) from None
