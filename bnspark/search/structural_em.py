"""From cases to a graph: one search where they are complete, and structural EM (Friedman, 1998) where they are not.

Each round draws the missing values from the last graph's posterior, searches the completed cases, and fits the graph
that it finds by EM.
"""

import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import numpy as np

from bnspark.errors import InputError
from bnspark.graph.equivalence import edits
from bnspark.network import Arc, Network
from bnspark.search.counting import FamilyCounter
from bnspark.search.knowledge import cells, most_cells, refuse_large_families
from bnspark.search.learner import Found, GraphSearch, Scored
from bnspark.search.pruning import unsupported
from bnspark.search.trees import tree
from bnspark.training.data import TrainingData
from bnspark.training.fitting import Fit
from bnspark.wording import flag, quoted

log = logging.getLogger(__name__)

FitGraph = Callable[[Network], tuple[Fit, TrainingData]]

_MOST_ROUNDS = 12
_FEWEST_STATES_OF_AN_ID = 20


def learn_graph(search: GraphSearch, fit: FitGraph, start: Network | None) -> Found:
    variables = search.variables
    refuse_large_families(variables, search.knowledge.required, "Require fewer arcs.")
    uniform = variables.with_variables(
        replace(variable, table=np.full((1, len(variable.states)), 1 / len(variable.states))) for variable in variables
    )
    with closing(search.complete_cases(uniform, 0)) as counter:
        _check_cases(search, counter)
        if (counter.summary.missing <= counter.summary.empty_cases).all():
            graph = search.find_graph(counter, start, 0)
            return Found(graph, *search.score(graph, counter), uniform)
        first = start or _find_first_tree(search, counter)
    fitted, data = fit(first)
    data.close()
    rounds = [_run_round(search, fit, start, fitted.network, 1)]
    while len(rounds) < _MOST_ROUNDS and not _has_recurred(rounds):
        rounds.append(_run_round(search, fit, rounds[-1].graph, rounds[-1].model, len(rounds) + 1))
    return max(rounds, key=lambda found: found.score)._replace(rounds=len(rounds))


def _find_first_tree(search: GraphSearch, counter: FamilyCounter) -> Network:
    """Values drawn without any arcs would make a dense first graph, of arcs that only make up for them."""
    states = counter.states.tolist()
    parents = enumerate(tree(search.make_scorer(counter, "bic"), None))
    return search.make_graph(
        [bits if cells(states, child, bits) <= most_cells(states) else 0 for child, bits in parents]
    )


def _run_round(search: GraphSearch, fit: FitGraph, start: Network | None, model: Network, number: int) -> Found:
    """The graph found, without the arcs that the observed values do not support; and its score on those values.

    The score's penalty, or its prior, is taken to be what it is on the completed cases.
    """
    graph = None
    while True:
        with closing(search.complete_cases(model, number)) as counter:
            graph = graph or search.find_graph(counter, start, number)
            scored = search.score(graph, counter)
            plain = search.score(graph, counter, "loglik")
        fitted, data = fit(graph)
        model = fitted.network
        with closing(data):
            if fitted.log_likelihood is None:
                score = scored.score
                break
            dropped = unsupported(fitted, data, plain.strengths, _find_costs(search, scored, plain))
        if not dropped:
            score = scored.score - plain.score + fitted.log_likelihood
            break
        graph = _without_arcs(graph, dropped)
    log.info("Round %d: %d arcs, score %s.", number, len(scored.strengths), f"{score:,.1f}")
    return Found(graph, score, scored.strengths, model)


def _find_costs(search: GraphSearch, scored: Scored, plain: Scored) -> dict[Arc, float]:
    """The penalty of each arc that may be dropped."""
    if search.method != "order":
        return {}
    index, required = search.variables.index, search.knowledge.required
    free = [(parent, child) for parent, child in scored.strengths if not required[index[child]] >> index[parent] & 1]
    return {arc: plain.strengths[arc] - scored.strengths[arc] for arc in free}


def _without_arcs(graph: Network, arcs: set[Arc]) -> Network:
    return graph.with_variables(
        replace(child, parents=tuple(parent for parent in child.parents if (parent, child.name) not in arcs))
        for child in graph
    )


def _has_recurred(rounds: list[Found]) -> bool:
    """Whether the last graph is equivalent to an earlier one."""
    return any(not any(edits(rounds[-1].graph, earlier.graph).values()) for earlier in rounds[:-1])


def _check_cases(search: GraphSearch, counter: FamilyCounter) -> None:
    summary = counter.summary
    for variable, missing in zip(search.variables, summary.missing, strict=True):
        name = variable.name
        if len(variable.states) >= max(_FEWEST_STATES_OF_AN_ID, (summary.cases - missing) / 2):
            raise InputError(
                f"{quoted(name)} has {len(variable.states):,} values in {summary.cases:,.0f} cases, like an "
                f"identifier. Pass {flag('exclude', name)}, or cut its numbers with {flag('bins', f'{name}=K')}."
            )
    if counter.cases < 2 and search.encoding.weighting.frequency:
        raise InputError(
            f"the frequency weights add up to {counter.cases:.3g}, which is too few cases to learn a graph from. "
            "Multiply shares by the number of cases, or pass survey weights as --sampling-weight."
        )
