"""How far an answer may be off: its interval from draws of the tables, and its range among tables that fit as well."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from bnspark.analysis.queries import Asker, Given, ImpossibleError, Posteriors
from bnspark.learning.intervals import beta_interval, proper
from bnspark.learning.rows import Rows
from bnspark.network import Floats, Network

_SHRUNK = 1e-4  # A draw goes only this share of its way: at full length it would leave a curved ridge.
_DRAWS, _DRAWN_CELLS = (40, 1_000), 20_000_000  # Of the tables that were counted from whole families.


def uncertainty(network: Network, asker: Asker, given: Given, posterior: Posteriors, seed: int) -> dict[str, Any]:
    """The `interval` and the `range` of each probability, where the network has what they need."""
    has_intervals = any(each.lower is not None for each in network)
    if not has_intervals and all(each.alternatives is None for each in network):
        return {}

    def answer(tables: Floats) -> Floats:
        return _flat(asker.with_tables(tables).posteriors(list(posterior), given)[0])

    found, answers, rows = {}, [_flat(posterior)], Rows(network)
    for tables in rows.sets(network, "alternatives", rows.joined(network, "table")):
        with suppress(ImpossibleError):  # Such tables have no say in the answer.
            answers.append(answer(tables))
        found["range"] = _by_name(posterior, answers)
    if has_intervals:
        found["interval"] = _by_name(posterior, [*answers, *_interval(network, rows, answer, seed)])
    return found


def _interval(network: Network, rows: Rows, answer: Callable[[Floats], Floats], seed: int) -> Floats:
    """Like a table's, that of the beta distribution with the answer's variance."""
    tables, lower, upper, counts, prior = (
        rows.joined(network, k) for k in ("table", "lower", "upper", "counts", "prior")
    )
    shapes, varies = counts + proper(prior, counts), rows.totals(upper - lower) > 0
    centre = rows.joined(network, "centre", np.where(varies, rows.normalised(shapes), tables))
    mean = answer(centre)

    def variance(deviations: Iterable[Floats]) -> Floats:
        moves = [answer(rows.normalised(centre * np.exp(_SHRUNK * each))) - mean for each in deviations]
        return np.square(moves).sum(axis=0) / _SHRUNK**2 / max(1, len(moves))  # type: ignore[no-any-return]

    is_counted = varies * rows.spread([each.deviations is None for each in network])
    spread = variance(rows.sets(network, "deviations", 0 * tables)) + variance(_dirichlet(shapes, is_counted, seed))
    ends = beta_interval(mean, mean * (1 - mean) / spread.clip(1e-300))
    ends = np.where(spread > 1e-20 * mean, ends, mean)
    with suppress(ImpossibleError):  # The answer may be certain if the empty cells are zero.
        barest = answer(rows.normalised(centre * ((lower > 0) | (counts >= 1) | (rows.totals(lower) == 0))))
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
