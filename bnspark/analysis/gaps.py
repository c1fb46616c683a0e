"""Count where values are missing, beside the values that are there.

Here each variable has one more state, its first, which is "missing".
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bnspark.cases.encode import Encoder, Reading
from bnspark.cases.findings import Findings, judge
from bnspark.engine import Engine, Tag, amounts, tallies
from bnspark.inference.layout import MISSING, Codes, Ints
from bnspark.inference.tally import Rows, distinct_rows, rows_of, tally
from bnspark.network import Floats

_MOST_PATTERNS = 400  # Of a batch, and of a partition. So a pattern's count is short by at most 0.5% of the cases.
_ALL_CASES = np.full((1, 1), -1)  # The family of no variable.


class Gaps(NamedTuple):
    """Counts by state, for the states of all variables end to end."""

    findings: Findings
    cases: Floats  # [state]
    missing: Floats  # [variable, state]: the cases in which that variable is missing
    weight: Floats  # [state]: with sampling weights
    complete_weight: Floats  # [state]: likewise, in the complete cases
    complete_cases: float
    patterns: list[tuple[list[int], float]]  # the variables missing together, and the cases; from the commonest


def count_gaps(engine: Engine, reading: Reading) -> Gaps:
    sums = engine.scan("Counting missing values", reading.selection, partial(_count, reading), reading.usual)
    findings, width = judge(sums, reading, engine.headers), _states(reading).sum()
    counts = sums.by_index(Tag.COUNT, (3 + reading.variables) * width).reshape(-1, width)
    found = sorted(sums.by_text(Tag.PATTERN).items(), key=lambda pair: (-pair[1], pair[0]))[:_MOST_PATTERNS]
    bits = (np.unpackbits(np.frombuffer(bytes.fromhex(text), np.uint8)) for (_, text), _ in found)
    patterns = [(np.flatnonzero(each).tolist(), cases) for each, (_, cases) in zip(bits, found, strict=True)]
    return Gaps(findings, counts[0], counts[3:], counts[1], counts[2], sums.total("complete"), patterns)


def count_given(engine: Engine, reading: Reading, given: Mapping[int, int]) -> dict[int, Floats]:
    """For each variable in `given`: cases as [state of the one given, whether it is missing, state]."""
    sums = engine.scan("Testing further", reading.selection, partial(_count_given, reading, given), reading.usual)
    states, width = _states(reading), _states(reading).sum()
    sizes = 2 * width * states[list(given.values())]
    parts = np.split(sums.by_index(Tag.COUNT, sizes.sum()), sizes.cumsum()[:-1])
    return {variable: part.reshape(-1, 2, width) for variable, part in zip(given, parts, strict=True)}


def _states(reading: Reading) -> Ints:
    return np.array([1 + len(each.states) for each in reading.vocabularies])


def _encoded(encoder: Encoder, batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[Codes, Floats, Floats]]:
    for batch, cases, sampling in map(encoder.weighed, batches):
        if batch.num_rows:
            codes, weights = encoder.encode_weighed(batch, cases, sampling)
            yield np.maximum(codes, MISSING) + 1, cases, weights


def _tallied(rows: Rows, states: Ints, family: Ints, cells: int = 1) -> Floats:
    """The first cells of the family, as [cell, state]."""
    counts = np.zeros((cells, states.sum()))
    tally(rows, states, family.reshape(1, -1), cells, counts.ravel())
    return counts


def _count(reading: Reading, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    encoder, states, size = Encoder(reading), _states(reading), reading.variables
    counts, patterns = np.zeros((3 + size, states.sum())), Counter[tuple[int, str]]()
    for codes, cases, weights in _encoded(encoder, batches):
        if encoder.has_failed:
            break
        rows, is_missing = rows_of(states, codes, cases), codes == 0
        for variable in np.flatnonzero(is_missing.any(axis=1)):
            counts[3 + variable] += _tallied(rows, states, np.array([variable]))[0]
        is_complete = ~is_missing.any(axis=0)
        weighted = rows_of(states, codes, weights) if reading.sampling_weight else rows
        complete = rows_of(states, codes.compress(is_complete, axis=1), weights[is_complete])
        counts[:3] += [_tallied(each, states, _ALL_CASES)[0] for each in (rows, weighted, complete)]
        patterns.update(_patterns(is_missing, cases))
        yield tallies(Tag.TOTAL, {(0, "complete"): cases[is_complete].sum()})
    yield amounts(Tag.COUNT, counts.ravel())
    yield tallies(Tag.PATTERN, dict(patterns.most_common(_MOST_PATTERNS)))
    yield from encoder.entries()


def _patterns(is_missing: NDArray[np.bool_], cases: Floats) -> dict[tuple[int, str], float]:
    packed = np.zeros((max(8, -(-len(is_missing) // 8)), len(cases)), dtype=np.uint8)
    for variable, flags in enumerate(is_missing.view(np.uint8)):  # packbits is slow across rows.
        packed[variable // 8] |= flags << 7 - variable % 8
    chosen, kinds = distinct_rows(np.ascontiguousarray(packed.T))
    totals = np.bincount(kinds, cases)
    commonest = np.argsort(-totals, kind="stable")[:_MOST_PATTERNS]
    return {(0, packed[:, chosen[kind]].tobytes().hex()): totals[kind] for kind in commonest.tolist()}


def _count_given(
    reading: Reading, given: Mapping[int, int], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    states = _states(reading)
    counts = np.zeros((2 * states[list(given.values())].sum(), states.sum()))
    states = np.append(states, [2] * len(given))  # The variables are followed by the indicators of those tested.
    families = np.array([[other, reading.variables + at] for at, other in enumerate(given.values())])
    for codes, cases, _ in _encoded(Encoder(reading), batches):
        rows = rows_of(states, np.vstack([codes, codes[list(given)] == 0]), cases)
        counts += np.vstack([_tallied(rows, states, each, 2 * states[each[0]]) for each in families])[
            :, : counts.shape[1]
        ]
    yield amounts(Tag.COUNT, counts.ravel())
