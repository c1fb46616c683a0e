"""Which of an update's cases are new: what the user says of the batch, checked against what the model has taken in."""

from collections.abc import Sequence

from bnspark.engine import Header
from bnspark.errors import InputError
from bnspark.options.parsing import Options
from bnspark.runs.intake import identify_query
from bnspark.runs.run import Run
from bnspark.store.admission import Admission, NothingNewError
from bnspark.store.conditions import EVERY_ROW, find_columns, lifts, normalise, varies
from bnspark.store.matching import UpdateClaims
from bnspark.store.provenance import Provenance
from bnspark.wording import flag, listing, quoted


def read_claims(options: Options, provenance: Provenance) -> UpdateClaims:
    where = normalise(options.where)
    if provenance.where and where is None:
        raise InputError(
            f"the model was fitted under --where {quoted(provenance.where, 200)}. Pass that again, or the condition "
            f"that these cases must meet; to take them all, pass {flag('where', EVERY_ROW)}."
        )
    if options.fade != 1 and options.batch_id is None:
        raise InputError(
            "--fade stands for one period, and a late file must not fade the model again. "
            "Name the period with --batch-id, such as its date."
        )
    claims = UpdateClaims(where=where, has_expired=options.expired, doubtful=options.doubtful)
    if options.batch_id is None:
        return claims
    return claims._replace(batch="old" if options.batch_id in provenance.batches else "new")


def admit_batch(run: Run, before: Provenance, claims: UpdateClaims, admission: Admission) -> Provenance:
    """The model's provenance once it has read the open cases. Of files, `admission` has chosen the new ones."""
    are_files = run.engine.inventory is not None
    _check_batch(claims, are_files)
    _check_where(before.where, claims.where, run.engine.headers)
    after = admission.provenance if are_files else _admit_frame(run, before, claims)
    batches = [*before.batches, run.command.batch_id] if claims.batch == "new" else before.batches
    return after.model_copy(update={"batches": batches, "where": None if lifts(claims.where) else before.where})


def _check_batch(claims: UpdateClaims, are_files: bool) -> None:
    if claims.batch == "old" and not are_files:
        raise NothingNewError
    if claims.batch == "none" and (not are_files or varies(claims.where or "")):
        reason = "this --where may choose other rows each time" if are_files else "these cases are not plain files"
        raise InputError(
            f"{reason}, so a retry could not be told from new cases. Name them with --batch-id, such as their date."
        )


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


def _admit_frame(run: Run, before: Provenance, claims: UpdateClaims) -> Provenance:
    """A table or a DataFrame is read whole, so the same query would take the rows of known files again."""
    query = identify_query(run)
    known = [name for name in run.engine.input_files if name in before.files]
    if known and query in before.queries and claims.doubtful != "new":
        raise InputError(
            f"these files were read in the same way before, so their cases would count twice: {listing(known, 3)}.\n"
            "Choose only the new rows, as with a --where on the day. If the files hold new cases under their old "
            "names, pass --doubtful new."
        )
    return before.with_frame(run.engine.input_files).with_query(query)
