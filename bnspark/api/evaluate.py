"""`evaluate`: score models on cases, and compare them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import isclose
from typing import Any, NamedTuple, cast

from typing_extensions import Unpack

from bnspark import uris
from bnspark.api.load import ModelLike, as_list, load
from bnspark.cases.preparation import make_encoding, with_states
from bnspark.cases.specification import Specification
from bnspark.engine import Engine
from bnspark.errors import InputError
from bnspark.evaluation.comparison import CONVENTION, compare_models, find_highest
from bnspark.evaluation.selection import compare_sizes, cross_validate, score_tables
from bnspark.lowering.lower import lower_tables
from bnspark.network import Network
from bnspark.options.commands import EvaluateOptions
from bnspark.options.parsing import Options, parse_options
from bnspark.options.signatures import takes_options
from bnspark.prediction.averaging import make_log_priors
from bnspark.results import Evaluation, ModelScores
from bnspark.runs.choices import choose_access, choose_modelling, make_trainer
from bnspark.runs.engines import open_engine
from bnspark.runs.resolve import Sizes, resolve, resolve_sizes
from bnspark.store.provenance import Provenance
from bnspark.store.stamps import shares_a_file
from bnspark.training.trainer import Trainer
from bnspark.wording import flag, quoted


class _Scored(NamedTuple):
    scores: ModelScores
    view: Hashable  # what the model sees of the cases
    was_trained: bool  # on these cases


@takes_options(EvaluateOptions)
def evaluate(
    model: ModelLike | Sequence[ModelLike], cases: Any = None, **options: Unpack[EvaluateOptions]
) -> Evaluation:
    """Score models on cases, by log-likelihood, BIC and AIC, and by their predictions of a target; and compare them.

    It returns what `bnspark evaluate --json` prints.

    Parameters
    ----------
    model : path, dict, Model or Result, or a list of them
        With `folds`, or a range of sizes in `hidden`, a bare graph will do.
    cases : path or table
        As for `fit`.
    """
    chosen = parse_options(EvaluateOptions, options)
    sources = as_list(model)
    models = [load(source) for source in sources]
    log_priors = make_log_priors(chosen.model_prior, len(models))
    modelling = replace(choose_modelling(chosen), is_refitted=bool(chosen.folds))
    sizes = resolve_sizes(models[0], modelling)
    if sizes and (len(models) > 1 or chosen.folds or chosen.target):
        raise InputError("a range of sizes for --hidden takes one model, and neither --folds nor --target.")
    if not chosen.folds:
        _refuse_fitting_options(chosen, has_sizes=sizes is not None)
    if sizes:
        return _evaluate_sizes(cases, sizes, chosen)
    specs = [resolve(network, modelling, continues=True) for network in models]
    for spec in specs:
        _check(spec, chosen)
    with open_engine(cases, choose_access(chosen, resolve(models[0], modelling))) as engine:
        trainer = make_trainer(engine, chosen, chosen.restarts)
        scored = [_score(trainer, spec, chosen) for spec in specs]
    named: list[ModelScores] = [
        {"model": uris.shown(uris.file_of(source) or f"model {place + 1}"), **own.scores}
        for place, (source, own) in enumerate(zip(sources, scored, strict=True))
    ]
    trained = [scores["model"] for scores, own in zip(named, scored, strict=True) if own.was_trained]
    return compare_models(named, log_priors, len({own.view for own in scored}) == 1, trained)


def _refuse_fitting_options(options: Options, has_sizes: bool) -> None:
    """Without folds, tables are scored as they are, and sizes at their maximum likelihood."""
    unused = [name for name in ("virtual_count", "ess") if options.get(name) is not None]
    if options.estimate != "smoothed" and not (has_sizes and options.estimate == "ml"):
        unused.append("estimate")
    if options.by is not None and not has_sizes:
        unused.append("by")
    if options.form and not has_sizes:
        unused.append("form")
    if options.restarts is not None and not has_sizes:
        unused.append("restarts")
    if unused:
        raise InputError(f"{flag(unused[0])} has no effect without --folds. Leave it out, or pass --folds K.")


def _check(spec: Specification, options: Options) -> None:
    if options.target is not None and spec.network[options.target].name in spec.settings.hidden:
        raise InputError(f"the target {quoted(options.target)} is hidden, so there is no truth to compare with.")
    if not options.folds:
        lower_tables(spec.network)  # It refuses a network that lacks one.


def _evaluate_sizes(cases: Any, sizes: Sizes, options: Options) -> Evaluation:
    with open_engine(cases, choose_access(options, sizes.smallest)) as engine:
        records = compare_sizes(make_trainer(engine, options, options.restarts), sizes.hidden, sizes.specs)
    best = find_highest([record["bic"] for record in records])
    return {"models": cast(list[ModelScores], records), "best_bic": best, "convention": CONVENTION}


def _score(trainer: Trainer, spec: Specification, options: Options) -> _Scored:
    engine = trainer.engine
    spec = with_states(engine, spec, trainer.reading)
    encoding = make_encoding(engine.headers, spec, trainer.reading)
    if options.folds:
        return _Scored(cross_validate(trainer, spec, encoding, options.folds, options.target), encoding.view, False)
    scores = score_tables(engine, spec, encoding, options.target)
    return _Scored(scores, encoding.view, _was_trained(engine, spec.network, scores))


def _was_trained(engine: Engine, model: Network, scores: ModelScores) -> bool:
    """Whether the model has learned from these files, or from cases that give the very same likelihood."""
    if engine.inventory and shares_a_file(Provenance.of(model).files, engine.inventory):
        return True
    own, here = model.run.get("log_likelihood"), scores["log_likelihood"]
    if own is None or here is None:
        return False
    return model.run["cases"] == scores["cases"] and isclose(own, here, rel_tol=1e-10)
