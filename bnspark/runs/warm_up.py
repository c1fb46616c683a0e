"""Compile the kernels, or load them from the cache, while something else is awaited."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa

from bnspark.cases.dictionaries import indexed
from bnspark.inference.layout import make_layout
from bnspark.inference.merge import Merger, by_bucket
from bnspark.inference.pack import Packer
from bnspark.inference.records import signatures
from bnspark.inference.run import Runner
from bnspark.inference.split import Splitter
from bnspark.network import Network, Variable


@contextmanager
def warming_up() -> Iterator[None]:
    """In local mode the workers share the cache on disk, so they gain too."""
    is_over = threading.Event()
    thread = threading.Thread(target=lambda: any(is_over.is_set() for _ in _stages()), name="bnspark-warm-up")
    thread.start()
    try:
        yield
    finally:
        is_over.set()


def _stages() -> Iterator[None]:
    """Take one case through each kernel, in the order that a fit needs them."""
    layout = make_layout(Network((Variable("X", ("a", "b")),)))
    codes = np.zeros((1, 1), dtype=np.int16)
    indexed(pa.array(["?"])).look_up(np.array([-1], dtype=np.int16), codes[0])
    ((records, _),) = Splitter(layout, keeps_barren=True).split(codes, np.ones(1))
    yield
    ((block, _),) = Packer(layout).blocks(records)
    yield
    list(Merger(layout).add(records))
    list(by_bucket(records))
    signatures(records)
    yield
    assert block is not None
    Runner(layout, np.full((1, 2), 0.5)).run(block)
