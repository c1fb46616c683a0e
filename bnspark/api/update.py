"""`update`: add new cases to a model, without the old ones."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bnspark.api.attempt import Attempt
from bnspark.api.choices import strategy_of
from bnspark.api.load import ModelLike, file_of, load
from bnspark.api.options import UpdateOptions, checked
from bnspark.api.settings import Settings, settle
from bnspark.engine import Header
from bnspark.errors import InputError, NoCasesError, RefusedError, listing, quoted
from bnspark.formats.document import from_document
from bnspark.learning import incremental
from bnspark.learning.prior import Prior, virtual_counts, weighted_log
from bnspark.learning.withheld import self_withheld
from bnspark.model import Result
from bnspark.network import Network
from bnspark.store.admission import Admission, NothingNewError
from bnspark.store.conditions import EVERY_ROW, find_columns, lifts, normalise, varies
from bnspark.store.intake import Intake
from bnspark.store.matching import Assurances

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
        said = _assurances(intake, chosen)
        if said.where == EVERY_ROW and not (intake.conditions and file_of(cases)):  # Then it needs no Spark.
            chosen = chosen.model_copy(update={"where": None})
        admission = Admission(intake, said, attempt.stamper)
        try:
            if said.batch == "old" and not file_of(cases):
                raise NothingNewError
            if done := attempt.start(base, settings, chosen, admission.choose, is_in_place):
                return done
            _check_batch(said, are_files=attempt.engine.inventory is not None)
            _check_where(intake.where, said.where, attempt.engine.headers)
            taken = admission.intake if attempt.engine.inventory else _admit_frame(attempt, intake, said)
            batches = [*intake.batches, chosen.batch_id] if said.batch == "new" else intake.batches
            where = None if lifts(said.where) else intake.where
            taken = taken.model_copy(update={"batches": batches, "where": where})
            if not (unfinished.files.keys() <= taken.files.keys() and set(unfinished.batches) <= set(taken.batches)):
                raise InputError("the model's last update did not converge. Run that one again, with its own cases.")
            return _add(attempt, base, settings, chosen, taken, chosen.fade if said.batch == "new" else 1.0)
        except (NothingNewError, NoCasesError):
            if not base.run or unfinished.before:
                raise InputError("the input holds no new cases.") from None
            if not (is_in_place or chosen.overwrite):
                attempt.output.refuse_to_lose_a_model()
            log.info(
                "The model has taken in %s.", f"batch {chosen.batch_id}" if said.batch == "old" else "all these cases"
            )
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


def _assurances(intake: Intake, options: UpdateOptions) -> Assurances:
    where = normalise(options.where)
    if intake.where and where is None:
        raise InputError(
            f"the model was fitted under --where {quoted(intake.where, 200)}. Pass that again, or the condition "
            f"that these cases must meet; to take them all, pass --where {EVERY_ROW}."
        )
    if options.fade != 1 and options.batch_id is None:
        raise InputError(
            "--fade stands for one period, and a late file must not fade the model again. "
            "Name the period with --batch-id, such as its date."
        )
    said = Assurances(where=where, has_expired=options.expired, doubtful=options.doubtful)
    if options.batch_id is None:
        return said
    return said._replace(batch="old" if options.batch_id in intake.batches else "new")


def _check_where(fitted: str | None, given: str | None, headers: Sequence[Header]) -> None:
    """A condition may change with the day, but one that is silent on a column of the fit's has lost part of it."""
    if fitted is None or given is None or lifts(given):
        return
    columns = {name for header in headers for name, _ in header.columns}
    if dropped := find_columns(fitted, columns) - find_columns(given, columns):
        raise InputError(
            f"the model was fitted under --where {quoted(fitted, 200)}, and this --where says nothing of "
            f'{listing(map(quoted, sorted(dropped)))}. Add that with AND or, to lift it, start with "{EVERY_ROW} AND".'
        )


def _check_batch(said: Assurances, are_files: bool) -> None:
    if said.batch == "old" and not are_files:
        raise NothingNewError
    if said.batch == "none" and (not are_files or varies(said.where or "")):
        reason = "this --where may choose other rows each time" if are_files else "these cases are not plain files"
        raise InputError(
            f"{reason}, so a retry could not be told from new cases. Name them with --batch-id, such as their date."
        )


def _admit_frame(attempt: Attempt, intake: Intake, said: Assurances) -> Intake:
    """A table or a DataFrame is read whole, so the same query would take the rows of known files again."""
    query = attempt.identify_query()
    known = [name for name in attempt.engine.behind if name in intake.files]
    if known and query in intake.queries and said.doubtful != "new":
        raise InputError(
            f"these files were read in the same way before, so their cases would count twice: {listing(known, 3)}.\n"
            "Choose only the new rows, as with a --where on the day. If the files hold new cases under their old "
            "names, pass --doubtful new."
        )
    return intake.with_frame(attempt.engine.behind).with_query(query)


def _add(
    attempt: Attempt, base: Network, settings: Settings, options: UpdateOptions, intake: Intake, fade: float
) -> Result:
    network, new = attempt.read(base, settings, options.for_fit())
    virtual = [  # A fitted table has the prior that it was fitted with, and no other.
        each.prior
        if each.prior is not None
        else virtual_counts(network, each, None, None, options.prior_strength if each.counts is None else None)
        for each in network
    ]
    prior = Prior(network, virtual, settings.estimate, set(settings.fixed))
    rows, examined = prior.rows, base.run.get("informative_missing", {})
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
        "cases": fade * intake.cases + new.findings.cases,
        "missing": {
            name: fade * intake.missing.get(name, 0) + count
            for name, count in zip(network.names, new.findings.missing.tolist(), strict=True)
        },
        "has_untallied": intake.has_untallied and fade > 0,
    }
    if fitted.log_likelihood is not None:  # Of the new cases alone.
        fitted = replace(fitted, log_likelihood=fitted.log_likelihood - weighted_log(old, tables))
    more = {"updates": base.run.get("run_id"), "effective_cases": weight * scale}
    more |= {"informative_missing": examined} if examined else {}
    return attempt.publish(fitted, evidence, intake.model_copy(update=sums), base, **more)
