"""Let work on other threads end soon after its caller has been interrupted.

Python handles a signal only in the main thread, and only between calls of compiled code. So kernels return after a
bounded amount of work, and the loops around them call `check`.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Executor
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_ABANDONED: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


def check() -> None:
    """Raise if nobody waits for this thread's result any more."""
    abandoned = _ABANDONED.get()
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def map_on_threads(pool: Executor, function: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """`pool.map`, whose other calls end at their next `check` when one fails or the caller is interrupted."""
    if len(items) <= 1:
        return list(map(function, items))
    abandoned = threading.Event()

    def call(item: Item) -> Outcome:
        _ABANDONED.set(abandoned)
        return function(item)

    try:
        return list(pool.map(call, items))
    finally:
        abandoned.set()
