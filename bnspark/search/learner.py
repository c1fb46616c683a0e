"""From cases to a graph: one search where they are complete, structural EM where they are not, and the bootstrap."""

import logging
from collections import Counter as Tally
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from bnspark.analysis.equivalence import edits
from bnspark.cases.encode import Reading
from bnspark.engine import Engine
from bnspark.errors import InputError, quoted
from bnspark.learning.evidence import Evidence
from bnspark.learning.fitting import Fit
from bnspark.network import Arc, Network
from bnspark.search.counting import SAMPLE_CASES, Completion, Counter
from bnspark.search.knowledge import Knowledge, cells, most_cells, refuse_large_families
from bnspark.search.orders import search
from bnspark.search.parents import Chooser
from bnspark.search.pruning import unsupported
from bnspark.search.scores import Kind, Scorer, members
from bnspark.search.trees import tree

log = logging.getLogger(__name__)

Method = Literal["order", "tree", "tan"]

_MOST_ROUNDS = 12
_KICKS_A_VARIABLE, _FEWEST_KICKS = 2, 40
_KICKED_CELLS = 300_000_000  # Kicks on all the cases, times their cells.
_FEWEST_STATES_OF_AN_ID = 20


class Found(NamedTuple):
    graph: Network
    score: float
    strengths: dict[Arc, float]  # what the score loses without the arc
    rounds: int
    model: Network  # that missing values were last drawn from


