"""Cut cases into counts of fully observed families and fragments.

Cases are taken a chunk at a time. What can be worked out for a whole column of the chunk is, since those loops
vectorise; only the walk that gathers a fragment goes case by case.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspark import interrupts
from bnspark.arrays import Codes, Floats, Ints
from bnspark.inference.compiled import at, fill, kernel, part
from bnspark.inference.layout import Layout, cell_count
from bnspark.inference.records import HEADER_WORDS, Records, first_word, records_in, units_for

_CHUNK_CELLS = 32_000  # Few enough for the scratch space to stay in cache.
_NO_SCORES = np.zeros(0)
_TILE = 8  # Families counted in turn, so that no addition waits for the one before it to the same cell.
_LEFT_OUT = -1


class _Scratch(NamedTuple):
    kept: NDArray[np.bool_]  # [variable]: whether it stays in fragments even where it is barren
    seeds: NDArray[np.bool_]  # [variable]: only fragments that hold one of these are yielded
    barren: NDArray[np.uint8]  # [variable, case]: missing, with no observed descendant
    open: NDArray[np.uint8]  # [variable, case]: missing and not barren; cleared once a fragment has taken it
    cell: NDArray[np.int32]  # [family, case]: the cell for its record, or _LEFT_OUT
    gaps: NDArray[np.uint8]  # [family, case]: how many members are open, counted up to 2
    counted: NDArray[np.uint32]  # [family % _TILE, case]: its cell if fully observed, or else a unit cell
    barren_count: NDArray[np.int32]  # [case]
    has_missing: NDArray[np.uint8]  # [variable]: in any case of the chunk
    seeded: Ints  # the cases in which one variable is open
    queue: Ints  # the variables of one fragment
    cells: Ints  # the cells of one fragment
    taken_by: Ints  # [family]: the last fragment that took it
    serial: Ints  # [1]: how many fragments have been walked


class _BaseSplitter:
    """The scratch space and the loop that counting and scoring share."""

    def __init__(self, layout: Layout, keeps_barren: bool, cases: int, room: int) -> None:
        """`cases` is the most that a call usually has. Records are yielded when they pass `room` units."""
        variables = len(layout.states)
        # An odd multiple of 32: a power of two would make the columns evict each other from the cache.
        multiple = int(np.clip(_CHUNK_CELLS // (32 * variables), 4, 32)) | 1
        chunk = min(cases, 32 * multiple)
        self._layout = layout
        self._room = room
        # A case has at most one fragment a variable, and each link puts at most one cell in one of them.
        chunk_units = chunk * (3 * variables + len(layout.link))
        self._stream = records_in(np.empty(room + chunk_units, dtype=np.uint64), layout)
        self._case_of = np.empty((room + chunk_units) // 2, dtype=np.int64)
        self._scratch = _Scratch(
            kept=np.full(variables, keeps_barren),
            seeds=np.ones(variables, dtype=bool),
            barren=np.zeros((variables, chunk), dtype=np.uint8),
            open=np.zeros((variables, chunk), dtype=np.uint8),
            cell=np.zeros((variables, chunk), dtype=np.int32),
            gaps=np.zeros((variables, chunk), dtype=np.uint8),
            counted=np.zeros((_TILE, chunk), dtype=np.uint32),
            barren_count=np.zeros(chunk, dtype=np.int32),
            has_missing=np.zeros(variables, dtype=np.uint8),
            seeded=np.zeros(chunk + 1, dtype=np.int64),
            queue=np.zeros(variables + 1, dtype=np.int64),
            cells=np.zeros(variables + 1, dtype=np.int64),
            taken_by=np.zeros(variables, dtype=np.int64),
            serial=np.zeros(1, dtype=np.int64),
        )

    def _yield_records(
        self, codes: Codes, weights: Floats, by_cell: Floats, scores: Floats
    ) -> Iterator[tuple[Records, Ints]]:
        stream = self._stream
        done = 0
        while done < len(weights):
            interrupts.check()
            done, units, records = _split(
                self._layout, codes, weights, done, self._scratch, by_cell, scores, stream, self._room, self._case_of
            )
            if units:
                yield Records(stream.units[:units], stream.weights, stream.words), self._case_of[:records]


class Splitter(_BaseSplitter):
    """Adds fully observed families to `counts`, and yields the rest as records."""

    def __init__(self, layout: Layout, keeps_barren: bool) -> None:
        super().__init__(layout, keeps_barren, cases=1 << 20, room=1 << 15)
        self._counts = np.zeros(len(layout.family_of))  # Unit cells take what is not a count.

    @property
    def counts(self) -> Floats:
        return self._counts[: cell_count(self._layout)]

    def split(self, codes: Codes, weights: Floats) -> Iterator[tuple[Records, Ints]]:
        """Yield records with the case that each came from. They are overwritten by the next ones."""
        return self._yield_records(codes, weights, self._counts, _NO_SCORES)


class ScoringSplitter(_BaseSplitter):
    """Adds the log probabilities of fully observed families to each case's score, and yields the rest as records."""

    def __init__(self, layout: Layout, tables: Floats, cases: int, room: int) -> None:
        super().__init__(layout, False, cases, room)
        self._log_tables = np.zeros(len(layout.family_of))  # Unit cells are worth 1, so they add nothing.
        with np.errstate(divide="ignore"):
            self._log_tables[: cell_count(layout)] = np.log(tables)
        self._one_weight = np.ones(1)

    def focus(self, targets: Sequence[int], seeds: NDArray[np.bool_] | bool) -> None:
        """From now on, keep the targets even where they are barren, and yield only fragments with a target or seed."""
        is_kept = self._scratch.kept
        is_seed = self._scratch.seeds
        is_kept.fill(False)
        is_seed[:] = seeds
        for target in targets:
            is_kept[target] = is_seed[target] = True

    def split(self, codes: Codes, scores: Floats) -> Iterator[tuple[Records, Ints]]:
        """Yield records with the case that each came from. They are overwritten by the next ones."""
        weights = self._one_weight if len(scores) == 1 else np.ones(len(scores))
        return self._yield_records(codes, weights, self._log_tables, scores)


