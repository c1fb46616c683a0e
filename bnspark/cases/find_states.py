"""The earlier pass that finds the states which a network does not list."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.cases.bins import comma_advice, numbers_in
from bnspark.cases.declared import find_declared, order_as_declared
from bnspark.cases.dictionaries import indexed
from bnspark.cases.encode import VALUES, Encoding
from bnspark.cases.summary import explain_no_cases
from bnspark.engine import Engine, Job
from bnspark.entries import text_entries, total_entries
from bnspark.errors import InputError
from bnspark.sources.names import NUMBER
from bnspark.wording import flag, listing, quoted

MAX_INFERRED_STATES = 2_000
MAX_INFERRED_MEASUREMENTS = 100  # Where the values are numbers, and not all whole.
MOST_STRAYS = 10  # Distinct words, such as a unit or "unknown", in a column that is still one of numbers.
_FEWEST_ROWS = 20  # It takes this many to show that the first row is unlike the others.


def find_states(engine: Engine, encoding: Encoding, places: Sequence[int]) -> dict[str, tuple[str, ...]]:
    """For the variables of these columns: the states that they have, and those that the data adds."""
    states_of = {}
    for place, values in distinct_values(engine, encoding, places).items():
        column = encoding.columns[place]
        name = column.vocabulary.variable
        _check_count(column.name, len(values), values)
        states_of[name] = column.vocabulary.states_among(values)
        if states_of[name] != column.vocabulary.states:
            _refuse_measurements(name, states_of[name])
        if not column.vocabulary.states and (levels := find_declared(engine.headers, encoding, place).levels):
            states_of[name] = order_as_declared(column.vocabulary, states_of[name], levels)
        if not states_of[name]:
            raise InputError(
                f"column {quoted(column.name)} holds only missing values, so its states are unknown. List them in the "
                f"network, pass {flag('hidden', f'{name}=K')} for K states, or, without a network, --exclude it."
            )
    _refuse_units(engine, encoding, places, states_of)
    return states_of


def distinct_values(
    engine: Engine, encoding: Encoding, places: Sequence[int], most: int | None = None, batches: int | None = None
) -> dict[int, list[str]]:
    """The distinct values of these columns, as text.

    A column with more than `most` gives only some of them. Without `most`, too many values are an error.
    With `batches`, only that many batches of each partition are read.
    """
    if not places:
        return {}
    task = partial(_collect_values, encoding, places, most, batches)
    sums = engine.scan(Job("states", "Finding states"), encoding.select_only(set(places)), task)
    if not sums.total("rows"):
        raise explain_no_cases(encoding, engine.headers)
    values: dict[int, list[str]] = {place: [] for place in places}
    for place, text in sorted(sums.by_text(VALUES)):
        values[place].append(text)
    return values


def _collect_values(
    encoding: Encoding, places: Sequence[int], most: int | None, count: int | None, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    seen: dict[int, set[str]] = {place: set() for place in places}
    rows = 0
    room = 1 + (most or MAX_INFERRED_STATES)
    weighed = (weighted.values for weighted in map(encoding.make_weigher().weigh, batches) if weighted.values.num_rows)
    for batch in islice(weighed, count):
        rows += batch.num_rows
        for place, values in seen.items():
            if len(values) >= room:
                continue
            column = indexed(batch.column(place))
            name = encoding.columns[place].name
            if len(column.values) < room and values.issuperset(column.texts(name)):
                continue
            held = column.values.filter(pa.array(column.frequencies() > 0))
            values.update(column._replace(values=held[: room + 1]).texts(name))  # Two may have one text: null and NaN.
            if not most:
                _check_count(name, max(len(held), len(values)), values)
    yield text_entries(VALUES, {(place, text): 1 for place, values in seen.items() for text in values})
    yield total_entries({"rows": rows})


def _refuse_units(
    engine: Engine, encoding: Encoding, places: Sequence[int], states_of: Mapping[str, Sequence[str]]
) -> None:
    """Words that only the first row has, in several columns of numbers, may be their units."""
    words = {}
    for place in places:
        vocabulary = encoding.columns[place].vocabulary
        states = states_of[vocabulary.variable]
        non_numbers = [state for state in states if not re.fullmatch(NUMBER, state) and state != vocabulary.null_state]
        has_one_word = len(non_numbers) == 1 and len(states) > 1
        is_plain = not encoding.columns[place].fields
        if is_plain and vocabulary.default_markers and has_one_word and non_numbers[0] not in vocabulary.states:
            words[place] = non_numbers[0]
    if len(words) < 2:
        return
    sums = engine.scan(Job("units", "Looking for units"), encoding.select_only(set(words)), partial(_find_units, words))
    units = {encoding.columns[place].vocabulary.variable: word for place, word in sorted(sums.by_text(VALUES))}
    if len(units) > 1:
        markers = " ".join(flag("missing", f"{name}={unit}") for name, unit in units.items())
        states_too = " ".join(flag("missing", f"{name}=") for name in units)
        raise InputError(
            f"the first row has {listing(map(quoted, units.values()))} where the others have numbers. "
            f"If these are units, remove that row or pass {markers}. If they are states, pass {states_too}."
        )


def _find_units(words: Mapping[int, str], batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    first = next((batch for batch in batches if batch.num_rows >= _FEWEST_ROWS), None)
    if first is None:
        return
    for place, word in words.items():
        texts = pc.utf8_trim_whitespace(first.column(place).cast(pa.string())).to_pylist()
        if texts[0] == word and word not in texts[1:]:
            yield text_entries(VALUES, {(place, word): 1})


def _refuse_measurements(name: str, states: Sequence[str]) -> None:
    numbers = numbers_in(pa.array([state.replace(",", ".") for state in states], pa.string()))
    finite = numbers[np.isfinite(numbers)]
    if len(finite) > MAX_INFERRED_MEASUREMENTS and len(states) - len(finite) <= MOST_STRAYS and (finite % 1).any():
        raise InputError(
            f"{quoted(name)} holds {len(finite):,} distinct numbers, too many to be its states. "
            f"Pass {flag('bins', f'{name}=K')} or {flag('cuts', f'{name}=c1,c2')}. {comma_advice(states)}".rstrip()
        )


def _check_count(column: str, distinct: int, values: Iterable[str]) -> None:
    if distinct > MAX_INFERRED_STATES:
        raise InputError(
            f"column {quoted(column)} holds at least {distinct:,} distinct values; the limit for states found in the "
            f"data is {MAX_INFERRED_STATES:,}. Cut numbers with --bins or --cuts, group codes with --top, "
            f"leave out an identifier (--exclude), or list the states. {comma_advice(values)}".rstrip()
        )
