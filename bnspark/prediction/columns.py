"""The columns that `predict` adds to a batch of cases, and the values that it fills in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Codes, Flags, Floats
from bnspark.cases.encoders import Column
from bnspark.entries import total_entries
from bnspark.prediction.averaging import BatchInference, ModelSpec, average_posteriors, find_likeliest
from bnspark.prediction.filling import filled, plain_type, values_for
from bnspark.sources.batches import sliced

PROBABILITY = pa.map_(pa.string(), pa.float64())


class Predicted(NamedTuple):
    fills: dict[int, pa.Array]  # by place in the batch; null where a cell stays
    added: list[pa.Array]

    def beside(self, batch: pa.RecordBatch) -> list[pa.Array]:
        columns = batch.columns
        for place, fills in self.fills.items():
            columns[place] = filled(columns[place], fills)
        return [*columns, *self.added]


class Imputed(NamedTuple):
    column: Column
    place: int | None  # in a batch; None for a binned variable, whose states go into a new column


@dataclass(frozen=True)
class Prediction:
    """What is asked. Only the first model imputes."""

    models: Sequence[ModelSpec]
    log_priors: Floats
    targets: Sequence[str]
    impute: bool
    log_likelihood: bool
    label: str | None = None  # a column for the state that the first target's own value fits

    @property
    def added(self) -> list[pa.Field]:
        fields = []
        for target in self.targets:
            fields += [pa.field(f"{target}_prediction", pa.string()), pa.field(f"{target}_probability", PROBABILITY)]
        for column, place in self.imputed:
            if place is None:
                fields.append(pa.field(f"{column.vocabulary.variable}_imputed", pa.string()))
        if self.log_likelihood:
            fields.append(pa.field("log_likelihood", pa.float64()))
        if self.label:
            fields.append(pa.field(self.label, pa.string()))
        return fields

    @property
    def imputed(self) -> list[Imputed]:
        if not self.impute:
            return []
        pairs = zip(self.models[0].encoding.columns, self.models[0].places, strict=True)
        return [Imputed(column, None if column.vocabulary.bounds else place) for column, place in pairs]

    def schema(self, cases: pa.Schema) -> pa.Schema:
        """Of the output. A state that a column cannot hold is refused here, before any work."""
        fields = list(cases)
        for column, place in self.imputed:
            if place is not None:
                values_for(column.vocabulary, fields[place].type)
                fields[place] = fields[place].with_type(plain_type(fields[place].type))
        return pa.schema([*fields, *self.added])


class Predictor:
    """For the batches of one partition."""

    def __init__(self, asked: Prediction) -> None:
        self._asked = asked
        self._models = [BatchInference(model) for model in asked.models]
        self._network = asked.models[0].network
        self._values: dict[tuple[int, pa.DataType], pa.Array] = {}
        self._rows = 0
        self._impossible = 0

    def predict(self, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, Predicted]]:
        """The rows in their order, in parts, each with what is predicted. A value that fits no state is refused."""
        width = len(self._models) * sum(len(self._network[target].states) for target in self._asked.targets)
        for batch in sliced(batches, width):
            codes = [model.encode(batch).codes for model in self._models]
            for model in self._models:
                model.encoder.refuse_unknown_values()
            yield batch, self._predict(batch, codes)

    def entries(self) -> Iterator[pa.RecordBatch]:
        yield total_entries({"rows": self._rows, "impossible": self._impossible})

    def _predict(self, batch: pa.RecordBatch, codes: Sequence[Codes]) -> Predicted:
        asked = self._asked
        predicted = Predicted({}, [])
        is_impossible = np.zeros(batch.num_rows, dtype=bool)
        for target in asked.targets:
            posterior = average_posteriors(self._models, codes, asked.log_priors, target)
            is_impossible |= np.isnan(posterior[:, 0])
            predicted.added.extend(_make_posterior_columns(self._network[target].states, posterior))
        if asked.impute:
            is_impossible |= self._impute(batch, codes[0], predicted)
        if asked.log_likelihood:
            by_model = np.array([model.log_likelihoods(own) for model, own in zip(self._models, codes, strict=True)])
            total = np.logaddexp.reduce(by_model + asked.log_priors[:, None])
            predicted.added.append(pa.array(total))
            is_impossible |= total == -np.inf
        if asked.label:
            target = asked.targets[0]
            predicted.added.append(_take(pa.array(self._network[target].states), codes[0][self._network.index[target]]))
        self._rows += batch.num_rows
        self._impossible += int(is_impossible.sum())
        return predicted

    def _impute(self, batch: pa.RecordBatch, codes: Codes, predicted: Predicted) -> Flags:
        """Add to `predicted`. Return which cases are impossible; they stay as they are."""
        scores, completed = self._models[0].completions(codes)
        is_impossible: Flags = scores == -np.inf
        completed[:, is_impossible] = codes[:, is_impossible]
        for column, place in self._asked.imputed:
            own = completed[column.variable]
            if place is None:
                predicted.added.append(_take(pa.array(column.vocabulary.states), own))
            else:
                values = self._find_values(column, batch.column(place).type)
                predicted.fills[place] = _take(values, np.where(codes[column.variable] == MISSING, own, MISSING))
        return is_impossible

    def _find_values(self, column: Column, datatype: pa.DataType) -> pa.Array:
        key = column.variable, datatype
        if key not in self._values:
            self._values[key] = values_for(column.vocabulary, datatype)
        return self._values[key]


def _make_posterior_columns(states: Sequence[str], posterior: Floats) -> list[pa.Array]:
    names = pa.array(states, pa.string())
    is_null = np.isnan(posterior[:, 0])
    best = np.where(is_null, MISSING, find_likeliest(posterior))
    known = posterior[~is_null]
    offsets = pa.array(np.append(0, np.cumsum(~is_null)) * len(states), pa.int32(), mask=np.append(is_null, False))
    keys = names.take(np.tile(np.arange(len(states), dtype=np.int32), len(known)))
    return [_take(names, best), pa.MapArray.from_arrays(offsets, keys, pa.array(known.ravel()))]


def _take(values: pa.Array, codes: Codes) -> pa.Array:
    return values.take(pa.array(codes, mask=codes == MISSING))
