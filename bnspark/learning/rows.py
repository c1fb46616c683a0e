"""All of a network's tables as one vector of cells, and arithmetic on its rows."""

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
        return np.repeat(np.add.reduceat(cells, self._row_starts, axis=-1), self._row_widths, axis=-1)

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

    def joined(self, network: Network, kind: str, default: Floats | None = None) -> Floats:
        """One of the variables' arrays as a vector, with the default's cells, or zeros, where it is None."""
        pairs = zip(network, self.split(np.zeros_like(self.uniform) if default is None else default), strict=True)
        return np.concatenate(
            [(usual if (own := getattr(each, kind)) is None else own).ravel() for each, usual in pairs]
        )

    def sets(self, network: Network, kind: str, default: Floats) -> Floats:
        """The variables' deviations or alternatives as [set, cell]."""
        own = [getattr(each, kind) for each in network]
        sets = np.tile(default, (max((len(each) for each in own if each is not None), default=0), 1))
        for columns, given in zip(self.columns(sets), own, strict=True):
            columns[:] = columns if given is None else given
        return sets
