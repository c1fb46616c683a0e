"""Exact quantiles from sums, so that they do not depend on partitioning.

A float's bits, suitably flipped, sort as the floats do. Each pass counts the next 16 bits of the numbers that share the
bits found so far with a wanted quantile. Four passes find any number; round ones are found sooner.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import Floats
from bnspark.cases.bins import comma_advice
from bnspark.cases.encode import Encoding
from bnspark.cases.find_states import distinct_values
from bnspark.engine import Engine, Job
from bnspark.entries import COUNT, Sums, sparse_entries
from bnspark.errors import InputError
from bnspark.inference.records import Units
from bnspark.wording import quoted

_SIGN = np.uint64(1 << 63)
_DIGITS = 1 << 16
_EXAMPLES = 100
_SPIKE_SHARE = 1 / 3


class _Question(NamedTuple):
    """The numbers at some shares of the weight of a column, among those above a floor and not left out."""

    place: int  # of the column
    shares: tuple[float, ...]
    floor: float = -np.inf
    left_out: tuple[float, ...] = ()


class _Quantile(NamedTuple):
    number: float
    share: float  # of the weight, that has this very number


class _Search(NamedTuple):
    question: int
    prefix: int  # the bits found so far
    rank: float  # the weight wanted below the answer, among numbers with this prefix; at first, as a share
    total: float = 0.0  # the weight of all the question's numbers, once it is known


def equal_frequency_cuts(engine: Engine, encoding: Encoding, bins: Mapping[int, int]) -> dict[int, list[float]]:
    """By column: cut j is the least number with over j / K of the weight at or below it.

    The least number of all opens no bin. A spike gets a bin of its own, and the other numbers share the other bins.
    """
    questions = [_Question(place, (*_divide_equally(count), 1.0)) for place, count in bins.items()]
    cuts = {}
    around_spikes = []
    for question, found in _find_quantiles(engine, encoding, questions).items():
        place = question.place
        if not found:
            advice = comma_advice(distinct_values(engine, encoding, [place], _EXAMPLES)[place])
            name = quoted(encoding.columns[place].name)
            raise InputError(f"--bins needs numbers, and column {name} holds none. {advice}".rstrip())
        *starts, largest = found
        spikes = _find_spikes(starts)
        inner = [spike for spike in spikes if starts[0].number < spike < largest.number]
        others = bins[place] - len(spikes) - len(inner)  # A spike in the middle divides one of their bins.
        if spikes and others > 0:
            cuts[place] = {starts[0].number, *spikes}
            around_spikes += [_Question(place, (0.0,), floor=spike) for spike in spikes if spike < largest.number]
            around_spikes.append(_Question(place, _divide_equally(others), left_out=spikes))
        else:
            cuts[place] = {start.number for start in starts}
    for question, found in _find_quantiles(engine, encoding, around_spikes).items():
        cuts[question.place].update(quantile.number for quantile in found)
    return {place: sorted(numbers)[1:] for place, numbers in cuts.items()}


def _divide_equally(count: int) -> tuple[float, ...]:
    return tuple(step / count for step in range(count))


def _find_spikes(starts: Sequence[_Quantile]) -> tuple[float, ...]:
    """The numbers at which two bins would start, and those with more than a bin's share and than `_SPIKE_SHARE`."""
    tied = {one.number for one, other in pairwise(starts) if one.number == other.number}
    least_share = max(1 / len(starts), _SPIKE_SHARE) * (1 + 1e-9)
    return tuple(sorted(tied | {start.number for start in starts if start.share > least_share}))


