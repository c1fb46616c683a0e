"""`update`: add new cases to a model, without the old ones."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bnspark.api.attempt import Attempt
from bnspark.api.choices import strategy_of
from bnspark.api.load import ModelLike, file_of, load
from bnspark.api.options import UpdateOptions, checked
from bnspark.api.settings import Settings, settle
from bnspark.errors import InputError, NoCasesError, RefusedError, listing, quoted
from bnspark.formats.document import from_document
from bnspark.learning import incremental
from bnspark.learning.prior import Prior, virtual_counts, weighted_log
from bnspark.learning.withheld import self_withheld
from bnspark.model import Result
from bnspark.network import Network
from bnspark.store.intake import Assurances, Intake, NothingNewError

log = logging.getLogger(__name__)


def update(model: ModelLike, cases: Any = None, **options: Any) -> Result:
    """Add the cases to the model's counts. Of a table that grows, only the files not yet taken in are read.

    The keywords are the options of `bnspark update`, with underscores for hyphens. Bad input raises `InputError`, and
    a safety check `RefusedError`.
    """
    with Attempt(cases, options) as attempt:
        chosen, given, here = checked(UpdateOptions, options), load(model), attempt.output.model
        attempt.output.refuse_to_replace(file_of(model))
        is_in_place = here is not None and bool(given.run) and here.run.get("run_id") == given.run.get("run_id")
        unfinished = Intake.of(given) if "updates" in given.run and given.run["status"] != "converged" else Intake()
        base = from_document(unfinished.before) if unfinished.before else given
        base, settings, _ = settle(base, chosen.for_fit(), inherits_weights=True)
        _check(base, settings, chosen)
        intake = Intake.of(base)
        is_old_batch = chosen.batch_id in intake.batches
        said = Assurances(chosen.batch_id is not None and not is_old_batch, bool(chosen.where), chosen.expired)
        try:
            if is_old_batch and (chosen.where or not file_of(cases)):
                raise NothingNewError
            if done := attempt.start(base, settings, chosen, partial(intake.unread, said=said), is_in_place):
                return done
            if chosen.where or attempt.engine.inventory is None:
                _check_batch(chosen, is_old_batch)
            elif base.run and not (intake.files or intake.expired):
                log.warning("The model was not learned from files, so all of these are taken to be new to it.")
            taken = attempt.with_input(intake, said)
            taken.batches = [*intake.batches, *([chosen.batch_id or ""] if said.is_new_batch else [])]
            if not (unfinished.files.keys() <= taken.files.keys() and set(unfinished.batches) <= set(taken.batches)):
                raise InputError("the model's last update did not converge. Run that one again, with its own cases.")
            return _add(attempt, base, settings, chosen, taken)
        except (NothingNewError, NoCasesError):
            if not base.run or unfinished.before:
                raise InputError("the input holds no new cases.") from None
            if not (is_in_place or chosen.overwrite):
                attempt.output.refuse_to_lose_a_model()
            log.info("The model has taken in %s.", f"batch {chosen.batch_id}" if is_old_batch else "all these cases")
            return attempt.confirm(given, unchanged=True, cases=0, iterations=0, trace=[], drift=[])


def _check(base: Network, settings: Settings, options: UpdateOptions) -> None:
    if base.settings.get("textbook"):
        raise InputError("counts made under --textbook include guesses for barren variables. Fit again without it.")
    if base.run.get("status") == "max_iterations":
        raise InputError("the model did not converge. Run its fit again to finish it, and then update.")
    if any(each.alternatives is not None for each in base):
        raise InputError(
            "the model is not identified, and an update would keep one guess as fact. Fit on all the cases."
        )
    if any(each.lower is not None for each in base):
        log.warning("The updated model will have no intervals: they need a fit on all the cases.")
    if options.prior_strength is not None and all(each.counts is not None for each in base):
        log.warning("--prior-strength has no effect: the model has counts, and its prior counts once.")
    for variable in (each for each in base if each.counts is None and each.name not in settings.fixed):
        if variable.table is None:
            raise InputError(f"{quoted(variable.name)} has no table to update. Fit the network first.")
        if variable.prior is None and options.prior_strength is None:
            raise InputError(
                f"{quoted(variable.name)} has a table but no counts, so a few cases would replace it. "
                "Say how many cases each row is worth with --prior-strength S."
            )


def _check_batch(options: UpdateOptions, is_old: bool) -> None:
    if is_old:
        raise NothingNewError
    if options.batch_id is None:
        raise InputError(
            "these cases are not plain files, so a retry could not be told from new cases. "
            "Name them with --batch-id, such as their date."
        )


def _add(attempt: Attempt, base: Network, settings: Settings, options: UpdateOptions, intake: Intake) -> Result:
    network, new = attempt.read(base, settings, options.for_fit())
    virtual = [  # A fitted table has the prior that it was fitted with, and no other.
        each.prior
        if each.prior is not None
        else virtual_counts(network, each, None, None, options.prior_strength if each.counts is None else None)
        for each in network
    ]
    prior = Prior(network, virtual, settings.estimate, set(settings.fixed))
    rows, fade, examined = prior.rows, options.fade, base.run.get("informative_missing", {})
    for name in self_withheld(network, prior, settings.indicators):
        if new.findings.missing[network.index[name]] and not examined.get(name, {}).get("identified"):
            raise InputError(
                f"no fit has shown that missing values of {quoted(name)} are identified. Fit on all cases."
            )

    weight = fade * intake.weight + new.findings.raw_weight
    squared_weight = fade * intake.squared_weight + new.findings.raw_squared_weight
    scale = weight / squared_weight
    carried = fade * scale * (intake.squared_weight / intake.weight if intake.weight else 1 / scale)
    old = carried * rows.joined(network, "counts")
    totals = zip(network.names, rows.by_table(old), strict=True)
    old_whole = np.array([carried * intake.whole[name] if name in intake.whole else total for name, total in totals])

    evidence = incremental.with_old_counts(new, old, scale)
    fitted = attempt.learn(network, evidence, prior, replace(strategy_of(options.for_fit()), keeps_labels=True))
    tables, counts = (rows.joined(fitted.network, kind) for kind in ("table", "counts"))
    new_whole = rows.by_table(evidence.counts - old)
    guessed = incremental.hardened(rows, tables, old, old_whole, (counts - old).clip(0), new_whole)
    if names := [quoted(network.names[place]) for place in guessed if network.names[place] not in settings.fixed]:
        raise RefusedError(
            f"the old counts of {listing(names)} were mostly inferred, and the new cases contradict them. "
            "An update would keep those guesses, so the earlier model stays. Fit again on all the cases."
        )

    sums = {
        "weight": weight,
        "squared_weight": squared_weight,
        "whole": dict(zip(network.names, (old_whole + new_whole).tolist(), strict=True)),
    }
    if fitted.log_likelihood is not None:  # Of the new cases alone.
        fitted = replace(fitted, log_likelihood=fitted.log_likelihood - weighted_log(old, tables))
    more = {"updates": base.run.get("run_id"), "effective_cases": weight * scale}
    more |= {"informative_missing": examined} if examined else {}
    return attempt.publish(fitted, evidence, intake.model_copy(update=sums), base, **more)
