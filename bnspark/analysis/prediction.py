"""The columns that `predict` adds to a batch of cases, and the values that it fills in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.analysis.mixture import Applied, Member, averaged, likeliest
from bnspark.cases.batches import sliced
from bnspark.cases.filling import filled, plain_type, values_for
from bnspark.engine import Tag, tallies
from bnspark.inference.layout import MISSING, Codes
from bnspark.network import Floats

PROBABILITY = pa.map_(pa.string(), pa.float64())


class Predicted(NamedTuple):
    fills: dict[int, pa.Array]  # by place in the batch; null where a cell stays
    added: list[pa.Array]

    def beside(self, batch: pa.RecordBatch) -> list[pa.Array]:
        pairs = enumerate(batch.columns)
        return [*(filled(each, self.fills[at]) if at in self.fills else each for at, each in pairs), *self.added]


@dataclass(frozen=True)
class Prediction:
    """What is asked. Only the first model imputes."""

    members: Sequence[Member]
    log_priors: Floats
    targets: Sequence[str]
    impute: bool
    log_likelihood: bool
    label: str | None = None  # a column for the state that the first target's own value fits

    @property
    def added(self) -> list[pa.Field]:
        fields = [(f"{x}_{kind}", type_) for x in self.targets for kind, type_ in _TARGET_COLUMNS]
        fields += [(f"{name}_imputed", pa.string()) for name, _, place in self.imputed if place is None]
        fields += [("log_likelihood", pa.float64())] * self.log_likelihood
        return [pa.field(*each) for each in fields + [(self.label, pa.string())] * bool(self.label)]

    @property
    def imputed(self) -> list[tuple[str, int, int | None]]:
        """Each variable, its place in the reading, and its place in a batch unless it is binned."""
        first = self.members[0]
        each = enumerate(zip(first.reading.vocabularies, first.places, strict=True)) if self.impute else ()
        return [(own.variable, at, None if own.bounds else place) for at, (own, place) in each]

    def schema(self, cases: pa.Schema) -> pa.Schema:
        """Of the output. A state that a column cannot hold is refused here, before any work."""
        fields, vocabularies = list(cases), self.members[0].reading.vocabularies
        for _, at, place in self.imputed:
            if place is not None:
                values_for(vocabularies[at], fields[place].type)
                fields[place] = fields[place].with_type(plain_type(fields[place].type))
        return pa.schema([*fields, *self.added])


_TARGET_COLUMNS = (("prediction", pa.string()), ("probability", PROBABILITY))


class Predictor:
    """For the batches of one partition."""

    def __init__(self, asked: Prediction) -> None:
        self._asked, self.members = asked, [Applied(member) for member in asked.members]
        self._values: dict[tuple[int, pa.DataType], pa.Array] = {}
        self._rows = self._impossible = 0

    def predict(self, batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, Predicted]]:
        """The rows in their order, in parts, each with what is predicted. A value that fits no state is refused."""
        network = self.members[0].network
        width = len(self.members) * sum(len(network[target].states) for target in self._asked.targets)
        for batch in sliced(batches, width):
            predicted = self._predict(batch)
            for member in self.members:
                member.encoder.refuse_unknown_values()
            yield batch, predicted

    def _predict(self, batch: pa.RecordBatch) -> Predicted:
        asked, first = self._asked, self.members[0]
        for member in self.members:
            member.take(batch)
        fills, added, is_impossible = {}, [], np.zeros(batch.num_rows, dtype=bool)
        for target in asked.targets:
            posterior = averaged(self.members, asked.log_priors, target)
            is_impossible |= np.isnan(posterior[:, 0])
            added += _posterior_columns(first.network[target].states, posterior)
        if asked.impute:
            scores, completed = first.completions()
            completed[:, scores == -np.inf] = first.codes[:, scores == -np.inf]
            is_impossible |= scores == -np.inf
            for name, at, place in asked.imputed:
                variable = first.network.index[name]
                if place is None:
                    added.append(_taken(pa.array(first.network[name].states), completed[variable]))
                else:
                    codes = np.where(first.codes[variable] == MISSING, completed[variable], MISSING)
                    fills[place] = _taken(self._values_for(at, batch.column(place).type), codes)
        if asked.log_likelihood:
            each = np.array([member.log_likelihoods() for member in self.members])
            added.append(pa.array(total := np.logaddexp.reduce(each + asked.log_priors[:, None])))
            is_impossible |= total == -np.inf
        if asked.label:
            target = asked.targets[0]
            added.append(_taken(pa.array(first.network[target].states), first.codes[first.network.index[target]]))
        self._rows, self._impossible = self._rows + batch.num_rows, self._impossible + int(is_impossible.sum())
        return Predicted(fills, added)

    def entries(self) -> Iterator[pa.RecordBatch]:
        yield tallies(Tag.TOTAL, {(0, "rows"): self._rows, (0, "impossible"): self._impossible})

    def _values_for(self, at: int, datatype: pa.DataType) -> pa.Array:
        if (at, datatype) not in self._values:
            self._values[at, datatype] = values_for(self._asked.members[0].reading.vocabularies[at], datatype)
        return self._values[at, datatype]


def _posterior_columns(states: Sequence[str], posterior: Floats) -> list[pa.Array]:
    names, is_null = pa.array(states, pa.string()), np.isnan(posterior[:, 0])
    best = np.where(is_null, MISSING, likeliest(posterior))
    known = posterior[~is_null]
    offsets = pa.array(np.append(0, np.cumsum(~is_null)) * len(states), pa.int32(), mask=np.append(is_null, False))
    keys = names.take(np.tile(np.arange(len(states), dtype=np.int32), len(known)))
    return [_taken(names, best), pa.MapArray.from_arrays(offsets, keys, pa.array(known.ravel()))]


def _taken(values: pa.Array, codes: Codes) -> pa.Array:
    return values.take(pa.array(codes, mask=codes == MISSING))
