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
from bnspark.search.knowledge import count_cells, find_cell_limit, refuse_large_families
from bnspark.search.learner import Found, GraphSearch, Scored
from bnspark.search.pruning import find_unsupported
from bnspark.search.trees import find_tree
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
        is_complete = (counter.summary.missing <= counter.summary.empty_cases).all()  # Empty cases are left out.
        if is_complete:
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
    """Start from a tree. Values drawn without arcs would lead to a dense graph, whose arcs only make up for them."""
    states = counter.states.tolist()
    limit = find_cell_limit(states)
    parents = find_tree(search.make_scorer(counter, "bic"), None)
    for child, bits in enumerate(parents):
        if count_cells(states, child, bits) > limit:
            parents[child] = 0
    return search.make_graph(parents)


def _run_round(search: GraphSearch, fit: FitGraph, start: Network | None, model: Network, number: int) -> Found:
    """Find a graph, drop the arcs that the observed values do not support, and score it on those values.

    score = log-likelihood of the observed values + (score - log-likelihood) on the completed cases
    """
    graph = None
    while True:
        with closing(search.complete_cases(model, number)) as counter:
            graph = graph or search.find_graph(counter, start, number)
            scored = search.score(graph, counter)
            likelihood = search.score(graph, counter, "loglik")
        fitted, data = fit(graph)
        model = fitted.network
        with closing(data):
            if fitted.log_likelihood is None:
                score = scored.score
                break
            dropped = find_unsupported(fitted, data, likelihood.strengths, _find_costs(search, scored, likelihood))
        if not dropped:
            score = scored.score - likelihood.score + fitted.log_likelihood
            break
        graph = _remove_arcs(graph, dropped)
    log.info("Round %d: %d arcs, score %s.", number, len(scored.strengths), f"{score:,.1f}")
    return Found(graph, score, scored.strengths, model)


def _find_costs(search: GraphSearch, scored: Scored, likelihood: Scored) -> dict[Arc, float]:
    """The penalty of each arc that may be dropped."""
    if search.method != "order":
        return {}
    index = search.variables.index
    free = [arc for arc in scored.strengths if not search.knowledge.requires(index[arc[0]], index[arc[1]])]
    return {arc: likelihood.strengths[arc] - scored.strengths[arc] for arc in free}


def _remove_arcs(graph: Network, arcs: set[Arc]) -> Network:
    return graph.with_variables(
        replace(child, parents=tuple(parent for parent in child.parents if (parent, child.name) not in arcs))
        for child in graph
    )


def _has_recurred(rounds: list[Found]) -> bool:
    """Whether the last graph is equivalent to an earlier one."""
    differences = (edits(rounds[-1].graph, earlier.graph) for earlier in rounds[:-1])
    return any(not any(arcs_by_kind.values()) for arcs_by_kind in differences)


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
