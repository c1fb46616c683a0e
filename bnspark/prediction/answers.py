"""What is inferred for some cases, a column at a time. Each gives an Arrow array, or the value of its first case."""

from collections.abc import Sequence
from math import isnan
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Codes, Floats


class States(NamedTuple):
    values: pa.Array  # [state]
    codes: Codes  # [case]; MISSING for a null

    def to_arrow(self) -> pa.Array:
        return self.values.take(pa.array(self.codes, mask=self.codes == MISSING))

    def first(self) -> Any:
        code = self.codes.item(0)
        return None if code == MISSING else self.values[code].as_py()


class Posteriors(NamedTuple):
    states: Sequence[str]
    probabilities: Floats  # [case, state]; NaN for a null

    def to_arrow(self) -> pa.Array:
        width = len(self.states)
        is_null = np.isnan(self.probabilities[:, 0])
        known = self.probabilities[~is_null]
        offsets = pa.array(np.append(0, np.cumsum(~is_null)) * width, pa.int32(), mask=np.append(is_null, False))
        keys = pa.array(self.states, pa.string()).take(np.tile(np.arange(width, dtype=np.int32), len(known)))
        return pa.MapArray.from_arrays(offsets, keys, pa.array(known.ravel()))

    def first(self) -> dict[str, float] | None:
        row = self.probabilities[0].tolist()
        return None if isnan(row[0]) else dict(zip(self.states, row, strict=True))


class Numbers(NamedTuple):
    values: Floats  # [case]; NaN for a null

    def to_arrow(self) -> pa.Array:
        return pa.array(self.values, mask=np.isnan(self.values))

    def first(self) -> float | None:
        value = self.values.item(0)
        return None if isnan(value) else value


class Repeated(NamedTuple):
    """One whole number for all the cases."""

    value: int
    cases: int

    def to_arrow(self) -> pa.Array:
        return pa.array(np.full(self.cases, self.value, dtype=np.int32))

    def first(self) -> int:
        return self.value


Answers = States | Posteriors | Numbers | Repeated
