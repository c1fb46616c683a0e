"""The error that a table has from the error of its learned prior.

A row with n cases and S virtual ones takes the share S / (n + S) from the prior's mean. That mean is a regression on
the same counts, so its error is shared by all rows, and does not average out in a query as their own errors do.
"""

from collections.abc import Mapping

import numpy as np

from bnspark.arrays import Floats
from bnspark.conditionals.regression import Regression
from bnspark.network import Network, Variable

_LEAST_SHARE = 0.1
_FEWEST_DRAWS = 20
_MOST_DRAWS = 200
_DRAWN_CELLS = 2_000_000


def count_prior_draws(cells: int) -> int:
    return int(np.clip(_DRAWN_CELLS // cells, _FEWEST_DRAWS, _MOST_DRAWS))


def recall_seen_shares(model: Network) -> dict[str, float]:
    """For each variable, the share of the model's cases in which it was observed."""
    tallies = model.intake
    return {name: 1 - missing / tallies["cases"] for name, missing in tallies.get("missing", {}).items()}


def draw_prior_errors(
    network: Network, variable: Variable, seen: Mapping[str, float], count: int, random: np.random.Generator
) -> Floats:
    """[draw, cell]. `seen` has, for each variable, the share of the cases in which it is observed."""
    counts, virtual = variable.counts, variable.prior
    assert counts is not None
    assert virtual is not None
    shares = [seen.get(member.name, 1.0) for member in network.family(variable)]
    if (
        variable.form or len(counts) == 1 or len(variable.states) == 1 or min(shares) < 1e-9
    ):  # Its prior has no regression.
        return np.zeros((count, counts.size))
    cases = counts.sum(axis=1)
    strengths = virtual.sum(axis=1)
    # The counts of a row vary as a Dirichlet-multinomial's, and more where some of them were inferred.
    seen_together = max(min(shares[:-1]) * shares[-1], _LEAST_SHARE)
    dispersions = (cases.clip(1) + strengths) / (1 + strengths) / seen_together
    errors = Regression(counts, network.axes(variable)[:-1], virtual > 0).draw_errors(dispersions, count, random)
    return (errors * (strengths / (cases + strengths))[:, None]).reshape(count, -1)  # type: ignore[no-any-return]
