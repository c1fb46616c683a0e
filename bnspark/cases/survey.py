"""The earlier pass that finds the states which a network does not list."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.cases.arrays import indexed
from bnspark.cases.bins import NUMBER, comma_advice, numbers_in
from bnspark.cases.encode import Encoder, Reading
from bnspark.cases.findings import no_cases, values_by_place
from bnspark.engine import Engine, Tag, tallies
from bnspark.errors import InputError, listing, quoted

MAX_INFERRED_STATES = 2_000
MAX_INFERRED_MEASUREMENTS = 100  # Where the values are numbers, and not all whole.
MOST_STRAYS = 10  # Distinct words, such as a unit or "unknown", in a column that is still one of numbers.
_FEWEST_ROWS = 20  # That can show the first to be unlike the others.


def find_states(engine: Engine, reading: Reading, places: Sequence[int]) -> dict[str, tuple[str, ...]]:
    """The states of these observed variables: those that they have, and those that the data adds."""
    found = {}
    for place, values in distinct_values(engine, reading, places).items():
        column, vocabulary = reading.columns[place], reading.vocabularies[place]
        name = vocabulary.variable
        _check_count(column, len(values), values)
        found[name] = vocabulary.states_among(values)
        if found[name] != vocabulary.states:
            _refuse_measurements(name, found[name])
        if not found[name]:
            raise InputError(
                f"column {quoted(column)} holds only missing values, so its states are unknown. "
                f"List them in the network, pass --hidden {name}=K for K states, or, without a network, --exclude it."
            )
    _refuse_units(engine, reading, places, found)
    return found


def distinct_values(
    engine: Engine, reading: Reading, places: Sequence[int], most: int | None = None, batches: int | None = None
) -> dict[int, list[str]]:
    """Of these observed variables. Past `most`, only some; without it, many are an error.

    With `batches`, no more than so many of each partition are read.
    """
    if not places:
        return {}
    task = partial(_survey, reading, places, most, batches)
    sums = engine.scan("Finding states", reading.narrowed_to(set(places)), task)
    if not sums.total("rows"):
        raise no_cases(reading, engine.headers)
    values = values_by_place(sums)
    return {place: list(values[place]) for place in places}


def _survey(
    reading: Reading, places: Sequence[int], most: int | None, count: int | None, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    seen: dict[int, set[str]] = {place: set() for place in places}
    rows, room = 0, 1 + (most or MAX_INFERRED_STATES)
    for batch, _, _ in islice((each for each in map(Encoder(reading).weighed, batches) if each[0].num_rows), count):
        rows += batch.num_rows
        for place, values in ((place, values) for place, values in seen.items() if len(values) < room):
            column, name = indexed(batch.column(place)), reading.columns[place]
            if len(column.values) < room and values.issuperset(column.texts(name)):
                continue
            held = column.values.filter(pa.array(column.frequencies() > 0))
            values.update(column._replace(values=held[: room + 1]).texts(name))  # Two may have one text: null and NaN.
            _check_count(name, 0 if most else max(len(held), len(values)), values)
    yield tallies(Tag.VALUE, {(place, text): 1 for place, values in seen.items() for text in values})
    yield tallies(Tag.TOTAL, {(0, "rows"): rows})


def _refuse_units(engine: Engine, reading: Reading, places: Sequence[int], found: Mapping[str, Sequence[str]]) -> None:
    """Words that only the first row has, in several columns of numbers, may be their units."""
    words = {}
    for place in places:
        vocabulary = reading.vocabularies[place]
        states = found[vocabulary.variable]
        own = [state for state in states if not re.fullmatch(NUMBER, state)]
        if vocabulary.default_markers and len(own) == 1 < len(states) and own[0] not in vocabulary.states:
            words[place] = own[0]
    if len(words) < 2:
        return
    sums = engine.scan("Looking for units", reading.narrowed_to(set(words)), partial(_find_units, reading, words))
    units = {reading.vocabularies[place].variable: words[place] for place in values_by_place(sums)}
    if len(units) > 1:
        markers = " ".join(f"--missing {shlex.quote(f'{name}={unit}')}" for name, unit in units.items())
        states_too = " ".join(f"--missing {shlex.quote(f'{name}=')}" for name in units)
        raise InputError(
            f"the first row has {listing(map(quoted, units.values()))} where the others have numbers. "
            f"If these are units, remove that row or pass {markers}. If they are states, pass {states_too}."
        )


def _find_units(
    reading: Reading, words: Mapping[int, str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in islice((each for each in batches if each.num_rows >= _FEWEST_ROWS), 1):
        for place, word in words.items():
            texts = pc.utf8_trim_whitespace(batch.column(place).cast(pa.string())).to_pylist()
            if texts[0] == word and word not in texts[1:]:
                yield tallies(Tag.VALUE, {(place, word): 1})


def _refuse_measurements(name: str, states: Sequence[str]) -> None:
    numbers = numbers_in(pa.array([state.replace(",", ".") for state in states], pa.string()))
    finite = numbers[np.isfinite(numbers)]
    if len(finite) > MAX_INFERRED_MEASUREMENTS and len(states) - len(finite) <= MOST_STRAYS and (finite % 1).any():
        raise InputError(
            f"{quoted(name)} holds {len(finite):,} distinct numbers, too many to be its states. "
            f"Pass --bins {name}=K or --cuts {name}=c1,c2. {comma_advice(states)}".rstrip()
        )


def _check_count(column: str, distinct: int, values: Iterable[str]) -> None:
    if distinct > MAX_INFERRED_STATES:
        raise InputError(
            f"column {quoted(column)} holds at least {distinct:,} distinct values; the limit for states found in the "
            f"data is {MAX_INFERRED_STATES:,}. Cut numbers with --bins or --cuts, leave out an identifier (--exclude), "
            f"or list the states. {comma_advice(values)}".rstrip()
        )
