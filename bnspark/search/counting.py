"""Keep the cases on the engine, completed and packed, and count families there."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate
from math import prod

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Codes, Floats, Ints
from bnspark.cases.encode import Encoder, Encoding
from bnspark.cases.summary import summarise
from bnspark.engine import PARTITION, Engine, Job
from bnspark.entries import payload_entries, total_entries
from bnspark.errors import NoCasesError
from bnspark.inference.family_counts import PackedCases, pack_cases, tally
from bnspark.inference.merge import BUCKETS
from bnspark.inference.pack import FragmentTooLargeError
from bnspark.inference.per_case import CaseInference
from bnspark.lowering.lower import lower, lower_tables
from bnspark.network import Network
from bnspark.sources.batches import batch_rows

SAMPLE_CASES = 10_000

_MARKS = {False: b"all     ", True: b"sample  "}
_BLOCK_CELLS = 20_000_000
_COUNTS_AT_ONCE = 4_000_000
_NOTHING = np.zeros((1, 1))  # To broadcast.


@dataclass(frozen=True)
class Completion:
    """How the cases are made complete, and whether they are resampled."""

    model: Network  # Missing values are drawn from its posterior.
    seed: Sequence[int]
    is_resampled: bool = False


class FamilyCounter:
    """Cases without any value are left out. Close it to free the cases before the engine does."""

    def __init__(self, engine: Engine, encoding: Encoding, completion: Completion) -> None:
        self._sizes = [len(variable.states) for variable in completion.model]
        self.states: Ints = np.array(self._sizes, dtype=np.int64)
        job = Job("pack", "Packing the cases")
        task = partial(_pack, encoding, completion)
        sums, packed = engine.scan_and_keep(job, encoding.selection, task, encoding.expected)
        self.summary = summarise(sums, encoding, engine.headers)
        weight = sums.total("packed weight")
        if not weight:
            raise NoCasesError("no case has any value.")
        self.cases = weight * self.summary.scale
        self.has_sample = weight > 2 * SAMPLE_CASES
        sampled_share = SAMPLE_CASES / weight if self.has_sample else 0.0
        keep = partial(_kept, self.states, sampled_share, completion.seed)
        self._blocks = packed.regroup(Job("spread", "Spencoding the cases"), keep)[1]

    def close(self) -> None:
        self._blocks.close()

    def count(self, families: Sequence[Sequence[int]], in_sample: bool = False) -> Iterator[Floats]:
        """For each family, in as few passes as may be: its counts as [cell of the family, state of any variable]."""
        longest, width, first = max(map(len, families)), sum(self._sizes), 0
        cells = [prod(self._sizes[member] for member in family) for family in families]
        ends = [0, *accumulate(cells)]
        while first < len(families):
            last = max(first + 1, bisect(ends, ends[first] + _COUNTS_AT_ONCE // width) - 1)
            padded = np.array([[*family, *[-1] * (longest - len(family))] for family in families[first:last]])
            task = partial(_count, self.states, padded, cells[first:last], in_sample)
            size = (ends[last] - ends[first]) * width
            counts = self._blocks.reduce("Counting families", task, _NOTHING, size).reshape(-1, width)
            counts = counts if in_sample or self.summary.scale == 1 else counts * self.summary.scale
            yield from (counts[ends[at] - ends[first] : ends[at + 1] - ends[first]] for at in range(first, last))
            first = last


def _pack(encoding: Encoding, completion: Completion, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    model = completion.model
    encoder = Encoder(encoding)
    layout = lower(model).layout
    inference = cache(partial(CaseInference, layout, lower_tables(model), batch_rows(len(model))))
    random = np.random.default_rng([*completion.seed, PARTITION.get()])
    waiting: list[tuple[Codes, Floats]] = []

    def block(number: int) -> Iterator[pa.RecordBatch]:
        rows = pack_cases(layout.states, *(np.hstack(each) for each in zip(*waiting, strict=True)))
        waiting.clear()
        yield payload_entries({(PARTITION.get() + number) % BUCKETS: rows.to_bytes()})
        yield total_entries({"packed weight": rows.weights.sum()})

    for number, (codes, cases, sampling, weights) in enumerate(map(encoder.encode, batches)):
        if completion.is_resampled:
            weights = sampling * random.poisson(cases)
        if (codes < 0).any():
            tells = codes.max(axis=0) >= 0
            codes, weights = np.maximum(codes.compress(tells, axis=1), MISSING), weights[tells]
            codes, weights = _spread(codes, weights, bool(encoding.weighting.frequency))
            try:
                codes = inference().draws(codes, random)
            except FragmentTooLargeError as error:
                raise error.explained(model.names, "Lower --max-parents.") from None
        waiting += [(codes, weights)] if len(weights) else []
        if sum(each.size for each, _ in waiting) > _BLOCK_CELLS:
            yield from block(2 * number)
    if waiting:
        yield from block(0)
    yield from encoder.entries()


def _spread(codes: Codes, weights: Floats, has_frequencies: bool) -> tuple[Codes, Floats]:
    """An incomplete row that stands for many cases needs many draws, or its one draw would pass for evidence."""
    if not has_frequencies:
        return codes, weights
    copies = np.where((codes < 0).any(axis=0), np.ceil(weights), 1).clip(1)
    copies = np.ceil(copies / max(1, copies.sum() * len(codes) / _BLOCK_CELLS)).astype(np.int64)
    return codes.repeat(copies, axis=1), (weights / copies).repeat(copies)


def _kept(
    states: Ints, share: float, seed: Sequence[int], blocks: Iterator[bytes | memoryview]
) -> Iterator[pa.RecordBatch]:
    """The blocks, and one more with a sample of their cases. Each is marked as the one or the other."""
    drawn = []
    for block in blocks:
        yield payload_entries({0: _MARKS[False] + block})
        rows = PackedCases.from_bytes(block)
        weights = np.random.default_rng([*seed, len(block)]).poisson(share * rows.weights)
        drawn.append((rows.codes[:, weights > 0], weights[weights > 0] * 1.0))
    if any(len(weights) for _, weights in drawn):
        yield payload_entries(
            {0: _MARKS[True] + pack_cases(states, *map(np.hstack, zip(*drawn, strict=True))).to_bytes()}
        )


def _count(
    states: Ints, families: Ints, cells: list[int], in_sample: bool, blocks: Iterator[bytes | memoryview], _: Floats
) -> Floats:
    counts, mark = np.zeros(sum(cells) * states.sum()), _MARKS[in_sample]
    for block in blocks:
        if bytes(block[: len(mark)]) == mark:
            tally(PackedCases.from_bytes(block[len(mark) :]), states, families, max(cells), counts)
    return counts
