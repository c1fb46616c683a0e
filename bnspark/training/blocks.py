"""The fragments as they are kept between iterations: merged, packed, and each marked with how it is to be inferred."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.engine import Payload
from bnspark.entries import payload_entries, total_entries
from bnspark.inference.cutsets import Cutter, conditioning_cost
from bnspark.inference.layout import Layout
from bnspark.inference.merge import Merger
from bnspark.inference.pack import Packer
from bnspark.inference.records import Records, key_of_record, record_at, record_starts, records_in, signatures

_HEADER_BYTES = 16  # A payload starts with its signature and its method, as two floats.
_SAMPLING_CELLS = 100_000  # About what sampling costs in all, for each variable of each case.
_MOST_CONDITIONED_CELLS = 2_000_000_000  # Of one fragment: some seconds of work.


class Method(IntEnum):
    EXACT = 0  # The body is a block. For the other methods, it is one record.
    SAMPLED = 1
    CONDITIONED = 2


class Limits(NamedTuple):
    most_cells: int  # of one exact elimination
    cases_a_weight: float  # how many cases a weight of 1 stands for


def make_blocks(layout: Layout, limits: Limits, pieces: Iterator[Payload]) -> Iterator[pa.RecordBatch]:
    packer = Packer(layout, limits.most_cells)
    cutter = cache(partial(Cutter, layout))
    totals = {"fragments": 0.0, "signature": 0.0, "sampled": 0.0}
    for records in _merge(layout, pieces):
        starts = record_starts(records)
        record_signatures = signatures(records)
        for block, held in packer.blocks(records):
            if block is not None:
                method, body = Method.EXACT, block.to_bytes()
            else:
                record = records_in(record_at(records, starts[held[0]]), layout)
                method, body = _choose_method(layout, cutter(), record, limits), record.units.tobytes()
                if method == Method.SAMPLED:
                    totals["sampled"] += record.weights[0]
            signature = record_signatures[held].sum()
            totals["fragments"] += len(held)
            totals["signature"] += signature
            yield payload_entries({0: np.array([signature, method], dtype=np.float64).tobytes() + body})
    yield total_entries(totals)


def open_payload(payload: Payload) -> tuple[float, Method, memoryview]:
    """Its signature, its method and its body."""
    view = memoryview(payload)
    signature, method = np.frombuffer(view[:_HEADER_BYTES])
    return signature, Method(int(method)), view[_HEADER_BYTES:]


def read_records(layout: Layout, data: Payload) -> Records:
    return records_in(np.frombuffer(data, dtype=np.uint64), layout)


def _merge(layout: Layout, pieces: Iterator[Payload]) -> Iterator[Records]:
    merger = Merger(layout)
    for piece in pieces:
        yield from merger.add(read_records(layout, piece))
    yield from merger.flush()


def _choose_method(layout: Layout, cutter: Cutter, record: Records, limits: Limits) -> Method:
    """A fragment that stands for many cases may cost what they would together, in the memory of one."""
    variables, cells = key_of_record(record, 0)
    cases = record.weights[0] * limits.cases_a_weight
    affordable = min(cases * min(limits.most_cells, _SAMPLING_CELLS * len(variables)), _MOST_CONDITIONED_CELLS)
    if affordable <= limits.most_cells:
        return Method.SAMPLED
    cost = conditioning_cost(layout, cutter.cut_to_fit(variables, cells, limits.most_cells))
    return Method.CONDITIONED if cost <= float(affordable) else Method.SAMPLED
