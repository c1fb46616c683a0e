"""Draws from the normal distribution that the observed information gives to the logs of the probabilities.

In units of the standard errors that complete cases would give, the information is a matrix A with eigenvalues from 0
to 1: the paces of EM. One E-step at shifted tables multiplies a vector by it, so Lanczos's method finds A^(-1/2) z for
random z in a few passes, however many cells there are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspark.learning.climb import SLOWEST_PACE
from bnspark.learning.evidence import Evidence
from bnspark.learning.prior import Prior
from bnspark.network import Floats

_SHIFT = 1e-5  # The most that a product changes a probability, relative to itself.
_MOST_PASSES = 150
_CELLS_AT_ONCE = 500_000  # Each pass adds as many numbers to the basis.
# What may be left of z, whose length in any one direction is about 1: in all, and for each of its entries.
_RESIDUAL, _RESIDUAL_A_CELL = 0.4, 0.02


class Deviations(NamedTuple):
    draws: Floats  # [draw, cell]
    inflation: Floats  # [cell]: its variance, over the one that its counts would give if they had been observed
    passes: int
    is_settled: bool


class Information:
    """At tables without zeros in the cells that vary."""

    def __init__(self, evidence: Evidence, prior: Prior, tables: Floats, varies: NDArray[np.bool_]) -> None:
        self._fragments = replace(evidence, counts=np.zeros(len(tables)))  # Whole counts would only add rounding.
        self._rows, self._tables, self._varies = prior.rows, tables, varies
        self._counts = self._fragments.expect(tables[None], "Finding the information")[0].counts
        self.counts = self._counts + evidence.counts  # [cell]: expected at these tables
        self.cases = prior.rows.totals(self.counts + prior.added)  # [cell]: of its row
        self._units = np.divide(1, np.sqrt(self.cases * tables), out=np.zeros(len(tables)), where=varies)
        self._priors_share = np.divide(
            prior.rows.totals(prior.added), self.cases, out=np.ones(len(tables)), where=varies
        )

    def deviations(self, count: int, random: np.random.Generator) -> Deviations:
        """With no more cells than draws, there is one draw for each, and their covariance is exact."""
        size, cells = self._varies.sum(), len(self._tables)
        noise = np.zeros((min(size, count), cells))
        noise[:, self._varies] = np.eye(size) * size**0.5 if size <= count else random.choice([-1, 1], (count, size))
        noise = self._within_rows(noise)
        heats = [
            self._solved(each) for each in np.array_split(noise, min(len(noise), 1 + noise.size // _CELLS_AT_ONCE))
        ]
        found = np.vstack([each for each, _ in heats])
        # Against the same noise, most of the error of so few draws cancels.
        inflation = np.divide((found**2).sum(0), (noise**2).sum(0), out=np.ones(cells), where=(noise**2).sum(0) > 1e-20)
        passes = [passes for _, passes in heats]
        return Deviations(found * self._units, inflation.clip(1), sum(passes), max(passes) < _MOST_PASSES)

    def _solved(self, noise: Floats) -> tuple[Floats, int]:
        lengths = np.linalg.norm(noise, axis=1)
        basis, matrix = (
            [noise / lengths[:, None].clip(1e-300)],
            np.zeros((len(noise), _MOST_PASSES + 1, _MOST_PASSES + 1)),
        )
        enough = min(_RESIDUAL, _RESIDUAL_A_CELL * np.sqrt(self._varies.sum()))
        for size in range(1, _MOST_PASSES + 1):
            rest = self._times(basis[-1])
            matrix[:, size - 1, size - 1] = (rest * basis[-1]).sum(axis=1)
            for earlier in basis[::-1]:
                rest -= (rest * earlier).sum(axis=1, keepdims=True) * earlier
            norms = np.linalg.norm(rest, axis=1)
            norms *= norms > SLOWEST_PACE / 2  # Less is the error of the products: no direction is left.
            paces, mixes = np.linalg.eigh(matrix[:, :size, :size])
            residuals = lengths * norms * (mixes[:, 0] * mixes[:, -1] / paces.clip(SLOWEST_PACE)).sum(axis=1)
            if np.sqrt((residuals**2).mean()) < enough or size == _MOST_PASSES:
                break
            matrix[:, size, size - 1] = norms
            basis.append(np.divide(rest, norms[:, None], out=np.zeros_like(rest), where=norms[:, None] > 0))
        found = np.zeros_like(noise)
        for draw, own in enumerate(found):
            directions = np.einsum("bd,bc->dc", mixes[draw], np.array([each[draw] for each in basis]))
            own += np.einsum(
                "d,dc->c", lengths[draw] * mixes[draw, 0] / self._roots(paces[draw], directions), directions
            )
        return found, size

    def _roots(self, paces: Floats, directions: Floats) -> Floats:
        """On a ridge only the prior holds, and what is measured there is what EM left undone."""
        priors = (directions**2 * self._priors_share).sum(axis=1).clip(1e-30)
        return np.sqrt(np.where(paces < SLOWEST_PACE, priors, np.maximum(paces, priors)))  # type: ignore[no-any-return]

    def _times(self, vectors: Floats) -> Floats:
        shifts = vectors * self._units
        steps = _SHIFT / np.abs(shifts).max(axis=1, keepdims=True).clip(1e-30)
        found = self._fragments.each(self._tables * (1 + steps * shifts), "Finding the information")
        moved = (np.array([each.counts for each in found]) - self._counts) / steps
        return self._within_rows(vectors - moved * self._units)

    def _within_rows(self, vectors: Floats) -> Floats:
        """Without the part that would change the sums of rows."""
        roots = np.sqrt(self._tables) * self._varies
        return vectors - roots * self._rows.totals(roots * vectors)  # type: ignore[no-any-return]
