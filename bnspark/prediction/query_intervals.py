"""How far an answer may be off: its interval from draws of the tables, and its range among tables that fit as well."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import numpy as np

from bnspark.arrays import Floats
from bnspark.conditionals.geometry import TableRows
from bnspark.lowering.lower import lower_tables
from bnspark.network import Network
from bnspark.prediction.queries import Given, ImpossibleError, Posteriors, find_query_engine
from bnspark.results import Answer
from bnspark.uncertainty.intervals import find_beta_interval, make_proper

_STEP = 1e-4  # A draw goes only this share of its way: at full length it would leave a curved ridge.

# The fewest and the most draws for tables that were counted from whole families, and the budget that decides.
_DRAWS = (40, 1_000)
_DRAWN_CELLS = 20_000_000


def find_uncertainty(network: Network, given: Given, posterior: Posteriors, seed: int) -> Answer:
    """The `interval` and the `range` of each probability, where the network has what they need."""
    has_intervals = any(variable.lower is not None for variable in network)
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
        uncertainty["interval"] = _find_extremes(posterior, [*answers, *_find_interval(network, rows, answer, seed)])
    return uncertainty


def _find_interval(network: Network, rows: TableRows, answer: Callable[[Floats], Floats], seed: int) -> Floats:
    """The 95% interval of each probability f of the answer, as [lower or upper, probability].

    The variance comes from the delta method. With draws d of the error in the tables' logs, and a small step h:

        variance = the mean over d of ((f(centre x exp(h d)) - f(centre)) / h)^2

    The interval is that of the beta distribution with mean f and f (1 - f) / variance cases, as for a table's entry.
    """
    cells = lower_tables(network)
    lower = rows.join(variable.lower for variable in network)
    counts = rows.join(variable.counts for variable in network)
    varies = rows.totals(rows.join(variable.upper for variable in network) - lower) > 0
    shapes = counts + make_proper(rows.join(variable.prior for variable in network), counts)
    centre = rows.join((variable.centre for variable in network), np.where(varies, rows.normalise(shapes), cells))
    mean = answer(centre)

    def find_variance(deviations: Iterable[Floats]) -> Floats:
        moves = [answer(rows.normalise(centre * np.exp(_STEP * deviation))) - mean for deviation in deviations]
        return np.square(moves).sum(axis=0) / _STEP**2 / max(1, len(moves))  # type: ignore[no-any-return]

    stored = rows.join_sets([variable.deviations for variable in network], np.zeros_like(cells))
    lacks_deviations = rows.spread([variable.deviations is None for variable in network])
    is_counted = varies * lacks_deviations
    variance = find_variance(stored) + find_variance(_draw_deviations(shapes, is_counted, seed))
    ends = find_beta_interval(mean, mean * (1 - mean) / variance.clip(1e-300))
    ends = np.where(variance > 1e-20 * mean, ends, mean)
    with suppress(ImpossibleError):  # The answer may be certain if the empty cells are zero.
        is_sure = (lower > 0) | (counts >= 1) | (rows.totals(lower) == 0)
        without_empty_cells = answer(rows.normalise(centre * is_sure))
        ends[0, without_empty_cells == 0] = 0
        ends[1, without_empty_cells > 1 - 1e-15] = 1
    return ends


def _draw_deviations(shapes: Floats, is_counted: Floats, seed: int) -> Iterator[Floats]:
    """Errors in the logs of counted tables, whose rows have Dirichlet posteriors.

    Such a row is a row of gamma variables, normalised, and one of shape a has a relative error of 1 / sqrt(a). The
    delta method needs only the variance, so random signs serve as the draws.
    """
    if not is_counted.any():
        return
    random = np.random.default_rng(seed)
    scales = is_counted / np.sqrt(shapes)
    for _ in range(np.clip(_DRAWN_CELLS // len(shapes), *_DRAWS)):
        yield scales * random.choice([-1, 1], len(shapes))


def _flatten(posterior: Posteriors) -> Floats:
    return np.array([p for by_state in posterior.values() for p in by_state.values()])


def _find_extremes(posterior: Posteriors, answers: list[Floats]) -> dict[str, dict[str, list[float]]]:
    """The least and the greatest of each probability."""
    ends = iter(np.transpose([np.min(answers, axis=0), np.max(answers, axis=0)]).tolist())
    return {name: dict(zip(states, ends, strict=False)) for name, states in posterior.items()}
