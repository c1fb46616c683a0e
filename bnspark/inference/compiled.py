"""How kernels are compiled."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

# Indexing with an unsigned number spares the check for a negative index.
at = cast(Callable[[Any], int], np.uint64)
signed = cast(Callable[[Any], int], np.int64)

# Kernels allocate nothing, so they need no reference counts, which would cost more than their arithmetic.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's cache on disk, with two changes.

    Its files are named by a digest of all the code that a kernel may inline, where numba looks only at the kernel's
    own file. And a cache that is damaged or cannot be written costs only the time to compile.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digest = _source_digest(function.__module__)
        self._cache_file = IndexDataCacheFile(self.cache_path, f"{self._impl.filename_base}.{digest}", digest)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            compiled = super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that save different signatures at once may give them the same file.
        return compiled if compiled is not None and compiled.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


@cache
def _source_digest(module: str) -> str:
    """A digest of a module's source and of this folder, which holds every part that modules share."""
    package, _, name = module.rpartition(".")
    shared = [file for file in files(__package__).iterdir() if file.name.endswith(".py")]
    sources = [files(package) / f"{name}.py", *sorted(shared, key=lambda file: file.name)]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()[:16]


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk where that is possible."""
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError, OSError):  # No writable cache folder: compile in each process.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def part(function: Function) -> Function:
    """Compile a function that only kernels call. It is inlined into them."""
    compiled = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    # numba would compile it anew for each constant that it is called with, which LLVM folds in any case.
    resolve = compiled.get_call_template
    compiled.get_call_template = lambda args, keywords: resolve(tuple(map(numba.types.unliteral, args)), keywords)
    return cast(Function, compiled)


@part
def fill(array: NDArray[Any], value: float) -> None:
    """`array[:] = value`, which numba compiles slowly and does not vectorise."""
    for place in range(len(array)):
        array[place] = value
