"""The E-step on one partition: the expected counts and the log-likelihood of its fragments, by local inference."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats
from bnspark.engine import Payload
from bnspark.inference.cutsets import Cutter, count_by_conditioning
from bnspark.inference.layout import Layout, cell_count
from bnspark.inference.pack import Block
from bnspark.inference.records import key_of_record
from bnspark.inference.run import Runner
from bnspark.training.blocks import Method, open_payload, read_records
from bnspark.training.sampled import SampledCounter, Sampling


class Inferred(NamedTuple):
    signature: float
    log_likelihood: float
    counts: Floats  # [cell]
    memory: Floats  # [variable], in units of chance; empty without sampling


def infer_partition(
    layout: Layout, most_cells: int, sampling: Sampling | None, payloads: Iterator[Payload], cells: Floats
) -> Floats:
    """A row for each set of tables in `cells`. Rows of all partitions are added up, and then go to `read_result`."""
    runner = Runner(layout, cells)
    cutter = cache(partial(Cutter, layout))
    sampled = SampledCounter(layout, cells, runner, sampling) if sampling else None
    signature = 0.0
    log_likelihood = np.zeros(len(cells))
    for own_signature, method, body in map(open_payload, payloads):
        signature += own_signature
        if method == Method.EXACT:
            runner.run(Block.from_bytes(body, layout))
        elif method == Method.CONDITIONED:
            record = read_records(layout, body)
            cutset = cutter().cut_to_fit(*key_of_record(record, 0), most_cells)
            log_likelihood += record.weights[0] * count_by_conditioning(layout, cutset, record.weights[0], runner)
        elif sampled:
            sampled.count(read_records(layout, body))
    if sampled and sampled.has_failed:
        log_likelihood[:] = -np.inf
    columns = [np.full(len(cells), signature), log_likelihood + runner.log_likelihood, runner.counts]
    if sampled:
        columns += [np.tile(vector, (len(cells), 1)) for vector in (sampled.memory, sampled.variance)]
    return np.column_stack(columns)


def count_results(layout: Layout, sampling: Sampling | None) -> int:
    """The numbers in such a row."""
    return 2 + cell_count(layout) + (2 * len(layout.states) if sampling else 0)


def read_result(layout: Layout, row: Floats) -> Inferred:
    counts, of_chains = np.split(row[2:], [cell_count(layout)])
    memory, variance = np.split(of_chains, 2)
    return Inferred(row[0], row[1], counts, memory / np.sqrt(variance.clip(1e-300)))
