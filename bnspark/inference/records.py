"""Weighted fragments as a stream of records. Streams can be cut between records, and joined.

A record is a whole number of 8-byte *units*. The first is its weight, a float. The rest is its key, in words:

    variable count, family count, the missing variables, a cell for each family, zeros up to a whole unit

A family's cell is where its observed values point with every missing member in its first state. Two fragments are the
same exactly when their keys are.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspark.arrays import Floats, Ints
from bnspark.inference.compiled import at, kernel, part, signed
from bnspark.inference.layout import Layout, Words

Units = NDArray[np.uint64]

HEADER_WORDS = 2
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Records(NamedTuple):
    """Three views of one buffer, whose length is that of `units`."""

    units: Units
    weights: Floats
    words: Words


def records_in(units: Units, layout: Layout) -> Records:
    if not (units.flags.aligned and units.flags.writeable):
        units = units.copy()  # One compiled signature serves all callers.
    return Records(units, units.view(np.float64), units.view(layout.family_of.dtype))


def record_starts(records: Records) -> Ints:
    """The first unit of each record."""
    starts = np.empty(len(records.units) // 2, dtype=np.int64)
    return starts[: _find_starts(records, starts)]


def key_of_record(records: Records, start: int) -> tuple[Ints, Ints]:
    """`key_of`, for Python."""
    word, variables, families, _ = _measure_record(records, start)
    key = records.words[word : word + variables + families].astype(np.int64)
    return key[:variables], key[variables:]


def record_at(records: Records, start: int) -> Units:
    *_, units = _measure_record(records, start)
    return records.units[start : start + units]


@kernel
def _measure_record(records: Records, start: int) -> tuple[int, int, int, int]:
    """Return the word at which a record's variables start, and its numbers of variables, families and units."""
    variables, families = key_counts(records, start)
    return first_word(records, start) + HEADER_WORDS, variables, families, record_units(records, start)


def signatures(records: Records) -> Floats:
    """Each record's weight, times a number that its key gives. Their sum is the same however records are merged."""
    starts = record_starts(records)
    by_record = np.empty(len(starts))
    _sign(records, starts, by_record)
    return by_record


@kernel
def _sign(records: Records, starts: Ints, by_record: Floats) -> None:
    for record, start in enumerate(starts):
        by_record[record] = records.weights[start] * (1 + signed(key_hash(records, start) >> np.uint64(54)))


@kernel
def _find_starts(records: Records, starts: Ints) -> int:
    count = start = 0
    while start < len(records.units):
        starts[count] = start
        count += 1
        start += record_units(records, start)
    return count


@part
def first_word(records: Records, start: int) -> int:
    """Where the key of the record at unit `start` begins."""
    return (start + 1) * (8 // records.words.itemsize)


@part
def key_counts(records: Records, start: int) -> tuple[int, int]:
    """How many missing variables and how many families the record holds."""
    word = first_word(records, start)
    return signed(records.words[at(word)]), signed(records.words[at(word + 1)])


@part
def record_units(records: Records, start: int) -> int:
    variables, families = key_counts(records, start)
    return units_for(records, variables, families)


@part
def units_for(records: Records, variables: int, families: int) -> int:
    return 1 + (((HEADER_WORDS + variables + families) * records.words.itemsize + 7) >> 3)


@part
def mixed(state: np.uint64, value: np.uint64) -> np.uint64:
    """Fold a value into a hash."""
    product = (state ^ value) * _MULTIPLIER
    return product ^ (product >> np.uint64(29))


@part
def key_hash(records: Records, start: int) -> np.uint64:
    state = np.uint64(0)
    for unit in range(start + 1, start + record_units(records, start)):
        state = mixed(state, records.units[at(unit)])
    return state * _MULTIPLIER


@part
def key_of(records: Records, start: int) -> tuple[Words, Words]:
    """A record's variables and cells."""
    variables, families = key_counts(records, start)
    word = first_word(records, start) + HEADER_WORDS
    return records.words[word : word + variables], records.words[word + variables : word + variables + families]


@part
def variables_hash(records: Records, start: int) -> np.uint64:
    state = np.uint64(0)
    for variable in key_of(records, start)[0]:
        state = state * np.uint64(1_000_003) + np.uint64(variable) + np.uint64(1)
    return state
