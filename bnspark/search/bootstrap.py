"""How sure each arc is: the share of resamples in which it is found (Friedman, Goldszmidt and Wyner, 1999)."""

import logging
from collections import Counter
from contextlib import closing
from dataclasses import replace

import numpy as np

from bnspark.network import Arc, Network
from bnspark.search.climbing import Climber
from bnspark.search.knowledge import Knowledge, count_cells, find_cell_limit
from bnspark.search.learner import Found, GraphSearch

log = logging.getLogger(__name__)


def bootstrap(search: GraphSearch, found: Found, resamples: int) -> tuple[Found, dict[Arc, float]]:
    """The graph of the pairs joined in most resamples, and the share of them that has each arc."""
    variables = search.variables
    times_found: Counter[Arc] = Counter()
    for number in range(resamples):
        log.info("Resample %d of %d.", number + 1, resamples)
        order = np.random.default_rng([search.seed, number]).permutation(len(variables)).tolist()
        shuffled = Network(tuple(variables.variables[place] for place in order))
        graph = _search_resample(replace(search, resample=[search.seed, number, True]), found, shuffled, number)
        times_found.update((parent, child.name) for child in graph for parent in child.parents)
    shares = {arc: count / resamples for arc, count in times_found.items()}
    averaged = search.make_graph(_average(shares, variables, search.knowledge))
    with closing(search.complete_cases(found.model, 0)) as counter:
        if not found.has_gaps:
            return Found(averaged, *search.score(averaged, counter), found.model), shares
        with closing(Climber(search, counter.cases)) as climber:
            return climber.describe(climber.refine(climber.fit(averaged, counter)), found.rounds), shares


def _search_resample(search: GraphSearch, found: Found, start: Network, number: int) -> Network:
    """Drawn values only propose a graph. The resample's observed values then decide on each arc."""
    with closing(search.complete_cases(found.model, number)) as counter:
        graph = search.find_graph(counter, start, number)
        if not found.has_gaps:
            return graph
        with closing(Climber(search, counter.cases)) as climber:
            pruned = climber.prune(climber.fit(graph, counter))
            return search.make_graph(climber.climb(pruned, tries_every_arc=False).parents)


def _average(shares: dict[Arc, float], variables: Network, knowledge: Knowledge) -> list[int]:
    """Each variable's parents, as bits, in the graph of the pairs that are joined in over half of the resamples.

    Required arcs are added first, then the pairs from the most often joined. A pair gets its commoner direction, unless
    that would make a cycle or break a limit.
    """
    index = variables.index
    states = [len(variable.states) for variable in variables]
    parents = [0] * len(index)
    ancestors = [1 << place for place in range(len(index))]  # A variable counts as its own ancestor.

    def add_directions(arc: Arc) -> float:
        return shares[arc] + shares.get(arc[::-1], 0)

    def rank(arc: Arc) -> tuple[object, ...]:
        is_required = knowledge.requires(index[arc[0]], index[arc[1]])
        return not is_required, -add_directions(arc), -shares[arc], arc

    common_arcs = [arc for arc in shares if add_directions(arc) > 0.5]
    for arc in sorted(common_arcs, key=rank):
        parent, child = index[arc[0]], index[arc[1]]
        has_room = parents[child].bit_count() < knowledge.most_parents
        is_small = count_cells(states, child, parents[child] | 1 << parent) <= find_cell_limit(states)
        makes_cycle = ancestors[parent] >> child & 1
        if has_room and is_small and not makes_cycle:
            parents[child] |= 1 << parent
            ancestors = [bits | ancestors[parent] if bits >> child & 1 else bits for bits in ancestors]
    return parents
