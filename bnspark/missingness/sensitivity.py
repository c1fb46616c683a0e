"""Fit the tables again as if one state were likelier than the others to be withheld."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bnspark.cases.specification import Specification
from bnspark.errors import InputError
from bnspark.lowering.indicators import make_withholding_table
from bnspark.training.data import TrainingData
from bnspark.training.fitting import Fit
from bnspark.training.trainer import Trainer

log = logging.getLogger(__name__)


def fit_each_factor(
    trainer: Trainer, spec: Specification, data: TrainingData, name: str, state: int, factors: Sequence[float]
) -> Iterator[tuple[float, Fit]]:
    """The plain fit, whose factor is 1, comes first. The others start from it, so hidden states keep their meaning."""
    if spec.network.wide:
        raise InputError("sensitivity does not take a variable with too many parents for a table.")
    indicator = spec.settings.indicators[name]
    spec = spec.with_settings(fixed=[*spec.settings.fixed, indicator])
    is_withheld = np.arange(len(spec.network[name].states)) == state
    for factor in dict.fromkeys([1.0, *factors]):
        log.info("Fitting with a factor of %g.", factor)
        chances = np.where(is_withheld, factor, 1) / (2 * max(factor, 1))  # Only their ratio reaches the other tables.
        table = make_withholding_table(spec.network, name, indicator, chances)
        network = spec.network.with_variables([spec.network[indicator].with_table(table)])
        fitted = trainer.fit(data, trainer.make_space(spec.with_network(network)), spec)
        yield factor, fitted
        if factor == 1:
            spec = replace(spec, network=fitted.network, numbered=())
            trainer = trainer.with_em(replace(trainer.em, keeps_labels=True))
