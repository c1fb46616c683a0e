"""What the user knows of the graph, checked and turned into sets of variables. A set is the bits of an integer."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from bnspark.errors import InputError
from bnspark.network import Arc, Network, Variable
from bnspark.search.scores import members
from bnspark.wording import listing, quoted

_MOST_CELLS = 100_000
_MOST_COUNTS = 20_000_000  # A family is counted against every state of every variable.


class Knowledge(NamedTuple):
    required: list[int]  # [child]: the parents that it must have
    allowed: list[int]  # [child]: the parents that it may have
    most_parents: int

    def requires(self, parent: int, child: int) -> bool:
        return bool(self.required[child] >> parent & 1)


def count_cells(states: Sequence[int], child: int, parents: int) -> int:
    return prod(states[member] for member in members(parents)) * states[child]


def find_cell_limit(states: Iterable[int]) -> int:
    """The most cells that a table may have in a search among variables with these numbers of states."""
    return int(min(_MOST_CELLS, _MOST_COUNTS // sum(states)))


def refuse_large_families(network: Network, parents: Sequence[int], remedy: str) -> None:
    states = [len(variable.states) for variable in network]
    most = find_cell_limit(states)
    for child, (variable, bits) in enumerate(zip(network, parents, strict=True)):
        size = count_cells(states, child, bits)
        if bits and size > most:
            names = listing(network.names[member] for member in members(bits))
            raise InputError(
                f"with the parents {names}, the table of {quoted(variable.name)} would have {size:,} cells; "
                f"the limit in a search is {most:,}. {remedy}"
            )


def knowledge_of(
    network: Network,
    required: Sequence[Arc],
    forbidden: Sequence[Arc],
    tiers: Sequence[Sequence[str]],
    most: int | None,
) -> Knowledge:
    """No arc may point back to an earlier tier. A variable in no tier may be joined to any other."""
    tier_of = _number_tiers(network, tiers)
    parents: dict[str, list[str]] = {name: [] for name in network.names}
    for parent, child in dict.fromkeys(required):
        parents[child].append(parent)
    for parent, child in required:
        points_back = parent in tier_of and child in tier_of and tier_of[parent] > tier_of[child]
        if points_back or (parent, child) in forbidden:
            why = "points back to an earlier tier" if points_back else "is forbidden"
            raise InputError(f"the arc {parent} -> {child} is required, and {why}. Drop one of the two.")
        if most is not None and len(parents[child]) > most:
            raise InputError(f"{quoted(child)} is required to have {listing(parents[child])}; --max-parents is {most}.")
    # Making a network of the required arcs refuses a cycle.
    Network(tuple(Variable(child.name, child.states, tuple(parents[child.name])) for child in network))

    bit_of = {name: 1 << place for name, place in network.index.items()}
    everything = sum(bit_of.values())
    after_tier = [sum(bit_of[name] for name in tier_of if tier_of[name] > tier) for tier in range(len(tiers))]
    allowed = {name: everything & ~bit for name, bit in bit_of.items()}
    for name, tier in tier_of.items():
        allowed[name] &= ~after_tier[tier]
    for parent, child in forbidden:
        allowed[child] &= ~bit_of[parent]
    required_bits = [sum(bit_of[parent] for parent in parents[name]) for name in network.names]
    return Knowledge(required_bits, list(allowed.values()), len(network) if most is None else most)


def _number_tiers(network: Network, tiers: Sequence[Sequence[str]]) -> dict[str, int]:
    tier_of: dict[str, int] = {}
    for number, tier in enumerate(tiers):
        for name in tier:
            if tier_of.setdefault(network[name].name, number) != number:
                raise InputError(f"{quoted(name)} is in two tiers.")
    return tier_of
