"""Search for a graph on cases that are complete, or have been completed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from bnspark.cases.encode import Encoding
from bnspark.engine import Engine
from bnspark.network import Arc, Network
from bnspark.search.counting import SAMPLE_CASES, Completion, FamilyCounter, Resample
from bnspark.search.knowledge import Knowledge, refuse_large_families
from bnspark.search.orders import search_orders
from bnspark.search.parents import Chooser
from bnspark.search.scores import Kind, Scorer, members
from bnspark.search.trees import find_tree

Method = Literal["order", "tree", "tan"]

_KICKS_A_VARIABLE = 2
_FEWEST_KICKS = 40
_KICKED_CELLS = 300_000_000  # The budget for kicks on all the cases, as kicks x cases x variables.


class Scored(NamedTuple):
    score: float
    strengths: dict[Arc, float]  # what the score loses without the arc


class Found(NamedTuple):
    graph: Network
    score: float
    strengths: dict[Arc, float]
    model: Network  # the network whose posterior missing values are drawn from
    rounds: int = 1
    has_gaps: bool = False  # whether any value is missing


@dataclass(frozen=True)
class GraphSearch:
    engine: Engine
    encoding: Encoding
    variables: Network  # without arcs
    knowledge: Knowledge
    method: Method
    target: int | None
    kind: Kind
    ess: float
    kicks: int | None  # None leaves it to the data
    seed: int
    resample: Resample | None = None

    def complete_cases(self, model: Network, number: int, draws: int = 1) -> FamilyCounter:
        """Read the cases, drawing their missing values from the model's posterior. Each number has its own draws."""
        completion = Completion(
            Network(model.variables), [self.seed, number, self.resample is not None], self.resample, draws
        )
        return FamilyCounter(self.engine, self.encoding, completion)

    def find_graph(self, counter: FamilyCounter, start: Network | None, number: int) -> Network:
        if self.method != "order":
            parents = find_tree(self.make_scorer(counter, "loglik"), self.target)
            refuse_large_families(self.variables, parents, "Exclude a variable with many states, or bin it.")
            return self.make_graph(parents)
        order = [self.variables.index[name] for name in (start or self.variables).parents_first()]
        random = np.random.default_rng([self.seed, number])
        kicks = max(_FEWEST_KICKS, _KICKS_A_VARIABLE * len(order)) if self.kicks is None else self.kicks
        reach = None
        chooser = Chooser(self.make_scorer(counter, self.kind), self.knowledge)
        if counter.has_sample and not chooser.is_exact:
            # Explore on a sample of the cases, which is cheap. The search on all cases starts from the order found.
            scorer = Scorer(partial(counter.count, in_sample=True), counter.states, SAMPLE_CASES, self.kind, self.ess)
            order = search_orders(Chooser(scorer, self.knowledge), order, kicks, random).variables
            affordable = int(_KICKED_CELLS / (counter.cases * len(order)))
            if affordable < kicks:
                reach = 1
                kicks = affordable if self.kicks is None else kicks
        return self.make_graph(search_orders(chooser, order, kicks, random, reach).parents)

    def score(self, graph: Network, counter: FamilyCounter) -> Scored:
        """Score a graph and each of its arcs."""
        parent_bits = (sum(1 << graph.index[name] for name in child.parents) for child in graph)
        families = list(self.make_scorer(counter, self.kind).score(list(enumerate(parent_bits))))
        strengths = {
            (graph.names[parent], child): family.score - without
            for child, family in zip(graph.names, families, strict=True)
            for parent, without in family.removed.items()
        }
        return Scored(sum(family.score for family in families), strengths)

    def make_scorer(self, counter: FamilyCounter, kind: Kind) -> Scorer:
        return Scorer(counter.count, counter.states, counter.cases, kind, self.ess)

    def make_graph(self, parent_bits: Sequence[int]) -> Network:
        parents = (tuple(self.variables.names[place] for place in members(bits)) for bits in parent_bits)
        return Network(
            tuple(replace(child, parents=names) for child, names in zip(self.variables, parents, strict=True))
        )
