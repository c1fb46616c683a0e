"""The mean and the variance of the numbers in each bin, from which a number can be imputed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from math import isfinite, sqrt
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import Codes, Floats
from bnspark.entries import Sums, make_tag, text_entries
from bnspark.metadata import BinMoments
from bnspark.network import MAX_STATES, Network

MOMENTS = make_tag("bin moments")  # index: a variable, a bin and one of the sums; text: the shift

_SUMS = 4  # of a bin: weights, squared sampling weights, weighted deviations from the shift, and their squares
_FEWEST_CASES = 5 - 1e-6  # The moments of fewer would give their values away. Weights are rounded.
_LARGEST = 1e150  # Its square is finite.


class Spread(NamedTuple):
    """Of the numbers in one bin, before sampling weights are rescaled."""

    weight: float = 0.0
    squared_weight: float = 0.0
    mean: float = 0.0
    variance: float = 0.0

    @property
    def effective_cases(self) -> float:
        return self.weight**2 / self.squared_weight if self.weight else 0.0


Spreads = Mapping[tuple[int, int], Spread]  # by variable and bin


class MomentSums:
    """Of one variable in one partition. Each bin sums deviations from its first number, so that no digits cancel."""

    def __init__(self, variable: int, bins: int) -> None:
        self._variable = variable
        self._shifts = np.zeros(bins)
        self._sums = np.zeros((_SUMS, bins))

    def add(self, numbers: Floats, codes: Codes, weights: Floats, sampling_weights: Floats) -> None:
        is_counted = (codes >= 0) & (np.abs(numbers) < _LARGEST)
        if not is_counted.all():
            numbers, codes = numbers[is_counted], codes[is_counted]
            weights, sampling_weights = weights[is_counted], sampling_weights[is_counted]
        bins = codes.astype(np.intp)
        size = len(self._shifts)
        totals = np.bincount(bins, weights, size)
        for new in np.flatnonzero((totals > 0) & (self._sums[0] == 0)):
            self._shifts[new] = numbers[np.argmax(bins == new)]
        deviations = numbers - self._shifts[bins]
        with np.errstate(over="ignore", invalid="ignore"):
            terms = weights * sampling_weights, weights * deviations, weights * deviations**2
            self._sums += [totals, *(np.bincount(bins, term, size) for term in terms)]

    def entries(self) -> pa.RecordBatch:
        amounts: dict[tuple[int, str], float] = {}
        for code in np.flatnonzero(self._sums[0]).tolist():
            first = (self._variable * MAX_STATES + code) * _SUMS
            shift = float(self._shifts[code]).hex()
            amounts |= {(index, shift): amount for index, amount in enumerate(self._sums[:, code].tolist(), first)}
        return text_entries(MOMENTS, amounts)


def read_spreads(sums: Sums) -> Spreads:
    by_shift: dict[tuple[int, str], list[float]] = defaultdict(lambda: [0.0] * _SUMS)
    for (index, shift), amount in sums.by_text(MOMENTS).items():
        by_shift[index // _SUMS, shift][index % _SUMS] = amount
    parts = defaultdict(list)
    for (place, shift), (weight, squared_weight, deviations, squares) in sorted(by_shift.items()):
        offset = deviations / weight
        variance = max(squares / weight - offset * offset, 0.0)
        parts[divmod(place, MAX_STATES)].append(Spread(weight, squared_weight, float.fromhex(shift) + offset, variance))
    return {place: reduce(_pool, own) for place, own in parts.items()}


def describe_bins(
    network: Network,
    spreads: Spreads,
    scale: float,
    earlier: Mapping[str, Sequence[BinMoments]] | None = None,
    carried: float = 1.0,
) -> dict[str, list[BinMoments]]:
    """For `Settings.bin_moments`. A weight of 1 is `scale` cases, and each case of the `earlier` is now `carried`."""
    described = {}
    for place, variable in enumerate(network):
        if variable.bounds is None:
            continue
        codes = range(len(variable.states))
        bins = [_in_cases(spreads.get((place, code), Spread()), scale) for code in codes]
        if len(before := (earlier or {}).get(variable.name, ())) == len(bins):
            bins = [_add_earlier(new, old, carried) for new, old in zip(bins, before, strict=True)]
        described[variable.name] = list(_disclose(bins, variable.bounds))
    return described


def _pool(one: Spread, other: Spread) -> Spread:
    """Chan, Golub and LeVeque's formula for the moments of two samples together."""
    if not (one.weight and other.weight):
        return one if one.weight else other
    weight = one.weight + other.weight
    share = other.weight / weight
    gap = other.mean - one.mean
    variance = (1 - share) * one.variance + share * other.variance + share * (1 - share) * gap * gap
    return Spread(weight, one.squared_weight + other.squared_weight, one.mean + share * gap, variance)


def _in_cases(spread: Spread, scale: float) -> Spread:
    return spread._replace(weight=spread.weight * scale, squared_weight=spread.squared_weight * scale**2)


def _add_earlier(new: Spread, old: BinMoments, carried: float) -> Spread:
    cases = old.cases * carried
    if old.cases < _FEWEST_CASES and _may_be_told(new):  # The old moments were made up, and are no longer needed.
        return _pool(Spread(cases, cases, new.mean, new.variance), new)
    return _pool(Spread(cases, cases, old.mean, old.variance), new)


def _may_be_told(spread: Spread) -> bool:
    return min(spread.weight, spread.effective_cases) >= _FEWEST_CASES and isfinite(spread.variance)


def _disclose(bins: Sequence[Spread], bounds: Sequence[float]) -> Iterator[BinMoments]:
    ends = np.where(np.isinf(bounds), bounds, np.clip(bounds, -_LARGEST, _LARGEST)).tolist()
    for code, spread in enumerate(bins):
        if _may_be_told(spread):
            yield BinMoments(cases=spread.weight, mean=spread.mean, variance=spread.variance)
        else:
            mean, variance = _make_up(bins, ends, code)
            yield BinMoments(cases=min(spread.weight, spread.effective_cases), mean=mean, variance=variance)


def _make_up(bins: Sequence[Spread], ends: Sequence[float], code: int) -> tuple[float, float]:
    """The moments of a uniform distribution between two bounds, or of an exponential tail beyond one."""
    low, high = ends[code : code + 2]
    if isfinite(low) and isfinite(high):
        return (low + high) / 2, (high - low) ** 2 / 12
    nearest_first = sorted(range(len(bins)), key=lambda other: abs(other - code))
    half_widths = [(ends[other + 1] - ends[other]) / 2 for other in nearest_first]
    deviations = [sqrt(bins[other].variance) for other in nearest_first if _may_be_told(bins[other])]
    reach = next((length for length in (*half_widths, *deviations) if length > 0 and isfinite(length)), 1.0)
    mean = low + reach if isfinite(low) else high - reach if isfinite(high) else 0.0
    return mean, reach**2
