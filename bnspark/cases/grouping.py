"""Keep a variable's commonest values as its states. All the rest are the state `other`."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.cases.dictionaries import indexed
from bnspark.cases.encode import VALUES, Encoding
from bnspark.cases.summary import explain_no_cases, find_weight_scale
from bnspark.cases.values import OTHER, Vocabulary
from bnspark.engine import Engine, Job
from bnspark.entries import text_entries, total_entries
from bnspark.errors import InputError
from bnspark.sources.names import meaning
from bnspark.wording import quoted

MOST_RANKED = 200_000  # distinct values of a column


class Ranked(NamedTuple):
    """What would be one state."""

    cases: float
    values: list[str]


def rank_values(engine: Engine, encoding: Encoding, places: Sequence[int]) -> dict[int, list[Ranked]]:
    """By column, from the commonest; ties go by their text. Missing values and `other` itself are not ranked."""
    if not places:
        return {}
    task = partial(_count_values, encoding, places)
    sums = engine.scan(Job("frequencies", "Finding the commonest values"), encoding.select_only(set(places)), task)
    if not sums.total("weight"):
        raise explain_no_cases(encoding, engine.headers)
    scale = find_weight_scale(sums.total("weight"), sums.total("squared weight"))
    counts: dict[int, dict[str, float]] = {place: {} for place in places}
    for (place, text), weight in sorted(sums.by_text(VALUES).items()):
        counts[place][text] = weight * scale
    for place, own in counts.items():
        _check_count(encoding.columns[place].name, len(own))
    return {place: _rank(encoding.columns[place].vocabulary, own) for place, own in counts.items()}


def name_top_states(vocabulary: Vocabulary, top: Sequence[Ranked]) -> tuple[str, ...]:
    states = vocabulary.states_among(value for ranked in top for value in ranked.values)
    return (*(state for state in states if state != OTHER), OTHER)


def _rank(vocabulary: Vocabulary, counts: dict[str, float]) -> list[Ranked]:
    alike: dict[Hashable, list[str]] = defaultdict(list)
    for value in counts:
        if (state := vocabulary.name_state(value)) is not None:
            alike[meaning(state)].append(value)
    alike.pop(OTHER, None)
    if vocabulary.null_state is not None:
        alike.pop(meaning(vocabulary.null_state), None)
    # The rounding of weights depends on partitioning, and must not decide a tie.
    rounded = {key: float(f"{sum(map(counts.__getitem__, values)):.10g}") for key, values in alike.items()}
    order = sorted(alike, key=lambda key: (-rounded[key], isinstance(key, str), key))
    return [Ranked(rounded[key], alike[key]) for key in order]


def _count_values(
    encoding: Encoding, places: Sequence[int], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    counts: dict[int, dict[str, float]] = {place: defaultdict(float) for place in places}
    totals = {"weight": 0.0, "squared weight": 0.0}
    for batch, cases, sampling in map(encoding.make_weigher().weigh, batches):
        weights = cases * sampling
        totals["weight"] += weights.sum()
        totals["squared weight"] += (weights * sampling).sum()
        for place, own in counts.items():
            name = encoding.columns[place].name
            column = indexed(batch.column(place))
            amounts = column.weigh(weights)
            held = np.flatnonzero(amounts)
            texts = column._replace(values=column.values.take(held)).texts(name)
            for text, amount in zip(texts, amounts[held].tolist(), strict=True):
                own[text] += amount
            _check_count(name, len(own))
    yield text_entries(VALUES, {(place, text): amount for place in counts for text, amount in counts[place].items()})
    yield total_entries(totals)


def _check_count(column: str, distinct: int) -> None:
    if distinct > MOST_RANKED:
        raise InputError(
            f"column {quoted(column)} holds over {MOST_RANKED:,} distinct values, too many to rank for --top. "
            "Cut numbers with --bins, or leave the column out."
        )
