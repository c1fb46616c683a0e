"""Learn all of a network's tables from the cases given, and publish the model. `fit` and `structure` end with this."""

import logging
from dataclasses import replace

from bnspark.cases.column_types import describe_types
from bnspark.cases.moments import describe_bins
from bnspark.cases.specification import Specification
from bnspark.conditionals.space import ParameterSpace
from bnspark.formats.document import from_document
from bnspark.missingness.not_at_random import with_identifiability
from bnspark.model import Result
from bnspark.network import Network
from bnspark.records import RunRecord
from bnspark.runs.intake import with_input
from bnspark.runs.run import Run
from bnspark.store.provenance import Provenance
from bnspark.training.data import TrainingData
from bnspark.training.trainer import Trainer
from bnspark.uncertainty.intervals import check_affordable, with_intervals
from bnspark.uncertainty.wide import with_wide_intervals

log = logging.getLogger(__name__)


def fit_and_publish(run: Run, trainer: Trainer, given: Specification, wants_intervals: bool) -> Result:
    if run.resume.has_early_defaults:
        trainer = replace(trainer, prior=replace(trainer.prior, may_be_learned=False))
        given = given.with_network(given.network.with_plain_tables())
    spec, data = run.read(trainer, given)
    space = trainer.make_space(spec)
    if wants_intervals:
        check_affordable(data, space)
    fitted = run.learn(trainer, spec, data, space)
    space = fitted.space
    more: RunRecord = {}
    if spec.settings.indicators:
        fitted, more["informative_missing"] = with_identifiability(fitted, data, space, spec.settings.indicators)
    if wants_intervals and fitted.converged:
        log.info("Finding the intervals.")
        network, more["intervals"] = with_intervals(run.engine, fitted, data, trainer.em.seed)
        if network.wide:
            network = with_wide_intervals(run.engine, network, fitted, data, spec.settings, trainer.em.seed)
        fitted = replace(fitted, network=network)
    if more:
        run.output.clock.lap("uncertainty")
    provenance = with_input(_tally(data, space), run)
    before = _find_last_converged(run.output.model) or _find_last_converged(given.network)
    spec = spec.with_settings(
        types=describe_types(run.engine.headers, data.split.encoding),
        bin_moments=describe_bins(spec.network, data.summary.spreads, data.summary.scale),
    )
    return run.publish(fitted, data, spec, provenance, before, more)


def _tally(data: TrainingData, space: ParameterSpace) -> Provenance:
    names, summary = space.network.names, data.summary
    return Provenance(
        weight=summary.raw_weight,
        squared_weight=summary.raw_squared_weight,
        whole=dict(zip(names, space.rows.by_table(data.observed).tolist(), strict=True)),
        cases=summary.cases,
        missing=dict(zip(names, summary.missing.tolist(), strict=True)),
    )


def _find_last_converged(model: Network | None) -> Network | None:
    if model is None or model.run.get("status") == "converged":
        return model
    before = model.intake.get("before")
    return from_document(before) if before else None
