"""`predict`: add posteriors, imputed values and likelihoods to cases."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeVar, overload

import pyarrow as pa
from typing_extensions import Unpack

from bnspark import uris
from bnspark.api.load import ModelLike, as_list, load
from bnspark.engine import Header, Job
from bnspark.entries import FILE
from bnspark.errors import InputError
from bnspark.local.containers import is_dataset, is_pandas
from bnspark.local.returning import predict_in_kind
from bnspark.network import Network
from bnspark.options.commands import PredictKeywords, PredictOptions
from bnspark.options.parsing import Options, parse_options
from bnspark.options.signatures import takes_options
from bnspark.results import PredictionCounts
from bnspark.runs.choices import choose_access, choose_modelling
from bnspark.runs.engines import gather_paths, is_spark_frame, open_engine
from bnspark.runs.prediction_counts import report_counts
from bnspark.runs.prediction_files import write_predictions, write_schema
from bnspark.runs.prediction_plan import plan_prediction
from bnspark.runs.resolve import resolve
from bnspark.runs.serving import predict_case
from bnspark.sources.union_schema import distinct_names, whole_rows
from bnspark.store.folders import Folder
from bnspark.wording import flag, listing, quoted

Models = ModelLike | Sequence[ModelLike]
Table = TypeVar("Table")


@overload
def predict(
    model: Models, cases: Any = None, *, out: uris.Location, **options: Unpack[PredictKeywords]
) -> PredictionCounts: ...


@overload
def predict(
    model: Models, cases: Mapping[Any, Any], *, out: None = None, **options: Unpack[PredictKeywords]
) -> dict[Any, Any]: ...


@overload
def predict(model: Models, cases: Table, *, out: None = None, **options: Unpack[PredictKeywords]) -> Table: ...


@takes_options(PredictOptions)
def predict(model: Models, cases: Any = None, **options: Unpack[PredictOptions]) -> Any:
    """Add posteriors, imputed values or log-likelihoods to cases.

    It returns the cases with more columns, as the kind of table that they were given in. A dict is one case, and gives
    a dict. With `out`, it writes them there as Parquet, and returns the numbers of `cases` and `impossible_cases`.
    With `draws`, each case comes once for each draw, and a dict gives a list of dicts.

    Parameters
    ----------
    model : path, dict, Model or Result, or a list of them
        Several models are averaged.
    cases : path, table or dict
        As for `fit`. A path needs `out`.
    """
    chosen = parse_options(PredictOptions, options)
    models = [load(source) for source in as_list(model)]
    if not (chosen.target or chosen.impute or chosen.log_likelihood):
        raise InputError("say what to add: --target X, --impute or --log-likelihood.")
    if chosen.probability_columns and not chosen.target:
        raise InputError("--probability-columns needs a --target.")
    if chosen.draws and not chosen.impute:
        raise InputError("--draws needs --impute.")
    cases = gather_paths(cases)
    if chosen.out is not None:
        return _write(models, cases, chosen)
    if is_spark_frame(cases):
        from bnspark.spark.predicting import header_of, predicted_frame

        frame = cases.where(chosen.where) if chosen.where else cases
        return predicted_frame(frame, plan_prediction(models, [header_of(frame)], chosen))
    if cases is None or uris.files_of(cases) or chosen.where:
        raise InputError("a path, a table or --where needs --out. To get the predictions back, pass a DataFrame.")
    if isinstance(cases, Mapping):
        return predict_case(models, cases, chosen)
    return predict_in_kind(cases, lambda headers: plan_prediction(models, headers, chosen), report_counts)


def _write(models: Sequence[Network], cases: Any, options: Options) -> PredictionCounts:
    if isinstance(cases, Mapping):
        raise InputError("one dict gives one dict back, so it takes no --out.")
    out = options.out
    paths = getattr(cases, "files", []) if is_dataset(cases) else uris.files_of(cases)
    if any(uris.holds(path, out) or uris.holds(out, path) for path in paths):
        raise _explain_overlap(out)
    access = choose_access(options, resolve(models[0], choose_modelling(options))).with_source(passes_through=True)
    if is_pandas(cases):
        from bnspark.local.frames import whole_table  # It imports pandas.

        cases = whole_table(cases, imputed=list(access.source.wanted) if options.impute else [])
    with Folder(out, "predict", options.overwrite) as folder, open_engine(cases, access) as engine:
        if folder.holds_any(engine.inventory.statuses if engine.inventory else engine.input_files):
            raise _explain_overlap(out)
        asked = plan_prediction(models, engine.headers, options)
        columns, selection = whole_rows(engine.headers)
        if engine.inventory:
            _refuse_equal_names(engine.headers)
        names = distinct_names([name for name, _ in columns])
        schema = pa.schema(zip(names, (datatype for _, datatype in columns), strict=True))
        task = partial(write_predictions, asked, schema, folder.drafts)
        sums = engine.scan(Job("predict", "Predicting"), selection, task)
        written = [name for _, name in sums.by_text(FILE)]
        folder.publish(written or [write_schema(asked.schema(schema), folder.drafts)])
    return report_counts(asked, sums)


def _explain_overlap(out: str) -> InputError:
    return InputError(
        f"{flag('out', uris.shown(out))} holds the cases, or lies among them. Choose a folder of its own."
    )


def _refuse_equal_names(headers: Sequence[Header]) -> None:
    """A file's columns are read by name, so the second would get the values of the first."""
    for header in headers:
        counts = Counter(name for name, _ in header.columns)
        if repeated := [quoted(name) for name, count in counts.items() if count > 1]:
            raise InputError(f"{header.place} has more than one column named {listing(repeated)}. Rename one.")
