"""What the expert knows of the graph, checked and put as sets of variables."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from bnspark.errors import InputError
from bnspark.network import Arc, Network, Variable
from bnspark.search.scores import members
from bnspark.wording import listing, quoted

_MOST_CELLS = 100_000
_MOST_COUNTS = 20_000_000  # Of a family, with every variable beside it.


class Knowledge(NamedTuple):
    required: list[int]  # [child]: its parents in any case
    allowed: list[int]  # [child]: the parents that it may have
    most_parents: int


def cells(states: Sequence[int], child: int, parents: int) -> int:
    return prod(states[member] for member in members(parents)) * states[child]


def most_cells(states: Iterable[int]) -> int:
    """Of a table that the search may make, among variables with so many states."""
    return int(min(_MOST_CELLS, _MOST_COUNTS // sum(states)))


def refuse_large_families(network: Network, parents: Sequence[int], remedy: str) -> None:
    states = [len(each.states) for each in network]
    for child, (variable, bits) in enumerate(zip(network, parents, strict=True)):
        if bits and (size := cells(states, child, bits)) > (most := most_cells(states)):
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
    """A variable in no tier may be joined to any."""
    bit, tier_of = {name: 1 << place for name, place in network.index.items()}, dict[str, int]()
    for number, tier in enumerate(tiers):
        for name in tier:
            if tier_of.setdefault(network[name].name, number) != number:
                raise InputError(f"{quoted(name)} is in two tiers.")
    parents = {name: tuple(dict.fromkeys(one for one, other in required if other == name)) for name in bit}
    for one, other in required:
        is_back = one in tier_of and tier_of[one] > tier_of.get(other, len(tiers))
        if is_back or (one, other) in forbidden:
            why = "points back to an earlier tier" if is_back else "is forbidden"
            raise InputError(f"the arc {one} -> {other} is required, and {why}. Drop one of the two.")
        if most is not None and len(parents[other]) > most:
            raise InputError(f"{quoted(other)} is required to have {listing(parents[other])}; --max-parents is {most}.")
    Network(tuple(Variable(each.name, each.states, parents[each.name]) for each in network))  # Refuses a cycle.
    later = [sum(bit[name] for name in tier_of if tier_of[name] > number) for number in range(len(tiers))]
    allowed = {name: (1 << len(bit)) - 1 - bit[name] - (later[tier_of[name]] if name in tier_of else 0) for name in bit}
    for one, other in forbidden:
        allowed[other] &= ~bit[one]
    needed = [sum(map(bit.__getitem__, parents[name])) for name in bit]
    return Knowledge(needed, list(allowed.values()), len(bit) if most is None else most)