@kernel
def _split(
    layout: Layout,
    codes: Codes,
    weights: Floats,
    first: int,
    scratch: _Scratch,
    by_cell: Floats,
    scores: Floats,
    stream: Records,
    room: int,
    case_of: Ints,
) -> tuple[int, int, int]:
    """Split cases from `first` on until the stream is full. Return the next case, the units and the records.

    Without `scores`, fully observed families are counted in `by_cell`. With them, `by_cell` holds the logs of the
    tables, and those of the fully observed families are added to each case's score.
    """
    units = records = 0
    while first < len(weights) and units < room:
        chunk = weights[first : first + len(scratch.barren_count)]
        _mark_missing(layout, codes, first, len(chunk), scratch)
        for family in range(len(layout.states)):
            _locate(layout, codes, first, len(chunk), family, scratch)
            _count_or_score(layout, family, chunk, scratch, by_cell, scores[first:])
        # Variable by variable, since fragments that start alike make the walk's branches predictable.
        for seed in range(len(layout.states)):
            for place in range(_list_open(seed, len(chunk), scratch)):
                case = scratch.seeded[place]
                variables, families = _walk(layout, case, seed, scratch)
                units += _write(stream, units, chunk[at(case)], variables, families, scratch)
                case_of[at(records)] = first + case
                records += 1
        first += len(chunk)
    return first, units, records


@part
def _mark_missing(layout: Layout, codes: Codes, first: int, size: int, scratch: _Scratch) -> None:
    barren_count = scratch.barren_count
    fill(barren_count, 0)
    for place in range(len(layout.states) - 1, -1, -1):
        variable = layout.parents_first[place]
        column = codes[variable, first:]
        barren = scratch.barren[variable]
        is_open = scratch.open[variable]
        has_missing = False
        may_be_barren = not scratch.kept[variable]
        for case in range(size):
            is_open[case] = column[case] < 0
            barren[case] = (column[case] < 0) & may_be_barren
            has_missing |= column[case] < 0
        scratch.has_missing[variable] = has_missing
        if has_missing:
            for link in range(layout.link_start[variable] + 1, layout.link_start[variable + 1]):
                child_barren = scratch.barren[layout.link[link]]
                for case in range(size):
                    barren[case] &= child_barren[case]
            for case in range(size):
                is_open[case] ^= barren[case]
                barren_count[case] += barren[case]


@part
def _locate(layout: Layout, codes: Codes, first: int, size: int, family: int, scratch: _Scratch) -> None:
    """Find each case's cell in one family, and how many of the family's members are open."""
    cell = scratch.cell[family]
    gaps = scratch.gaps[family]
    fill(cell, layout.table_start[family])
    fill(gaps, 0)
    for place in range(layout.member_start[family], layout.member_start[family + 1]):
        member = layout.member[place]
        stride = np.int32(layout.stride[place])
        column = codes[member, first:]
        is_open = scratch.open[member]
        for case in range(size):
            cell[case] += max(column[case], np.int16(0)) * stride
        for case in range(size * scratch.has_missing[member]):
            gaps[case] = min(np.uint8(gaps[case] + is_open[case]), np.uint8(2))
    if scratch.has_missing[family]:
        _stand_in_for_barren(layout, size, family, scratch)


