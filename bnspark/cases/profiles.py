"""One pass that tells what kind of values each column holds, in bounded memory.

Of a column's distinct values, those with the least hashes are kept, with their counts (Bar-Yossef and others, 2002).
A value that is among the least of all is among the least of each partition, so the sample and its counts are exact,
and do not depend on how the cases are ordered or divided.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bnspark.arrays import Floats
from bnspark.cases.bins import numbers_in
from bnspark.cases.dictionaries import indexed
from bnspark.cases.encode import Encoding
from bnspark.cases.encoders import Column
from bnspark.cases.summary import explain_no_cases
from bnspark.engine import Engine, Job
from bnspark.entries import make_tag, text_entries, total_entries
from bnspark.sources.types import kind_of

NUMBERS = make_tag("sampled numbers")  # index: a column; text: a number
WORDS = make_tag("sampled words")  # index: a column; text: a value that is neither a number nor missing
FEATURES = make_tag("features")  # index: a column; text: the name of a count of cases

_SAMPLE = 1_000  # distinct values

Hashes = NDArray[np.uint64]


class Sample(NamedTuple):
    cases: float  # that hold any value of this kind
    distinct: float  # an estimate, where there are more than the sample holds
    counts: Mapping[Any, float]  # the cases of each value in the sample


class Profile(NamedTuple):
    numbers: Sample
    words: Sample
    has_fractions: bool
    has_leading_zeros: bool  # as in 007


def profile_columns(engine: Engine, encoding: Encoding, places: Sequence[int]) -> dict[int, Profile]:
    if not places:
        return {}
    task = partial(_profile_partition, encoding, places)
    sums = engine.scan(Job("profiles", "Looking at the columns"), encoding.select_only(set(places)), task)
    if not sums.total("rows"):
        raise explain_no_cases(encoding, engine.headers)
    numbers: dict[int, dict[float, float]] = defaultdict(dict)
    words: dict[int, dict[str, float]] = defaultdict(dict)
    for (place, text), cases in sums.by_text(NUMBERS).items():
        numbers[place][float(text)] = cases
    for (place, text), cases in sums.by_text(WORDS).items():
        words[place][text] = cases
    features = defaultdict(float, sums.by_text(FEATURES))
    return {
        place: Profile(
            numbers=_take_sample(features[place, "numbers"], numbers[place], _hash_numbers(list(numbers[place]))),
            words=_take_sample(features[place, "words"], words[place], _hash_words(list(words[place]))),
            has_fractions=features[place, "fractions"] > 0,
            has_leading_zeros=features[place, "leading zeros"] > 0,
        )
        for place in places
    }


def _take_sample(cases: float, counts: Mapping[Any, float], hashes: Hashes) -> Sample:
    if len(counts) < _SAMPLE:
        return Sample(cases, len(counts), dict(sorted(counts.items())))
    limit = np.sort(hashes)[_SAMPLE - 1]
    kept = (pair for pair, is_kept in zip(counts.items(), hashes <= limit, strict=True) if is_kept)
    return Sample(cases, max(_SAMPLE, (_SAMPLE - 1) * 2.0**64 / float(limit)), dict(sorted(kept)))


class _Least:
    """The counts of the values with the least hashes so far."""

    def __init__(self) -> None:
        self.counts: dict[Any, float] = defaultdict(float)
        self._hashes: dict[Any, int] = {}
        self._limit = np.uint64(2**64 - 1)

    def add(self, values: NDArray[Any], hashes: Hashes, cases: Floats) -> None:
        known = np.array(list(self._hashes.values()), np.uint64)
        candidates = np.unique(np.concatenate([known, hashes[hashes <= self._limit]]))
        if len(candidates) > _SAMPLE:
            self._limit = candidates[_SAMPLE - 1]
            for value in [value for value, own in self._hashes.items() if own > int(self._limit)]:
                del self.counts[value], self._hashes[value]
        is_kept = hashes <= self._limit
        for value, own, count in zip(*(each[is_kept].tolist() for each in (values, hashes, cases)), strict=True):
            self.counts[value] += count
            self._hashes[value] = own


class _Profiler:
    def __init__(self, column: Column) -> None:
        self._column = column
        self.numbers = _Least()
        self.words = _Least()
        self.features: dict[str, float] = defaultdict(float)

    def add(self, cells: pa.Array, cases_of_row: Floats) -> None:
        column = indexed(cells)
        cases = column.weigh(cases_of_row)
        values = column.values.filter(pa.array(cases > 0))
        cases = cases[cases > 0]
        if "binary" in str(values.type):
            values = pa.array(column._replace(values=values).texts(self._column.name), pa.string())
        numbers = self._column.vocabulary.numbers(values) + 0.0  # Adding zero turns -0.0 into 0.0.
        is_finite = np.isfinite(numbers)
        self._add_numbers(numbers[is_finite], cases[is_finite])
        if kind_of(values.type) == "text":
            is_padded = pc.match_substring_regex(values, r"^\s*0[0-9]+\s*$").fill_null(False)
            self.features["leading zeros"] += cases[is_padded.to_numpy(zero_copy_only=False) & is_finite].sum()
        is_word = np.isnan(numbers_in(values) if not np.isfinite(numbers).all() else numbers)
        texts = column._replace(values=values.filter(pa.array(is_word))).texts(self._column.name)
        self._add_words([text.strip() for text in texts], cases[is_word])

    def _add_numbers(self, numbers: Floats, cases: Floats) -> None:
        self.numbers.add(numbers, _hash_numbers(numbers), cases)
        self.features["numbers"] += cases.sum()
        self.features["fractions"] += cases[numbers % 1 != 0].sum()

    def _add_words(self, texts: list[str], cases: Floats) -> None:
        markers = self._column.vocabulary.marker_words
        is_value = np.array([text not in markers for text in texts], dtype=bool)
        words = np.array(texts, dtype=object)[is_value]
        self.words.add(words, _hash_words(words.tolist()), cases[is_value])
        self.features["words"] += cases[is_value].sum()


def _profile_partition(
    encoding: Encoding, places: Sequence[int], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    profilers = {place: _Profiler(encoding.columns[place]) for place in places}
    rows = 0
    for batch, cases, _ in map(encoding.make_weigher().weigh, batches):
        rows += batch.num_rows
        for place, profiler in profilers.items():
            profiler.add(batch.column(place), cases)
    for place, profiler in profilers.items():
        yield text_entries(NUMBERS, {(place, repr(number)): own for number, own in profiler.numbers.counts.items()})
        yield text_entries(WORDS, {(place, word): own for word, own in profiler.words.counts.items()})
        yield text_entries(FEATURES, {(place, name): own for name, own in profiler.features.items()})
    yield total_entries({"rows": rows})


def _hash_numbers(numbers: Floats | list[float]) -> Hashes:
    return _mix(np.array(numbers, np.float64).view(np.uint64))


def _hash_words(words: Sequence[str]) -> Hashes:
    return _mix(np.array([zlib.crc32(word.encode()) for word in words], np.uint64))


def _mix(bits: Hashes) -> Hashes:
    """SplitMix64."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
