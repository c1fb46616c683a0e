"""Turn Arrow batches into batches of cases, keeping tallies of what was seen on the way."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Codes, Floats
from bnspark.cases.bins import comma_advice
from bnspark.cases.encoders import OTHERS, BinEncoder, Column
from bnspark.cases.folds import Fold
from bnspark.cases.moments import MomentSums
from bnspark.cases.values import Vocabulary
from bnspark.cases.weights import WeighedRows, Weigher, Weighting
from bnspark.engine import Expected, Selection
from bnspark.entries import make_tag, text_entries, total_entries, vector_entries
from bnspark.errors import UnknownValueError
from bnspark.lowering.indicators import Indicators
from bnspark.wording import counted, listing, quoted

VALUES = make_tag("values")  # index: a column; text: a value that fits no state, or a default marker
KINDS = make_tag("kinds")  # index: a column; text: the kind of type that held its values
STATES_SEEN = make_tag("states seen")  # index: a variable; text: a code
CASES_MISSING = make_tag("cases missing")  # index: a variable

_TAKE_IN = "pass --unknown state to `update`"


class CaseBatch(NamedTuple):
    """What some rows say. A row may stand for many equal cases."""

    codes: Codes  # [variable, row]; negative where the value is missing
    cases: Floats  # [row]: how many it stands for
    sampling_weights: Floats  # [row]: of each of them
    weights: Floats  # [row]: the product of the two


@dataclass(frozen=True)
class Encoding:
    """How cases are read. The batches of its selection hold these columns, and then those of the weights."""

    variables: int  # in the network
    columns: Sequence[Column]
    selection: Selection
    weighting: Weighting
    indicators: Indicators
    notes_states: bool = False  # whether to tally which states are seen
    notes_moments: bool = False  # whether to sum the numbers in each bin

    @property
    def expected(self) -> Expected:
        return [column.vocabulary.usual for column in self.columns]

    @property
    def view(self) -> Hashable:
        """What it sees of the cases. Likelihoods can be compared only where this is the same."""
        seen = frozenset(
            (column.name.casefold(), column.fields, column.vocabulary.grain, column.variable in self.indicators.places)
            for column in self.columns
        )
        return seen, self.weighting.frequency, self.weighting.sampling

    def select_only(self, places: Collection[int]) -> Selection:
        """The selection, with nulls in place of all but these columns and the weights."""
        return [
            [found if place in places or place >= len(self.columns) else None for place, found in enumerate(row)]
            for row in self.selection
        ]

    def with_fold(self, fold: Fold | None) -> "Encoding":
        return replace(self, weighting=replace(self.weighting, fold=fold))

    def make_weigher(self) -> Weigher:
        return Weigher(self.weighting, [column.fields for column in self.columns])


class Encoder:
    """Encodes the batches of one partition."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._weigher = encoding.make_weigher()
        self._encoders = [column.make_encoder() for column in encoding.columns]
        self._moments = [
            (encoder, MomentSums(encoder.column.variable, len(encoder.column.vocabulary.states)))
            for encoder in self._encoders
            if encoding.notes_moments and isinstance(encoder, BinEncoder)
        ]
        self._seen: set[tuple[int, str]] = set()
        self._missing = np.zeros(encoding.variables)
        self._totals: dict[str, float] = defaultdict(float)

    @property
    def is_hopeless(self) -> bool:
        """Whether a column holds so many values that fit no state, and are errors, that reading on tells no more."""
        return any(OTHERS in values for values in self._find_refused().values())

    @property
    def has_failed(self) -> bool:
        """Whether any value fits no state, and is an error."""
        return bool(self._find_refused())

    def encode(self, batch: pa.RecordBatch) -> CaseBatch:
        """Of the rows that have any weight."""
        rows = self._weigher.weigh(batch)
        codes = np.full((self._encoding.variables, rows.values.num_rows), MISSING, dtype=np.int16)
        for encoder, values in zip(self._encoders, rows.values.columns, strict=False):
            encoder.encode(values, codes[encoder.column.variable])
        self._totals["empty cases"] += rows.cases[codes.max(axis=0) < 0].sum()
        self._encoding.indicators.fill(codes)
        return self._tally(codes, rows)

    def refuse_unknown_values(self) -> None:
        """At once, where no driver is to judge the tallies."""
        if refused := self._find_refused():
            raise explain_unknown_values(self._encoding, refused, is_partial=True)

    def entries(self) -> Iterator[pa.RecordBatch]:
        """The tallies, for `summarise`."""
        values: dict[tuple[int, str], float] = {}
        kinds: dict[tuple[int, str], float] = {}
        for place, encoder in enumerate(self._encoders):
            values |= {(place, text): count for text, count in (encoder.unknown + encoder.markers).items()}
            kinds |= {(place, kind): 1 for kind in encoder.kinds}
        yield text_entries(VALUES, values)
        yield text_entries(KINDS, kinds)
        yield text_entries(STATES_SEEN, dict.fromkeys(self._seen, 1))
        yield total_entries(self._totals)
        yield vector_entries(CASES_MISSING, self._missing)
        yield from (sums.entries() for _, sums in self._moments)

    def _tally(self, codes: Codes, rows: WeighedRows) -> CaseBatch:
        cases = rows.cases
        weights = cases * rows.sampling_weights
        self._totals["cases"] += cases.sum()
        self._totals["weight"] += weights.sum()
        self._totals["squared weight"] += (weights * rows.sampling_weights).sum()
        if (cases == 1).all():
            self._missing += [np.count_nonzero(own < 0) for own in codes]
        else:
            self._missing += [(cases * (own < 0)).sum() for own in codes]
        for encoder, sums in self._moments:
            sums.add(encoder.numbers, codes[encoder.column.variable], weights, rows.sampling_weights)
        if self._encoding.notes_states:
            for column in self._encoding.columns:
                self._seen.update((column.variable, str(code)) for code in np.unique(codes[column.variable]))
        return CaseBatch(codes, cases, rows.sampling_weights, weights)

    def _find_refused(self) -> dict[int, Mapping[str, float]]:
        encoders = enumerate(self._encoders)
        return {place: own.unknown for place, own in encoders if own.unknown and own.column.refuses_unknown}


