"""Scores that take fits of their own: cross-validation, and each size that a hidden variable may have."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from bnspark.cases.encode import Encoding
from bnspark.cases.folds import Fold
from bnspark.cases.specification import Specification
from bnspark.conditionals.kinds import count_free_parameters
from bnspark.engine import Engine
from bnspark.entries import Sums
from bnspark.errors import InputError
from bnspark.evaluation.scores import find_criteria, read_scores, sum_scores
from bnspark.network import Network
from bnspark.prediction.averaging import ModelSpec
from bnspark.records import SizeRecord
from bnspark.results import ModelScores
from bnspark.training.trainer import Trainer
from bnspark.wording import quoted

log = logging.getLogger(__name__)


def score_tables(engine: Engine, spec: Specification, encoding: Encoding, target: str | None) -> ModelScores:
    """Of the tables that the network has."""
    sums = _sum_scores(engine, spec.network, encoding, target)
    return read_scores([sums], spec.network, count_free_parameters(spec.network, spec.settings.fixed), target)


def cross_validate(
    trainer: Trainer, spec: Specification, encoding: Encoding, folds: int, target: str | None
) -> ModelScores:
    # Any table may have been learned from all the cases, and must not reach a fold. A prior stays.
    blank = (variable.with_table(None) for variable in spec.network if variable.name not in spec.settings.fixed)
    unfitted = spec.with_network(replace(spec.network.with_variables(blank), run={}))
    by_fold = []
    for number in range(folds):
        log.info("Fold %d of %d.", number + 1, folds)
        others = Fold(number, folds, trainer.em.seed, is_held_out=False)
        fitted, data = trainer.read_and_fit(unfitted, others)
        data.close()
        held_out = encoding.with_fold(others._replace(is_held_out=True))
        by_fold.append(_sum_scores(trainer.engine, fitted.network, held_out, target))
    scores = read_scores(by_fold, spec.network, count_free_parameters(spec.network, spec.settings.fixed), target)
    return {**scores, "bic": None, "aic": None}  # Cases that were held out need no penalty.


def compare_sizes(trainer: Trainer, hidden: str, by_size: Mapping[int, Specification]) -> list[SizeRecord]:
    """Each size at its maximum likelihood: smoothing would favour the smaller ones."""
    records: list[SizeRecord] = []
    for size, spec in by_size.items():
        log.info("Fitting %s with %d states.", quoted(hidden), size)
        fitted, data = trainer.read_and_fit(spec.with_settings(estimate="ml"))
        data.close()
        if fitted.log_likelihood is None:
            raise InputError(f"with {size} states of {quoted(hidden)} some cases are sampled, and BIC is unknown.")
        parameters = count_free_parameters(fitted.network, spec.settings.fixed)
        criteria = find_criteria(fitted.log_likelihood, parameters, data.summary.weight)
        records.append({"hidden": hidden, "states": size, **criteria})
    return records


def _sum_scores(engine: Engine, network: Network, encoding: Encoding, target: str | None) -> Sums:
    places = range(len(encoding.selection[0]))
    return sum_scores(engine, ModelSpec(Network(network.variables), encoding, places), target)
