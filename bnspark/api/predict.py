"""`predict`: add posteriors, imputed values and likelihoods to cases."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from bnspark.analysis.mixture import Member
from bnspark.analysis.prediction import Prediction
from bnspark.api.engines import engine_for, is_spark_frame, table_in_memory
from bnspark.api.load import ModelLike, file_of, load
from bnspark.api.members import log_priors, several
from bnspark.api.options import PredictOptions, checked
from bnspark.api.reading import origin_of, reading_for
from bnspark.api.settings import settle
from bnspark.cases.values import Names
from bnspark.cases.whole import distinct_names, whole_rows
from bnspark.engine import Header, Tag
from bnspark.errors import InputError, listing, quoted
from bnspark.inference.layout import tables_of
from bnspark.local.predicting import predicted_table
from bnspark.network import Network
from bnspark.reporting.summary import ranges
from bnspark.store import uris
from bnspark.store.folders import Folder
from bnspark.store.predictions import write_predictions, write_schema

log = logging.getLogger(__name__)


def predict(model: ModelLike | Sequence[ModelLike], cases: Any = None, **options: Any) -> Any:
    """The cases with more columns: a lazy Spark DataFrame, a pandas one or an Arrow table, as they were given.

    With `out`, they are written there as Parquet, and the numbers of `cases` and `impossible_cases` are returned.
    Several models are averaged. The keywords are the options of `bnspark predict`, with underscores for hyphens.
    """
    chosen, models = checked(PredictOptions, options), [load(each) for each in several(model)]
    if not (chosen.target or chosen.impute or chosen.log_likelihood):
        raise InputError("say what to add: --target X, --impute or --log-likelihood.")
    if chosen.out is not None:
        return _written(models, cases, chosen)
    if is_spark_frame(cases):
        from bnspark.spark.predicting import header_of, predicted_frame

        frame = cases.where(chosen.where) if chosen.where else cases
        return predicted_frame(frame, prediction_for(models, [header_of(frame)], chosen))
    if cases is None or file_of(cases) or chosen.where:
        raise InputError("a path, a table or --where needs --out. To get the predictions back, pass a DataFrame.")
    return predicted_table(table_in_memory(cases), lambda headers: prediction_for(models, headers, chosen))


def prediction_for(
    models: Sequence[Network], headers: Sequence[Header], options: PredictOptions, label: str | None = None
) -> Prediction:
    """For batches that hold all the columns, as `whole_rows` orders them."""
    targets, (columns, selection) = list(dict.fromkeys(options.target)), whole_rows(headers)
    if options.impute and len(models) > 1:
        raise InputError("--impute takes one model.")
    for target in (name for name in targets if len({frozenset(each[name].states) for each in models}) > 1):
        raise InputError(f"the models give {quoted(target)} different states.")
    present = Names([name for name, _ in columns])
    is_alone = len(targets) == 1 and not (options.impute or options.log_likelihood or label)
    members = []
    for model in models:
        tables_of(model)
        for remark in ranges(model.run):
            log.warning("%s. These predictions follow just one choice among them.", remark.text)
        network, settings, _ = settle(model, options.for_fit())
        # A target needs no column. Where nothing else would read it, it may hold anything.
        has_column = {name: present.fitting(settings.columns.get(name, name)) for name in targets}
        unread = [name for name in targets if not has_column[name] or (is_alone and name not in settings.indicators)]
        settings = settings.model_copy(update={"hidden": [*settings.hidden, *unread]})
        unweighted = [header._replace(weight=None) for header in headers]
        reading = reading_for(unweighted, network, settings, options.for_fit())
        places = [present.fitting(column)[0] for column in reading.columns]
        members.append(Member(Network(network.variables), replace(reading, selection=selection), places))
    priors = log_priors(options.model_prior, len(models))
    asked = Prediction(members, priors, targets, options.impute, options.log_likelihood, label)
    taken = {name.casefold() for name, _ in columns}  # Spark ignores letter case.
    if clashes := [quoted(field.name) for field in asked.added if field.name.casefold() in taken]:
        raise InputError(f"the cases already have {listing(clashes)}. Rename or drop that, and predict again.")
    return asked


def _written(models: Sequence[Network], cases: Any, options: PredictOptions) -> dict[str, int]:
    out, source = options.out or "", file_of(cases)
    if source and (uris.holds(source, out) or uris.holds(out, source)):
        raise _among_the_cases(out)
    network, settings, _ = settle(models[0], options.for_fit())
    origin = replace(origin_of(network, settings, options.for_fit()), passes_through=True)
    if hasattr(type(cases), "iloc"):
        from bnspark.local.frames import whole_table  # It imports pandas.

        cases = whole_table(table_in_memory(cases), imputed=list(origin.wanted) if options.impute else [])
    with Folder(out, "predict", options.overwrite) as folder, engine_for(cases, origin, options.for_fit()) as engine:
        if folder.holds_any(engine.inventory.statuses if engine.inventory else engine.behind):
            raise _among_the_cases(out)
        asked = prediction_for(models, engine.headers, options)
        columns, selection = whole_rows(engine.headers)
        if engine.inventory:
            _refuse_equal_names(engine.headers)
        names = distinct_names([name for name, _ in columns])
        schema = pa.schema(zip(names, (datatype for _, datatype in columns), strict=True))
        sums = engine.scan("Predicting", selection, partial(write_predictions, asked, schema, folder.drafts))
        written = [name for _, name in sums.by_text(Tag.FILE)]
        folder.publish(written or [write_schema(asked.schema(schema), folder.drafts)])
    return {"cases": round(sums.total("rows")), "impossible_cases": round(sums.total("impossible"))}


def _among_the_cases(out: str) -> InputError:
    return InputError(f"--out {uris.shown(out)} holds the cases, or lies among them. Choose a folder of its own.")


def _refuse_equal_names(headers: Sequence[Header]) -> None:
    """A file's columns are read by name, so the second would get the values of the first."""
    for header in headers:
        counts = Counter(name for name, _ in header.columns)
        if repeated := [quoted(name) for name, count in counts.items() if count > 1]:
            raise InputError(f"{header.place} has more than one column named {listing(repeated)}. Rename one.")
