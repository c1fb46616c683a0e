"""Exact quantiles from sums, so that they do not depend on partitioning.

A float's bits, suitably flipped, sort as the floats do. Each pass counts the next 16 bits of the numbers that share the
bits found so far with a wanted quantile. Four passes find any number; round ones are found sooner.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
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


class _Search(NamedTuple):
    place: int  # of the column
    prefix: int  # the bits found so far
    rank: float  # the weight wanted below the answer, among numbers with this prefix; at first, as a share


def equal_frequency_cuts(engine: Engine, encoding: Encoding, bins: Mapping[int, int]) -> dict[int, list[float]]:
    """By column: cut j is the least number with over j / K of the weight at or below it.

    The least number of all opens no bin. Where every cut would fall on it, the one cut is the next number up.
    """
    quantiles = _find_quantiles(engine, encoding, bins, {})
    floors = {place: numbers[0] for place, numbers in quantiles.items() if len(numbers) == 1 and bins[place] > 1}
    if without := [place for place, numbers in quantiles.items() if not numbers]:
        place = without[0]
        advice = comma_advice(distinct_values(engine, encoding, [place], _EXAMPLES)[place])
        raise InputError(
            f"--bins needs numbers, and column {quoted(encoding.columns[place].name)} holds none. {advice}".rstrip()
        )
    cuts = {place: numbers[1:] for place, numbers in quantiles.items()}
    return cuts | _find_quantiles(engine, encoding, dict.fromkeys(floors, 1), floors)


def _find_quantiles(
    engine: Engine, encoding: Encoding, bins: Mapping[int, int], floors: Mapping[int, float]
) -> dict[int, list[float]]:
    """The distinct numbers at which each of K equal shares starts, among those above the variable's floor."""
    searches = [_Search(place, 0, step / count) for place, count in bins.items() for step in range(count)]
    answers: dict[int, set[float]] = {place: set() for place in bins}
    selection = encoding.select_only(bins)
    for shift in (48, 32, 16, 0):
        if not searches:
            break
        groups = sorted({search[:2] for search in searches})
        task = partial(_count_digits, encoding, groups, shift, floors)
        sums = engine.scan(Job("quantiles", "Finding quantiles"), selection, task)
        searches = list(_narrow_searches(searches, groups, sums, shift, answers))
    return {place: sorted(numbers) for place, numbers in answers.items()}


def _narrow_searches(
    searches: Sequence[_Search],
    groups: Sequence[tuple[int, int]],
    sums: Sums,
    shift: int,
    answers: dict[int, set[float]],
) -> Iterator[_Search]:
    """Fix each search's next digit. Yield those that go on, and add the answers of the others to `answers`."""
    indexes, amounts = sums.sparse(COUNT)
    for place, prefix, rank in searches:
        first = groups.index((place, prefix)) * 2 * _DIGITS
        span = slice(*np.searchsorted(indexes, [first, first + 2 * _DIGITS]))
        keys = indexes[span] - first
        running = np.cumsum(amounts[span])
        if not len(keys):
            continue
        if shift == 48:  # The first pass turns a share into a weight.
            rank *= running[-1]
        # The allowance keeps the rounding of weights, which does depend on partitioning, from deciding a tie.
        chosen = min(int(np.searchsorted(running, rank * (1 + 1e-12), side="right")), len(keys) - 1)
        digit, goes_on = divmod(int(keys[chosen]), 2)
        prefix = prefix << 16 | digit
        if goes_on:
            below = np.searchsorted(keys, 2 * digit)
            weight_below = running[below - 1] if below else 0.0
            yield _Search(place, prefix, max(0.0, rank - weight_below))
        else:
            answers[place].add(_from_sortable_bits(prefix << shift))


def _count_digits(
    encoding: Encoding,
    groups: Sequence[tuple[int, int]],
    shift: int,
    floors: Mapping[int, float],
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Sum weights by group, digit, and whether any later bit is set."""
    for batch, cases, sampling in map(encoding.make_weigher().weigh, batches):
        weights = cases * sampling
        for place in {place for place, _ in groups}:
            numbers = encoding.columns[place].vocabulary.numbers(batch.column(place))
            counted = np.isfinite(numbers) & (numbers > floors.get(place, -np.inf))
            bits = _to_sortable_bits(numbers[counted])
            prefixes = np.array([prefix for other, prefix in groups if other == place], dtype=np.uint64)
            high = bits >> np.uint64(shift)
            group = np.searchsorted(prefixes, high >> np.uint64(16)).clip(max=len(prefixes) - 1)
            is_wanted = prefixes[group] == high >> np.uint64(16)
            digit = (high & np.uint64(_DIGITS - 1)).astype(np.int64)
            first_group = groups.index((place, int(prefixes[0])))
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
