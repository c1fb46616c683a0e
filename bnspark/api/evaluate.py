"""`evaluate`: score models on cases, and compare them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from math import isclose
from typing import Any

import numpy as np

from bnspark.analysis.evaluation import figures, free_parameters, score
from bnspark.analysis.mixture import Member
from bnspark.api.engines import engine_for
from bnspark.api.load import ModelLike, file_of, is_graph, load
from bnspark.api.members import log_priors, several
from bnspark.api.options import EvaluateOptions, checked, flag
from bnspark.api.reading import origin_of, reading_for, with_states
from bnspark.api.refits import by_size, compare_sizes, refit, without_learned_tables
from bnspark.api.settings import settle
from bnspark.cases.folds import Fold
from bnspark.engine import Engine, Sums
from bnspark.errors import InputError, quoted
from bnspark.inference.layout import tables_of
from bnspark.network import Floats, Network
from bnspark.store import uris
from bnspark.store.intake import Intake
from bnspark.store.stamps import shares_a_file

log = logging.getLogger(__name__)

CONVENTION = (
    "Higher is better. BIC = log-likelihood - parameters x log(cases) / 2, and AIC = log-likelihood - parameters."
)
_UNLIKE = "the models read different columns, bins or weights, so their likelihoods are of different things."
_TRAINED = (
    "{} was learned from these cases, where a posterior would reward overfitting. "
    "Compare by BIC, with --folds, or on other cases."
)


def evaluate(model: ModelLike | Sequence[ModelLike], cases: Any = None, **options: Any) -> dict[str, Any]:
    """What `bnspark evaluate --json` prints. The keywords are its options, with underscores for hyphens."""
    chosen, sources = checked(EvaluateOptions, options), several(model)
    models, sized = [load(each) for each in sources], by_size(chosen.for_fit())
    priors, first = log_priors(chosen.model_prior, len(models)), next(iter(sized.values()), chosen.for_fit())
    if sized and (len(models) > 1 or chosen.folds or chosen.target):
        raise InputError("a range of sizes for --hidden takes one model, and neither --folds nor --target.")
    if not chosen.folds:
        _refuse_fitting_options(chosen, has_sizes=bool(sized))
    for network in models:
        if chosen.target is not None and network[chosen.target].name in settle(network, first)[1].hidden:
            raise InputError(f"the target {quoted(chosen.target)} is hidden, so there is no truth to compare with.")
        if not (sized or chosen.folds):
            tables_of(network)
    with engine_for(cases, origin_of(*settle(models[0], first)[:2], first), first) as engine:
        if sized:
            found = compare_sizes(engine, models[0], sized)
            return {"models": found, "best_bic": _best(found, "bic"), "convention": CONVENTION}
        views, found = map(list, zip(*(_figures(engine, network, chosen) for network in models), strict=True))
        trained = [not chosen.folds and _was_trained(engine, *pair) for pair in zip(models, found, strict=True)]
    names = [_name(source, place) for place, source in enumerate(sources)]
    found = [{"model": name} | each for name, each in zip(names, found, strict=True)]
    is_comparable = len(set(views)) == 1
    reason = _UNLIKE if not is_comparable else _TRAINED.format(names[trained.index(True)]) if any(trained) else None
    compared = _compare(found, priors, reason) | {"best_bic": _best(found, "bic") if is_comparable else None}
    return {"models": found, **compared, "convention": CONVENTION}


def _refuse_fitting_options(options: EvaluateOptions, has_sizes: bool) -> None:
    """Without folds, tables are scored as they are, and sizes at their maximum likelihood."""
    unused = [name for name in ("virtual_count", "ess") if getattr(options, name) is not None]
    if options.estimate != "smoothed" and not (has_sizes and options.estimate == "ml"):
        unused.append("estimate")
    if options.restarts is not None and not has_sizes:
        unused.append("restarts")
    if unused:
        raise InputError(f"{flag(unused[0])} has no effect without --folds. Leave it out, or pass --folds K.")


def _figures(engine: Engine, model: Network, options: EvaluateOptions) -> tuple[Any, Any]:
    """The model's view of the cases, and its figures."""
    of_fit = options.for_fit()
    network, settings, unnamed = settle(model, of_fit, inherits_weights=True)
    network = with_states(engine, network, settings, of_fit)
    reading = reading_for(engine.headers, network, settings, of_fit)
    places = range(len(reading.selection[0]))

    def scored(fitted: Network, fold: Fold | None) -> Sums:
        return score(engine, Member(Network(fitted.variables), replace(reading, fold=fold), places), options.target)

    scores = [] if options.folds else [scored(network, None)]
    for number in range(options.folds or 0):
        log.info("Fold %d of %d.", number + 1, options.folds)
        fold = Fold(number, options.folds or 0, options.seed, is_held_out=False)
        fitted, _ = refit(engine, without_learned_tables(network, settings), settings, of_fit, unnamed, fold)
        scores.append(scored(fitted.network, fold._replace(is_held_out=True)))
    found = figures(scores, network, free_parameters(network, settings.fixed), options.target)
    return reading.view, found | ({"bic": None, "aic": None} if options.folds else {})  # Folds need no penalty.


def _was_trained(engine: Engine, model: Network, found: dict[str, Any]) -> bool:
    """Whether the model has learned from these files, or from cases that give the very same likelihood."""
    if engine.inventory and shares_a_file(Intake.of(model).files, engine.inventory):
        return True
    own, here = model.run.get("log_likelihood"), found["log_likelihood"]
    return None not in (own, here) and model.run["cases"] == found["cases"] and isclose(own or 0, here, rel_tol=1e-10)


def _compare(found: list[dict[str, Any]], log_priors: Floats, reason: str | None) -> dict[str, Any]:
    """Give each model its posterior, and name the choices by their places."""
    logs = np.array([-np.inf if each["log_likelihood"] is None else each["log_likelihood"] for each in found])
    total = np.logaddexp.reduce(logs + log_priors)
    if not reason and total == -np.inf:
        reason = "every model that the prior allows holds some case impossible."
    for each, log_joint in zip(found, logs + log_priors, strict=True):
        each["posterior"] = None if reason else float(np.exp(log_joint - total))
    choices = {"ml": None if reason else _best(found, "log_likelihood"), "map": _best(found, "posterior")}
    return choices | ({"no_posterior": reason} if reason else {})


def _best(found: list[dict[str, Any]], key: str) -> int | None:
    return max(
        (at for at, each in enumerate(found) if each[key] is not None), key=lambda at: found[at][key], default=None
    )


def _name(source: ModelLike, place: int) -> str:
    return uris.shown(file_of(source) or (str(source) if is_graph(source) else f"model {place + 1}"))
