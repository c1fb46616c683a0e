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
from bnspark.inference.layout import Words
from bnspark.inference.merge import BUCKETS
from bnspark.inference.pack import FragmentTooLargeError
from bnspark.inference.per_case import CaseInference
from bnspark.lowering.lower import lower, lower_tables
from bnspark.network import Network
from bnspark.sources.batches import batch_rows

SAMPLE_CASES = 10_000

# A block starts with one of these marks. They are eight bytes long, so that the arrays after them stay aligned.
_ALL_MARK = b"all     "
_SAMPLE_MARK = b"sample  "
_BLOCK_CELLS = 20_000_000
_COUNTS_AT_ONCE = 4_000_000
_NO_PARAMETERS = np.zeros((1, 1))  # `reduce` broadcasts an array, which counting does not need.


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
        keep = partial(_add_sample, self.states, sampled_share, completion.seed)
        self._blocks = packed.regroup(Job("spread", "Spreading the cases"), keep)[1]

    def close(self) -> None:
        self._blocks.close()

    def count(self, families: Sequence[Sequence[int]], in_sample: bool = False) -> Iterator[Floats]:
        """Yield each family's counts as [cell of the family, state of any variable].

        One pass over the cases counts as many families as fit in `_COUNTS_AT_ONCE`.
        """
        longest = max(map(len, families))
        width = sum(self._sizes)
        cells = [prod(self._sizes[member] for member in family) for family in families]
        offsets = [0, *accumulate(cells)]
        first = 0
        while first < len(families):
            last_fitting = bisect(offsets, offsets[first] + _COUNTS_AT_ONCE // width) - 1
            last = max(first + 1, last_fitting)
            padded = np.array([[*family, *[-1] * (longest - len(family))] for family in families[first:last]])
            task = partial(_count, self.states, padded, cells[first:last], in_sample)
            size = (offsets[last] - offsets[first]) * width
            counts = self._blocks.reduce("Counting families", task, _NO_PARAMETERS, size).reshape(-1, width)
            if not in_sample and self.summary.scale != 1:
                counts = counts * self.summary.scale
            for place in range(first, last):
                start = offsets[place] - offsets[first]
                yield counts[start : start + cells[place]]
            first = last


def _pack(encoding: Encoding, completion: Completion, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    model = completion.model
    encoder = Encoder(encoding)
    layout = lower(model).layout
    inference = cache(partial(CaseInference, layout, lower_tables(model), batch_rows(len(model))))
    random = np.random.default_rng([*completion.seed, PARTITION.get()])
    waiting: list[tuple[Codes, Floats]] = []

    def flush(number: int) -> Iterator[pa.RecordBatch]:
        rows = _pack_together(layout.states, waiting)
        waiting.clear()
        yield payload_entries({(PARTITION.get() + number) % BUCKETS: rows.to_bytes()})
        yield total_entries({"packed weight": rows.weights.sum()})

    for number, (codes, cases, sampling, weights) in enumerate(map(encoder.encode, batches)):
        if completion.is_resampled:
            weights = sampling * random.poisson(cases)
        if (codes < 0).any():
            has_value = codes.max(axis=0) >= 0
            codes = np.maximum(codes.compress(has_value, axis=1), MISSING)
            weights = weights[has_value]
            codes, weights = _split_frequent_rows(codes, weights, bool(encoding.weighting.frequency))
            try:
                codes = inference().draws(codes, random)
            except FragmentTooLargeError as error:
                raise error.explained(model.names, "Lower --max-parents.") from None
        if len(weights):
            waiting.append((codes, weights))
        if sum(waiting_codes.size for waiting_codes, _ in waiting) > _BLOCK_CELLS:
            yield from flush(2 * number)
    if waiting:
        yield from flush(0)
    yield from encoder.entries()


def _pack_together(states: Ints, batches: Sequence[tuple[Codes | Words, Floats]]) -> PackedCases:
    codes, weights = zip(*batches, strict=True)
    return pack_cases(states, np.hstack(codes), np.hstack(weights))


def _split_frequent_rows(codes: Codes, weights: Floats, has_frequencies: bool) -> tuple[Codes, Floats]:
    """An incomplete row that stands for many cases needs many draws, or its one draw would pass for evidence."""
    if not has_frequencies:
        return codes, weights
    is_incomplete = (codes < 0).any(axis=0)
    wanted_copies = np.where(is_incomplete, np.ceil(weights), 1).clip(1)
    wanted_blocks = wanted_copies.sum() * len(codes) / _BLOCK_CELLS
    copies = np.ceil(wanted_copies / max(1, wanted_blocks)).astype(np.int64)  # They fill about one block at most.
    return codes.repeat(copies, axis=1), (weights / copies).repeat(copies)


def _add_sample(
    states: Ints, share: float, seed: Sequence[int], blocks: Iterator[bytes | memoryview]
) -> Iterator[pa.RecordBatch]:
    """The blocks, and one more with a sample of their cases. Each is marked as the one or the other."""
    drawn = []
    for block in blocks:
        yield payload_entries({0: _ALL_MARK + block})
        rows = PackedCases.from_bytes(block)
        weights = np.random.default_rng([*seed, len(block)]).poisson(share * rows.weights)
        is_drawn = weights > 0
        drawn.append((rows.codes[:, is_drawn], weights[is_drawn].astype(np.float64)))
    if any(len(weights) for _, weights in drawn):
        yield payload_entries({0: _SAMPLE_MARK + _pack_together(states, drawn).to_bytes()})


def _count(
    states: Ints, families: Ints, cells: list[int], in_sample: bool, blocks: Iterator[bytes | memoryview], _: Floats
) -> Floats:
    counts = np.zeros(sum(cells) * states.sum())
    mark = _SAMPLE_MARK if in_sample else _ALL_MARK
    for block in blocks:
        if bytes(block[: len(mark)]) == mark:
            tally(PackedCases.from_bytes(block[len(mark) :]), states, families, max(cells), counts)
    return counts
