"""Pack records into blocks, ready to run.

A fragment's *shape* is its missing variables and its families, without the observed values. A block lists each shape
once, with its variables in the order of elimination, followed by the cells and weights of its fragments.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspark import interrupts
from bnspark.arrays import Floats, Ints
from bnspark.errors import InputError
from bnspark.inference.compiled import at, kernel, part
from bnspark.inference.layout import Layout, Words
from bnspark.inference.order import HELD, Graph, choose_order, new_graph
from bnspark.inference.records import (
    HEADER_WORDS,
    Records,
    Units,
    key_counts,
    key_hash,
    key_of,
    mixed,
    record_starts,
    variables_hash,
)
from bnspark.network import MAX_FRAGMENT_CELLS
from bnspark.wording import counted, listing

_BLOCK_WORDS = 1 << 18
# The most cells in the cliques of a block's shapes. Ordering takes time in proportion, and signals wait until it ends.
_BLOCK_CELLS = 20_000_000


class Block(NamedTuple):
    weights: Floats  # [fragment]
    sizes: Ints  # [shape]: how many fragments have it
    # For each shape: variable count, family count, the variables, the families; then each fragment's cells.
    # Families are listed in the order of the step that uses them, which is that of their first variable to go.
    words: Words

    def to_bytes(self) -> bytes:
        header = np.array([len(self.weights), len(self.sizes)], dtype=np.int64)
        return b"".join(array.data for array in (header, *self))

    @staticmethod
    def from_bytes(data: bytes | memoryview, layout: Layout) -> "Block":
        """A read-only view of `data`, unless it has to be copied to be aligned."""
        raw = np.frombuffer(data, dtype=np.uint8)
        if raw.ctypes.data % 8:
            raw = raw.copy()
        raw.flags.writeable = False
        fragments, shapes = raw[:16].view(np.int64)
        weights, sizes, words = np.split(raw[16:], [8 * fragments, 8 * (fragments + shapes)])
        return Block(weights.view(np.float64), sizes.view(np.int64), words.view(layout.family_of.dtype))

    @staticmethod
    def of_one_shape(weights: Floats, words: Words) -> "Block":
        return Block(weights, np.array([len(weights)]), words).frozen()

    def frozen(self) -> "Block":
        """Read-only views, so that one compiled signature serves all blocks."""
        views = Block(self.weights.view(), self.sizes.view(), self.words.view())
        for view in views:
            view.flags.writeable = False
        return views


class FragmentTooLargeError(Exception):
    def __init__(self, variables: list[int]) -> None:
        super().__init__(variables)
        self.variables = variables

    def explained(self, names: Sequence[str], remedy: str) -> InputError:
        return InputError(
            f"a case leaves {counted(len(self.variables), 'variable')} unknown together "
            f"({listing(names[place] for place in self.variables)}), and exact inference over them needs over "
            f"{MAX_FRAGMENT_CELLS:,} cells. {remedy}"
        )


class _Steps(NamedTuple):
    """Scratch space for sorting a shape's families by step."""

    step_of: Ints  # [family's place in the record]
    next_place: Ints  # [step + 1]
    source: Ints  # [family's place in the block]: its place in the record


class Packer:
    def __init__(self, layout: Layout, most_cells: int = MAX_FRAGMENT_CELLS) -> None:
        variables = len(layout.states)
        self._layout = layout
        self._most_cells = float(most_cells)
        self._graph = new_graph(layout, 1)
        self._steps = _Steps(*(np.empty(variables + 1, dtype=np.int64) for _ in _Steps._fields))
        words = np.empty(_BLOCK_WORDS + HEADER_WORDS + 3 * variables, dtype=layout.family_of.dtype)
        self._room = Block(np.empty(_BLOCK_WORDS), np.empty(_BLOCK_WORDS, dtype=np.int64), words)
        self._filled = self._room.frozen()

    def blocks(self, records: Records, may_share: bool = True) -> Iterator[tuple[Block | None, Ints]]:
        """Yield each block with the numbers of the records in it, in the block's order. The next block overwrites it.

        A block of None stands for one record that is too large. Without `may_share`, records are not sorted by shape.
        """
        starts = record_starts(records)
        if may_share:
            keys = np.empty(len(starts), dtype=np.uint64)
            self._make_room(_make_sort_keys(self._layout, records, starts, keys))
            order = np.argsort(keys)
            starts = starts[order]
        else:
            self._make_room(min(len(self._layout.states), 4 * len(records.units)))
            order = np.arange(len(starts))
        weights, sizes, all_words = self._filled
        done = 0
        while done < len(starts):
            interrupts.check()
            fragments, shapes, words, is_stuck = _fill(
                self._layout, records, starts[done:], self._most_cells, self._graph, self._steps, self._room
            )
            if fragments:
                yield Block(weights[:fragments], sizes[:shapes], all_words[:words]), order[done : done + fragments]
                done += fragments
            if is_stuck:
                yield None, order[done : done + 1]
                done += 1

    def cut(
        self, variables: Ints, cells: Ints, need: Floats, widest: float
    ) -> tuple[Words, Ints, NDArray[np.bool_], float]:
        """Hold enough of a fragment's variables for no clique of the others to pass `widest` cells.

        Return the shape that is left, where in `cells` each of its families is, which network variables are held, and
        the cells of all cliques.
        """
        self._make_room(len(variables))
        self._graph.need[: len(variables)] = need
        word = self._room.words.dtype
        key = variables.astype(word), cells.astype(word)
        words = _cut(self._layout, *key, float(widest), self._graph, self._steps, self._room.words)
        is_held = np.zeros(len(self._layout.states), dtype=bool)
        is_held[variables] = self._graph.rank[: len(variables)] == HELD
        source = self._steps.source[: len(cells)].copy()
        return self._room.words[:words].copy(), source, is_held, float(self._graph.size[0])

    def _make_room(self, variables: int) -> None:
        if variables > len(self._graph.rank):
            self._graph = new_graph(self._layout, variables)


