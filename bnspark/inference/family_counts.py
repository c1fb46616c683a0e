"""Count complete cases for many families at once: the cells of each family against the states of every variable.

A *light* row, whose weight is a whole number that fits a byte, is also kept as *marks*: a byte
for each state, which holds the weight where the row has that state. One addition of words then counts eight states.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bnspark import interrupts
from bnspark.arrays import Codes, Floats, Ints
from bnspark.inference.compiled import at, fill, kernel, part, signed
from bnspark.inference.layout import Words

_BYTE = 255
_CODES_A_CALL = 300_000_000  # A fraction of a second of work, after which Python can handle a signal.
_MOST_MARKED = 12  # A variable with more states than this is counted from its codes.


class PackedCases(NamedTuple):
    weights: Floats  # [row]; the light rows come first
    marks: NDArray[np.uint64]  # [light row, word]; first states have no mark: their count is what is left over
    codes: Words  # [variable, row]

    def to_bytes(self) -> bytes:
        header = np.array([*self.marks.shape, *self.codes.shape])
        return b"".join(array.data for array in (header, *self) if array.size)

    @staticmethod
    def from_bytes(data: bytes | memoryview) -> "PackedCases":
        raw = np.frombuffer(data, dtype=np.uint8)
        if raw.ctypes.data % 8:
            raw = raw.copy()  # The views must be aligned.
        raw.flags.writeable = False
        light, words, variables, rows = raw[:32].view(np.int64).tolist()
        marks_start = 32 + 8 * rows
        codes_start = marks_start + 8 * light * words
        weights = raw[32:marks_start].view(np.float64)
        marks = raw[marks_start:codes_start].view(np.uint64)
        codes = raw[codes_start:]
        if len(codes) != variables * rows:
            codes = codes.view(np.uint16)
        return PackedCases(weights, marks.reshape(light, words), codes.reshape(variables, rows))


class _Scratch(NamedTuple):
    cell_of: NDArray[np.uint32]  # [row]
    held: Floats  # [cell]: the weight that is in `words`, and which bounds each of its bytes
    words: NDArray[np.uint64]  # [cell, word]: marks, added up
    marks: NDArray[np.uint8]  # the same memory
    sums: Floats  # [cell, mark; then the total]: what has been emptied from `words`


def distinct_rows(by_row: NDArray[np.generic]) -> tuple[Ints, Ints]:
    """Group the equal rows of a C-ordered matrix. Return the place of one row of each group, and each row's group."""
    row_type = pa.uint64() if by_row[0].nbytes == 8 else pa.binary(by_row[0].nbytes)
    encoded = pa.Array.from_buffers(row_type, len(by_row), [None, pa.py_buffer(by_row)]).dictionary_encode()
    group_of = encoded.indices.to_numpy()
    one_of_each = np.empty(len(encoded.dictionary), dtype=np.int64)
    one_of_each[group_of] = np.arange(len(group_of))
    return one_of_each, group_of


def pack_cases(states: Ints, codes: Codes | Words, weights: Floats) -> PackedCases:
    """Pack cases for `tally`, with equal rows merged."""
    narrow = _narrow_codes(states, codes)
    chosen, group_of = distinct_rows(np.ascontiguousarray(narrow.T))
    return rows_of(states, narrow.take(chosen, axis=1), np.bincount(group_of, weights).astype(np.float64))


