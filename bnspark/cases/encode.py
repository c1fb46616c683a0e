"""Turn Arrow batches into state codes and weights, keeping tallies of what was seen on the way."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bnspark.cases.arrays import Indexed, indexed, widened
from bnspark.cases.bins import OUTSIDE, bins_of, comma_advice
from bnspark.cases.columns import kind_of
from bnspark.cases.folds import Fold
from bnspark.cases.values import ALWAYS_MISSING, DEFAULT_MARKERS, UNKNOWN, Vocabulary
from bnspark.engine import Expected, Selection, Tag, amounts, tallies
from bnspark.errors import InputError, UnknownValueError, counted, listing, quoted
from bnspark.inference.layout import MISSING, Codes
from bnspark.network import Floats

MOST_UNKNOWN_TALLIED = 100  # Distinct values, for each variable and partition.
_WEIGHT_RANGE = (1e-50, 1e30)
OTHERS = ""  # The tally of the values past that; empty text itself is always missing.


@dataclass(frozen=True)
class Reading:
    """How cases are read. Batches hold the columns of the observed variables, then those of the weights given."""

    variables: int
    observed: Sequence[int]  # places in the network
    vocabularies: Sequence[Vocabulary]  # [observed variable]
    columns: Sequence[str]  # [observed variable]
    selection: Selection
    frequency_weight: str | None
    sampling_weight: str | None
    unknown_is_missing: bool
    counts_states: bool  # whether to note which states are seen
    indicators: Mapping[int, int]  # by variable: the one that says whether it is missing
    fold: Fold | None = None
    squares_weights: bool = False  # the sampling weights
    opaque: Collection[int] = ()  # observed variables with one state, which any value fits
    forgiven: Collection[int] = ()  # observed variables whose unknown values are missing in any case

    def refuses_unknown(self, place: int) -> bool:
        """Whether a value of this observed variable that fits no state is an error."""
        return not self.unknown_is_missing and place not in self.forgiven

    @property
    def usual(self) -> Expected:
        return [each.usual for each in self.vocabularies]

    @property
    def view(self) -> Hashable:
        """What the reading sees of the cases. Likelihoods can be compared only where this is the same."""
        pairs = zip(self.columns, self.vocabularies, strict=True)
        seen = frozenset((column.casefold(), vocabulary.grain) for column, vocabulary in pairs)
        indicated = frozenset(self.columns[self.observed.index(each)].casefold() for each in self.indicators)
        return seen, indicated, self.frequency_weight, self.sampling_weight

    def narrowed_to(self, places: Collection[int]) -> Selection:
        """The selection, with nulls in place of all but these observed variables and the weights."""
        return [
            [each if place in places or place >= len(self.observed) else None for place, each in enumerate(row)]
            for row in self.selection
        ]


class Encoder:
    """Encodes the batches of one partition."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._last_values: dict[int, tuple[pa.Array, list[str], Codes]] = {}
        self._unknown: dict[int, Counter[str]] = defaultdict(Counter)
        self._markers: Counter[tuple[int, str]] = Counter()
        self._kinds: set[tuple[int, str]] = set()
        self._seen: set[tuple[int, str]] = set()
        self._missing = np.zeros(reading.variables)
        self._totals: dict[str, float] = defaultdict(float)
        self._dealt = 0.0

    @property
    def is_hopeless(self) -> bool:
        """Whether a column holds so many values that fit no state, and are errors, that reading on tells no more."""
        return any(OTHERS in each for each in self._refused.values())

    @property
    def has_failed(self) -> bool:
        """Whether any value fits no state, and is an error."""
        return bool(self._refused)

    @property
    def _refused(self) -> dict[int, Counter[str]]:
        return {place: each for place, each in self._unknown.items() if each and self._reading.refuses_unknown(place)}

    def encode(self, batch: pa.RecordBatch) -> tuple[Codes, Floats]:
        """The codes and weights of the rows that `weighed` keeps."""
        return self.encode_weighed(*self.weighed(batch))

    def encode_weighed(self, batch: pa.RecordBatch, cases: Floats, sampling: Floats) -> tuple[Codes, Floats]:
        reading = self._reading
        codes = np.full((reading.variables, batch.num_rows), MISSING, dtype=np.int16)
        for place, variable in enumerate(reading.observed):
            self._encode_column(place, batch.column(place), codes[variable])
            if reading.counts_states:
                self._seen.update((variable, str(code)) for code in np.unique(codes[variable]))
        weights = cases * sampling
        self._totals["empty cases"] += cases[codes.max(axis=0) < 0].sum()
        for variable, indicator in reading.indicators.items():
            codes[indicator] = codes[variable] < 0
        unweighted = (cases == 1).all()
        self._missing += [np.count_nonzero(row < 0) if unweighted else (cases * (row < 0)).sum() for row in codes]
        for name, terms in (("cases", cases), ("weight", weights), ("squared weight", weights * sampling)):
            self._totals[name] += terms.sum()
        return codes, weights

    def weighed(self, batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Floats, Floats]:
        """The rows that have any weight, how many cases each stands for, and their sampling weights."""
        columns = iter(batch.columns[len(self._reading.observed) :])
        cases, sampling = (
            np.ones(batch.num_rows) if name is None else _weights(next(columns), name, batch)
            for name in (self._reading.frequency_weight, self._reading.sampling_weight)
        )
        sampling = sampling**2 if self._reading.squares_weights else sampling
        if self._reading.fold:
            cases, self._dealt = self._reading.fold.share(self._dealt, cases)
        counts = (cases > 0) & (sampling > 0)
        return (
            (batch, cases, sampling)
            if counts.all()
            else (batch.filter(pa.array(counts)), cases[counts], sampling[counts])
        )

    def refuse_unknown_values(self) -> None:
        """At once, where no driver is to judge the tallies."""
        if self.has_failed:
            raise unknown_values_error(self._reading, self._refused, is_partial=True)

    def entries(self) -> Iterator[pa.RecordBatch]:
        """The tallies. Values and kinds are indexed by observed variable, the rest by network variable.

        The values are those that fit no state, and the default markers that were taken as missing.
        """
        unknown = {(place, text): count for place, each in self._unknown.items() for text, count in each.items()}
        yield tallies(Tag.VALUE, unknown | self._markers)
        yield tallies(Tag.KIND, dict.fromkeys(self._kinds, 1))
        yield tallies(Tag.STATE, dict.fromkeys(self._seen, 1))
        yield tallies(Tag.TOTAL, {(0, name): total for name, total in self._totals.items()})
        yield amounts(Tag.MISSING, self._missing)

    def _encode_column(self, place: int, array: pa.Array, codes: Codes) -> None:
        vocabulary = self._reading.vocabularies[place]
        if place in self._reading.opaque:
            texts = pc.utf8_trim_whitespace(widened(array).cast(pa.string())).fill_null("")
            codes[:] = MISSING * pc.is_in(texts, pa.array([*vocabulary.markers, *ALWAYS_MISSING])).to_numpy(False)
            return
        if vocabulary.bounds is None:
            self._match_cells(place, array, codes)
            return
        codes[:] = bins_of(vocabulary.numbers(array), vocabulary.bounds)
        is_left = codes == OUTSIDE
        left, left_codes = array.filter(pa.array(is_left)), codes[is_left]
        self._match_cells(place, left.dictionary_decode() if pa.types.is_dictionary(left.type) else left, left_codes)
        codes[is_left] = left_codes

    def _match_cells(self, place: int, array: pa.Array, codes: Codes) -> None:
        column = indexed(array)
        texts, code_of_value = self._match(place, column)
        column.look_up(code_of_value, codes)
        if any(texts):
            self._kinds.add((place, str(kind_of(array.type))))
        for at in np.flatnonzero(code_of_value == MISSING).tolist():
            marker = texts[at].strip()
            if marker in self._reading.vocabularies[place].default_markers and (cells := column.count(at)):
                self._markers[place, marker] += cells
        if (code_of_value == UNKNOWN).any():
            frequencies, tally = column.frequencies(), self._unknown[place]
            for value in np.flatnonzero((code_of_value == UNKNOWN) & (frequencies > 0)):
                has_room = texts[value] in tally or len(tally) < MOST_UNKNOWN_TALLIED
                tally[texts[value] if has_room else OTHERS] += int(frequencies[value])

    def _match(self, place: int, column: Indexed) -> tuple[list[str], Codes]:
        """The texts and codes of a column's values. Batches of one row group share their values."""
        last = self._last_values.get(place)
        if last is None or not last[0].equals(column.values):
            texts, code = column.texts(self._reading.columns[place]), self._reading.vocabularies[place].code
            last = self._last_values[place] = column.values, texts, np.array(list(map(code, texts)), dtype=np.int16)
        return last[1:]