def explain_unknown_values(
    encoding: Encoding, unknown: Mapping[int, Mapping[str, float]], is_partial: bool
) -> UnknownValueError:
    """`unknown` has the cells of each value, by the place of the column."""
    place, *other_places = unknown
    column, counts = encoding.columns[place], unknown[place]
    total = sum(counts.values())
    commonest = sorted((text for text in counts if text != OTHERS), key=lambda text: -counts[text])
    at_least = "at least " if is_partial or OTHERS in counts else ""
    examples = listing((f"{quoted(text)} ({counts[text]:,.0f})" for text in commonest), 5)
    message = (
        f"column {quoted(column.name)} holds {at_least}{counted(total, 'value')} that "
        f"{'fits' if total == 1 else 'fit'} no state: {examples}.\n"
        f"Its states are {listing(column.vocabulary.states)}. {_advise(column.vocabulary, commonest)}"
    )
    if other_places:
        message += f"\nSuch values are also in {listing(quoted(encoding.columns[own].name) for own in other_places)}."
    return UnknownValueError(message)


def _advise(vocabulary: Vocabulary, values: Sequence[str]) -> str:
    usual = "Correct the data, rename values with --map, or pass --unknown missing."
    if vocabulary.bounds:
        return comma_advice(values) or usual
    if vocabulary.is_inferred:
        return f"{usual} For a new state, fit this model again on all the cases, with --init network, or {_TAKE_IN}."
    name = quoted(vocabulary.variable)
    return f"{usual} For a new state, fit a network that lists it, or lists no states for {name}, or {_TAKE_IN}."