@part
def _stand_in_for_barren(layout: Layout, size: int, family: int, scratch: _Scratch) -> None:
    """A barren family with one open parent stays in that parent's fragment as a unit cell, which changes no result.

    Fragments that differ only in such children then share a shape. A mostly barren case is cheaper without them.
    """
    cell = scratch.cell[family]
    gaps = scratch.gaps[family]
    barren = scratch.barren[family]
    unit_cell = np.int32(layout.table_start[-1] + family)
    mostly = np.int32(len(layout.states) * 3 // 4)
    for case in range(size):
        is_kept = (gaps[case] <= 1) & (scratch.barren_count[case] <= mostly)
        usual_cell = cell[case]
        stand_in = unit_cell if is_kept else np.int32(_LEFT_OUT)
        cell[case] = stand_in if barren[case] else usual_cell
    for case in range(size):
        gaps[case] = (gaps[case] & (barren[case] - 1)) | barren[case]  # 1 if barren: neither a count nor a tie.


@part
def _count_or_score(
    layout: Layout, family: int, weights: Floats, scratch: _Scratch, by_cell: Floats, scores: Floats
) -> None:
    """Score or count a family where it is fully observed. Counts wait until the tile is full or the families end."""
    cell = scratch.cell[family]
    gaps = scratch.gaps[family]
    counted = scratch.counted
    unit_cell = np.int32(layout.table_start[-1] + family)
    row = family % _TILE
    for case in range(len(weights)):
        observed_cell = cell[case]
        counted[row, case] = unit_cell if gaps[case] else observed_cell
    if len(scores):
        for case in range(len(weights)):
            scores[case] += by_cell[counted[row, case]]
    elif row == _TILE - 1:
        _add_tile(counted, _TILE, weights, by_cell)
    elif family == len(layout.states) - 1:
        _add_tile(counted, row + 1, weights, by_cell)


@part
def _add_tile(counted: NDArray[np.uint32], rows: int, weights: Floats, counts: Floats) -> None:
    for case in range(len(weights)):
        weight = weights[case]
        for row in range(rows):
            counts[counted[row, case]] += weight


@part
def _list_open(variable: int, size: int, scratch: _Scratch) -> int:
    """Put the cases in which a variable is still open in `seeded`, and return how many they are."""
    listed = 0
    is_open = scratch.open[variable]
    for case in range(size * scratch.has_missing[variable] * scratch.seeds[variable]):
        scratch.seeded[at(listed)] = case
        listed += is_open[case]
    return listed


@part
def _walk(layout: Layout, case: int, seed: int, scratch: _Scratch) -> tuple[int, int]:
    """Gather the fragment around an open variable into `queue` and `cells`, and return their lengths.

    The seed is the fragment's first variable, so equal fragments are walked in the same order.
    """
    serial = scratch.serial[0] = scratch.serial[0] + 1
    scratch.queue[0] = seed
    scratch.open[at(seed), at(case)] = 0
    visited, variables, families = 0, 1, 0
    while visited < variables:
        variable = scratch.queue[at(visited)]
        visited += 1
        for link in range(layout.link_start[at(variable)], layout.link_start[at(variable + 1)]):
            family = layout.link[at(link)]
            cell = scratch.cell[at(family), at(case)]
            fresh = scratch.taken_by[at(family)] != serial
            scratch.taken_by[at(family)] = serial
            scratch.cells[at(families)] = cell
            families += fresh & (cell != _LEFT_OUT)
            if scratch.gaps[at(family), at(case)] * fresh > 1:
                for place in range(layout.member_start[at(family)], layout.member_start[at(family + 1)]):
                    member = layout.member[at(place)]
                    scratch.queue[at(variables)] = member
                    variables += scratch.open[at(member), at(case)]
                    scratch.open[at(member), at(case)] = 0
    return variables, families


@part
def _write(stream: Records, start: int, weight: float, variables: int, families: int, scratch: _Scratch) -> int:
    """Write the fragment just walked as a record, and return its units."""
    word = first_word(stream, start)
    units = units_for(stream, variables, families)
    stream.weights[at(start)] = weight
    stream.units[at(start + units - 1)] = 0
    stream.words[at(word)], stream.words[at(word + 1)] = variables, families
    for place in range(variables):
        stream.words[at(word + HEADER_WORDS + place)] = scratch.queue[place]
    for place in range(families):
        stream.words[at(word + HEADER_WORDS + variables + place)] = scratch.cells[place]
    return units