def unknown_values_error(reading: Reading, unknown: Mapping[int, Mapping[str, float]], is_partial: bool) -> InputError:
    place, *other_places = unknown
    counts = unknown[place]
    vocabulary = reading.vocabularies[place]
    total = sum(counts.values())
    commonest = sorted((text for text in counts if text != OTHERS), key=lambda text: -counts[text])
    others = listing(quoted(reading.columns[other]) for other in other_places)
    return UnknownValueError(
        f"column {quoted(reading.columns[place])} holds {'at least ' if is_partial or OTHERS in counts else ''}"
        f"{counted(total, 'value')} that {'fits' if total == 1 else 'fit'} no state: "
        f"{listing((f'{quoted(text)} ({counts[text]:,.0f})' for text in commonest), 5)}.\n"
        f"Its states are {listing(vocabulary.states)}. {_remedy(vocabulary, commonest)}"
        + (f"\nSuch values are also in {others}." if others else "")
    )


def _remedy(vocabulary: Vocabulary, values: Sequence[str]) -> str:
    usual = "Correct the data, rename values with --map, or pass --unknown missing."
    if vocabulary.bounds:
        return comma_advice(values) or usual
    if vocabulary.is_inferred:
        return f"{usual} For a new state, fit again on all the cases: fit --network MODEL --init network."
    return (
        f"{usual} For a new state, fit a network that lists it, or lists no states for {quoted(vocabulary.variable)}."
    )


def _is_blank(batch: pa.RecordBatch) -> NDArray[np.bool_]:
    """Which rows hold nothing but nulls and empty text."""
    is_blank = np.ones(batch.num_rows, dtype=bool)
    for column in batch.columns:
        is_blank &= pc.is_in(widened(column).cast(pa.string()), pa.array([None, *ALWAYS_MISSING])).to_numpy(False)
    return is_blank


def _weights(column: pa.Array, name: str, batch: pa.RecordBatch) -> Floats:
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
        weights = np.where(_is_blank(batch), 0.0, weights)
    least, most = _WEIGHT_RANGE
    for weight in weights[~((weights == 0) | ((weights >= least) & (weights <= most)))][:1]:
        kind = "negative" if weight < 0 else "infinite" if np.isinf(weight) else f"not from {least:g} to {most:g}"
        found = "a null weight" if np.isnan(weight) else f"a weight that is {kind} ({weight:g})"
        raise InputError(f"column {quoted(name)} holds {found}. Correct or drop those rows.")
    return weights
