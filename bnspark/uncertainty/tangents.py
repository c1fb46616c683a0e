"""The directions in which the table of a variable with a form can move, and the errors of its parameters.

The errors of a plain table, projected on those directions, are the errors of the form. Vectors are in the units of
`information.py`, in which complete cases would give each direction a standard error of 1.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bnspark.arrays import Floats, Ints
from bnspark.conditionals.formed import FormedFamily
from bnspark.network import Variable

_STEP = 1e-7
_Z = 1.959963984540054  # The normal quantile of a 95% interval.


class Tangents:
    def __init__(self, family: FormedFamily, place: slice, table: Floats, cases: Floats) -> None:
        """`place` is that of the table among all cells, and `cases` has those of each cell's row."""
        self.place = place
        self._bounds = family.bounds
        parameters = family.fit(table * cases.reshape(table.shape), None)
        identified = np.flatnonzero(family.find_identified(parameters))

        cells = table.ravel()
        scales = np.sqrt(np.divide(cases, cells, out=np.zeros_like(cells), where=cells > 0))
        self._basis, sizes, mixes = np.linalg.svd(
            scales[:, None] * differentiate(family.to_table, parameters, identified), full_matrices=False
        )
        self._to_terms = differentiate(family.to_terms, parameters, identified) @ (
            mixes.T / sizes.clip(1e-12)
        )  # [number, direction]

    @property
    def leverages(self) -> Floats:
        """[cell]: its variance under complete cases."""
        return np.square(self._basis).sum(axis=1)  # type: ignore[no-any-return]

    def project(self, vectors: Floats) -> None:
        vectors[:, self.place] = vectors[:, self.place] @ self._basis @ self._basis.T

    def with_intervals(self, variable: Variable, draws: Floats, noise: Floats) -> Variable:
        """Wald intervals. `draws` are errors as the cases are, and `noise` the same had they been complete."""
        found, complete = (
            np.square(own[:, self.place] @ self._basis @ self._to_terms.T).sum(0) for own in (draws, noise)
        )
        inflation = np.divide(found, complete, out=np.ones_like(found), where=complete > 0)
        return with_wald_intervals(variable, inflation * np.square(self._to_terms).sum(axis=1), self._bounds)


def differentiate(function: Callable[[Floats], Floats], parameters: Floats, places: Ints) -> Floats:
    """[number, place]: the slopes of the function's numbers by some of the parameters."""
    here = function(parameters).ravel()
    slopes = np.zeros((len(here), len(places)))
    for column, moved in enumerate(np.eye(len(parameters))[places]):
        slopes[:, column] = (function(parameters + _STEP * moved).ravel() - here) / _STEP
    return slopes


def with_wald_intervals(variable: Variable, variances: Floats, bounds: tuple[float, float]) -> Variable:
    terms = variable.terms
    assert terms is not None
    errors = np.sqrt(variances).reshape(terms.shape)
    lower, upper = np.clip([terms - _Z * errors, terms + _Z * errors], *bounds)
    return replace(variable, terms_lower=lower, terms_upper=upper)
