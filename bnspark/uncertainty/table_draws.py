"""Draws of a model's tables from their posterior, which make multiple imputation proper (Rubin, 1987)."""

import numpy as np
import scipy  # Its modules load on first use.

from bnspark.arrays import Floats
from bnspark.conditionals.formed import FormedFamily
from bnspark.conditionals.geometry import TableRows
from bnspark.conditionals.kinds import make_formed_family
from bnspark.lowering.lower import lower_tables
from bnspark.metadata import Settings
from bnspark.network import Network, Variable
from bnspark.uncertainty.learned_priors import draw_prior_errors, recall_seen_shares

_LEAST_WHOLE_SHARE = 0.1  # A family with a hidden member is never whole, and still the cases tell of it.
_LEAST_FACTOR = 1e-12  # No draw makes a possible case impossible.
_MOST_PRIOR_ERROR = 0.9  # Of a probability, either way.


def draw_tables(network: Network, count: int, random: np.random.Generator) -> Floats:
    """[draw, cell]. A table that is fixed, or has no counts, is the same in all draws."""
    settings = Settings.of(network)
    rows = TableRows(network)
    cells = lower_tables(network)
    sets = np.tile(cells, (count, 1))
    tallies = network.intake
    seen = recall_seen_shares(network)
    stored = max((len(own.deviations) for own in network if own.deviations is not None), default=1)
    mixes = random.standard_normal((count, stored)) / np.sqrt(stored)  # All tables share them, as their errors do.
    for variable, table, drawn in zip(network, rows.split(cells), rows.split_sets(sets), strict=True):
        if variable.counts is None or variable.name in settings.fixed:
            continue
        if variable.deviations is None and (family := make_formed_family(network, variable)):
            drawn[:] = _refit_form(family, variable, tallies.get("whole", {}).get(variable.name), count, random)
            continue
        if variable.name in settings.learned_priors and variable.prior is not None:
            errors = draw_prior_errors(network, variable, seen, count, random)
            drawn += errors.clip(-_MOST_PRIOR_ERROR * drawn, _MOST_PRIOR_ERROR * drawn)
        if variable.deviations is None:
            shapes = drawn * _count_cases(variable, tallies.get("whole", {}).get(variable.name)).repeat(table.shape[1])
            factors = random.standard_gamma(shapes) / shapes.clip(1e-300)
        else:
            factors = _follow_deviations(variable.deviations, mixes)
        drawn *= factors.clip(_LEAST_FACTOR)
    return sets / rows.totals(sets)


def _count_cases(variable: Variable, whole: float | None) -> Floats:
    """[row]: the sum of its Dirichlet's parameters."""
    return _find_shapes(variable, whole).sum(axis=1).clip(1)  # type: ignore[no-any-return]


def _find_shapes(variable: Variable, whole: float | None) -> Floats:
    """Of the counts, only the share that was observed `whole` is sure."""
    assert variable.counts is not None
    total = variable.counts.sum()
    share = 1.0 if whole is None or not total else float(np.clip(whole / total, _LEAST_WHOLE_SHARE, 1))
    return share * variable.counts + (0 if variable.prior is None else variable.prior)


def _refit_form(
    family: FormedFamily, variable: Variable, whole: float | None, count: int, random: np.random.Generator
) -> Floats:
    """[draw, cell], by the Bayesian bootstrap (Rubin, 1981): the form is fitted to counts with gamma noise."""
    shapes = _find_shapes(variable, whole)
    noisy = (random.standard_gamma(shapes) + _LEAST_FACTOR * shapes for _ in range(count))
    return np.array([family.to_table(family.fit(counts, None)).ravel() for counts in noisy])


def _follow_deviations(deviations: Floats, mixes: Floats) -> Floats:
    """[draw, cell]: factors with a mean of 1, and with the variances and correlations of the deviations.

    Each is the gamma variable at the quantile of a normal one. Its exponential would inflate the rare cells.
    """
    errors = np.sqrt(np.square(deviations).mean(axis=0)).clip(1e-6)
    shapes = errors**-2
    quantiles = scipy.special.ndtr(mixes @ deviations / errors).clip(1e-12, 1 - 1e-12)
    return scipy.special.gammaincinv(shapes, quantiles) / shapes  # type: ignore[no-any-return]
