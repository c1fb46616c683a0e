"""Network file formats: bytes in, network out, and back. Nothing here opens a file.

Each format is a module with `read(data) -> Network` and `write(network) -> str`, imported on first use.
"""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from io import BytesIO
from types import ModuleType

from bnspark.errors import InputError
from bnspark.formats.text import require_unicode
from bnspark.network import Network

MAX_UNZIPPED_BYTES = 2**30

_MODULES = {
    ".json": "json",
    ".toml": "toml",
    ".bif": "bif",
    ".net": "hugin",
    ".xdsl": "xdsl",
    ".xml": "xmlbif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
    ".dne": "netica",
    ".dnet": "netica",
    ".dsc": "dsc",
    ".uai": "uai",
    ".dot": "dot",
}
_HOLD_WIDE_VARIABLES = ("json", "toml", "xdsl", "dot")
EXTENSIONS = tuple(_MODULES)


def decode(data: bytes, name: str) -> Network:
    """Read a network in the format that the extension of `name` gives."""
    with _naming_file(name):
        module = _import_format(name)
        network: Network = module.read(_unzip(data) if _is_zipped(name) else data)
        require_unicode(network.name or "")
        for variable in network:
            require_unicode(variable.name, *variable.states, variable.label or "")
        return network


def encode(network: Network, name: str) -> bytes:
    """Write a network in the format that the extension of `name` gives."""
    with _naming_file(name):
        module = _import_format(name)
        if not hasattr(module, "write"):
            raise InputError("this format is read but not written. Save the network as .json.")
        if module.__name__.rpartition(".")[2] not in _HOLD_WIDE_VARIABLES:
            network = network.with_variables(network.without_form(network[name]) for name in network.wide)
        data: bytes = module.write(network).encode()
        return gzip.compress(data, compresslevel=6, mtime=0) if _is_zipped(name) else data


@contextmanager
def _naming_file(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _import_format(name: str) -> ModuleType:
    for extension, module in _MODULES.items():
        if name.lower().removesuffix(".gz").endswith(extension):
            return import_module(f"{__name__}.{module}")
    raise InputError(f"the extension names no network format. Use one of {', '.join(EXTENSIONS)}.")


def _is_zipped(name: str) -> bool:
    return name.lower().endswith(".gz")


def _unzip(data: bytes) -> bytes:
    stream = gzip.GzipFile(fileobj=BytesIO(data))
    unzipped = BytesIO()
    try:
        while unzipped.tell() <= MAX_UNZIPPED_BYTES and (piece := stream.read(2**20)):
            unzipped.write(piece)
    except (OSError, EOFError, zlib.error):
        raise InputError("the file is damaged or not gzipped. Copy it again, or drop .gz from its name.") from None
    if unzipped.tell() > MAX_UNZIPPED_BYTES:
        raise InputError(f"the file unzips to more than the limit of {MAX_UNZIPPED_BYTES:,} bytes.")
    return unzipped.getvalue()