def _find_quantiles(
    engine: Engine, encoding: Encoding, questions: Sequence[_Question]
) -> dict[_Question, list[_Quantile]]:
    """An answer for each share, in order; or none, where there are no such numbers."""
    searches = [_Search(number, 0, share) for number, own in enumerate(questions) for share in own.shares]
    answers: list[list[_Quantile]] = [[] for _ in questions]
    selection = encoding.select_only({question.place for question in questions})
    for shift in (48, 32, 16, 0):
        if not searches:
            break
        groups = sorted({search[:2] for search in searches})
        task = partial(_count_digits, encoding, questions, groups, shift)
        sums = engine.scan(Job("quantiles", "Finding quantiles"), selection, task)
        searches = list(_narrow_searches(searches, groups, sums, shift, answers))
    return {question: sorted(found) for question, found in zip(questions, answers, strict=True)}


def _narrow_searches(
    searches: Sequence[_Search],
    groups: Sequence[tuple[int, int]],
    sums: Sums,
    shift: int,
    answers: list[list[_Quantile]],
) -> Iterator[_Search]:
    """Fix each search's next digit. Yield those that go on, and add the answers of the others to `answers`."""
    indexes, amounts = sums.sparse(COUNT)
    for question, prefix, rank, total in searches:
        first = groups.index((question, prefix)) * 2 * _DIGITS
        span = slice(*np.searchsorted(indexes, [first, first + 2 * _DIGITS]))
        keys = indexes[span] - first
        running = np.cumsum(amounts[span])
        if not len(keys):
            continue
        if shift == 48:  # The first pass turns a share into a weight.
            total = running[-1]
            rank = np.inf if rank == 1 else rank * total
        # The allowance keeps the rounding of weights, which does depend on partitioning, from deciding a tie.
        chosen = min(int(np.searchsorted(running, rank * (1 + 1e-12), side="right")), len(keys) - 1)
        digit, goes_on = divmod(int(keys[chosen]), 2)
        prefix = prefix << 16 | digit
        if goes_on:
            below = np.searchsorted(keys, 2 * digit)
            weight_below = running[below - 1] if below else 0.0
            yield _Search(question, prefix, max(0.0, rank - weight_below), total)
        else:
            answers[question].append(_Quantile(_from_sortable_bits(prefix << shift), amounts[span][chosen] / total))


def _count_digits(
    encoding: Encoding,
    questions: Sequence[_Question],
    groups: Sequence[tuple[int, int]],
    shift: int,
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Sum weights by group, digit, and whether any later bit is set."""
    for batch, cases, sampling in map(encoding.make_weigher().weigh, batches):
        weights = cases * sampling
        for question in {question for question, _ in groups}:
            place, _, floor, left_out = questions[question]
            numbers = encoding.columns[place].vocabulary.numbers(batch.column(place))
            counted = np.isfinite(numbers) & (numbers > floor) & ~np.isin(numbers, left_out)
            bits = _to_sortable_bits(numbers[counted])
            prefixes = np.array([prefix for other, prefix in groups if other == question], dtype=np.uint64)
            high = bits >> np.uint64(shift)
            group = np.searchsorted(prefixes, high >> np.uint64(16)).clip(max=len(prefixes) - 1)
            is_wanted = prefixes[group] == high >> np.uint64(16)
            digit = (high & np.uint64(_DIGITS - 1)).astype(np.int64)
            first_group = groups.index((question, int(prefixes[0])))
            has_later_bits = bits != high << np.uint64(shift)
            index = ((first_group + group) * _DIGITS + digit) * 2 + has_later_bits
            yield sparse_entries(COUNT, index[is_wanted], weights[counted][is_wanted])


def _to_sortable_bits(numbers: Floats) -> Units:
    """Negating, unlike inverting, leaves a round negative number its trailing zeros."""
    bits = (numbers + 0.0).view(np.uint64)  # Adding zero turns -0.0 into 0.0.
    return np.where(numbers < 0, np.uint64(0) - bits, bits | _SIGN)


def _from_sortable_bits(bits: int) -> float:
    is_negative = bits < 1 << 63
    float_bits = (1 << 64) - bits if is_negative else bits - (1 << 63)
    return float(np.uint64(float_bits).view(np.float64))
