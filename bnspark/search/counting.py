"""Keep the cases on the engine, completed and packed, and count families there."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate
from math import prod

import numpy as np
import pyarrow as pa

from bnspark.cases.batches import batch_rows
from bnspark.cases.encode import Encoder, Reading
from bnspark.cases.findings import judge
from bnspark.engine import PARTITION, Engine, Tag, parcels, tallies
from bnspark.errors import NoCasesError
from bnspark.inference.answers import Answerer
from bnspark.inference.layout import MISSING, Codes, Ints, layout_of, tables_of
from bnspark.inference.merge import BUCKETS
from bnspark.inference.pack import FragmentTooLargeError
from bnspark.inference.tally import Rows, packed_rows, tally
from bnspark.network import Floats, Network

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


class Counter:
    """It can count until the engine is given another scan. Cases without any value are left out."""

    def __init__(self, engine: Engine, reading: Reading, completion: Completion) -> None:
        self._engine, self.states = engine, layout_of(completion.model).states
        self._sizes: list[int] = self.states.tolist()
        sums = engine.scan("Packing the cases", reading.selection, partial(_pack, reading, completion), reading.usual)
        self.findings = judge(sums, reading, engine.headers)
        if not (weight := sums.total("packed weight")):
            raise NoCasesError("no case has any value.")
        self.cases, share = weight * self.findings.scale, SAMPLE_CASES / weight
        self.has_sample = share < 1 / 2
        engine.regroup("Spreading the cases", partial(_kept, self.states, share * self.has_sample, completion.seed))

    def count(self, families: Sequence[Sequence[int]], in_sample: bool = False) -> Iterator[Floats]:
        """For each family, in as few passes as may be: its counts as [cell of the family, state of any variable]."""
        longest, width, first = max(map(len, families)), sum(self._sizes), 0
        cells = [prod(self._sizes[member] for member in family) for family in families]
        ends = [0, *accumulate(cells)]
        while first < len(families):
            last = max(first + 1, bisect(ends, ends[first] + _COUNTS_AT_ONCE // width) - 1)
            padded = np.array([[*family, *[-1] * (longest - len(family))] for family in families[first:last]])
            task = partial(_count, self.states, padded, cells[first:last], in_sample)
            counts = self._engine.reduce("Counting families", task, _NOTHING).reshape(-1, width)
            counts = counts if in_sample or self.findings.scale == 1 else counts * self.findings.scale
            yield from (counts[ends[at] - ends[first] : ends[at + 1] - ends[first]] for at in range(first, last))
            first = last


def _pack(reading: Reading, completion: Completion, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    model, encoder, layout = completion.model, Encoder(reading), layout_of(completion.model)
    answerer = cache(partial(Answerer, layout, tables_of(model), batch_rows(len(model))))
    random = np.random.default_rng([*completion.seed, PARTITION.get()])
    waiting: list[tuple[Codes, Floats]] = []

    def block(number: int) -> Iterator[pa.RecordBatch]:
        rows = packed_rows(layout.states, *(np.hstack(each) for each in zip(*waiting, strict=True)))
        waiting.clear()
        yield parcels({(PARTITION.get() + number) % BUCKETS: rows.to_bytes()})
        yield tallies(Tag.TOTAL, {(0, "packed weight"): rows.weights.sum()})

    for number, (batch, cases, sampling) in enumerate(map(encoder.weighed, batches)):
        codes, weights = encoder.encode_weighed(batch, cases, sampling)
        if completion.is_resampled:
            weights = sampling * random.poisson(cases)
        if (codes < 0).any():
            tells = codes.max(axis=0) >= 0
            codes, weights = np.maximum(codes.compress(tells, axis=1), MISSING), weights[tells]
            codes, weights = _spread(codes, weights, bool(reading.frequency_weight))
            try:
                codes = answerer().draws(codes, random)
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
        yield parcels({0: _MARKS[False] + block})
        rows = Rows.from_bytes(block)
        weights = np.random.default_rng([*seed, len(block)]).poisson(share * rows.weights)
        drawn.append((rows.codes[:, weights > 0], weights[weights > 0] * 1.0))
    if any(len(weights) for _, weights in drawn):
        yield parcels({0: _MARKS[True] + packed_rows(states, *map(np.hstack, zip(*drawn, strict=True))).to_bytes()})


def _count(
    states: Ints, families: Ints, cells: list[int], in_sample: bool, blocks: Iterator[bytes | memoryview], _: Floats
) -> Floats:
    counts, mark = np.zeros(sum(cells) * states.sum()), _MARKS[in_sample]
    for block in blocks:
        if bytes(block[: len(mark)]) == mark:
            tally(Rows.from_bytes(block[len(mark) :]), states, families, max(cells), counts)
    return counts
