"""Wald intervals for the parameters of wide variables, from their observed information with the tables held."""

from dataclasses import replace

import numpy as np

from bnspark.conditionals.wide_forms import Derivatives
from bnspark.lowering.lower import lower_tables
from bnspark.lowering.wide import lower_terms
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.training.data import TrainingData
from bnspark.training.fitting import Fit
from bnspark.training.wide_fitting import make_wide_space, make_wide_step, sum_wide
from bnspark.uncertainty.tangents import differentiate, with_wald_intervals

_LEAST_INFORMATION = 1e-9


def with_wide_intervals(network: Network, fitted: Fit, data: TrainingData, settings: Settings, seed: int) -> Network:
    space = make_wide_space(fitted.space, settings)
    cells = lower_tables(network)
    step = replace(make_wide_step(data, space, seed, cells), is_observed=True)
    by_part = [part.form.from_terms(terms) for part, terms in zip(space.parts, lower_terms(network), strict=True)]
    (sums,) = sum_wide(data, step, np.concatenate([cells, *by_part])[None], "Finding the information")
    statistics = np.concatenate([sums.counts, sums.derivatives])
    changed = []
    for (variable, form, _, own, is_learned), parameters in zip(space.parts, by_part, strict=True):
        if is_learned:
            identified = np.flatnonzero(form.find_identified(parameters))
            information = form.add_prior(parameters, Derivatives.of(statistics[own], len(parameters))).information
            sizes, directions = np.linalg.eigh(information[np.ix_(identified, identified)])
            slopes = differentiate(form.to_terms, parameters, identified) @ directions
            variances = (slopes**2 / sizes.clip(_LEAST_INFORMATION)).sum(axis=1)
            changed.append(with_wald_intervals(network[variable.name], variances, form.bounds))
    return network.with_variables(changed)
