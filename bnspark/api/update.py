"""`update`: add new cases to a model, without the old ones."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from typing_extensions import Unpack

from bnspark import uris
from bnspark.api.load import ModelLike, load, network_file_of
from bnspark.cases.moments import describe_bins
from bnspark.cases.specification import Specification
from bnspark.cases.summary import find_weight_scale
from bnspark.conditionals.space import ParameterSpace
from bnspark.errors import InputError, NoCasesError
from bnspark.formats.document import from_document
from bnspark.metadata import Settings
from bnspark.missingness.not_at_random import find_self_withheld
from bnspark.model import Result
from bnspark.network import Network
from bnspark.options.commands import UpdateOptions
from bnspark.options.parsing import Options, parse_options
from bnspark.options.signatures import takes_options
from bnspark.records import RunRecord
from bnspark.runs.batches import admit_batch, read_claims
from bnspark.runs.choices import choose_access, choose_guards, choose_modelling, make_trainer
from bnspark.runs.command import Command, open_output
from bnspark.runs.engines import gather_paths
from bnspark.runs.resolve import resolve
from bnspark.runs.run import Run, confirm, run_once
from bnspark.store.admission import Admission, NothingNewError
from bnspark.store.conditions import EVERY_ROW
from bnspark.store.output import Output
from bnspark.store.provenance import Provenance
from bnspark.store.stamps import Stamper
from bnspark.training.data import TrainingData
from bnspark.training.incremental import History, Increment, make_update_space
from bnspark.wording import quoted

log = logging.getLogger(__name__)


@takes_options(UpdateOptions)
def update(model: ModelLike, cases: Any = None, **options: Unpack[UpdateOptions]) -> Result:
    """Add the cases to the model's counts. Of a table that grows, only the files not yet taken in are read.

    Bad input raises `InputError`, and a safety check `RefusedError`.

    Parameters
    ----------
    model : path, dict, Model or Result
        A fitted model, or a network with tables.
    cases : path or table
        As for `fit`.
    """
    cases = gather_paths(cases)
    with open_output(cases, options) as output:
        chosen = parse_options(UpdateOptions, options)
        given = load(model)
        output.refuse_to_replace(network_file_of(model))
        unfinished = _find_unfinished_update(given)
        base = from_document(unfinished.before) if unfinished.before else given
        spec = resolve(base, choose_modelling(chosen), continues=True)
        _check(spec, chosen)
        before = Provenance.of(spec.network)
        claims = read_claims(chosen, before)
        is_path = bool(uris.files_of(cases))
        if claims.where == EVERY_ROW and not (before.conditions and is_path):  # Then it needs no Spark.
            chosen = chosen.model_copy(update={"where": None})
        stamper = Stamper()
        admission = Admission(before, claims, stamper)
        command = Command(
            cases=cases,
            network=spec.network,
            settings=spec.settings,
            options=chosen,
            access=choose_access(chosen, spec).with_source(unread=admission.choose),
            guards=choose_guards(chosen),
            overwrite=chosen.overwrite,
            is_in_place=_is_in_folder(given, output),
            batch_id=chosen.batch_id,
        )

        def add_batch(run: Run) -> Result:
            after = admit_batch(run, before, claims, admission)
            _require_cases_of(unfinished, after)
            return _add(run, spec, chosen, after, chosen.fade if claims.batch == "new" else 1.0)

        try:
            if claims.batch == "old" and not is_path:
                raise NothingNewError
            return run_once(command, output, stamper, add_batch)
        except (NothingNewError, NoCasesError) as error:
            if isinstance(error, NoCasesError) and isinstance(cases, pa.RecordBatchReader):
                raise InputError("the reader gives no cases. A reader can be read only once: open a new one.") from None
            if not base.is_fitted or unfinished.before:
                raise InputError("the input holds no new cases.") from None
            taken = f"batch {chosen.batch_id}" if claims.batch == "old" else "all these cases"
            return _leave_unchanged(given, command, output, taken)


def _find_unfinished_update(model: Network) -> Provenance:
    """Of an update that stopped at its limit. It is done again, from the model before it."""
    is_unfinished = "updates" in model.run and model.run["status"] != "converged"
    return Provenance.of(model) if is_unfinished else Provenance()


def _require_cases_of(unfinished: Provenance, now: Provenance) -> None:
    if not (unfinished.files.keys() <= now.files.keys() and set(unfinished.batches) <= set(now.batches)):
        raise InputError("the model's last update did not converge. Run that one again, with its own cases.")


def _is_in_folder(model: Network, output: Output) -> bool:
    return model.is_fitted and output.model is not None and output.model.run.get("run_id") == model.run.get("run_id")


def _leave_unchanged(model: Network, command: Command, output: Output, taken: str) -> Result:
    if not (command.is_in_place or command.overwrite):
        output.refuse_to_lose_a_model()
    log.info("The model has taken in %s.", taken)
    return confirm(model, command, output, {"unchanged": True, "cases": 0, "iterations": 0, "trace": [], "drift": []})


def _check(spec: Specification, options: Options) -> None:
    base = spec.network
    if base.wide:
        raise InputError(
            f"{quoted(base.wide[0])} has too many parents for the model to hold its counts, which would be the cases "
            "themselves. Fit again on all the cases; --init network starts from this model."
        )
    if Settings.of(base).textbook:
        raise InputError("counts made under --textbook include guesses for barren variables. Fit again without it.")
    if base.run.get("status") == "max_iterations":
        raise InputError("the model did not converge. Run its fit again to finish it, and then update.")
    if any(variable.alternatives is not None for variable in base):
        raise InputError(
            "the model is not identified, and an update would keep one guess as fact. Fit on all the cases."
        )
    if any(variable.lower is not None for variable in base):
        log.warning("The updated model will have no intervals: they need a fit on all the cases.")
    if options.prior_strength is not None and all(variable.counts is not None for variable in base):
        log.warning("--prior-strength has no effect: the model has counts, and its prior counts once.")
    for variable in base:
        if variable.counts is not None or variable.name in spec.settings.fixed:
            continue
        if variable.table is None:
            raise InputError(f"{quoted(variable.name)} has no table to update. Fit the network first.")
        if variable.prior is None and options.prior_strength is None:
            raise InputError(
                f"{quoted(variable.name)} has a table but no counts, so a few cases would replace it. "
                "Say how many cases each row is worth with --prior-strength S."
            )


def _add(run: Run, base: Specification, options: Options, provenance: Provenance, fade: float) -> Result:
    trainer = make_trainer(run.engine, options)
    trainer = trainer.with_em(replace(trainer.em, keeps_labels=True))
    spec, new = run.read(trainer, base)
    space = make_update_space(spec, trainer.prior)
    _require_identified(spec, space, new)
    seen = np.array([provenance.cases - provenance.missing.get(name, 0) for name in spec.network.names])
    history = History(provenance.weight, provenance.squared_weight, provenance.whole, seen.round(6))
    increment = Increment.of(new, space, history, fade)
    fitted = increment.finish(run.learn(trainer, spec, increment.data, space), space)
    more: RunRecord = {"updates": base.network.run.get("run_id"), "effective_cases": increment.effective_cases}
    if examined := base.network.run.get("informative_missing"):
        more["informative_missing"] = examined
    skips = base.network.run.get("skip_patterns", [])  # Counts cannot show those that `structure` found.
    run.output.record["skip_patterns"] = [skip for skip in skips if skip["untold"] == "cells"]
    if new_states := _list_new_states(base.network, spec.network):
        more["new_states"] = new_states
    spec = _with_moments(spec, increment.data, history, fade)
    provenance = _tally(provenance, increment.history, new, fade)
    return run.publish(fitted, increment.data, spec, provenance, base.network, more)


def _list_new_states(before: Network, after: Network) -> dict[str, list[str]]:
    added = {own.name: [state for state in after[own.name].states if state not in own.states] for own in before}
    return {name: states for name, states in added.items() if states}


def _with_moments(spec: Specification, data: TrainingData, old: History, fade: float) -> Specification:
    """The old cases of each bin fade, and move to the new scale of the sampling weights, as counts do."""
    scale = data.summary.scale
    carried = fade * scale / find_weight_scale(old.weight, old.squared_weight) if old.weight else fade
    moments = describe_bins(spec.network, data.summary.spreads, scale, spec.settings.bin_moments, carried)
    return spec.with_settings(bin_moments=moments)


def _require_identified(spec: Specification, space: ParameterSpace, new: TrainingData) -> None:
    examined = spec.network.run.get("informative_missing", {})
    for name in find_self_withheld(space, spec.settings.indicators):
        if new.summary.missing[spec.network.index[name]] and not examined.get(name, {}).get("identified"):
            raise InputError(
                f"no fit has shown that missing values of {quoted(name)} are identified. Fit on all cases."
            )


def _tally(old: Provenance, history: History, new: TrainingData, fade: float) -> Provenance:
    missing = zip(new.split.lowered.names, new.summary.missing.tolist(), strict=True)
    sums = {
        "weight": history.weight,
        "squared_weight": history.squared_weight,
        "whole": history.whole,
        "cases": fade * old.cases + new.summary.cases,
        "missing": {name: fade * old.missing.get(name, 0) + cases for name, cases in missing},
        "has_untallied": old.has_untallied and fade > 0,
    }
    return old.model_copy(update=sums)
