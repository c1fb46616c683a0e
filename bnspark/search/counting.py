"""Keep the cases on the engine, completed and packed, and count families there."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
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
from bnspark.inference.stratified import StratifiedInference
from bnspark.lowering.lower import lower, lower_tables
from bnspark.network import Network
from bnspark.sources.batches import batch_rows

SAMPLE_CASES = 10_000

# A block starts with one of these marks. They are eight bytes long, so that the arrays after them stay aligned.
_ALL_MARK = b"all     "
_SAMPLE_MARK = b"sample  "
_BLOCK_CELLS = 20_000_000
_DRAWN_AT_ONCE = 2_000_000  # codes
_COUNTS_AT_ONCE = 4_000_000
_NO_PARAMETERS = np.zeros((1, 1))  # `reduce` broadcasts an array, which counting does not need.


Resample = Sequence[int]  # the seed of the weights that a bootstrap gives the cases


@dataclass(frozen=True)
class Completion:
    """How the cases are made complete, and whether they are resampled."""

    model: Network  # Missing values are drawn from its posterior.
    seed: Sequence[int]
    resample: Resample | None = None
    draws: int = 1  # Counts are the mean of so many completions. With none, only whole families are counted.


class FamilyCounter:
    """Cases without any value are left out. Close it to free the cases before the engine does."""

    def __init__(self, engine: Engine, encoding: Encoding, completion: Completion) -> None:
        self._sizes = [len(variable.states) for variable in completion.model]
        self.states: Ints = np.array(self._sizes, dtype=np.int64)
        self._has_gaps = completion.draws == 0
        self._packed_states = self.states + self._has_gaps
        job = Job("pack", "Packing the cases")
        task = partial(_pack, encoding, completion)
        sums, packed = engine.scan_and_keep(job, encoding.selection, task, encoding.expected)
        self.summary = summarise(sums, encoding, engine.headers)
        weight = sums.total("packed weight")
        if not weight:
            raise NoCasesError("no case has any value.")
        self._scale = self.summary.scale / max(completion.draws, 1)
        self.cases = weight * self._scale
        self.has_sample = completion.draws == 1 and weight > 2 * SAMPLE_CASES
        sampled_share = SAMPLE_CASES / weight if self.has_sample else 0.0
        keep = partial(_add_sample, self._packed_states, sampled_share, completion.seed)
        self._blocks = packed.regroup(Job("spread", "Spreading the cases"), keep)[1]

    def close(self) -> None:
        self._blocks.close()

    def count(self, families: Sequence[Sequence[int]], in_sample: bool = False) -> Iterator[Floats]:
        """Yield each family's counts as [cell of the family, state of any variable].

        One pass over the cases counts as many families as fit in `_COUNTS_AT_ONCE`.
        """
        longest = max(map(len, families))
        width = int(self._packed_states.sum())
        cells = [prod(self._sizes[member] for member in family) for family in families]
        offsets = [0, *accumulate(cells)]
        first = 0
        while first < len(families):
            last_fitting = bisect(offsets, offsets[first] + _COUNTS_AT_ONCE // width) - 1
            last = max(first + 1, last_fitting)
            padded = np.array([[*family, *[-1] * (longest - len(family))] for family in families[first:last]])
            task = partial(_count, self._packed_states, padded, cells[first:last], in_sample, self._has_gaps)
            size = (offsets[last] - offsets[first]) * width
            counts = self._blocks.reduce("Counting families", task, _NO_PARAMETERS, size).reshape(-1, width)
            if not in_sample and self._scale != 1:
                counts = counts * self._scale
            if self._has_gaps:
                counts = np.delete(counts, self._packed_states.cumsum() - 1, axis=1)
            for place in range(first, last):
                start = offsets[place] - offsets[first]
                yield counts[start : start + cells[place]]
            first = last


def read_cases(
    encoder: Encoder, batches: Iterator[pa.RecordBatch], resample: Resample | None
) -> Iterator[tuple[Codes, Floats]]:
    """Yield codes and weights. A resample has the same weights in every reading."""
    random = np.random.default_rng([*(resample or ()), PARTITION.get()])
    for codes, cases, sampling, weights in map(encoder.encode, batches):
        yield codes, weights if resample is None else sampling * random.poisson(cases).astype(np.float64)


def _pack(encoding: Encoding, completion: Completion, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    encoder = Encoder(encoding)
    completer = _Completer(completion, bool(encoding.weighting.frequency))
    waiting: list[tuple[Codes, Floats]] = []

    def flush(number: int) -> Iterator[pa.RecordBatch]:
        rows = _pack_together(completer.states, waiting)
        waiting.clear()
        yield payload_entries({(PARTITION.get() + number) % BUCKETS: rows.to_bytes()})
        yield total_entries({"packed weight": rows.weights.sum()})

    for number, batch in enumerate(read_cases(encoder, batches, completion.resample)):
        for codes, weights in completer.complete(*batch):
            if len(weights):
                waiting.append((codes, weights))
            if sum(waiting_codes.size for waiting_codes, _ in waiting) > _BLOCK_CELLS:
                yield from flush(2 * number)
    if waiting:
        yield from flush(0)
    yield from encoder.entries()


class _Completer:
    def __init__(self, completion: Completion, has_frequencies: bool) -> None:
        self._model = completion.model
        self._draws = completion.draws
        self._has_frequencies = has_frequencies
        self._layout = lower(completion.model).layout
        stream = int(completion.resample is not None)  # A resample's weights come from stream 0.
        self._random = np.random.default_rng([*completion.seed, PARTITION.get(), stream])
        self.states = self._layout.states + (completion.draws == 0)  # Without draws, a gap is one more state.

    @cached_property
    def _inference(self) -> StratifiedInference:
        return StratifiedInference(self._layout, lower_tables(self._model), batch_rows(len(self._model)))

    def complete(self, codes: Codes, weights: Floats) -> Iterator[tuple[Codes, Floats]]:
        """The weights of a case's completions add up to its own, times the number of draws."""
        if (codes >= 0).all():
            yield codes, weights * max(self._draws, 1)
            return
        is_kept = (codes.max(axis=0) >= 0) & (weights > 0)
        codes = np.maximum(codes.compress(is_kept, axis=1), MISSING)
        weights = weights[is_kept]
        if self._draws == 0:
            yield np.where(codes < 0, self._layout.states[:, None], codes).astype(codes.dtype), weights
            return
        codes, weights = _split_frequent_rows(codes, weights, self._has_frequencies)
        try:
            if self._draws == 1:
                yield self._inference.draws(codes, self._random), weights
            else:
                yield from self._draw_copies(codes, weights)
        except FragmentTooLargeError as error:
            raise error.explained(self._model.names, "Lower --max-parents.") from None

    def _draw_copies(self, codes: Codes, weights: Floats) -> Iterator[tuple[Codes, Floats]]:
        is_complete = (codes >= 0).all(axis=0)
        yield codes.compress(is_complete, axis=1), weights[is_complete] * self._draws
        codes = codes.compress(~is_complete, axis=1)
        weights = weights[~is_complete]
        at_once = max(1, _DRAWN_AT_ONCE // (self._draws * len(codes)))
        for first in range(0, len(weights), at_once):
            some = slice(first, first + at_once)
            completed = self._inference.draw_copies(codes[:, some], self._draws, self._random)
            yield completed, weights[some].repeat(self._draws)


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
    states: Ints,
    families: Ints,
    cells: list[int],
    in_sample: bool,
    has_gaps: bool,
    blocks: Iterator[bytes | memoryview],
    _: Floats,
) -> Floats:
    counts = np.zeros(sum(cells) * states.sum())
    mark = _SAMPLE_MARK if in_sample else _ALL_MARK
    for block in blocks:
        if bytes(block[: len(mark)]) == mark:
            tally(PackedCases.from_bytes(block[len(mark) :]), states, families, max(cells), counts, has_gaps)
    return counts
