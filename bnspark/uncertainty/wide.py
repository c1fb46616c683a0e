"""Wald intervals for the parameters of wide variables, from their observed information with the tables held."""

from contextlib import closing
from dataclasses import replace

import numpy as np

from bnspark.arrays import Floats
from bnspark.conditionals.wide_forms import Derivatives, WideForm
from bnspark.engine import Engine
from bnspark.lowering.lower import lower_tables
from bnspark.lowering.wide import lower_terms
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.training.data import TrainingData
from bnspark.training.fitting import Fit
from bnspark.training.wide_fitting import make_wide_space, make_wide_step, sum_wide
from bnspark.uncertainty.intervals import read_with_squared_weights
from bnspark.uncertainty.tangents import differentiate, with_wald_intervals

_LEAST_INFORMATION = 1e-9


def with_wide_intervals(
    engine: Engine, network: Network, fitted: Fit, data: TrainingData, settings: Settings, seed: int
) -> Network:
    """Under sampling weights the covariance is a sandwich (Binder, 1983), whose filling has their squares."""
    space = make_wide_space(fitted.space, settings)
    cells = lower_tables(network)
    step = replace(make_wide_step(data, space, seed, cells), is_observed=True)
    by_part = [part.form.from_terms(terms) for part, terms in zip(space.parts, lower_terms(network), strict=True)]

    def find_statistics(own: TrainingData) -> Floats:
        (sums,) = sum_wide(own, step, np.concatenate([cells, *by_part])[None], "Finding the information")
        return np.concatenate([sums.counts, sums.derivatives])

    statistics = of_squares = find_statistics(data)
    if data.split.encoding.weighting.sampling is not None:
        with closing(read_with_squared_weights(engine, data)) as squared:
            of_squares = find_statistics(squared) * data.summary.scale**2 / squared.summary.scale
    changed = []
    for (variable, form, _, own, is_learned), parameters in zip(space.parts, by_part, strict=True):
        if is_learned:
            identified = np.flatnonzero(form.find_identified(parameters))
            information, filling = (_take_information(form, parameters, each[own]) for each in (statistics, of_squares))
            sizes, directions = np.linalg.eigh(information)
            sizes = sizes.clip(_LEAST_INFORMATION)
            slopes = differentiate(form.to_terms, parameters, identified) @ directions / sizes
            # Written as the information plus a difference, so that a flat direction keeps its huge variance.
            filling = np.diag(sizes) + directions.T @ (filling - information) @ directions
            variances = ((slopes @ filling) * slopes).sum(axis=1).clip(0)
            changed.append(with_wald_intervals(network[variable.name], variances, form.bounds))
    return network.with_variables(changed)


def _take_information(form: WideForm, parameters: Floats, statistics: Floats) -> Floats:
    """With the prior's, and of the parameters that are identified."""
    information = form.add_prior(parameters, Derivatives.of(statistics, len(parameters))).information
    is_identified = form.find_identified(parameters)
    return information[np.ix_(is_identified, is_identified)]
