"""How far an answer may be off: its interval from draws of the tables, and its range among tables that fit as well."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress

import numpy as np

from bnspark.arrays import Flags, Floats
from bnspark.conditionals.geometry import TableRows
from bnspark.graph.ancestry import find_ancestors
from bnspark.lowering.lower import lower_tables
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.prediction.queries import Given, ImpossibleError, Posteriors, find_query_engine
from bnspark.results import Answer
from bnspark.uncertainty.intervals import find_beta_interval, make_proper
from bnspark.uncertainty.learned_priors import count_prior_draws, draw_prior_errors, recall_seen_shares

AnswerOf = Callable[[Floats], Floats]  # from cells to the probabilities asked for

_STEP = 1e-5  # A draw goes only this share of its way: at full length it would leave a curved ridge.

# The fewest and the most draws for tables that were counted from whole families, and the budget that decides.
_DRAWS = (40, 1_000)
_DRAWN_CELLS = 20_000_000
_LEAST_SHAPE = 1e-6  # A cell with less has too little probability to move an answer.


def find_uncertainty(network: Network, given: Given, posterior: Posteriors, seed: int) -> Answer:
    """The `interval` and the `range` of each probability, where the network has what they need."""
    has_intervals = any(variable.lower is not None for variable in network)
    if has_intervals and network.wide:  # The model does not hold how the errors of their parameters go together.
        has_intervals = find_ancestors(network, [*posterior, *given]).isdisjoint(network.wide)
    if not has_intervals and all(variable.alternatives is None for variable in network):
        return {}
    engine = find_query_engine(network)

    def answer(cells: Floats) -> Floats:
        return _flatten(engine.with_tables(cells).posteriors(list(posterior), given)[0])

    uncertainty: Answer = {}
    answers = [_flatten(posterior)]
    rows = TableRows(network)
    for cells in rows.join_sets([variable.alternatives for variable in network], lower_tables(network)):
        with suppress(ImpossibleError):  # Such tables have no say in the answer.
            answers.append(answer(cells))
        uncertainty["range"] = _find_extremes(posterior, answers)
    if has_intervals:
        ends = _find_interval(network, [*posterior, *given], answer, seed)
        uncertainty["interval"] = _find_extremes(posterior, [*answers, *ends])
    return uncertainty


def _find_interval(network: Network, asked: Collection[str], answer: AnswerOf, seed: int) -> Floats:
    """The 95% interval of each probability f of the answer, as [lower or upper, probability].

    The variance comes from the delta method. With draws d of the error in the tables' logs, and a small step h:

        variance = the mean over d of ((f(tables x exp(h d)) - f(tables)) / h)^2

    The interval is that of the beta distribution with mean f and f (1 - f) / variance cases, as for a table's entry.
    """
    rows = TableRows(network)
    cells = lower_tables(network)
    lower = rows.join(variable.lower for variable in network)
    counts = rows.join(variable.counts for variable in network)
    virtual = rows.join(variable.prior for variable in network)
    varies = rows.join(variable.upper for variable in network) > lower
    proper = make_proper(rows, virtual, counts, varies)
    counted = np.where(varies, rows.normalise(counts + proper), cells)
    centre = rows.join((variable.centre for variable in network), counted)
    stored = rows.join_sets([variable.deviations for variable in network], np.zeros_like(cells))
    is_counted = varies & rows.spread_flags([variable.deviations is None for variable in network])

    def count_cases(tables: Floats, deviations: Iterable[Floats]) -> Floats:
        """How many cases each probability of the answer would be worth, if these were all its errors."""
        shares = answer(tables)
        moves = [answer(rows.normalise(tables * np.exp(_STEP * logs))) - shares for logs in deviations]
        variance = np.square(moves).sum(axis=0) / _STEP**2 / max(1, len(moves))
        return np.where(variance > 1e-19 * shares, shares * (1 - shares) / variance.clip(1e-300), np.inf)

    of_counted = count_cases(centre, _draw_logs(counts + proper, is_counted, seed))
    if (proper != virtual)[is_counted].any():  # Over many rows, the cases that make the prior proper would add up.
        of_counted = np.minimum(of_counted, count_cases(cells, _draw_logs(counts + virtual, is_counted, seed)) + 1)
    of_priors = count_cases(cells, _draw_prior_logs(network, rows, asked, seed))
    inverse = (1 / np.array([of_counted, count_cases(centre, stored), of_priors]).clip(1e-300)).sum(axis=0)
    estimate = answer(cells)
    ends = np.where(inverse > 0, find_beta_interval(estimate, answer(centre), 1 / inverse.clip(1e-300)), estimate)
    with suppress(ImpossibleError):  # The answer may be certain if the empty cells are zero.
        is_sure = (lower > 0) | (counts >= 1) | (rows.totals(lower) == 0)
        without_empty_cells = answer(rows.normalise(centre * is_sure))
        ends[0, without_empty_cells == 0] = 0
        ends[1, without_empty_cells > 1 - 1e-15] = 1
    return ends


def _draw_logs(shapes: Floats, is_counted: Flags, seed: int) -> Iterator[Floats]:
    """Errors in the logs of counted tables, whose rows have Dirichlet posteriors.

    Such a row is a row of gamma variables, normalised, and one of shape a has a relative error of 1 / sqrt(a). The
    delta method needs only the variance, so random signs serve as the draws.
    """
    random = np.random.default_rng(seed)
    scales = np.where(is_counted & (shapes > _LEAST_SHAPE), 1 / np.sqrt(shapes.clip(_LEAST_SHAPE)), 0)
    for _ in range(np.clip(_DRAWN_CELLS // len(shapes), *_DRAWS) if scales.any() else 0):
        yield scales * random.choice([-1, 1], len(shapes))


def _draw_prior_logs(network: Network, rows: TableRows, asked: Collection[str], seed: int) -> Floats:
    """Likewise from the error of learned priors. Only the ancestors of the variables asked about can matter."""
    relevant = find_ancestors(network, asked).intersection(Settings.of(network).learned_priors)
    seen = recall_seen_shares(network)
    random = np.random.default_rng([seed, 3])
    count = count_prior_draws(len(rows.uniform))
    errors = [draw_prior_errors(network, own, seen, count, random) if own.name in relevant else None for own in network]
    logs: Floats = rows.join_sets(errors, np.zeros_like(rows.uniform)) / lower_tables(network).clip(1e-300)
    return logs


def _flatten(posterior: Posteriors) -> Floats:
    return np.array([p for by_state in posterior.values() for p in by_state.values()])


def _find_extremes(posterior: Posteriors, answers: list[Floats]) -> dict[str, dict[str, list[float]]]:
    """The least and the greatest of each probability."""
    ends = iter(np.transpose([np.min(answers, axis=0), np.max(answers, axis=0)]).tolist())
    return {name: dict(zip(states, ends, strict=False)) for name, states in posterior.items()}
