"""The columns that `predict` adds to a batch of cases, and the values that it fills in."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Codes, Floats
from bnspark.entries import COUNT, total_entries, vector_entries
from bnspark.prediction.answers import Answers, Numbers, Posteriors, Repeated, States
from bnspark.prediction.averaging import BatchInference, ModelSpec, average_posteriors, find_likeliest
from bnspark.prediction.bin_numbers import BinNumbers, Bins
from bnspark.prediction.filling import filled, plain_type, values_for
from bnspark.prediction.imputation import Draws, Imputed, Imputer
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

    fills: dict[int, States | BinNumbers]
    added: list[Answers]

    def to_arrow(self) -> Predicted:
        fills = {place: states.to_arrow() for place, states in self.fills.items()}
        return Predicted(fills, [answers.to_arrow() for answers in self.added])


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
    bins: Mapping[int, Bins] = field(default_factory=dict)  # by variable, for those that are imputed as numbers
    draws: Draws | None = None

    @property
    def copies(self) -> int:
        """How many rows each case becomes."""
        return len(self.draws.tables) if self.draws else 1

    @property
    def added(self) -> list[pa.Field]:
        fields = []
        for target, values in self.targets.items():
            fields += [pa.field(f"{target}_prediction", values.type), pa.field(f"{target}_probability", PROBABILITY)]
            if self.probability_columns:
                states = self.models[0].network[target].states
                fields += [pa.field(name_probability_column(target, state), pa.float64()) for state in states]
        for imputed in self.imputed:
            if imputed.is_binned:
                fields.append(pa.field(f"{imputed.column.vocabulary.variable}_imputed", pa.string()))
        if self.draws:
            fields.append(pa.field("draw", pa.int32()))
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
        return [
            Imputed(column, place if column.variable in self.bins or not column.vocabulary.bounds else None)
            for column, place in pairs
            if column.vocabulary.null_state is None  # Otherwise a gap is a state.
        ]

    def schema(self, cases: pa.Schema) -> pa.Schema:
        """Of the output. A state that a column cannot hold is refused here, before any work."""
        fields = list(cases)
        for column, place in self.imputed:
            if place is None:
                continue
            if not column.vocabulary.bounds:
                values_for(column.vocabulary, fields[place].type)
            fields[place] = fields[place].with_type(plain_type(fields[place].type))
        return pa.schema([*fields, *self.added])


class Predictor:
    """For the batches of one partition."""

    def __init__(self, asked: Prediction, partition: Sequence[int] = (), cases: int | None = None) -> None:
        """`partition` sets its draws apart from others'. `cases` is the usual size of a call, if it is not a batch."""
        self._asked = asked
        self._partition = partition
        self._models = [BatchInference(model, cases) for model in asked.models]
        self._network = asked.models[0].network
        self._imputer = Imputer(self._models[0], asked.imputed, asked.bins, asked.draws) if asked.impute else None
        self._totals = {"rows": 0, "impossible": 0, "untold": 0}

    def predict(self, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, Predicted]]:
        """The rows in their order, in parts, each with what is predicted. A value that fits no state is refused.

        With draws, each part comes once for each draw, in turn.
        """
        for number, batch in enumerate(sliced(batches, self._count_numbers_a_row())):
            read = [model.read(batch).codes for model in self._models]
            for model in self._models:
                model.encoder.refuse_unknown_values()
            for inferred in self._infer(read, batch.schema.types, [*self._partition, number]):
                yield batch, inferred.to_arrow()

    def infer_case(self, texts: Sequence[str], types: Sequence[pa.DataType]) -> list[Inferred]:
        """Each copy of one row, given as text. Its missing cells are filled with values of these types."""
        return self._infer([model.read_case(texts) for model in self._models], types, ())

    def entries(self) -> Iterator[pa.RecordBatch]:
        yield total_entries(self._totals)
        if self._imputer:
            yield vector_entries(COUNT, self._imputer.tallies.ravel())

    def _count_numbers_a_row(self) -> int:
        asked = self._asked
        widths = [len(self._models) * len(self._network[target].states) for target in asked.targets]
        widths += [len(own.means) for own in asked.bins.values()]
        if asked.draws:
            widths.append(asked.copies * len(self._network))
        if asked.impute and asked.models[0].untold:
            widths += [len(variable.states) for variable in self._network]
        return sum(widths)

    def _infer(self, read: Sequence[Codes], types: Sequence[pa.DataType], origin: Sequence[int]) -> list[Inferred]:
        asked = self._asked
        codes = [np.maximum(own, MISSING) for own in read]
        cases = codes[0].shape[1]
        first: list[Answers] = []  # the columns before those of imputation
        last: list[Answers] = []
        is_impossible = np.zeros(cases, dtype=bool)
        is_untold = np.zeros(cases, dtype=bool)
        for model, own in zip(self._models, codes, strict=True):
            is_untold |= model.find_untold(own, asked.targets, asked.log_likelihood)
        for target, values in asked.targets.items():
            posterior = average_posteriors(self._models, codes, asked.log_priors, target)
            is_null = np.isnan(posterior[:, 0])
            is_impossible |= is_null
            first.append(States(values, np.where(is_null, MISSING, find_likeliest(posterior))))
            first.append(Posteriors(self._network[target].states, posterior))
            if asked.probability_columns:
                first.extend(map(Numbers, posterior.T))
        if asked.log_likelihood:
            by_model = np.array([model.log_likelihoods(own) for model, own in zip(self._models, codes, strict=True)])
            total = np.logaddexp.reduce(by_model + asked.log_priors[:, None])
            last.append(Numbers(total))
            is_impossible |= total == -np.inf
        if asked.label:
            target, values = next(iter(asked.targets.items()))
            last.append(States(values, codes[0][self._network.index[target]]))
        copies = [Inferred({}, [*first, *last])]
        if self._imputer:
            completions = self._imputer.complete(codes[0], read[0] == MISSING, types, origin)
            is_impossible |= completions.is_impossible
            is_untold |= completions.is_untold
            copies = []
            for draw, (fills, bins) in enumerate(completions.copies):
                numbering = [Repeated(draw, cases)] if asked.draws else []
                copies.append(Inferred(fills, [*first, *bins, *numbering, *last]))
        self._totals["rows"] += cases
        self._totals["impossible"] += int(is_impossible.sum())
        self._totals["untold"] += int((is_untold & ~is_impossible).sum())
        return copies
