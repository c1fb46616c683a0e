"""Fits that are not published: those of cross-validation, and of each size that a hidden variable may have."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bnspark.analysis.evaluation import criteria, free_parameters
from bnspark.api.choices import prior_of, strategy_of
from bnspark.api.options import FitOptions
from bnspark.api.reading import read_cases
from bnspark.api.settings import Settings, settle
from bnspark.cases.folds import Fold
from bnspark.engine import Engine
from bnspark.errors import InputError, quoted
from bnspark.learning.evidence import Evidence
from bnspark.learning.fitting import Fit, fit_tables
from bnspark.network import Network

log = logging.getLogger(__name__)

_RANGE = re.compile(r"(?P<name>.+)=(?P<least>[0-9]{1,5})\.\.(?P<most>[0-9]{1,5})", re.DOTALL)
_MOST_SIZES = 50


def refit(
    engine: Engine, network: Network, settings: Settings, options: FitOptions, unnamed: list[str], fold: Fold | None
) -> tuple[Fit, Evidence]:
    network, evidence = read_cases(engine, network, settings, options, fold)
    prior, strategy = prior_of(network, settings, options), strategy_of(options, unnamed)
    fitted = fit_tables(network, evidence, prior, strategy, evidence.expect)
    if not fitted.converged:
        log.warning("A fit stopped at the iteration limit, so its score may be too low.")
    return fitted, evidence


def without_learned_tables(network: Network, settings: Settings) -> Network:
    """Any table may have been learned from all the cases, and must not reach a fold. A prior stays."""
    blank = (each.with_table(None) for each in network if each.name not in settings.fixed)
    return replace(network.with_variables(blank), run={})


def by_size(options: FitOptions) -> dict[tuple[str, int], FitOptions]:
    """The options for each size, where --hidden gives a range."""
    given = options.hidden
    texts = [f"{name}={size or ''}" for name, size in given.items()] if isinstance(given, Mapping) else list(given)
    ranges = [match for text in texts if (match := _RANGE.fullmatch(text))]
    if not ranges:
        return {}
    name, sizes = ranges[0]["name"], range(int(ranges[0]["least"]), int(ranges[0]["most"]) + 1)
    if len(ranges) > 1 or not 0 < len(sizes) <= _MOST_SIZES:
        raise InputError(f"--hidden takes one range, such as {name}=2..6, of at most {_MOST_SIZES} sizes.")
    others = [text for text in texts if text != ranges[0][0]]
    return {(name, size): options.model_copy(update={"hidden": [*others, f"{name}={size}"]}) for size in sizes}


def compare_sizes(
    engine: Engine, network: Network, sized: Mapping[tuple[str, int], FitOptions]
) -> list[dict[str, Any]]:
    """Each size at its maximum likelihood: smoothing would favour the smaller ones."""
    found = []
    for (name, size), options in sized.items():
        log.info("Fitting %s with %d states.", quoted(name), size)
        plain = options.model_copy(update={"estimate": "ml"})
        graph, settings, unnamed = settle(network, plain)
        fitted, evidence = refit(engine, graph, settings, plain, unnamed, None)
        if fitted.log_likelihood is None:
            raise InputError(f"with {size} states of {quoted(name)} some cases are sampled, and BIC is unknown.")
        parameters = free_parameters(fitted.network, settings.fixed)
        scores = criteria(fitted.log_likelihood, parameters, evidence.findings.weight)
        found.append({"hidden": name, "states": size} | scores)
    return found
