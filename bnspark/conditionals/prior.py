"""What is known before the cases are seen: Dirichlet virtual counts, and tables that are given or fixed."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from bnspark.arrays import Flags, Floats, Ints
from bnspark.conditionals.geometry import TableRows
from bnspark.errors import InputError
from bnspark.metadata import Settings
from bnspark.network import Network, Variable
from bnspark.wording import listing, quoted


@dataclass(frozen=True)
class PriorSpec:
    """The prior that the user asks for. At most one of its numbers is set."""

    virtual_count: float | None = None
    ess: float | None = None
    strength: float | None = None
    may_be_learned: bool = True  # Otherwise the default is a virtual count of 1.

    def choose_virtual_counts(self, network: Network, variable: Variable, settings: Settings) -> Floats | None:
        """None if they are to be learned from the cases.

        A variable's own `prior` comes first, unless that is only the record of an earlier fit. Then an option overrules
        it, and so does the default where that fit used none, or learned it.
        """
        if variable.prior is not None and variable.name not in settings.learned_priors:
            was_fitted = variable.counts is not None
            if not was_fitted or (variable.prior.any() and not self.is_given):
                return variable.prior
        if self.strength is not None and variable.table is not None:
            return self.strength * variable.table
        rows, columns = network.shape(variable)
        if self.ess is not None:  # BDeu (Buntine, 1991).
            return np.full((rows, columns), self.ess / (rows * columns))
        if self.virtual_count is not None:
            return np.full((rows, columns), self.virtual_count)
        is_learned = self.may_be_learned and settings.estimate == "smoothed" and not settings.textbook
        return None if is_learned else np.ones((rows, columns))

    @property
    def is_given(self) -> bool:
        return (self.virtual_count, self.ess, self.strength) != (None, None, None)


@dataclass(frozen=True)
class Prior:
    """Each array has a value for each cell."""

    rows: TableRows
    is_learned: Flags  # whether its table is
    is_allowed: Flags  # false for a zero that is to stay zero
    is_empirical: Flags  # whether its virtual counts are learned from the cases
    has_given: Flags  # whether the network has a table there
    given: Floats  # that table, or else a uniform one
    virtual: Floats  # the Dirichlet's parameters, as a model records them
    added: Floats  # what the M-step adds to the counts: the virtual counts, less 1 for the mode

    def with_added(self, added: Floats | float) -> "Prior":
        """The same fixed tables and zeros, and other virtual counts."""
        counts = self.is_learned * self.is_allowed * np.float64(added)
        return replace(self, virtual=counts, added=counts)

    def with_empirical(self, virtual: Floats) -> "Prior":
        """With the virtual counts that were learned."""
        return replace(self, virtual=virtual, added=np.where(self.is_empirical, virtual, self.added))

    def take(self, cells: Ints, rows: TableRows) -> "Prior":
        """The prior of some tables, which have these cells and this geometry."""
        return Prior(rows, *(getattr(self, field.name)[cells] for field in fields(self)[1:]))


def make_prior(network: Network, virtual: Sequence[Floats | None], settings: Settings) -> Prior:
    """`virtual` has the virtual counts of each variable, or None for those that are yet to be learned."""
    rows = TableRows(network)
    is_learned = rows.spread_flags([name not in settings.fixed and name not in network.wide for name in network.names])
    is_allowed = rows.join(variable.zeros for variable in network) == 0
    is_free = is_learned & is_allowed
    is_empirical = is_learned & rows.spread_flags([own is None for own in virtual])
    counts = np.zeros(len(is_learned)) if settings.estimate == "ml" else rows.join(virtual) * is_free
    added = np.where(is_free, counts - 1, 0.0) if settings.estimate == "mode" else counts
    if short := np.flatnonzero(rows.by_table(added, np.minimum) < 0).tolist():
        raise InputError(
            "--estimate mode needs virtual counts of at least 1, and these have less: "
            f"{listing(quoted(network.names[place]) for place in short)}. Raise them, or use --estimate smoothed."
        )
    has_given = rows.spread_flags([variable.table is not None for variable in network])
    given = rows.join((variable.table for variable in network), rows.uniform)
    return Prior(rows, is_learned, is_allowed, is_empirical, has_given, given, counts, added)


def weighted_log(weights: Floats, cells: Floats) -> float:
    """The sum of weight x log(cell), in which a weight of zero adds nothing."""
    is_held = weights > 0
    with np.errstate(divide="ignore"):
        return float((weights[is_held] * np.log(cells[is_held])).sum())