@dataclass(frozen=True)
class Learner:
    engine: Engine
    reading: Reading
    variables: Network  # without arcs
    knowledge: Knowledge
    fit: Callable[[Network], tuple[Fit, Evidence]]  # by EM
    method: Method
    target: int | None
    kind: Kind
    ess: float
    restarts: int | None
    seed: int

    def learn(self, start: Network | None) -> Found:
        """Each round draws the missing values from the last graph's posterior, and searches the completed cases."""
        refuse_large_families(self.variables, self.knowledge.required, "Require fewer arcs.")
        uniform = [replace(each, table=np.full((1, len(each.states)), 1 / len(each.states))) for each in self.variables]
        counter = self._counter(model := self.variables.with_variables(uniform), 0)
        _refuse_identifiers(model, counter)
        if counter.cases < 2 and self.reading.frequency_weight:
            raise InputError(
                f"the frequency weights add up to {counter.cases:.3g}, which is too few cases to learn a graph from. "
                "Multiply shares by the number of cases, or pass survey weights as --sampling-weight."
            )
        if (counter.findings.missing <= counter.findings.empty_cases).all():
            return self.scored(self._search(counter, start, 0), counter, model, 1)
        # Values drawn without any arcs would make a dense first graph, of arcs that only make up for them.
        states, parents = counter.states.tolist(), tree(self._scorer(counter, "bic"), None)
        first = self._graph(
            [bits * (cells(states, child, bits) <= most_cells(states)) for child, bits in enumerate(parents)]
        )
        graph, model, tried = start, self.fit(start or first)[0].network, list[Found]()
        for number in range(1, _MOST_ROUNDS + 1):
            counter = self._counter(model, number)
            tried.append(found := self._judged(self._search(counter, graph, number), counter, model, number))
            graph, model = found.graph, found.model
            log.info("Round %d: %d arcs, score %s.", number, len(found.strengths), f"{tried[-1].score:,.1f}")
            if any(not any(edits(graph, each.graph).values()) for each in tried[:-1]):
                break
        return max(tried, key=lambda each: each.score)._replace(rounds=len(tried))

    def bootstrap(self, found: Found, resamples: int) -> tuple[Found, dict[Arc, float]]:
        """The graph of the pairs joined in most resamples, and the share of them that has each arc."""
        arcs: Tally[Arc] = Tally()
        for number in range(resamples):
            log.info("Resample %d of %d.", number + 1, resamples)
            counter = self._counter(found.model, number, is_resampled=True)
            order = np.random.default_rng([self.seed, number]).permutation(len(self.variables)).tolist()
            graph = self._search(counter, Network(tuple(self.variables.variables[at] for at in order)), number)
            arcs.update((parent, each.name) for each in graph for parent in each.parents)
        shares = {arc: count / resamples for arc, count in arcs.items()}
        averaged = self._graph(_averaged(shares, self.variables, self.knowledge))
        counter = self._counter(found.model, 0)
        scored = self.scored(averaged, counter, found.model, found.rounds)
        shift = scored.score - self.scored(found.graph, counter, found.model, 0).score
        return scored._replace(score=found.score + shift), shares

    def scored(self, graph: Network, counter: Counter, model: Network, rounds: int, kind: Kind | None = None) -> Found:
        families = [(at, sum(1 << graph.index[name] for name in each.parents)) for at, each in enumerate(graph)]
        scores = list(self._scorer(counter, kind or self.kind).score(families))
        strengths = {
            (graph.names[parent], child): each.score - without
            for child, each in zip(graph.names, scores, strict=True)
            for parent, without in each.removed.items()
        }
        return Found(graph, sum(each.score for each in scores), strengths, rounds, model)

    def _judged(self, graph: Network, counter: Counter, model: Network, number: int) -> Found:
        """The graph without the arcs that the observed values do not support, and its score on those values.

        The score's penalty, or its prior, is taken to be what it is on the completed cases.
        """
        while True:
            found, plain = (self.scored(graph, counter, model, number, kind) for kind in (self.kind, "loglik"))
            fitted, evidence = self.fit(graph)
            if fitted.log_likelihood is None:
                return found._replace(model=fitted.network)
            index, required = self.variables.index, self.knowledge.required
            free = (arc for arc in found.strengths if not required[index[arc[1]]] >> index[arc[0]] & 1)
            costs = {arc: plain.strengths[arc] - found.strengths[arc] for arc in free if self.method == "order"}
            if not (dropped := unsupported(fitted, evidence, plain.strengths, costs)):
                return found._replace(score=found.score - plain.score + fitted.log_likelihood, model=fitted.network)
            kept = (replace(v, parents=tuple(p for p in v.parents if (p, v.name) not in dropped)) for v in graph)
            graph, counter = graph.with_variables(kept), self._counter(model := fitted.network, number)

    def _counter(self, model: Network, number: int, is_resampled: bool = False) -> Counter:
        completion = Completion(Network(model.variables), [self.seed, number, is_resampled], is_resampled)
        return Counter(self.engine, self.reading, completion)

    def _scorer(self, counter: Counter, kind: Kind) -> Scorer:
        return Scorer(counter.count, counter.states, counter.cases, kind, self.ess)

    def _search(self, counter: Counter, start: Network | None, number: int) -> Network:
        if self.method != "order":
            parents = tree(self._scorer(counter, "loglik"), self.target)
            refuse_large_families(self.variables, parents, "Exclude a variable with many states, or bin it.")
            return self._graph(parents)
        order = [self.variables.index[name] for name in (start or self.variables).parents_first()]
        random, reach = np.random.default_rng([self.seed, number]), None
        kicks = max(_FEWEST_KICKS, _KICKS_A_VARIABLE * len(order)) if self.restarts is None else self.restarts
        chooser = Chooser(self._scorer(counter, self.kind), self.knowledge)
        if counter.has_sample and not chooser.is_exact:
            # The wrong turns are taken on a few cases, and all of them only mend the order found.
            scorer = Scorer(partial(counter.count, in_sample=True), counter.states, SAMPLE_CASES, self.kind, self.ess)
            order = search(Chooser(scorer, self.knowledge), order, kicks, random).variables
            if (affordable := int(_KICKED_CELLS / (counter.cases * len(order)))) < kicks:
                kicks, reach = affordable if self.restarts is None else kicks, 1
        return self._graph(search(chooser, order, kicks, random, reach).parents)

    def _graph(self, parents: Sequence[int]) -> Network:
        names = (tuple(self.variables.names[place] for place in members(bits)) for bits in parents)
        return Network(tuple(replace(each, parents=own) for each, own in zip(self.variables, names, strict=True)))


def _averaged(shares: dict[Arc, float], variables: Network, knowledge: Knowledge) -> list[int]:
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


def _refuse_identifiers(network: Network, counter: Counter) -> None:
    for variable, missing in zip(network, counter.findings.missing, strict=True):
        if len(variable.states) >= max(_FEWEST_STATES_OF_AN_ID, (counter.findings.cases - missing) / 2):
            raise InputError(
                f"{quoted(variable.name)} has {len(variable.states):,} values in {counter.findings.cases:,.0f} cases, "
                f"like an identifier. Pass --exclude {variable.name}, or cut its numbers with --bins {variable.name}=K."
            )
