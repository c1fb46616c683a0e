"""The tables of some variables as one vector of cells, and arithmetic on its rows."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bnspark.arrays import Flags, Floats, Ints
from bnspark.network import Network, Variable

Cells = TypeVar("Cells", Floats, Flags)


class TableRows:
    def __init__(self, network: Network, variables: Sequence[Variable] | None = None) -> None:
        """By default, of all the network's variables."""
        self.shapes = [network.shape(variable) for variable in variables or network]
        heights, widths = np.array(self.shapes).T
        self.sizes: Ints = heights * widths  # [variable]: cells
        self.table_starts: Ints = np.cumsum(self.sizes) - self.sizes
        self._row_widths = np.repeat(widths, heights)
        self._row_starts = np.cumsum(self._row_widths) - self._row_widths
        self.uniform: Floats = np.repeat(1 / widths, self.sizes)

    def totals(self, cells: Floats) -> Floats:
        """For each cell, the sum of its row."""
        return np.repeat(np.add.reduceat(cells, self._row_starts, axis=-1), self._row_widths, axis=-1)

    def count_flags(self, flags: Flags) -> Floats:
        """For each cell, how many of its row's flags are set."""
        return self.totals(flags.astype(np.float64))

    def normalise(self, cells: Floats) -> Floats:
        """Rows that sum to 1; a row of zeros becomes uniform."""
        totals = self.totals(cells)
        return np.divide(cells, totals, out=self.uniform.copy(), where=totals > 0)

    def draw(self, random: np.random.Generator) -> Floats:
        """Rows drawn uniformly among all distributions."""
        return self.normalise(random.exponential(size=len(self.uniform)))

    def by_table(self, cells: Floats, reduction: np.ufunc = np.add) -> Floats:
        return reduction.reduceat(cells, self.table_starts)

    def spread(self, by_variable: ArrayLike) -> Floats:
        """For each cell, its variable's value."""
        return np.repeat(by_variable, self.sizes)

    def spread_flags(self, by_variable: ArrayLike) -> Flags:
        return np.repeat(np.asarray(by_variable, dtype=bool), self.sizes)

    def split(self, cells: Cells) -> list[Cells]:
        """Views of the tables."""
        pairs = zip(self.table_starts.tolist(), self.shapes, strict=True)
        return [cells[start : start + height * width].reshape(height, width) for start, (height, width) in pairs]

    def split_sets(self, sets: Floats) -> list[Floats]:
        """Views of each variable's part of [set, cell]."""
        return np.split(sets, self.table_starts[1:], axis=1)

    def join(self, tables: Iterable[Floats | None], default: Floats | None = None) -> Floats:
        """An array of each variable as one vector. Where one is None, it has the default's cells, or zeros."""
        defaults = self.split(np.zeros_like(self.uniform) if default is None else default)
        chosen = (usual if table is None else table for table, usual in zip(tables, defaults, strict=True))
        return np.concatenate([table.ravel() for table in chosen])

    def join_sets(self, parts: Sequence[Floats | None], default: Floats) -> Floats:
        """Likewise for arrays that hold a table in each row, such as deviations. The result is [set, cell]."""
        count = max((len(part) for part in parts if part is not None), default=0)
        sets = np.tile(default, (count, 1))
        for columns, part in zip(self.split_sets(sets), parts, strict=True):
            if part is not None:
                columns[:] = part
        return sets
