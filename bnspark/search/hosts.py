"""The fragments of the cases under several graphs, from one reading, and E-steps on all of them in one pass.

Such a graph is a *host*. Its fragments also serve any graph that has only some of its arcs, whose tables then repeat
their rows.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa

from bnspark.arrays import Codes, Floats
from bnspark.cases.encode import Encoder, Encoding
from bnspark.cases.summary import find_weight_scale
from bnspark.conditionals.prior import weighted_log
from bnspark.engine import PARTITION, Engine, Job, Payload
from bnspark.entries import COUNT, payload_entries, total_entries, vector_entries
from bnspark.inference.layout import Layout, cell_count
from bnspark.inference.merge import BUCKETS, Merger
from bnspark.inference.pack import Block, Packer
from bnspark.inference.records import Records
from bnspark.inference.run import Runner
from bnspark.inference.split import Splitter
from bnspark.learning.steps import Expectation
from bnspark.search.counting import Resample, read_cases

_CHUNK_CELLS = 20_000_000  # Equal fragments are merged within so many codes.
_LABEL_BYTES = 8  # A payload starts with the number of its host.


class HostedCases:
    """Close it to free the fragments before the engine does."""

    def __init__(
        self, engine: Engine, encoding: Encoding, resample: Resample | None, layouts: Sequence[Layout]
    ) -> None:
        task = partial(_split_partition, encoding, resample, layouts)
        sums, kept = engine.scan_and_keep(
            Job("host", "Splitting the cases"), encoding.selection, task, encoding.expected
        )
        totals = sums.totals()
        self._layouts = layouts
        self._scale = find_weight_scale(totals["weight"], totals["squared weight"])
        self._blocks = kept.regroup(Job("deal", "Spreading the fragments"), _keep)[1]
        self.bytes_a_host = sums.payload_bytes / len(layouts)
        self.is_exact = [not totals.get(f"too large for {host}") for host in range(len(layouts))]
        ends = np.cumsum([cell_count(layout) for layout in layouts])
        self.observed = np.split(self._scale * sums.by_index(COUNT, ends[-1]), ends[:-1])  # [host][cell]

    def expect(self, hosts: Sequence[int], tables: Sequence[Floats]) -> list[Expectation]:
        """The E-step for each set of tables, on its host. Those of one host must come together, in the hosts' order."""
        task = partial(_infer_partition, self._layouts, np.bincount(hosts).tolist())
        ends = np.cumsum([1 + len(cells) for cells in tables])
        sums = self._blocks.reduce("Refitting graphs", task, np.concatenate(tables)[None], ends[-1])
        expectations = []
        for host, cells, inferred in zip(hosts, tables, np.split(self._scale * sums, ends[:-1]), strict=True):
            observed = self.observed[host]
            log_likelihood = weighted_log(observed, cells) + inferred[0]
            expectations.append(Expectation(cells, observed + inferred[1:], log_likelihood, inferred[:0]))
        return expectations

    def close(self) -> None:
        self._blocks.close()


def _split_partition(
    encoding: Encoding, resample: Resample | None, layouts: Sequence[Layout], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    encoder = Encoder(encoding)
    buckets = (number % BUCKETS for number in count(PARTITION.get()))
    counts = [np.zeros(cell_count(layout)) for layout in layouts]
    for chunk in _gather_chunks(read_cases(encoder, batches, resample)):
        for host, layout in enumerate(layouts):
            splitter = Splitter(layout, keeps_barren=False)
            packer = Packer(layout)
            for records in _split_and_merge(splitter, Merger(layout), chunk):
                for block, _ in packer.blocks(records):
                    if block is None:
                        yield total_entries({f"too large for {host}": 1})
                    else:
                        yield payload_entries({next(buckets): host.to_bytes(_LABEL_BYTES, "big") + block.to_bytes()})
            counts[host] += splitter.counts
    yield vector_entries(COUNT, np.concatenate(counts))
    yield from encoder.entries()


def _gather_chunks(batches: Iterator[tuple[Codes, Floats]]) -> Iterator[list[tuple[Codes, Floats]]]:
    chunk = []
    for codes, weights in batches:
        is_kept = weights > 0  # A resample leaves out over a third.
        chunk.append((codes, weights) if is_kept.all() else (codes.compress(is_kept, axis=1), weights[is_kept]))
        if sum(held.size for held, _ in chunk) > _CHUNK_CELLS:
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _split_and_merge(splitter: Splitter, merger: Merger, chunk: list[tuple[Codes, Floats]]) -> Iterator[Records]:
    for codes, weights in chunk:
        for records, _ in splitter.split(codes, weights):
            yield from merger.add(records)
    yield from merger.flush()


def _keep(payloads: Iterator[Payload]) -> Iterator[pa.RecordBatch]:
    return (payload_entries({0: bytes(payload)}) for payload in payloads)


def _infer_partition(layouts: Sequence[Layout], sets: list[int], payloads: Iterator[Payload], tables: Floats) -> Floats:
    """The log-likelihood and then the counts, for each set of tables. `sets` says how many each host has."""
    runners = {}
    first = 0
    for host in np.flatnonzero(sets).tolist():
        last = first + sets[host] * cell_count(layouts[host])
        runners[host] = Runner(layouts[host], tables[0, first:last].reshape(sets[host], -1))
        first = last
    for payload in payloads:
        host = int.from_bytes(payload[:_LABEL_BYTES], "big")
        if host in runners:
            runners[host].run(Block.from_bytes(memoryview(payload)[_LABEL_BYTES:], layouts[host]))
    results = (np.column_stack([runner.log_likelihood, runner.counts]) for runner in runners.values())
    return np.concatenate([result.ravel() for result in results])
