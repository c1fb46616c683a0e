"""Choose the order in which a fragment's variables are eliminated.

The rule is greedy minimum fill-in. The next variable is the one with the least (new pairs + 0.01) * log2(clique size),
where the new pairs are those of its neighbours that its elimination joins. If that order is costly to run, other scores
are tried, for a time in proportion to the cost.

Variables are known by their place in the fragment, and each one's neighbours are a row of bits.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from bnspark.arrays import Floats, Ints
from bnspark.inference.compiled import at, part
from bnspark.inference.layout import Layout, Words
from bnspark.inference.records import Units, mixed

HELD = -1

_MOST_ATTEMPTS = 40
_CELLS_FOR_AN_ATTEMPT = 3_000  # One attempt for so many cells a variable is cheap beside running the order once.
_WITHIN_REACH = 1e3  # How far past the limit an order may be, for further attempts to be worth making.
_ONE = np.uint64(1)
_HOPELESS_BITS = 40.0  # Cliques of more than 2**40 cells are not told apart, which keeps hubs cheap to score.


class Graph(NamedTuple):
    place_of: Ints  # [network variable]: its place in the fragment, or -1
    neighbours: Units  # [place * width + word]
    states: Floats  # [place]
    bits: Floats  # [place]: their log2
    attempt: Ints  # [1]: chooses the weighting
    scores: Floats  # a tournament tree: node i holds the least of nodes 2i and 2i + 1, and the leaves are places
    around: Ints  # the neighbours of the variable being eliminated
    scored: Ints  # the neighbours of the variable being scored
    rank: Ints  # [place]: when it is eliminated, or HELD; the result
    need: Floats  # [place]: how much it is to be spared from being held
    size: Floats  # [1]: the cells of all cliques under that order


def new_graph(layout: Layout, most: int) -> Graph:
    """Scratch space for fragments of up to `most` variables."""
    return Graph(
        place_of=np.full(len(layout.states), -1, dtype=np.int64),
        neighbours=np.empty(most * (most // 64 + 1), dtype=np.uint64),
        states=np.empty(most),
        bits=np.empty(most),
        attempt=np.zeros(1, dtype=np.int64),
        scores=np.empty(2 * most),
        around=np.empty(most, dtype=np.int64),
        scored=np.empty(most, dtype=np.int64),
        rank=np.empty(most, dtype=np.int64),
        need=np.empty(most),
        size=np.zeros(1),
    )


@part
def choose_order(layout: Layout, variables: Words, cells: Words, graph: Graph, widest: float, most: float) -> bool:
    """Fill `graph.rank`, unless all cliques together pass `most` cells. `graph.place_of` must hold the variables.

    Where a clique would pass `widest`, one of its variables is held, as if observed.
    """
    least = _WITHIN_REACH * most
    best = -1
    attempt = 0
    is_last = False
    while True:
        graph.attempt[0] = attempt
        total = graph.size[0] = _eliminate(layout, variables, cells, graph, widest, least)
        if total < least:
            least, best = total, attempt
        if is_last:
            return True
        attempt += 1
        is_enough = least < _CELLS_FOR_AN_ATTEMPT * attempt * len(variables) or widest < np.inf
        if is_enough or attempt == _MOST_ATTEMPTS or (best < 0 and attempt > 1):
            if least > most or best == attempt - 1:
                return least <= most
            attempt = best
            is_last = True  # Only the latest order is kept, so the best one is made again.


@part
def _eliminate(layout: Layout, variables: Words, cells: Words, graph: Graph, widest: float, most: float) -> float:
    """One greedy order. Return the cells of all its cliques, or give up when they pass `most`."""
    size = len(variables)
    width = size // 64 + 1
    _connect(layout, variables, cells, width, graph)
    graph.scores[: 2 * size] = np.inf
    for place in range(size):
        _set_score(graph, size, place, _score(graph, width, place))
    total = 0.0
    rank = 0
    for _ in range(size):
        chosen = _find_least(graph, size)
        count = _list_neighbours(graph, width, chosen, graph.around, size)
        clique = float(layout.states[variables[chosen]])
        for other in graph.around[:count]:
            clique *= layout.states[variables[other]]
        is_held = clique > widest and count > 0
        if is_held:
            chosen = _choose_to_hold(graph, width, chosen, count)
            count = _list_neighbours(graph, width, chosen, graph.around, size)
            graph.rank[chosen] = HELD
        else:
            next_rank = rank + 1
            total += clique
            graph.rank[chosen] = rank
            rank = next_rank
        if total > most:
            break
        _set_score(graph, size, chosen, np.inf)
        for other in graph.around[:count]:
            for word in range(0 if is_held else width):
                graph.neighbours[at(other * width + word)] |= graph.neighbours[at(chosen * width + word)]
            _clear(graph, width, other, other)
            _clear(graph, width, other, chosen)
        for other in graph.around[:count]:
            _set_score(graph, size, other, _score(graph, width, other))
        for other in range(size if graph.attempt[0] else 0):  # The new pairs may have been counted for others too.
            if graph.scores[size + other] < np.inf and _share_a_neighbour(graph, width, chosen, other):
                _set_score(graph, size, other, _score(graph, width, other))
    return total


@part
def _share_a_neighbour(graph: Graph, width: int, one: int, other: int) -> bool:
    shared = np.uint64(0)
    for word in range(width):
        shared |= graph.neighbours[at(one * width + word)] & graph.neighbours[at(other * width + word)]
    return bool(shared)


@part
def _choose_to_hold(graph: Graph, width: int, chosen: int, count: int) -> int:
    """Among a variable and its neighbours, choose the one whose number of neighbours minus its need is largest."""
    best = chosen
    merit = count - graph.need[chosen]
    for other in graph.around[:count]:
        other_merit = _list_neighbours(graph, width, other, graph.scored, 64) - graph.need[other]
        if other_merit > merit:
            best, merit = other, other_merit
    return best


@part
def _connect(layout: Layout, variables: Words, cells: Words, width: int, graph: Graph) -> None:
    """Make the members of each family neighbours."""
    graph.neighbours[: len(variables) * width] = 0
    for place, variable in enumerate(variables):
        states = layout.states[variable]
        bits = np.log2(states)
        graph.states[place] = states
        graph.bits[place] = bits
    for cell in cells:
        family = layout.family_of[cell]
        count = 0
        for member in layout.member[layout.member_start[family] : layout.member_start[family + 1]]:
            place = graph.place_of[at(member)]
            if place >= 0:
                for other in graph.around[:count]:
                    graph.neighbours[at(place * width + (other >> 6))] |= _bit(other)
                    graph.neighbours[at(other * width + (place >> 6))] |= _bit(place)
                graph.around[count] = place
                count += 1


@part
def _score(graph: Graph, width: int, place: int) -> float:
    """The cost of eliminating a variable next, by the rule of the present attempt."""
    count = _list_neighbours(graph, width, place, graph.scored, 64)
    bits = graph.bits[place]
    for other in graph.scored[:count]:
        bits += graph.bits[at(other)]
    if bits > _HOPELESS_BITS:
        return 1e9 * bits  # type: ignore[no-any-return]
    attempt = graph.attempt[0]
    new_pairs = 0.0
    for index, one in enumerate(graph.scored[:count]):
        for other in graph.scored[:index]:
            if not graph.neighbours[at(one * width + (other >> 6))] & _bit(other):
                new_pairs += graph.states[at(one)] * graph.states[at(other)] if attempt & 1 else 1.0
    if attempt == 0:
        return (new_pairs + 0.01) * bits  # type: ignore[no-any-return]
    noise = (mixed(mixed(np.uint64(attempt), np.uint64(place)), np.uint64(attempt)) >> np.uint64(40)) / 2**24
    # Odd attempts weigh each new pair by its states, and even ones go by the clique's size.
    score = new_pairs + 0.01 * bits if attempt & 1 else 2**bits * (new_pairs > 0) + 0.01 * bits
    return score * (1 + noise * (attempt > 2))  # type: ignore[no-any-return]


@part
def _list_neighbours(graph: Graph, width: int, place: int, listed: Ints, most: int) -> int:
    count = 0
    for word in range(width):
        rest = graph.neighbours[at(place * width + word)]
        while rest and count < most:
            listed[at(count)] = word * 64 + np.int64(trailing_zeros(rest))
            rest &= rest - _ONE
            count += 1
    return count


@part
def _bit(place: Any) -> np.uint64:
    return _ONE << np.uint64(place & 63)


@part
def _clear(graph: Graph, width: int, place: Any, other: Any) -> None:
    graph.neighbours[at(place * width + (other >> 6))] &= ~_bit(other)


@part
def _set_score(graph: Graph, size: int, place: Any, score: float) -> None:
    node = size + place
    graph.scores[at(node)] = score
    while node > 1:
        node >>= 1
        graph.scores[at(node)] = min(graph.scores[at(2 * node)], graph.scores[at(2 * node + 1)])


@part
def _find_least(graph: Graph, size: int) -> int:
    node = 1
    while node < size:
        node = 2 * node + (graph.scores[at(2 * node + 1)] < graph.scores[at(2 * node)])
    return node - size
