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

_SHRUNK = 1e-4  # A draw goes only this share of its way: at full length it would leave a curved ridge.

# Of the tables that were counted from whole families.
_DRAWS = (40, 1_000)
_DRAWN_CELLS = 20_000_000


def find_uncertainty(network: Network, given: Given, posterior: Posteriors, seed: int) -> Answer:
    """The `interval` and the `range` of each probability, where the network has what they need."""
    has_intervals = any(variable.lower is not None for variable in network)
    if not has_intervals and all(variable.alternatives is None for variable in network):
        return {}
    engine = find_query_engine(network)

    def answer(cells: Floats) -> Floats:
        return _flat(engine.with_tables(cells).posteriors(list(posterior), given)[0])

    found: Answer = {}
    answers = [_flat(posterior)]
    rows = TableRows(network)
    for cells in rows.join_sets([variable.alternatives for variable in network], lower_tables(network)):
        with suppress(ImpossibleError):  # Such tables have no say in the answer.
            answers.append(answer(cells))
        found["range"] = _by_name(posterior, answers)
    if has_intervals:
        found["interval"] = _by_name(posterior, [*answers, *_find_interval(network, rows, answer, seed)])
    return found


def _find_interval(network: Network, rows: TableRows, answer: Callable[[Floats], Floats], seed: int) -> Floats:
    """Like a table's, that of the beta distribution with the answer's variance, which is found by the delta method."""
    cells = lower_tables(network)
    lower = rows.join(variable.lower for variable in network)
    counts = rows.join(variable.counts for variable in network)
    varies = rows.totals(rows.join(variable.upper for variable in network) - lower) > 0
    shapes = counts + make_proper(rows.join(variable.prior for variable in network), counts)
    centre = rows.join((variable.centre for variable in network), np.where(varies, rows.normalise(shapes), cells))
    mean = answer(centre)

    def find_variance(deviations: Iterable[Floats]) -> Floats:
        moves = [answer(rows.normalise(centre * np.exp(_SHRUNK * own))) - mean for own in deviations]
        return np.square(moves).sum(axis=0) / _SHRUNK**2 / max(1, len(moves))  # type: ignore[no-any-return]

    stored = rows.join_sets([variable.deviations for variable in network], np.zeros_like(cells))
    is_counted = varies * rows.spread([variable.deviations is None for variable in network])
    variance = find_variance(stored) + find_variance(_dirichlet(shapes, is_counted, seed))
    ends = find_beta_interval(mean, mean * (1 - mean) / variance.clip(1e-300))
    ends = np.where(variance > 1e-20 * mean, ends, mean)
    with suppress(ImpossibleError):  # The answer may be certain if the empty cells are zero.
        is_sure = (lower > 0) | (counts >= 1) | (rows.totals(lower) == 0)
        barest = answer(rows.normalise(centre * is_sure))
        ends = np.where([barest == 0, barest > 1 - 1e-15], [[0], [1]], ends)
    return ends


def _dirichlet(shapes: Floats, is_counted: Floats, seed: int) -> Iterator[Floats]:
    random, count = np.random.default_rng(seed), np.clip(_DRAWN_CELLS // len(shapes), *_DRAWS)
    scales = is_counted / np.sqrt(shapes)
    return (scales * random.choice([-1, 1], len(shapes)) for _ in range(count * is_counted.any()))


def _flat(posterior: Posteriors) -> Floats:
    return np.array([p for each in posterior.values() for p in each.values()])


def _by_name(posterior: Posteriors, answers: list[Floats]) -> dict[str, dict[str, list[float]]]:
    """The least and the greatest of each probability."""
    ends = iter(np.transpose([np.min(answers, axis=0), np.max(answers, axis=0)]).tolist())
    return {name: dict(zip(states, ends, strict=False)) for name, states in posterior.items()}
