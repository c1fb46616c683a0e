"""How sure each arc is: the share of resamples in which it is found (Friedman, Goldszmidt and Wyner, 1999)."""

import logging
from collections import Counter
from contextlib import closing

import numpy as np

from bnspark.network import Arc, Network
from bnspark.search.knowledge import Knowledge, cells, most_cells
from bnspark.search.learner import Found, GraphSearch

log = logging.getLogger(__name__)


def bootstrap(search: GraphSearch, found: Found, resamples: int) -> tuple[Found, dict[Arc, float]]:
    """The graph of the pairs joined in most resamples, and the share of them that has each arc."""
    variables = search.variables
    arcs: Counter[Arc] = Counter()
    for number in range(resamples):
        log.info("Resample %d of %d.", number + 1, resamples)
        order = np.random.default_rng([search.seed, number]).permutation(len(variables)).tolist()
        shuffled = Network(tuple(variables.variables[place] for place in order))
        with closing(search.complete_cases(found.model, number, is_resampled=True)) as counter:
            graph = search.find_graph(counter, shuffled, number)
        arcs.update((parent, child.name) for child in graph for parent in child.parents)
    shares = {arc: count / resamples for arc, count in arcs.items()}
    averaged = search.make_graph(_average(shares, variables, search.knowledge))
    with closing(search.complete_cases(found.model, 0)) as counter:
        score, strengths = search.score(averaged, counter)
        gain = score - search.score(found.graph, counter).score
    return found._replace(graph=averaged, score=found.score + gain, strengths=strengths), shares


def _average(shares: dict[Arc, float], variables: Network, knowledge: Knowledge) -> list[int]:
    """Pairs come in from the surest, each in its commoner direction that makes no cycle and breaks no limit."""
    index, states = variables.index, [len(each.states) for each in variables]
    parents = [0] * len(index)
    ancestors = [1 << place for place in range(len(index))]  # Each with itself.

    def joined(arc: Arc) -> float:
        return shares[arc] + shares.get(arc[::-1], 0)

    def urgency(arc: Arc) -> tuple[object, ...]:
        return not knowledge.required[index[arc[1]]] >> index[arc[0]] & 1, -joined(arc), -shares[arc], arc

    for arc in sorted((arc for arc in shares if joined(arc) > 0.5), key=urgency):
        parent, child = index[arc[0]], index[arc[1]]
        has_room = parents[child].bit_count() < knowledge.most_parents
        is_small = cells(states, child, parents[child] | 1 << parent) <= most_cells(states)
        if has_room and is_small and not ancestors[parent] >> child & 1:
            parents[child] |= 1 << parent
            ancestors = [each | ancestors[parent] if each >> child & 1 else each for each in ancestors]
    return parents
