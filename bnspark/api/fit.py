"""`fit`: learn a network's tables from cases."""

import logging
from dataclasses import replace
from typing import Any

from bnspark.api.attempt import Attempt
from bnspark.api.choices import prior_of, strategy_of
from bnspark.api.load import ModelLike, file_of, load
from bnspark.api.options import PRIOR_OPTIONS, FitOptions, checked, flag
from bnspark.api.preview import preview
from bnspark.api.refits import by_size, compare_sizes
from bnspark.api.settings import Settings, settle
from bnspark.errors import InputError, quoted
from bnspark.formats.document import from_document
from bnspark.learning.intervals import check_affordable, with_intervals
from bnspark.learning.withheld import examined
from bnspark.model import Model, Result
from bnspark.network import Network
from bnspark.store.conditions import EVERY_ROW, normalise
from bnspark.store.intake import Intake

log = logging.getLogger(__name__)


def fit(network: ModelLike, cases: Any = None, **options: Any) -> Result:
    """Learn the network's tables from the cases, by exact EM where values are missing.

    `cases` is a path, a Spark DataFrame, or a pandas or Arrow table, which needs no JVM. The keywords are the options
    of `bnspark fit`, with underscores for hyphens. Bad input raises `InputError`, and a safety check `RefusedError`.
    A fit that reaches `max_iter` returns normally, with `result.converged` false.
    """
    with Attempt(cases, options) as attempt:
        chosen, loaded = checked(FitOptions, options), load(network)
        sized = by_size(chosen)
        given, settings, unnamed = settle(loaded, next(iter(sized.values()), chosen))
        _check(given, chosen, settings)
        attempt.output.refuse_to_replace(file_of(network))
        if done := attempt.start(given, settings, chosen):
            return done
        if sizes := compare_sizes(attempt.engine, loaded, {} if chosen.dry_run else sized):
            best = max(sizes, key=lambda each: each["bic"])
            given, attempt.output.record["sizes"] = settle(loaded, sized[best["hidden"], best["states"]])[0], sizes
        return fit_and_publish(attempt, given, settings, chosen, unnamed)


def fit_and_publish(
    attempt: Attempt, given: Network, settings: Settings, options: FitOptions, unnamed: list[str]
) -> Result:
    graph, evidence = attempt.read(given, settings, options)
    if options.dry_run:
        return Result(Model.of(graph), preview(graph, evidence) | {"seconds": attempt.clock.seconds()})
    if options.intervals:
        check_affordable(evidence)
    prior = prior_of(graph, settings, options)
    fitted, more = attempt.learn(graph, evidence, prior, strategy_of(options, unnamed)), {}
    if settings.indicators:
        fitted, more["informative_missing"] = examined(fitted, evidence, prior, settings.indicators)
    if options.intervals and fitted.converged:
        log.info("Finding the intervals.")
        network, more["intervals"] = with_intervals(fitted.network, evidence, prior, options.seed)
        fitted = replace(fitted, network=network)
    if more:
        attempt.clock.lap("uncertainty")
    where = normalise(options.where)
    intake = Intake(
        weight=evidence.findings.raw_weight,
        squared_weight=evidence.findings.raw_squared_weight,
        whole=dict(zip(graph.names, prior.rows.by_table(evidence.counts).tolist(), strict=True)),
        cases=evidence.findings.cases,
        missing=dict(zip(graph.names, evidence.findings.missing.tolist(), strict=True)),
        where=None if where == EVERY_ROW else where,
    )
    intake = attempt.with_input(intake)
    before = _last_converged(attempt.output.model) or _last_converged(given)
    return attempt.publish(fitted, evidence, intake, before, **more)


def _last_converged(model: Network | None) -> Network | None:
    if model is None or model.run.get("status") == "converged":
        return model
    before = model.intake.get("before")
    return from_document(before) if before else None


def _check(network: Network, options: FitOptions, settings: Settings) -> None:
    """Refuse what can be refused before any case is read."""
    priors = [flag(name) for name in PRIOR_OPTIONS if getattr(options, name) is not None]
    if priors and settings.estimate == "ml":
        log.warning("%s has no effect under --estimate ml.", priors[0])
    for variable in (each for each in network if each.name not in settings.indicators.values()):
        if variable.table is None and options.init == "network":
            raise InputError(f"--init network needs a table for {quoted(variable.name)}. Add one, or use --init auto.")
        if variable.table is None and variable.prior is None and options.prior_strength is not None:
            raise InputError(f"--prior-strength needs a table or a prior for {quoted(variable.name)}. Add one.")
