"""The fragments as they are kept between iterations, and one partition's E-step on them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.engine import Tag, parcels, tallies
from bnspark.errors import RunError
from bnspark.inference.gibbs import Chains, NoPossibleStateError, Sampler
from bnspark.inference.lanes import LANES
from bnspark.inference.layout import Layout
from bnspark.inference.merge import Merger
from bnspark.inference.pack import Block, Packer
from bnspark.inference.records import Records, key_of_record, record_at, record_starts, records_in, signatures
from bnspark.inference.run import Runner
from bnspark.network import Floats

# A payload is its signature and its kind, as two floats, and then a block or the one record that is to be sampled.
_EXACT, _SAMPLED = 0.0, 1.0
_HEADER_BYTES = 16
_WIDEST = 729  # Cells of a move's cliques. Smaller ones are no faster, and need more sweeps.


class Sampling(NamedTuple):
    sweeps: int  # that are counted, after as many that are not
    seed: int


def make_blocks(layout: Layout, most_cells: int, pieces: Iterator[bytes | memoryview]) -> Iterator[pa.RecordBatch]:
    def distinct() -> Iterator[Records]:
        merger = Merger(layout)
        for piece in pieces:
            yield from merger.add(records_in(np.frombuffer(piece, dtype=np.uint64), layout))
        yield from merger.flush()

    packer, totals = Packer(layout, most_cells), {"fragments": 0.0, "signature": 0.0, "sampled": 0.0}
    for records in distinct():
        starts, each = record_starts(records), signatures(records)
        for block, held in packer.blocks(records):
            header = np.array([each[held].sum(), _SAMPLED if block is None else _EXACT])
            data = record_at(records, starts[held[0]]).tobytes() if block is None else block.to_bytes()
            totals["fragments"] += len(held)
            totals["signature"] += header[0]
            totals["sampled"] += header[1] * records.weights[starts[held[0]]]
            yield parcels({0: header.tobytes() + data})
    yield tallies(Tag.TOTAL, {(0, name): total for name, total in totals.items()})


def expect(layout: Layout, sampling: Sampling | None, blocks: Iterator[bytes | memoryview], tables: Floats) -> Floats:
    """A row for each set of tables: signature, log-likelihood, expected counts and, with sampling, their noise."""
    runner, signature = Runner(layout, tables), 0.0
    halves = [Runner(layout, tables) for _ in range(2 if sampling else 0)]
    sampler = Sampler(layout, tables[0], _WIDEST) if sampling else None
    for data in (memoryview(block) for block in blocks):
        own, kind = np.frombuffer(data[:_HEADER_BYTES])
        signature += own
        if kind == _EXACT:
            runner.run(Block.from_bytes(data[_HEADER_BYTES:], layout))
        elif sampler and sampling:
            _sample(sampler, records_in(np.frombuffer(data[_HEADER_BYTES:], np.uint64), layout), sampling, halves)
    columns = [np.full(len(tables), signature), runner.log_likelihood, runner.counts + sum(h.counts for h in halves)]
    return np.column_stack(columns + ([halves[0].counts - halves[1].counts] if halves else []))


def _sample(sampler: Sampler, record: Records, sampling: Sampling, halves: list[Runner]) -> None:
    """The two halves of the sweeps are counted apart: their difference is as large as the error of their sum."""
    random = np.random.default_rng([sampling.seed, *record.units[1:].tolist()])  # The same in every iteration.
    try:
        chains = Chains(sampler, *key_of_record(record, 0), LANES, random, dispersed=0)
    except NoPossibleStateError:
        raise RunError(
            "the sampler found no possible state for a case: either the fixed tables rule it out, or they tie too many "
            "variables together. Check the data, or learn those tables with --learn."
        ) from None
    each = -(-sampling.sweeps // 2)
    for counter in (None, None, *halves):
        for _ in range(each):
            chains.sweep(counter, record.weights[0] / (2 * each))
