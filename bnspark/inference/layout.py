"""A network's graph and table geometry as flat arrays.

All tables lie end to end in one vector of *cells*. Family `f` is variable `f` with its parents.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspark.arrays import Floats, Ints
from bnspark.network import Network

Words = NDArray[np.unsignedinteger[Any]]


class Layout(NamedTuple):
    states: Ints  # [variable]
    parents_first: Ints  # the variables in topological order
    table_start: Ints  # [family + 1]: the family's first cell
    member_start: Ints  # [family + 1]: its range in `member` and `stride`
    member: Ints  # the parents, then the child
    stride: Ints  # cells between neighbouring states of that member
    link_start: Ints  # [variable + 1]: its range in `link`
    link: Ints  # the families that hold the variable: its own, then its children's
    # [cell]. Past the tables come *unit cells*, worth 1: `cells + f` stands in for a barren family f.
    # The dtype, 16 or 32 bits, is that of the words in records and blocks.
    family_of: Words


def make_layout(network: Network) -> Layout:
    states = np.array([len(variable.states) for variable in network], dtype=np.int64)
    families = [[network.index[member.name] for member in network.family(variable)] for variable in network]
    links = [[variable] for variable in range(len(network))]
    strides: list[int] = []
    sizes: list[int] = []
    for family, members in enumerate(families):
        spans = np.cumprod([1, *states[members[::-1]]])
        strides.extend(spans[-2::-1])
        sizes.append(spans[-1])
        for parent in members[:-1]:
            links[parent].append(family)
    word = np.uint16 if sum(sizes) + 2 * len(network) < 2**16 else np.uint32
    every_family = np.arange(len(network), dtype=word)
    return Layout(
        states=states,
        parents_first=np.array([network.index[name] for name in network.parents_first()], dtype=np.int64),
        table_start=_accumulate_starts(sizes),
        member_start=_accumulate_starts([len(members) for members in families]),
        member=np.concatenate(families).astype(np.int64),
        stride=np.array(strides, dtype=np.int64),
        link_start=_accumulate_starts([len(holders) for holders in links]),
        link=np.concatenate(links).astype(np.int64),
        family_of=np.concatenate([np.repeat(every_family, sizes), every_family]),
    )


def cell_count(layout: Layout) -> int:
    return int(layout.table_start[-1])


def has_zeros(layout: Layout, tables: Floats) -> NDArray[np.bool_]:
    """For each family, whether its table holds a zero."""
    return np.logical_or.reduceat(tables == 0, layout.table_start[:-1])


def _accumulate_starts(lengths: list[int]) -> Ints:
    return np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
