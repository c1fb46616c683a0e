"""The fragments as they are kept between iterations, and one partition's E-step on them."""

from collections.abc import Iterator
from enum import IntEnum
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.engine import Tag, parcels, tallies
from bnspark.inference.cutsets import Cutter, conditioning_cost, count_by_conditioning
from bnspark.inference.layout import Layout
from bnspark.inference.merge import Merger
from bnspark.inference.pack import Block, Packer
from bnspark.inference.records import Records, key_of_record, record_at, record_starts, records_in, signatures
from bnspark.inference.run import Runner
from bnspark.learning.sampled import SampledCounter, Sampling
from bnspark.network import Floats

_HEADER_BYTES = 16  # A payload starts with its signature and its kind, as two floats.
_SAMPLING_CELLS = 100_000  # About what sampling costs in all, for each variable of each case.
_MOST_CONDITIONED_CELLS = 2_000_000_000  # Of one fragment: some seconds of work.


class Kind(IntEnum):
    EXACT = 0  # A block follows the header. For the other kinds, one record does.
    SAMPLED = 1
    CONDITIONED = 2


class Limits(NamedTuple):
    most_cells: int  # of one exact elimination
    cases_a_weight: float  # how many cases a weight of 1 stands for


def make_blocks(layout: Layout, limits: Limits, pieces: Iterator[bytes | memoryview]) -> Iterator[pa.RecordBatch]:
    def distinct() -> Iterator[Records]:
        merger = Merger(layout)
        for piece in pieces:
            yield from merger.add(records_in(np.frombuffer(piece, dtype=np.uint64), layout))
        yield from merger.flush()

    packer = Packer(layout, limits.most_cells)
    cutter = cache(partial(Cutter, layout))
    totals = {"fragments": 0.0, "signature": 0.0, "sampled": 0.0}
    for records in distinct():
        starts, each = record_starts(records), signatures(records)
        for block, held in packer.blocks(records):
            if block is not None:
                kind, data = Kind.EXACT, block.to_bytes()
            else:
                record = records_in(record_at(records, starts[held[0]]), layout)
                kind, data = _choose_kind(layout, cutter(), record, limits), record.units.tobytes()
                if kind == Kind.SAMPLED:
                    totals["sampled"] += record.weights[0]
            signature = each[held].sum()
            totals["fragments"] += len(held)
            totals["signature"] += signature
            yield parcels({0: np.array([signature, kind], dtype=np.float64).tobytes() + data})
    yield tallies(Tag.TOTAL, {(0, name): total for name, total in totals.items()})


def _choose_kind(layout: Layout, cutter: Cutter, record: Records, limits: Limits) -> Kind:
    """A fragment that stands for many cases may cost what they would together, in the memory of one."""
    variables, cells = key_of_record(record, 0)
    cases = record.weights[0] * limits.cases_a_weight
    affordable = min(cases * min(limits.most_cells, _SAMPLING_CELLS * len(variables)), _MOST_CONDITIONED_CELLS)
    if affordable <= limits.most_cells:
        return Kind.SAMPLED
    cost = conditioning_cost(layout, cutter.cut_to_fit(variables, cells, limits.most_cells))
    return Kind.CONDITIONED if cost <= float(affordable) else Kind.SAMPLED


def expect(
    layout: Layout, most_cells: int, sampling: Sampling | None, blocks: Iterator[bytes | memoryview], tables: Floats
) -> Floats:
    """A row for each set of tables: signature, log-likelihood and expected counts.

    With sampling, the chains' memory and its variance follow, each with a number for each variable.
    """
    runner = Runner(layout, tables)
    cutter = cache(partial(Cutter, layout))
    sampled = SampledCounter(layout, tables, runner, sampling) if sampling else None
    signature, log_likelihood = 0.0, np.zeros(len(tables))
    for payload in (memoryview(each) for each in blocks):
        own_signature, kind = np.frombuffer(payload[:_HEADER_BYTES])
        signature += own_signature
        if kind == Kind.EXACT:
            runner.run(Block.from_bytes(payload[_HEADER_BYTES:], layout))
            continue
        record = records_in(np.frombuffer(payload[_HEADER_BYTES:], np.uint64), layout)
        if kind == Kind.CONDITIONED:
            cutset = cutter().cut_to_fit(*key_of_record(record, 0), most_cells)
            log_likelihood += record.weights[0] * count_by_conditioning(layout, cutset, record.weights[0], runner)
        elif sampled:
            sampled.count(record)
    columns = [np.full(len(tables), signature), log_likelihood + runner.log_likelihood, runner.counts]
    if sampled:
        columns += [np.tile(each, (len(tables), 1)) for each in (sampled.memory, sampled.variance)]
    return np.column_stack(columns)
