"""The options that name variables, read against a network. A model stores them, and later commands apply them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bnspark.api.options import FitOptions
from bnspark.cases.bins import NUMBER, with_cuts
from bnspark.errors import InputError, quoted
from bnspark.learning.prior import Estimate
from bnspark.network import INDICATOR_STATES, MAX_STATES, Network, Variable

_MOST_BINS = 1_000


class Settings(BaseModel):
    model_config = ConfigDict(defer_build=True)

    estimate: Estimate = "smoothed"
    textbook: bool = False
    hidden: list[str] = []
    fixed: list[str] = []
    missing: list[str] | None = None  # the markers of all variables; None for the default ones
    missing_by_variable: dict[str, list[str]] = {}
    columns: dict[str, str] = {}
    map: dict[str, dict[str, str]] = {}
    indicators: dict[str, str] = {}  # by variable: the one that says whether it is missing
    frequency_weight: str | None = None  # the columns that the model's cases were weighted by
    sampling_weight: str | None = None
    inferred: list[str] = []  # the variables whose states came from the data; all others have them for good
    gains_states: bool = Field(default=False, exclude=True)  # whether the command at hand may add to those states

    @property
    def unread(self) -> set[str]:
        """The variables that have no column."""
        return {*self.hidden, *self.indicators.values()}


def settings_of(network: Network) -> Settings:
    try:
        stored = Settings.model_validate(network.settings)
    except ValidationError as error:
        raise InputError(f"the network's settings are damaged at {error.errors()[0]['loc'][0]}.") from None
    for name, indicator in stored.indicators.items():
        _check_indicator(network[name], network[indicator])
    return stored


def settle(
    network: Network, options: FitOptions, inherits_weights: bool = False
) -> tuple[Network, Settings, list[str]]:
    """Apply the options, on top of the settings that the network carries.

    Return the network with the states that they give it, the settings, and the hidden variables that got numbers.
    With `inherits_weights` the command goes on with the model as it is. Without, it learns afresh, and states too.
    """
    stored = settings_of(network)
    network, indicators = _with_indicators(network, options.informative_missing, stored.indicators)
    sizes = _hidden(network, options.hidden)
    common, by_variable = _markers(network, options.missing)
    renamed = _renamed(network, options.map)
    settings = Settings(
        estimate=options.estimate if "estimate" in options.model_fields_set else stored.estimate,
        textbook=options.textbook,
        hidden=[name for name in network.names if name in sizes or name in stored.hidden],
        fixed=_fixed(network, options, stored.fixed),
        missing=common or stored.missing,
        missing_by_variable=stored.missing_by_variable | by_variable,
        columns=stored.columns | dict(named_pairs(network, options.column, "=", "--column X=NAME")),
        map={name: stored.map.get(name, {}) | renamed.get(name, {}) for name in stored.map | renamed},
        indicators=indicators,
        frequency_weight=stored.frequency_weight if inherits_weights else None,
        sampling_weight=stored.sampling_weight if inherits_weights else None,
        gains_states=not inherits_weights and options.unknown == "error",
    )
    for name in (name for name in indicators if name in settings.hidden and options.informative_missing):
        raise InputError(f"{quoted(name)} is hidden, so that it is missing tells nothing. Drop --informative-missing.")
    network = network.with_variables(_cut(network, options.cuts))
    numbered = {name: states for name in settings.hidden if (states := _numbered(network[name], sizes.get(name)))}
    network = network.with_variables(replace(network[name], states=states) for name, states in numbered.items())
    settings.inferred = [each.name for each in network if not each.states or each.name in stored.inferred]
    return network, settings, list(numbered)


def named_values(
    network: Network, given: Sequence[str] | Mapping[str, Any], form: str, needs_values: bool
) -> dict[str, Any]:
    """Values by variable, from "X=value" texts or a dict."""
    if not isinstance(given, Mapping):
        given = [f"{text}=" if text in network.index and not needs_values else text for text in given]
    values: dict[str, Any] = {}
    for name, value in named_pairs(network, given, "=", form):
        if name in values and values[name] != value:
            raise InputError(f"{quoted(name)} is given two values.")
        values[name] = value
    return values


def bin_counts(network: Network, settings: Settings, options: FitOptions) -> dict[str, int]:
    counts = {}
    for name, count in named_pairs(network, options.bins, "=", "--bins X=K"):
        if name in settings.hidden or network[name].bounds:
            raise InputError(f"--bins cannot cut {quoted(name)}, which is hidden or has its bins already.")
        counts[name] = _count(count, f"--bins {name}={count} needs a number of bins", _MOST_BINS)
    return counts


def _with_indicators(
    network: Network, given: Sequence[str] | Mapping[str, Sequence[str]], stored: Mapping[str, str]
) -> tuple[Network, dict[str, str]]:
    """The network may bring an indicator itself, to give it a table or a prior."""
    indicators = dict(stored)
    texts = given if isinstance(given, Mapping) else [text if "=" in text else f"{text}=" for text in given]
    for name, listed in named_values(network, texts, "--informative-missing X=P1:P2", needs_values=False).items():
        names = listed if not isinstance(listed, str) else [listed] if listed in network.index else listed.split(":")
        parents = tuple(network[parent].name for parent in names if parent)
        indicator = Variable(indicators.setdefault(name, f"{name}_missing"), INDICATOR_STATES, parents or (name,))
        if indicator.name not in network.index:
            network = replace(network, variables=(*network, indicator))
        _check_indicator(network[name], network[indicator.name])
        if parents and parents != network[indicator.name].parents:
            network = network.with_variables([indicator])
    return network, indicators


def _check_indicator(variable: Variable, indicator: Variable) -> None:
    if indicator.states != INDICATOR_STATES:
        raise InputError(
            f"{quoted(indicator.name)} is to say whether {quoted(variable.name)} is missing, so its states must be "
            "no and yes, in that order. Rename it if it is something else."
        )


def _count(given: object, complaint: str, most: int) -> int:
    if not (str(given).isdecimal() and 1 <= int(str(given)[:9]) <= most):
        raise InputError(f"{complaint} from 1 to {most:,}.")
    return int(str(given))


def _cut(network: Network, given: Sequence[str] | Mapping[str, Sequence[float]]) -> Iterator[Variable]:
    for name, cuts in named_pairs(network, given, "=", "--cuts X=c1,c2"):
        if isinstance(cuts, str) and not re.fullmatch(rf"\s*{NUMBER}\s*(,\s*{NUMBER}\s*)*", cuts):
            raise InputError(f"--cuts {name}={cuts} needs numbers, separated by commas.")
        yield with_cuts(network[name], list(map(float, cuts.split(","))) if isinstance(cuts, str) else cuts)


def _split(network: Network, text: str, mark: str) -> tuple[str, str] | None:
    """Cut "X=rest" after a variable's name, which may itself hold the mark."""
    cuts = (place for place, letter in enumerate(text) if letter == mark and text[:place] in network.index)
    return next(((text[:cut], text[cut + 1 :]) for cut in cuts), None)