@kernel
def _make_sort_keys(layout: Layout, records: Records, starts: Ints, keys: Units) -> int:
    """Key each record by shape, then content: sums then do not depend on the order in which cases came.

    Return the most variables that any record has.
    """
    most = 1
    for record, start in enumerate(starts):
        variables, cells = key_of(records, start)
        shape = variables_hash(records, start)
        for cell in cells:
            shape = shape * np.uint64(1_000_003) + np.uint64(layout.family_of[cell])
        keys[record] = (mixed(shape, np.uint64(0)) << np.uint64(32)) | (key_hash(records, start) >> np.uint64(32))
        most = max(most, len(variables))
    return most


@kernel
def _fill(
    layout: Layout, records: Records, starts: Ints, most_cells: float, graph: Graph, steps: _Steps, room: Block
) -> tuple[int, int, int, bool]:
    """Fill a block, and return its fragments, shapes and words, and whether it stopped at one that is too large."""
    fragments = shapes = words = 0
    size = 0.0
    while fragments < len(starts) and words < _BLOCK_WORDS:
        variables, cells = key_of(records, starts[fragments])
        if fragments == 0 or not _have_same_shape(layout, records, starts[fragments - 1], starts[fragments]):
            if size > _BLOCK_CELLS:
                break
            written = _write_shape(layout, variables, cells, np.inf, most_cells, graph, steps, room.words[words:])
            if written == 0:
                return fragments, shapes, words, True
            room.sizes[shapes] = 0
            size += graph.size[0]
            shapes = shapes + 1
            words = words + written
        for place in range(len(cells)):
            room.words[at(words + place)] = cells[at(steps.source[place])]
        words += len(cells)
        room.weights[fragments] = records.weights[starts[fragments]]
        room.sizes[shapes - 1] += 1
        fragments += 1
    return fragments, shapes, words, False


@kernel
def _cut(
    layout: Layout, variables: Words, cells: Words, widest: float, graph: Graph, steps: _Steps, words: Words
) -> int:
    return _write_shape(layout, variables, cells, widest, np.inf, graph, steps, words)


@part
def _have_same_shape(layout: Layout, records: Records, one: int, other: int) -> bool:
    if key_counts(records, one) != key_counts(records, other):
        return False
    variables, cells = key_of(records, one)
    other_variables, other_cells = key_of(records, other)
    same = True
    for place in range(len(variables)):
        same &= variables[place] == other_variables[place]
    for place in range(len(cells)):
        same &= layout.family_of[cells[place]] == layout.family_of[other_cells[place]]
    return same


@part
def _sort_families(layout: Layout, variables: int, cells: Words, graph: Graph, steps: _Steps) -> None:
    """A counting sort of the families by the step that uses them, into `steps.source`."""
    steps.next_place[: variables + 1] = 0
    for place, cell in enumerate(cells):
        family = layout.family_of[cell]
        step = variables - 1  # The last step takes those whose members are all held.
        for member in layout.member[layout.member_start[family] : layout.member_start[family + 1]]:
            if graph.place_of[member] >= 0:
                step = min(step, graph.rank[graph.place_of[member]])
        steps.step_of[place] = step
        steps.next_place[step + 1] += 1
    for step in range(variables):
        steps.next_place[step + 1] += steps.next_place[step]
    for place in range(len(cells)):
        steps.source[steps.next_place[steps.step_of[place]]] = place
        steps.next_place[steps.step_of[place]] += 1


@part
def _write_shape(
    layout: Layout,
    variables: Words,
    cells: Words,
    widest: float,
    most: float,
    graph: Graph,
    steps: _Steps,
    words: Words,
) -> int:
    """Order a fragment's variables, write its shape, and return how many words that took: none if it is too large."""
    for place, variable in enumerate(variables):
        graph.place_of[variable] = place
    written = free = 0
    if choose_order(layout, variables, cells, graph, widest, most):
        for place, variable in enumerate(variables):
            if graph.rank[place] == HELD:
                graph.place_of[variable] = -1
            else:
                words[HEADER_WORDS + graph.rank[place]] = variable
                free += 1
        _sort_families(layout, free, cells, graph, steps)
        words[0], words[1] = free, len(cells)
        for place in range(len(cells)):
            words[HEADER_WORDS + free + place] = layout.family_of[cells[steps.source[place]]]
        written = HEADER_WORDS + free + len(cells)
    for variable in variables:
        graph.place_of[variable] = -1
    return written
