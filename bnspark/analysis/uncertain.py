"""How far an answer may be off: its interval from draws of the tables, and its range among tables that fit as well."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bnspark.analysis.queries import Asker, Given, ImpossibleError, Posteriors
from bnspark.learning.posterior import alternatives_of, interval_of, table_draws
from bnspark.network import Floats, Network


def uncertainty(network: Network, asker: Asker, given: Given, posterior: Posteriors, seed: int) -> dict[str, Any]:
    """The `interval` and the `range` of each probability, where the network has what they need."""
    found: dict[str, Any] = {}
    answer = np.array([[p for each in posterior.values() for p in each.values()]])
    if any(each.alternatives is not None for each in network):
        answer = np.vstack([answer, *_answers(asker, alternatives_of(network), list(posterior), given)])
        found["range"] = _by_name(posterior, answer)
    if any(each.lower is not None for each in network):
        draws = np.array(_answers(asker, table_draws(network, seed), list(posterior), given))
        found["interval"] = _by_name(posterior, np.vstack([answer, interval_of(draws)]))
    return found


def _answers(asker: Asker, sets: Iterable[Floats], targets: Sequence[str], given: Given) -> list[list[float]]:
    found = []
    for tables in sets:
        with suppress(ImpossibleError):  # Such a set has no say in the answer.
            posterior = asker.with_tables(tables).posteriors(targets, given)[0]
            found.append([p for each in posterior.values() for p in each.values()])
    return found


def _by_name(posterior: Posteriors, values: Floats) -> dict[str, dict[str, list[float]]]:
    """The least and the greatest of each column."""
    ends = iter(np.transpose([values.min(axis=0), values.max(axis=0)]).tolist())
    return {name: dict(zip(states, ends, strict=False)) for name, states in posterior.items()}
