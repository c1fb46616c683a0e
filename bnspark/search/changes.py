"""The single arcs that may be added, removed or turned."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

from bnspark.search.knowledge import Knowledge, count_cells, find_cell_limit
from bnspark.search.refits import Parents
from bnspark.search.scores import members


class Change(NamedTuple):
    kind: Literal["add", "remove", "turn"]
    parent: int  # of an arc that is turned, as it was
    child: int

    @property
    def children(self) -> int:
        """The variables whose parents it changes."""
        return 1 << self.child | (self.kind == "turn") << self.parent

    def apply(self, parents: Parents) -> Parents:
        changed = list(parents)
        changed[self.child] ^= 1 << self.parent
        if self.kind == "turn":
            changed[self.parent] |= 1 << self.child
        return tuple(changed)


def list_removals(parents: Parents) -> list[Change]:
    """Of every arc, required or not."""
    return [Change("remove", parent, child) for child, bits in enumerate(parents) for parent in members(bits)]


def list_additions_and_turns(parents: Parents, states: Sequence[int], knowledge: Knowledge) -> Iterator[Change]:
    """Those that make no cycle and break no constraint. A turn that gives an equivalent graph is left out."""
    ancestors = _find_ancestors(parents)
    limit = find_cell_limit(states)
    most_states = [limit // count_cells(states, child, bits) for child, bits in enumerate(parents)]

    def may_take(child: int, parent: int) -> bool:
        has_room = parents[child].bit_count() < knowledge.most_parents and states[parent] <= most_states[child]
        return has_room and bool(knowledge.allowed[child] >> parent & 1)

    for child, bits in enumerate(parents):
        for other in members(knowledge.allowed[child] & ~bits):
            if may_take(child, other) and not ancestors[other] >> child & 1:
                yield Change("add", other, child)
        for parent in members(bits & ~knowledge.required[child]):
            is_covered = bits == parents[parent] | 1 << parent
            has_other_path = any(ancestors[other] >> parent & 1 for other in members(bits))
            if may_take(parent, child) and not is_covered and not has_other_path:
                yield Change("turn", parent, child)


def has_cycle(parents: Parents) -> bool:
    try:
        _find_ancestors(parents)
    except CycleError:
        return True
    return False


def _find_ancestors(parents: Parents) -> list[int]:
    ancestors = list(parents)
    for child in TopologicalSorter(dict(enumerate(map(members, parents)))).static_order():
        for parent in members(parents[child]):
            ancestors[child] |= ancestors[parent]
    return ancestors
