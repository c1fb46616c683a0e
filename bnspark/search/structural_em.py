"""From cases to a graph: one search where they are complete, and structural EM (Friedman, 1998) where they are not.

Each round draws the missing values from the last graph's posterior, searches the completed cases, and fits the graph
that it finds by EM. The best round's graph then climbs on the score of the observed values.
"""

import logging
from contextlib import closing
from dataclasses import replace
from math import prod

import numpy as np

from bnspark.errors import InputError
from bnspark.graph.equivalence import edits
from bnspark.network import Network
from bnspark.search.climbing import Climber
from bnspark.search.counting import FamilyCounter
from bnspark.search.knowledge import count_cells, find_cell_limit, refuse_large_families
from bnspark.search.learner import Found, GraphSearch
from bnspark.search.refits import Fitted
from bnspark.search.trees import find_tree
from bnspark.wording import flag, quoted

log = logging.getLogger(__name__)


_MOST_ROUNDS = 12
_FEWEST_STATES_OF_AN_ID = 20


def learn_graph(search: GraphSearch, start: Network | None) -> Found:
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
        climber = Climber(search, counter.cases)
        first = climber.fit(start if start and _is_small(start) else _find_first_tree(search, counter), counter)
    with closing(climber):
        rounds = [_run_round(search, climber, start, first, 1)]
        while len(rounds) < _MOST_ROUNDS and not _has_recurred(search, rounds):
            last = rounds[-1]
            rounds.append(_run_round(search, climber, search.make_graph(last.parents), last, len(rounds) + 1))
        best = max(rounds, key=lambda fitted: fitted.score)
        return climber.describe(climber.climb(best), len(rounds))


def _is_small(graph: Network) -> bool:
    limit = find_cell_limit(len(variable.states) for variable in graph)
    return all(prod(graph.axes(variable)) <= limit for variable in graph)


def _find_first_tree(search: GraphSearch, counter: FamilyCounter) -> Network:
    """Start from a tree. Values drawn without arcs would lead to a dense graph, whose arcs only make up for them."""
    states = counter.states.tolist()
    limit = find_cell_limit(states)
    parents = find_tree(search.make_scorer(counter, "bic"), None)
    for child, bits in enumerate(parents):
        if count_cells(states, child, bits) > limit:
            parents[child] = 0
    return search.make_graph(parents)


def _run_round(search: GraphSearch, climber: Climber, start: Network | None, last: Fitted, number: int) -> Fitted:
    """Find a graph, and drop the arcs that the observed values do not support."""
    with closing(search.complete_cases(climber.make_model(last), number)) as counter:
        fitted = climber.fit(search.find_graph(counter, start, number), counter)
    fitted = climber.prune(fitted)
    arcs = sum(parents.bit_count() for parents in fitted.parents)
    log.info("Round %d: %d arcs, score %s.", number, arcs, f"{fitted.score:,.1f}")
    return fitted


def _has_recurred(search: GraphSearch, rounds: list[Fitted]) -> bool:
    """Whether the last graph is equivalent to an earlier one."""
    *earlier, last = (search.make_graph(fitted.parents) for fitted in rounds)
    return any(not any(edits(last, graph).values()) for graph in earlier)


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
