"""What is known before the cases are seen: Dirichlet virtual counts, and tables that are given or fixed."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bnspark.arrays import Flags, Floats, Ints
from bnspark.conditionals.geometry import TableRows
from bnspark.errors import InputError
from bnspark.metadata import Estimate
from bnspark.network import Network, Variable
from bnspark.wording import listing, quoted


@dataclass(frozen=True)
class PriorSpec:
    """The prior that the user asks for. At most one field is set."""

    virtual_count: float | None = None
    ess: float | None = None
    strength: float | None = None

    def choose_virtual_counts(self, network: Network, variable: Variable) -> Floats:
        """A variable's own `prior` comes first, unless that is only the record of an earlier fit.

        Then an option overrules it, and so does the default where that fit used none.
        """
        if variable.prior is not None:
            was_fitted = variable.counts is not None
            if not was_fitted or (variable.prior.any() and self == PriorSpec()):
                return variable.prior
        if self.strength is not None and variable.table is not None:
            return self.strength * variable.table
        rows, columns = network.shape(variable)
        if self.ess is not None:  # BDeu (Buntine, 1991).
            return np.full((rows, columns), self.ess / (rows * columns))
        return np.full((rows, columns), 1.0 if self.virtual_count is None else self.virtual_count)


@dataclass(frozen=True)
class Prior:
    """Each array has a value for each cell."""

    rows: TableRows
    is_learned: Flags
    has_given: Flags  # whether the network has a table there
    given: Floats  # that table, or else a uniform one
    virtual: Floats  # the Dirichlet's parameters, as a model records them
    added: Floats  # what the M-step adds to the counts: the virtual counts, less 1 for the mode

    def with_added(self, added: Floats | float) -> "Prior":
        """The same fixed tables, and other virtual counts."""
        counts = self.is_learned * np.float64(added)
        return replace(self, virtual=counts, added=counts)

    def take(self, cells: Ints, rows: TableRows) -> "Prior":
        """The prior of some tables, which have these cells and this geometry."""
        flags = self.is_learned[cells], self.has_given[cells]
        return Prior(rows, *flags, self.given[cells], self.virtual[cells], self.added[cells])


def make_prior(network: Network, virtual: Sequence[Floats], estimate: Estimate, fixed: Collection[str]) -> Prior:
    """`virtual` has the virtual counts of each variable."""
    rows = TableRows(network)
    is_learned = rows.spread_flags([name not in fixed for name in network.names])
    counts = np.zeros(len(is_learned)) if estimate == "ml" else rows.join(virtual) * is_learned
    added = np.where(is_learned, counts - 1, 0.0) if estimate == "mode" else counts
    if short := np.flatnonzero(rows.by_table(added, np.minimum) < 0).tolist():
        raise InputError(
            "--estimate mode needs virtual counts of at least 1, and these have less: "
            f"{listing(quoted(network.names[place]) for place in short)}. Raise them, or use --estimate smoothed."
        )
    has_given = rows.spread_flags([variable.table is not None for variable in network])
    given = rows.join((variable.table for variable in network), rows.uniform)
    return Prior(rows, is_learned, has_given, given, counts, added)


def weighted_log(weights: Floats, cells: Floats) -> float:
    """The sum of weight x log(cell), in which a weight of zero adds nothing."""
    is_held = weights > 0
    with np.errstate(divide="ignore"):
        return float((weights[is_held] * np.log(cells[is_held])).sum())
