"""The columns that `predict` adds to a batch of cases, and the values that it fills in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Codes, Flags, Floats
from bnspark.cases.encoders import Column
from bnspark.entries import total_entries
from bnspark.prediction.answers import Answers, Numbers, Posteriors, States
from bnspark.prediction.averaging import BatchInference, ModelSpec, average_posteriors, find_likeliest
from bnspark.prediction.filling import filled, plain_type, values_for
from bnspark.prediction.naming import name_probability_column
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


class Inferred(NamedTuple):
    """The same, before it is given a form."""

    fills: dict[int, States]
    added: list[Answers]

    def to_arrow(self) -> Predicted:
        fills = {place: states.to_arrow() for place, states in self.fills.items()}
        return Predicted(fills, [answers.to_arrow() for answers in self.added])


class Imputed(NamedTuple):
    column: Column
    place: int | None  # in a batch; None for a binned variable, whose states go into a new column


@dataclass(frozen=True)
class Prediction:
    """What is asked. Only the first model imputes."""

    models: Sequence[ModelSpec]
    log_priors: Floats
    targets: Mapping[str, pa.Array]  # each with the value that stands for each of its states
    probability_columns: bool
    impute: bool
    log_likelihood: bool
    label: str | None = None  # a column for the state that the first target's own value fits

    @property
    def added(self) -> list[pa.Field]:
        fields = []
        for target, values in self.targets.items():
            fields += [pa.field(f"{target}_prediction", values.type), pa.field(f"{target}_probability", PROBABILITY)]
            if self.probability_columns:
                states = self.models[0].network[target].states
                fields += [pa.field(name_probability_column(target, state), pa.float64()) for state in states]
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

    def __init__(self, asked: Prediction, cases: int | None = None) -> None:
        """`cases` is the usual size of a call, if it is not a batch."""
        self._asked = asked
        self._imputed = asked.imputed
        self._models = [BatchInference(model, cases) for model in asked.models]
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
            yield batch, self._infer(codes, batch.schema.types).to_arrow()

    def infer_case(self, texts: Sequence[str], types: Sequence[pa.DataType]) -> Inferred:
        """For one row, given as text. Its missing cells are filled with values of these types."""
        return self._infer([model.encode_case(texts) for model in self._models], types)

    def entries(self) -> Iterator[pa.RecordBatch]:
        yield total_entries({"rows": self._rows, "impossible": self._impossible})

    def _infer(self, codes: Sequence[Codes], types: Sequence[pa.DataType]) -> Inferred:
        asked = self._asked
        inferred = Inferred({}, [])
        is_impossible = np.zeros(codes[0].shape[1], dtype=bool)
        for target, values in asked.targets.items():
            posterior = average_posteriors(self._models, codes, asked.log_priors, target)
            is_null = np.isnan(posterior[:, 0])
            is_impossible |= is_null
            inferred.added.append(States(values, np.where(is_null, MISSING, find_likeliest(posterior))))
            inferred.added.append(Posteriors(self._network[target].states, posterior))
            if asked.probability_columns:
                inferred.added.extend(map(Numbers, posterior.T))
        if asked.impute:
            is_impossible |= self._impute(codes[0], types, inferred)
        if asked.log_likelihood:
            by_model = np.array([model.log_likelihoods(own) for model, own in zip(self._models, codes, strict=True)])
            total = np.logaddexp.reduce(by_model + asked.log_priors[:, None])
            inferred.added.append(Numbers(total))
            is_impossible |= total == -np.inf
        if asked.label:
            target, values = next(iter(asked.targets.items()))
            inferred.added.append(States(values, codes[0][self._network.index[target]]))
        self._rows += len(is_impossible)
        self._impossible += int(is_impossible.sum())
        return inferred

    def _impute(self, codes: Codes, types: Sequence[pa.DataType], inferred: Inferred) -> Flags:
        """Add to `inferred`. Return which cases are impossible; they stay as they are."""
        scores, completed = self._models[0].completions(codes)
        is_impossible: Flags = scores == -np.inf
        completed[:, is_impossible] = codes[:, is_impossible]
        fills = np.where(codes == MISSING, completed, MISSING)
        for column, place in self._imputed:
            if place is None:
                inferred.added.append(States(pa.array(column.vocabulary.states), completed[column.variable]))
            else:
                inferred.fills[place] = States(self._find_values(column, types[place]), fills[column.variable])
        return is_impossible

    def _find_values(self, column: Column, datatype: pa.DataType) -> pa.Array:
        key = column.variable, datatype
        if (values := self._values.get(key)) is None:
            values = self._values[key] = values_for(column.vocabulary, datatype)
        return values