def named_pairs(
    network: Network, given: Sequence[str] | Mapping[str, Any], mark: str, form: str
) -> Iterator[tuple[str, Any]]:
    if isinstance(given, Mapping):
        yield from ((network[name].name, value) for name, value in given.items())
        return
    for text in given:
        if mark not in text:
            raise InputError(f"{quoted(text)} is not of the form {form}.")
        yield _split(network, text, mark) or (network[text.partition(mark)[0]].name, "")


def _hidden(network: Network, given: Sequence[str] | Mapping[str, int | str | None]) -> dict[str, int | None]:
    if not isinstance(given, Mapping):
        given = [f"{text}=" if text in network.index or "=" not in text else text for text in given]
    sizes = {}
    for name, size in named_pairs(network, given, "=", "--hidden X=K"):
        is_given = size not in ("", None)
        sizes[name] = _count(size, f"--hidden {name}={size} needs a number of states", MAX_STATES) if is_given else None
    return sizes


def _numbered(variable: Variable, size: int | None) -> tuple[str, ...]:
    """States for a hidden variable that lists none."""
    name, listed = variable.name, len(variable.states)
    if listed and size not in (None, listed):
        raise InputError(f"--hidden {name}={size} disagrees with the network, which lists {listed} states.")
    if not listed and size is None:
        raise InputError(f"the hidden variable {quoted(name)} lists no states. Pass --hidden {name}=K for K states.")
    return () if listed else tuple(map(str, range(size or 0)))


def _markers(
    network: Network, given: Sequence[str] | Mapping[str, Sequence[str]]
) -> tuple[list[str], dict[str, list[str]]]:
    if isinstance(given, Mapping):
        return [], {network[name].name: list(texts) for name, texts in given.items()}
    common: list[str] = []
    by_variable: dict[str, list[str]] = {}
    for text in given:
        if "=" in text[1:]:
            name, marker = next(named_pairs(network, [text], "=", "--missing X=TEXT"))
            by_variable.setdefault(name, []).append(marker)
        else:
            common.append(text.removeprefix("="))  # "=a=b" is the marker "a=b", for all variables.
    return common, {name: [*common, *texts] for name, texts in by_variable.items()}


def _renamed(network: Network, given: Sequence[str] | Mapping[str, Mapping[str, str]]) -> dict[str, dict[str, str]]:
    renamed: dict[str, dict[str, str]] = {}
    for name, rule in named_pairs(network, given, ":", "--map X:VALUE=STATE"):
        if isinstance(rule, str):
            # Values and states such as ">=5" hold the mark too: prefer the cut that leaves a listed state.
            cuts = [(rule[:place], rule[place + 1 :]) for place, letter in enumerate(rule) if letter == "="]
            if not cuts:
                raise InputError(f"{quoted(f'{name}:{rule}')} is not of the form --map X:VALUE=STATE.")
            rule = dict([next((cut for cut in cuts if cut[1] in network[name].states), cuts[-1])])
        renamed.setdefault(name, {}).update(rule)
    return renamed


def _fixed(network: Network, options: FitOptions, stored: Sequence[str]) -> list[str]:
    for name in options.learn:
        if network[name].name in options.fixed:
            raise InputError(f"--fixed and --learn both name {quoted(name)}. Drop one.")
    fixed = set(options.fixed)
    if not options.textbook:
        given = (each for each in network if not (network.run and each.counts is not None))  # Not learned by us.
        logical = (each.name for each in given if each.table is not None and (each.table % 1 == 0).all())
        fixed |= {*logical, *stored} - set(options.learn)
    for name in sorted(fixed):
        if network[name].table is None:
            raise InputError(f"--fixed {name} needs a table for {quoted(name)} in the network.")
    return [name for name in network.names if name in fixed]
