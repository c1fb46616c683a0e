"""Draws from the normal distribution that the observed information gives to the logs of the probabilities.

By the missing information principle (Orchard and Woodbury, 1972; Louis, 1982),

    observed information = complete information - Cov(counts | observed values),

and that covariance is the derivative of the expected counts by the logs of the cells. In units of the standard errors
that complete cases would give, the complete information is the identity, so the observed one is a matrix

    A = I - derivative of the expected counts,

whose eigenvalues, from 0 to 1, are the rates of EM. One E-step at shifted tables multiplies a vector by A. Lanczos's
method (Chow and Saad, 2014) then finds A^(-1/2) z for random z in a few passes, however many cells there are. It is
written out here because all draws share each pass.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Flags, Floats
from bnspark.conditionals.kinds import make_formed_family
from bnspark.conditionals.prior import Prior
from bnspark.learning.convergence import SLOWEST_RATE
from bnspark.network import Network
from bnspark.training.data import TrainingData
from bnspark.uncertainty.tangents import Tangents

_TITLE = "Finding the information"
_SHIFT = 1e-5  # The most that a product changes a probability, relative to itself.
_MOST_PASSES = 150
_CELLS_AT_ONCE = 500_000  # Each pass adds as many numbers to the basis.

# What may be left of z, whose length in any one direction is about 1: in all, and for each of its entries.
_RESIDUAL = 0.4
_RESIDUAL_A_CELL = 0.02


class Deviations(NamedTuple):
    draws: Floats  # [draw, cell]
    inflation: Floats  # [cell]: its variance, over the one that its counts would give if they had been observed
    passes: int
    is_settled: bool
    standard: Floats  # [draw, cell]: the draws, in units of the standard errors of complete cases
    noise: Floats  # and what they would have been for such cases


class _Krylov(NamedTuple):
    """A, as seen within each draw's Krylov space: the span of z, A z, A A z and so on."""

    basis: list[Floats]  # [vector][draw, cell]
    rates: Floats  # [draw, eigenvalue]
    mixes: Floats  # [draw, vector of the basis, eigenvalue]: the eigenvectors


