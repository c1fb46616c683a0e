"""Small networks on which a sampler can be made to work hard, and cases that lack a block of variables."""

import numpy as np
import pyarrow as pa

import bnspark
from bnspark.network import Network, Variable

# Each variable, and its parents.
CHAIN = {"A": "", "B": "A", "Y": "B"}
LONG_CHAIN = {"A": "", "B": "A", "C": "B", "D": "C", "Y": "D", "Z": "A"}
DIAMOND = {"A": "", "B": "A", "C": "A", "D": "BC", "Y": "D", "Z": "B"}
TWO_CLASSES = {"H": "", "G": "H", "A": "H", "B": "H", "C": "H", "D": "G", "E": "G", "F": "G"}


def built(graph, states, table, seed=0):
    random, names = np.random.default_rng(seed), tuple(map(str, range(states)))
    return Network(tuple(Variable(x, names, tuple(of), table(random, states, len(of))) for x, of in graph.items()))


def at_random(random, states, parents):
    return random.dirichlet([1] * states, states**parents)


def nearly_a_sum(noise):
    """A child is the sum of its parents, round and round, except for some noise. With one parent it is a copy."""

    def table(random, states, parents):
        if not parents:
            return random.dirichlet([5] * states, 1)
        sums = np.indices([states] * parents).sum(axis=0).ravel() % states
        return (1 - noise) * np.eye(states)[sums] + noise / states

    return table


def block_missing(truth, rows, names, rate, seed=0):
    cases = bnspark.sample(truth, rows, seed=seed)
    kept = pa.array(np.arange(rows), mask=np.random.default_rng([seed, 99]).random(rows) < rate)
    return pa.table({name: cases[name].take(kept) if name in names else cases[name] for name in truth.names})
