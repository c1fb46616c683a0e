"""How many cases each row stands for, and how much each case weighs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import Flags, Floats
from bnspark.cases.bins import comma_advice
from bnspark.cases.columns import take_field
from bnspark.cases.dictionaries import widened
from bnspark.cases.folds import Fold
from bnspark.cases.values import ALWAYS_MISSING, DEFAULT_MARKERS
from bnspark.errors import InputError
from bnspark.sources.types import kind_of
from bnspark.wording import quoted

_LEAST_WEIGHT = 1e-50
_MOST_WEIGHT = 1e30


@dataclass(frozen=True)
class Weighting:
    frequency: str | None = None  # the column that says how many cases a row stands for
    sampling: str | None = None  # the column of survey weights
    sampling_power: int = 1  # Variances need sums of squared weights.
    fold: Fold | None = None  # which of the cases are wanted


class WeighedRows(NamedTuple):
    values: pa.RecordBatch
    cases: Floats  # [row]: how many it stands for
    sampling_weights: Floats


class Weigher:
    """For the batches of one partition, whose weight columns follow those of the values.

    `fields` has, for each of the latter, the field of a struct that is to take its place, if any.
    """

    def __init__(self, weighting: Weighting, fields: Sequence[Sequence[str]]) -> None:
        self._weighting = weighting
        self._first_column = len(fields)
        self._fields = {place: own for place, own in enumerate(fields) if own}
        self._dealt = 0.0  # cases, into folds

    def weigh(self, batch: pa.RecordBatch) -> WeighedRows:
        """The rows that have any weight."""
        weighting = self._weighting
        if self._fields:
            plain = [take_field(column, self._fields.get(place, ())) for place, column in enumerate(batch.columns)]
            batch = pa.record_batch(plain, batch.schema.names)
        columns = iter(batch.columns[self._first_column :])
        ones = np.ones(batch.num_rows)
        cases = ones if weighting.frequency is None else _read_weights(next(columns), weighting.frequency, batch)
        sampling = ones
        if weighting.sampling is not None:
            sampling = _read_weights(next(columns), weighting.sampling, batch) ** weighting.sampling_power
        if weighting.fold:
            cases, self._dealt = weighting.fold.share(self._dealt, cases)
        has_weight = (cases > 0) & (sampling > 0)
        if has_weight.all():
            return WeighedRows(batch, cases, sampling)
        return WeighedRows(batch.filter(pa.array(has_weight)), cases[has_weight], sampling[has_weight])


def _read_weights(column: pa.Array, name: str, batch: pa.RecordBatch) -> Floats:
    """A row with neither a weight nor a value, as spreadsheets leave them, stands for no case."""
    try:
        if kind_of(column.type) == "text":
            texts = column.cast(pa.string())
            column = pc.if_else(pc.is_in(texts, pa.array(["", *DEFAULT_MARKERS])), None, texts)
        weights: Floats = widened(column).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        advice = comma_advice(filter(None, column.unique().to_pylist())) if column.type == pa.string() else ""
        raise InputError(f"the weight column {quoted(name)} must hold numbers. {advice or error}") from None
    if np.isnan(weights).any():
        weights = np.where(_find_blank_rows(batch), 0.0, weights)
    is_valid = (weights == 0) | ((weights >= _LEAST_WEIGHT) & (weights <= _MOST_WEIGHT))
    if not is_valid.all():
        raise InputError(f"column {quoted(name)} holds {_describe(weights[~is_valid][0])}. Correct or drop those rows.")
    return weights


def _describe(weight: float) -> str:
    if np.isnan(weight):
        return "a null weight"
    if weight < 0:
        return f"a weight that is negative ({weight:g})"
    fault = "infinite" if np.isinf(weight) else f"not from {_LEAST_WEIGHT:g} to {_MOST_WEIGHT:g}"
    return f"a weight that is {fault} ({weight:g})"


def _find_blank_rows(batch: pa.RecordBatch) -> Flags:
    """Which rows hold nothing but nulls and empty text."""
    is_blank = np.ones(batch.num_rows, dtype=bool)
    for column in batch.columns:
        is_blank &= pc.is_in(widened(column).cast(pa.string()), pa.array([None, *ALWAYS_MISSING])).to_numpy(False)
    return is_blank