class Information:
    """At tables without zeros in the cells that vary."""

    def __init__(self, data: TrainingData, network: Network, prior: Prior, cells: Floats, varies: Flags) -> None:
        self._fragments = replace(data, observed=np.zeros(len(cells)))  # Observed counts would only add rounding.
        self._rows = prior.rows
        self._cells = cells
        self._varies = varies
        self._inferred = self._fragments.expect(cells[None], _TITLE)[0].statistics
        self.counts = self._inferred + data.observed  # [cell]: expected at these tables
        self.cases = prior.rows.totals(self.counts + prior.added)  # [cell]: of its row
        # The standard error that complete cases would give the log of each cell.
        self._units = np.divide(1, np.sqrt(self.cases * cells), out=np.zeros(len(cells)), where=varies)
        self._priors_share = np.divide(
            prior.rows.totals(prior.added), self.cases, out=np.ones(len(cells)), where=varies
        )
        self.tangents: dict[str, Tangents] = {}  # of the variables that have a form
        for variable, first, table in zip(network, prior.rows.table_starts, prior.rows.split(cells), strict=True):
            place = slice(first, first + table.size)
            if varies[place].any() and (family := make_formed_family(network, variable)):
                self.tangents[variable.name] = Tangents(family, place, table, self.cases[place])

    def draw_deviations(self, count: int, random: np.random.Generator) -> Deviations:
        """With no more cells than draws, there is one draw for each, and their covariance is exact."""
        size = self._varies.sum()
        noise = np.zeros((min(size, count), len(self._cells)))
        noise[:, self._varies] = np.eye(size) * size**0.5 if size <= count else random.choice([-1, 1], (count, size))
        noise = self._project(noise)
        draws = []
        passes = []
        for some in np.array_split(noise, min(len(noise), 1 + noise.size // _CELLS_AT_ONCE)):
            krylov = self._run_lanczos(some)
            draws.append(self._apply_inverse_root(krylov, some))
            passes.append(len(krylov.basis))
        found = np.vstack(draws)
        # Against the same noise, most of the error of so few draws cancels.
        noise_variance = (noise**2).sum(0)
        inflation = np.divide(
            (found**2).sum(0), noise_variance, out=np.ones(len(self._cells)), where=noise_variance > 1e-20
        )
        return Deviations(found * self._units, inflation.clip(1), sum(passes), max(passes) < _MOST_PASSES, found, noise)

    def _run_lanczos(self, noise: Floats) -> _Krylov:
        """Add basis vectors until A x = z would be solved closely enough. In that basis A is tridiagonal."""
        lengths = np.linalg.norm(noise, axis=1)
        basis = [noise / lengths[:, None].clip(1e-300)]
        matrix = np.zeros((len(noise), _MOST_PASSES + 1, _MOST_PASSES + 1))
        enough = min(_RESIDUAL, _RESIDUAL_A_CELL * np.sqrt(self._varies.sum()))
        while True:
            size = len(basis)
            rest = self._multiply(basis[-1])
            matrix[:, size - 1, size - 1] = (rest * basis[-1]).sum(axis=1)
            for earlier in basis[::-1]:
                rest -= (rest * earlier).sum(axis=1, keepdims=True) * earlier
            norms = np.linalg.norm(rest, axis=1)
            norms[norms <= SLOWEST_RATE / 2] = 0  # That is the error of the products: no direction is left.
            rates, mixes = np.linalg.eigh(matrix[:, :size, :size])
            residuals = lengths * norms * (mixes[:, 0] * mixes[:, -1] / rates.clip(SLOWEST_RATE)).sum(axis=1)
            if np.sqrt((residuals**2).mean()) < enough or size == _MOST_PASSES:
                return _Krylov(basis, rates, mixes)
            matrix[:, size, size - 1] = norms
            basis.append(np.divide(rest, norms[:, None], out=np.zeros_like(rest), where=norms[:, None] > 0))

    def _apply_inverse_root(self, krylov: _Krylov, noise: Floats) -> Floats:
        """The sum, over the eigenvectors, of z's part along each over the root of its eigenvalue."""
        found = np.zeros_like(noise)
        for draw, length in enumerate(np.linalg.norm(noise, axis=1)):
            mixes, rates = krylov.mixes[draw], krylov.rates[draw]
            directions = np.einsum("bd,bc->dc", mixes, np.array([vector[draw] for vector in krylov.basis]))
            # On a ridge only the prior holds, and what is measured there is what EM left undone.
            from_prior = (directions**2 * self._priors_share).sum(axis=1).clip(1e-30)
            eigenvalues = np.where(rates < SLOWEST_RATE, from_prior, np.maximum(rates, from_prior))
            found[draw] = np.einsum("d,dc->c", length * mixes[0] / np.sqrt(eigenvalues), directions)
        return found

    def _multiply(self, vectors: Floats) -> Floats:
        """A times each vector, by a finite difference of the expected counts."""
        shifts = vectors * self._units
        steps = _SHIFT / np.abs(shifts).max(axis=1, keepdims=True).clip(1e-30)
        shifted = self._fragments.expect_each(self._cells * (1 + steps * shifts), _TITLE)
        derivatives = (np.array([expected.statistics for expected in shifted]) - self._inferred) / steps
        return self._project(vectors - derivatives * self._units)

    def _project(self, vectors: Floats) -> Floats:
        """Without the part that would change the sums of rows, or take a table out of its form."""
        roots = np.sqrt(self._cells) * self._varies
        projected: Floats = vectors - roots * self._rows.totals(roots * vectors)
        for tangents in self.tangents.values():
            tangents.project(projected)
        return projected