def rows_of(states: Ints, codes: Codes | Words, weights: Floats) -> PackedCases:
    """Pack cases for `tally` without merging any."""
    narrow = _narrow_codes(states, codes)
    is_light = (weights <= _BYTE) & (weights == weights.round())
    if not is_light.all():
        order = np.argsort(~is_light, kind="stable")
        narrow = narrow.take(order, axis=1)
        weights = weights[order]
    marked_states = (states[states <= _MOST_MARKED] - 1).sum()
    marks = np.zeros((is_light.sum(), 1 + marked_states // 8), dtype=np.uint64)
    _mark(states, narrow, weights[: len(marks)].astype(np.uint8), marks.view(np.uint8))
    rows = PackedCases(weights.view(), marks, narrow.view())
    for array in rows:
        array.flags.writeable = False  # One compiled signature serves all rows.
    return rows


def _narrow_codes(states: Ints, codes: Codes | Words) -> Words:
    return np.ascontiguousarray(codes, dtype=np.uint8 if states.max() <= 256 else np.uint16)


def tally(
    rows: PackedCases, states: Ints, families: Ints, most_cells: int, counts: Floats, has_gaps: bool = False
) -> None:
    """Add each family's counts to `counts`, end to end, as [cell of the family, state of any variable].

    `families` has a row for each: its members, slowest first, and then -1s. With one family, `most_cells` may be
    fewer than it has, and the cells past that are left out.

    With `has_gaps`, each variable's last state stands for a missing value. A family has no cells for that state, and
    leaves out the rows in which a member has it.
    """
    words = np.zeros((most_cells, rows.marks.shape[1]), dtype=np.uint64)
    sums = np.zeros((most_cells, 8 * words.shape[1] + 1))
    cell_of = np.empty(len(rows.weights), dtype=np.uint32)
    scratch = _Scratch(cell_of, np.zeros(most_cells), words, words.view(np.uint8), sums)
    at_once = max(1, _CODES_A_CALL // max(rows.codes.size, 1))
    first = 0
    for start in range(0, len(families), at_once):
        interrupts.check()
        first += _tally(rows, states, families[start : start + at_once], has_gaps, scratch, counts[first:])


@kernel
def _mark(states: Ints, codes: Words, weights: NDArray[np.uint8], marks: NDArray[np.uint8]) -> None:
    spare = marks.shape[1] - 1  # It takes the first states' marks, and is never read.
    for start in range(0, len(marks), 64):  # 64 rows stay in cache while each variable marks them.
        before = -1
        for variable, size in enumerate(states):
            for row in range(start, min(start + 64, len(marks)) if size <= _MOST_MARKED else 0):
                code = signed(codes[variable, at(row)])
                marks[at(row), at(spare + (before + code - spare) * (code > 0))] = weights[at(row)]
            before += size - 1 if size <= _MOST_MARKED else 0


@kernel
def _tally(rows: PackedCases, states: Ints, families: Ints, has_gaps: bool, scratch: _Scratch, counts: Floats) -> int:
    """Return how many counts the families have."""
    first = 0
    width = states.sum()
    light = len(rows.marks)
    for family in families:
        cells = min(_locate(rows, states, family, has_gaps, scratch.cell_of), len(scratch.held))
        _add_marks(rows, cells, scratch)
        for cell in range(cells):
            if scratch.held[cell]:
                _empty(cell, scratch)
                _spread(states, scratch.sums[cell], counts[first + cell * width :])
        for variable, size in enumerate(states):
            for row in range(light if size <= _MOST_MARKED else 0, len(rows.weights)):
                if scratch.cell_of[row] < cells:
                    counts[at(first + scratch.cell_of[row] * width + rows.codes[variable, row])] += rows.weights[row]
            first += size
        first += (cells - 1) * width
    return first


@part
def _add_marks(rows: PackedCases, cells: int, scratch: _Scratch) -> None:
    held = scratch.held
    words = scratch.words
    for row in range(len(rows.marks)):
        cell = at(scratch.cell_of[row])
        weight = rows.weights[row]
        if cell >= at(cells):
            continue
        if held[cell] + weight > _BYTE:
            _empty(cell, scratch)
        held[cell] += weight
        for word in range(words.shape[1]):
            words[cell, at(word)] += rows.marks[at(row), at(word)]


@part
def _empty(cell: int, scratch: _Scratch) -> None:
    marks = scratch.marks[cell]
    sums = scratch.sums[cell]
    for mark in range(len(marks)):
        sums[mark] += marks[mark]
    sums[-1] += scratch.held[cell]
    scratch.held[cell] = 0
    fill(scratch.words[cell], 0)


@part
def _spread(states: Ints, sums: Floats, counts: Floats) -> None:
    """Move one cell's sums of marks to its counts of states."""
    first = mark = 0
    for size in states:
        if size <= _MOST_MARKED:
            rest = sums[-1]
            for state in range(first + 1, first + size):
                counts[at(state)] += sums[at(mark)]
                rest -= sums[at(mark)]
                mark += 1
            counts[at(first)] += rest
        first += size
    fill(sums, 0.0)


@part
def _locate(rows: PackedCases, states: Ints, family: Ints, has_gaps: bool, cell_of: NDArray[np.uint32]) -> int:
    """Find each row's cell in the family, and return how many cells that has."""
    fill(cell_of, 0)
    cells = 1
    for member in family:
        if member >= 0:
            codes = rows.codes[member]
            size = np.uint32(states[member] - has_gaps)
            for row in range(len(cell_of)):
                cell_of[row] = np.uint32(cell_of[row] * size) + codes[row]
            cells *= states[member] - has_gaps
    for member in family:
        for row in range(len(cell_of) if has_gaps and member >= 0 else 0):
            cell_of[row] = np.uint32(cells) if rows.codes[member, row] == states[member] - 1 else cell_of[row]
    return cells
