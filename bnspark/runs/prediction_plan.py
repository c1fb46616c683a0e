"""Match models to the columns of the cases that they are to predict."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from bnspark.cases.column_types import recall_type, unify_types
from bnspark.cases.preparation import make_encoding
from bnspark.cases.values import Vocabulary
from bnspark.engine import Header
from bnspark.errors import InputError
from bnspark.lowering.lower import lower_tables
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.options.parsing import Options
from bnspark.prediction.averaging import ModelSpec, make_log_priors
from bnspark.prediction.bin_numbers import Bins, holds_numbers
from bnspark.prediction.columns import Prediction
from bnspark.prediction.filling import values_for
from bnspark.prediction.imputation import Draws, find_bins
from bnspark.prediction.untold import find_untold
from bnspark.reporting.summary import advise_on_skip, name_skip, ranges
from bnspark.runs.choices import choose_modelling, choose_reading
from bnspark.runs.resolve import resolve
from bnspark.sources.names import Names
from bnspark.sources.union_schema import whole_rows
from bnspark.wording import listing, quoted

log = logging.getLogger(__name__)


def plan_prediction(
    models: Sequence[Network], headers: Sequence[Header], options: Options, label: str | None = None
) -> Prediction:
    """For batches that hold all the columns, as `whole_rows` orders them."""
    targets = list(dict.fromkeys(options.target))
    if options.impute and len(models) > 1:
        raise InputError("--impute takes one model.")
    for target in targets:
        if len({frozenset(model[target].states) for model in models}) > 1:
            raise InputError(f"the models give {quoted(target)} different states.")
    is_target_alone = len(targets) == 1 and not (options.impute or options.log_likelihood or label)
    matched = [_match(model, headers, options, is_target_alone) for model in models]
    log_priors = make_log_priors(options.model_prior, len(models))
    values = {target: _find_state_values(models, target, headers[0].is_text) for target in targets}
    asked = Prediction(
        matched, log_priors, values, options.probability_columns, options.impute, options.log_likelihood, label
    )
    if options.impute:
        asked = replace(asked, bins=_choose_bins(models[0], matched[0], headers))
    if options.draws:
        if all(variable.counts is None for variable in models[0]):
            log.warning("The network has no counts, so the draws take its tables as certain.")
        asked = replace(asked, draws=Draws.of(models[0], asked.bins, options.draws, options.seed))
    refuse_clashes([field.name for field in asked.added], (name for header in headers for name, _ in header.columns))
    return asked


def refuse_clashes(added: Sequence[str], present: Iterable[str]) -> None:
    """Spark and DuckDB ignore the letter case of names."""
    taken = {name.casefold() for name in present}
    if clashes := [quoted(name) for name in added if name.casefold() in taken]:
        raise InputError(f"the cases already have {listing(clashes)}. Rename or drop that, and predict again.")
    counts = Counter(name.casefold() for name in added)
    if repeated := [name for name in added if counts[name.casefold()] > 1]:
        raise InputError(
            f"two new columns would be named {quoted(repeated[0])}, as their states or variables differ only in "
            "signs or letter case. Rename one, or do without --probability-columns and read the map."
        )


def find_state_type(models: Sequence[Network], name: str) -> pa.DataType:
    return _find_state_values(models, name, is_for_text_files=False).type


def _choose_bins(model: Network, matched: ModelSpec, headers: Sequence[Header]) -> dict[int, Bins]:
    """Of the binned variables whose columns can be filled with numbers."""
    known = find_bins(model)
    columns, _ = whole_rows(headers)
    chosen = {}
    for column, place in zip(matched.encoding.columns, matched.places, strict=True):
        datatype = columns[place][1]
        if column.variable in known and holds_numbers(datatype):
            chosen[column.variable] = known[column.variable]
        elif column.vocabulary.bounds and column.variable not in known:
            log.info("The model has no means for the bins of %s, so it gets no numbers.", quoted(column.name))
    return chosen


def _find_state_values(models: Sequence[Network], name: str, is_for_text_files: bool) -> pa.Array:
    """A variable's states, in the type that its column had in the fits. They are text unless that holds them all."""
    variable = models[0][name]
    datatype = unify_types([recall_type(model[name], Settings.of(model), is_for_text_files) for model in models])
    if datatype != pa.string():
        with suppress(InputError):
            return values_for(Vocabulary(variable, (), {}, has_findings=False), datatype)
    return pa.array(variable.states, pa.string())


def _match(model: Network, headers: Sequence[Header], options: Options, is_target_alone: bool) -> ModelSpec:
    lower_tables(model)  # It refuses a network that lacks one.
    for remark in ranges(model.run):
        log.warning("%s. These predictions follow just one choice among them.", remark.text)
    untold = find_untold(model)
    if untold:
        what = listing(map(name_skip, untold.skips), 4)
        effect = "Nothing is imputed from that" if options.impute else "An answer that rests on that is one guess"
        log.warning("The model's cases cannot tell %s. %s. %s", what, effect, advise_on_skip(untold.skips[0]))
    columns, selection = whole_rows(headers)
    present = Names([name for name, _ in columns])
    spec = resolve(model, choose_modelling(options))
    settings = spec.settings
    # A target needs no column. Where nothing else would read it, it may hold anything.
    unread = [
        name
        for name in options.target
        if not present.fitting(settings.columns.get(name, name))
        or (is_target_alone and name not in settings.indicators)
    ]
    spec = spec.with_settings(hidden=[*settings.hidden, *unread])
    unweighted = [header._replace(weight=None) for header in headers]
    encoding = make_encoding(unweighted, spec, choose_reading(options))
    places = [present.fitting(column.name)[0] for column in encoding.columns]
    return ModelSpec(Network(spec.network.variables), replace(encoding, selection=selection), places, untold)
