"""Numbers for the missing cells of a binned variable, from each bin's bounds, mean and variance."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Codes, Floats
from bnspark.metadata import BinMoments
from bnspark.prediction.filling import plain_type

_LEAST_SHAPE = 1e-3  # Of a beta distribution whose variance is all that its ends allow.


class Bins(NamedTuple):
    """Each array has a value for each bin."""

    lows: Floats
    highs: Floats
    cases: Floats
    means: Floats
    variances: Floats

    @staticmethod
    def of(bounds: Sequence[float], moments: Sequence[BinMoments]) -> "Bins":
        lows, highs = np.array(bounds[:-1]), np.array(bounds[1:])
        cases, means, variances = np.array([[own.cases, own.mean, own.variance] for own in moments]).T
        return Bins(lows, highs, cases, means.clip(lows, highs), variances.clip(0))

    def draw_means(self, random: np.random.Generator) -> "Bins":
        """The same bins, with means that are off by their own error."""
        means = random.normal(self.means, np.sqrt(self.variances / self.cases.clip(1)))
        return self._replace(means=np.where((self.lows < means) & (means < self.highs), means, self.means))

    def draw(self, codes: Codes, random: np.random.Generator) -> Floats:
        """A number in each of these bins; NaN for MISSING."""
        numbers = np.full(len(codes), np.nan)
        for code in np.unique(codes[codes != MISSING]).tolist():
            is_here = codes == code
            ends = self.lows[code], self.highs[code]
            numbers[is_here] = _draw_between(*ends, self.means[code], self.variances[code], is_here.sum(), random)
        return numbers


def _draw_between(
    low: float, high: float, mean: float, variance: float, count: int, random: np.random.Generator
) -> Floats:
    """With this mean and variance: from a beta distribution between two ends, or a gamma distribution beyond one."""
    if low == -np.inf and mean > 0 and variance < mean * (high - mean) < np.inf:
        low = 0  # Most quantities cannot be negative, and these moments do not need it.
    if not (variance and low < mean < high):
        return np.full(count, mean)
    if np.isfinite([low, high]).all():
        share = (mean - low) / (high - low)
        shape = max((mean - low) * (high - mean) / variance - 1, _LEAST_SHAPE)
        return low + (high - low) * random.beta(shape * share, shape * (1 - share), count)
    if np.isinf([low, high]).all():
        return random.normal(mean, np.sqrt(variance), count)
    end = low if np.isfinite(low) else high
    shape = (mean - end) ** 2 / variance
    return end + (mean - end) * random.standard_gamma(shape, count) / shape


def holds_numbers(datatype: pa.DataType) -> bool:
    """Not a column of ordered categories, each of whose new numbers would become one."""
    if pa.types.is_dictionary(datatype) and datatype.ordered:
        return False
    plain = plain_type(datatype)
    kinds = (pa.types.is_integer, pa.types.is_decimal, pa.types.is_string, pa.types.is_large_string)
    return plain in (pa.float32(), pa.float64()) or any(is_kind(plain) for is_kind in kinds)


class BinNumbers(NamedTuple):
    """Numbers for a column. Rounding them to its type keeps each in [low, high), if the type has a value there."""

    values: Floats  # [case]; NaN for a null
    lows: Floats  # [case]
    highs: Floats
    datatype: pa.DataType

    def to_arrow(self) -> pa.Array:
        datatype = plain_type(self.datatype)
        is_null = np.isnan(self.values)
        if pa.types.is_integer(datatype):
            limits = np.iinfo(datatype.to_pandas_dtype())
            whole = self._round(1).clip(limits.min, np.nextafter(limits.max + 1.0, 0))
            return pa.array(np.where(is_null, 0, whole).astype(limits.dtype), mask=is_null)
        if pa.types.is_decimal(datatype):
            most = 10.0 ** (datatype.precision - datatype.scale) - 10.0**-datatype.scale
            return pa.array(self._round(10.0**datatype.scale).clip(-most, most), mask=is_null).cast(datatype)
        kind = np.float32 if datatype == pa.float32() else np.float64
        below_highs = np.nextafter(self.highs.astype(kind), kind(-np.inf))
        numbers = np.maximum(np.minimum(self.values.astype(kind), below_highs), self.lows.astype(kind))
        return pa.array(numbers, mask=is_null).cast(datatype)

    def first(self) -> Any:
        return self.to_arrow()[0].as_py()

    def _round(self, steps: float) -> Floats:
        """To so many steps in a unit."""
        nearest = np.minimum(np.round(self.values * steps), np.ceil(self.highs * steps) - 1)
        return np.maximum(nearest, np.ceil(self.lows * steps)) / steps  # type: ignore[no-any-return]
