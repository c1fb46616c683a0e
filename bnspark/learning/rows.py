"""All of a network's tables as one vector of cells, and arithmetic on its rows."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from bnspark.network import Floats, Network


class Rows:
    def __init__(self, network: Network) -> None:
        self.shapes = [network.shape(variable) for variable in network]
        heights, widths = np.array(self.shapes).T
        self.sizes = heights * widths  # [variable]: cells
        self._table_starts = np.cumsum(self.sizes) - self.sizes
        self._row_widths = np.repeat(widths, heights)
        self._row_starts = np.cumsum(self._row_widths) - self._row_widths
        self.uniform: Floats = np.repeat(1 / widths, self.sizes)

    def totals(self, cells: Floats) -> Floats:
        """For each cell, the sum of its row."""
        return np.repeat(np.add.reduceat(cells, self._row_starts), self._row_widths)

    def normalised(self, cells: Floats) -> Floats:
        """Rows that sum to 1; a row of zeros becomes uniform."""
        totals = self.totals(cells)
        return np.divide(cells, totals, out=self.uniform.copy(), where=totals > 0)

    def random(self, generator: np.random.Generator) -> Floats:
        """Rows drawn uniformly among all distributions."""
        return self.normalised(generator.exponential(size=len(self.uniform)))

    def by_table(self, cells: Floats, reduction: np.ufunc = np.add) -> Floats:
        return reduction.reduceat(cells, self._table_starts)

    def spread(self, by_variable: ArrayLike) -> Floats:
        """For each cell, its variable's value."""
        return np.repeat(by_variable, self.sizes)

    def split(self, cells: Floats) -> list[Floats]:
        """Views of the tables."""
        pieces = np.split(cells, self._table_starts[1:])
        return [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def columns(self, sets: Floats) -> list[Floats]:
        """Views of each variable's part of [set, cell]."""
        return np.split(sets, self._table_starts[1:], axis=1)

    def joined(self, tables: Iterable[Floats | None], default: Floats) -> Floats:
        """One vector of the tables given, and of the default's cells where a table is None."""
        pairs = zip(tables, self.split(default), strict=True)
        return np.concatenate([(usual if table is None else table).ravel() for table, usual in pairs])
