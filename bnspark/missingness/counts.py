"""Count where values are missing, beside the values that are there.

Here each variable has one more state, its first, which is "missing".
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Flags, Floats, Ints
from bnspark.cases.encode import CaseBatch, Encoder, Encoding
from bnspark.cases.summary import ScanSummary, summarise
from bnspark.engine import Engine, Job
from bnspark.entries import COUNT, make_tag, text_entries, total_entries, vector_entries
from bnspark.inference.family_counts import PackedCases, distinct_rows, rows_of, tally

_PATTERN = make_tag("pattern")  # text: a bit for each variable that is missing, in hexadecimal
# A batch and a partition each keep this many patterns, so a pattern's count is short by at most 0.5% of the cases.
_MOST_PATTERNS = 400
_TOTALS = 3  # The rows of counts before those of the variables: `cases`, `weight` and `complete_weight` of `Gaps`.
_ALL_CASES = np.full((1, 1), -1)  # The family of no variable.


class Gaps(NamedTuple):
    """Counts by state, for the states of all variables end to end."""

    summary: ScanSummary
    cases: Floats  # [state]
    missing: Floats  # [variable, state]: the cases in which that variable is missing
    weight: Floats  # [state]: with sampling weights
    complete_weight: Floats  # [state]: likewise, in the complete cases
    complete_cases: float
    patterns: list[tuple[list[int], float]]  # the variables missing together, and the cases; from the commonest


def count_gaps(engine: Engine, encoding: Encoding) -> Gaps:
    job = Job("gaps", "Counting missing values")
    sums = engine.scan(job, encoding.selection, partial(_count_partition, encoding), encoding.expected)
    summary = summarise(sums, encoding, engine.headers)
    width = _count_states(encoding).sum()
    counts = sums.by_index(COUNT, (_TOTALS + encoding.variables) * width).reshape(-1, width)
    commonest = sorted(sums.by_text(_PATTERN).items(), key=lambda pair: (-pair[1], pair[0]))[:_MOST_PATTERNS]
    patterns = []
    for (_, text), cases in commonest:
        bits = np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8))
        patterns.append((np.flatnonzero(bits).tolist(), cases))
    all_cases, weight, complete_weight = counts[:_TOTALS]
    return Gaps(summary, all_cases, counts[_TOTALS:], weight, complete_weight, sums.total("complete"), patterns)


def count_given(engine: Engine, encoding: Encoding, given: Mapping[int, int]) -> dict[int, Floats]:
    """`given` maps each variable to test to the one that divides the cases into strata.

    Each gets its counts as [stratum, whether it is missing, state of any variable].
    """
    task = partial(_count_partition_given, encoding, given)
    sums = engine.scan(Job("gaps-given", "Testing further"), encoding.selection, task, encoding.expected)
    states = _count_states(encoding)
    width = states.sum()
    sizes = 2 * width * states[list(given.values())]
    parts = np.split(sums.by_index(COUNT, sizes.sum()), sizes.cumsum()[:-1])
    return {variable: part.reshape(-1, 2, width) for variable, part in zip(given, parts, strict=True)}


def _count_states(encoding: Encoding) -> Ints:
    return np.array([1 + len(column.vocabulary.states) for column in encoding.columns])


def _encode(encoder: Encoder, batches: Iterator[pa.RecordBatch]) -> Iterator[CaseBatch]:
    for batch in map(encoder.encode, batches):
        if len(batch.cases):
            yield batch._replace(codes=np.maximum(batch.codes, MISSING) + 1)


def _count_family(packed: PackedCases, states: Ints, family: Ints, cells: int = 1) -> Floats:
    """Count the family's first `cells` cells, as [cell, state of any variable]."""
    counts = np.zeros((cells, states.sum()))
    tally(packed, states, family.reshape(1, -1), cells, counts.ravel())
    return counts


def _count_partition(encoding: Encoding, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    encoder = Encoder(encoding)
    states = _count_states(encoding)
    counts = np.zeros((_TOTALS + encoding.variables, states.sum()))
    patterns = Counter[tuple[int, str]]()
    for codes, cases, _, weights in _encode(encoder, batches):
        if encoder.has_failed:
            break
        packed = rows_of(states, codes, cases)
        is_missing = codes == 0
        for variable in np.flatnonzero(is_missing.any(axis=1)):
            counts[_TOTALS + variable] += _count_family(packed, states, np.array([variable]))[0]
        is_complete = ~is_missing.any(axis=0)
        weighted = rows_of(states, codes, weights) if encoding.weighting.sampling else packed
        complete = rows_of(states, codes.compress(is_complete, axis=1), weights[is_complete])
        counts[:_TOTALS] += [_count_family(rows, states, _ALL_CASES)[0] for rows in (packed, weighted, complete)]
        patterns.update(_count_patterns(is_missing, cases))
        yield total_entries({"complete": cases[is_complete].sum()})
    yield vector_entries(COUNT, counts.ravel())
    yield text_entries(_PATTERN, dict(patterns.most_common(_MOST_PATTERNS)))
    yield from encoder.entries()


def _count_patterns(is_missing: Flags, cases: Floats) -> dict[tuple[int, str], float]:
    packed = np.zeros((max(8, ceil(len(is_missing) / 8)), len(cases)), dtype=np.uint8)
    for variable, flags in enumerate(is_missing.view(np.uint8)):  # packbits is slow across rows.
        packed[variable // 8] |= flags << (7 - variable % 8)
    examples, pattern_of_case = distinct_rows(np.ascontiguousarray(packed.T))
    totals = np.bincount(pattern_of_case, cases)
    commonest = np.argsort(-totals, kind="stable")[:_MOST_PATTERNS]
    return {(0, packed[:, examples[pattern]].tobytes().hex()): totals[pattern] for pattern in commonest.tolist()}


def _count_partition_given(
    encoding: Encoding, given: Mapping[int, int], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    states = _count_states(encoding)
    width = states.sum()
    counts = np.zeros((2 * states[list(given.values())].sum(), width))
    states = np.append(states, [2] * len(given))  # The variables are followed by the indicators of those tested.
    families = np.array([[other, encoding.variables + place] for place, other in enumerate(given.values())])
    for batch in _encode(Encoder(encoding), batches):
        packed = rows_of(states, np.vstack([batch.codes, batch.codes[list(given)] == 0]), batch.cases)
        by_family = [_count_family(packed, states, family, 2 * states[family[0]]) for family in families]
        counts += np.vstack(by_family)[:, :width]
    yield vector_entries(COUNT, counts.ravel())
