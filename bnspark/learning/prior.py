"""Virtual counts, fixed tables, and the update that they imply."""

from collections.abc import Collection
from copy import copy
from typing import Literal

import numpy as np

from bnspark.errors import InputError, listing, quoted
from bnspark.learning.rows import Rows
from bnspark.network import Floats, Network, Variable

Estimate = Literal["smoothed", "mode", "ml"]


class Prior:
    """The M-step: `(counts + added) / row total` for learned cells, and the network's own value for fixed ones."""

    def __init__(self, network: Network, virtual: list[Floats], estimate: Estimate, fixed: Collection[str]) -> None:
        self.rows = rows = Rows(network)
        self.learned = rows.spread([name not in fixed for name in network.names]).astype(bool)
        self.given = rows.joined(network, "table", rows.uniform)
        self.has_given = rows.spread([variable.table is not None for variable in network]).astype(bool)
        self.virtual: Floats = np.concatenate([each.ravel() for each in virtual]) * self.learned * (estimate != "ml")
        self.added: Floats = np.where(self.learned, self.virtual - (estimate == "mode"), 0.0)
        if short := np.flatnonzero(rows.by_table(self.added, np.minimum) < 0).tolist():
            raise InputError(
                "--estimate mode needs virtual counts of at least 1, and these have less: "
                f"{listing(quoted(network.names[place]) for place in short)}. Raise them, or use --estimate smoothed."
            )

    def adding(self, added: Floats | float) -> "Prior":
        """The same fixed tables, and other virtual counts."""
        other = copy(self)
        other.virtual = other.added = self.learned * np.float64(added)
        return other

    def estimate(self, counts: Floats) -> Floats:
        return np.where(self.learned, self.rows.normalised(counts + self.added), self.given)

    def log_density(self, tables: Floats) -> float:
        """The log prior, up to a constant, whose sum with the log-likelihood `estimate` raises."""
        return weighted_log(self.added, tables)


def weighted_log(weights: Floats, tables: Floats) -> float:
    """The sum of weight x log(cell), in which a weight of zero adds nothing."""
    held = weights > 0
    with np.errstate(divide="ignore"):
        return float((weights[held] * np.log(tables[held])).sum())


def virtual_counts(
    network: Network, variable: Variable, count: float | None, ess: float | None, strength: float | None
) -> Floats:
    """A variable's virtual counts under the one option that is set, if any.

    Its own `prior` comes first, unless that is only the record of an earlier fit: then an option overrules it, and so
    does the default where that fit used none.
    """
    has_option = (count, ess, strength) != (None, None, None)
    if variable.prior is not None and (variable.counts is None or (variable.prior.any() and not has_option)):
        return variable.prior
    rows, columns = network.shape(variable)
    if strength is not None and variable.table is not None:
        return strength * variable.table
    return np.full((rows, columns), ess / (rows * columns) if ess is not None else 1.0 if count is None else count)
