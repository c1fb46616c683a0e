"""Match models to the columns of the cases that they are to predict."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from bnspark.cases.preparation import make_encoding
from bnspark.engine import Header
from bnspark.errors import InputError
from bnspark.lowering.lower import lower_tables
from bnspark.network import Network
from bnspark.options.parsing import Options
from bnspark.prediction.averaging import ModelSpec, make_log_priors
from bnspark.prediction.columns import Prediction
from bnspark.reporting.summary import ranges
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
    asked = Prediction(matched, log_priors, targets, options.impute, options.log_likelihood, label)
    taken = {name.casefold() for header in headers for name, _ in header.columns}  # Spark ignores letter case.
    if clashes := [quoted(field.name) for field in asked.added if field.name.casefold() in taken]:
        raise InputError(f"the cases already have {listing(clashes)}. Rename or drop that, and predict again.")
    return asked


def _match(model: Network, headers: Sequence[Header], options: Options, is_target_alone: bool) -> ModelSpec:
    lower_tables(model)  # It refuses a network that lacks one.
    for remark in ranges(model.run):
        log.warning("%s. These predictions follow just one choice among them.", remark.text)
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
    return ModelSpec(Network(spec.network.variables), replace(encoding, selection=selection), places)
