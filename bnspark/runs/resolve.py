"""The options that name variables, read against a network. A model stores them, and later commands apply them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from bnspark.arrays import Floats
from bnspark.cases.bins import with_cuts
from bnspark.cases.find_states import MAX_INFERRED_STATES
from bnspark.cases.growth import with_more_states
from bnspark.cases.specification import Specification
from bnspark.errors import InputError
from bnspark.forms import Form
from bnspark.lowering.indicators import add_indicators
from bnspark.metadata import Estimate, Settings
from bnspark.network import MAX_STATES, Network, Variable
from bnspark.runs.named_values import ByName, read_pairs, read_values
from bnspark.sources.names import NUMBER, Names
from bnspark.wording import flag, quoted

_MOST_BINS = 1_000
_MOST_SIZES = 50
_FORMS: dict[str, Form | None] = {
    "table": None,
    "logistic": "logistic",
    "noisy-max": "noisy-max",
    "noisy-or": "noisy-max",
}
_RANGE = re.compile(r"(?P<name>.+)=(?P<least>[0-9]{1,5})\.\.(?P<most>[0-9]{1,5})", re.DOTALL)


@dataclass(frozen=True)
class Modelling:
    """What the user has said of the variables. A name may hold any letter, so only a network can take this apart."""

    hidden: ByName = ()
    missing: ByName = ()
    column: ByName = ()
    map: ByName = ()
    bins: ByName = ()
    cuts: ByName = ()
    top: ByName = ()
    null_state: ByName = ()
    by: str | None = None
    informative_missing: ByName = ()
    form: ByName = ()
    fixed: Sequence[str] = ()
    learn: Sequence[str] = ()
    estimate: Estimate | None = None  # None keeps the model's
    textbook: bool = False
    unknown: Literal["error", "missing", "state"] | None = None  # None keeps the model's
    is_refitted: bool = False  # whether all tables will be learned again, so that an option may add a state


class Sizes(NamedTuple):
    """A hidden variable whose number of states is to be chosen."""

    hidden: str
    specs: dict[int, Specification]  # by number of states

    @property
    def smallest(self) -> Specification:
        return self.specs[min(self.specs)]


def resolve(network: Network, modelling: Modelling, continues: bool = False) -> Specification:
    """Apply the options, on top of the settings that the network carries.

    A command that `continues` with a model keeps its weight columns and its states. Any other learns afresh.
    """
    stored = Settings.of(network)
    network = _add_segment(network, modelling.by)
    indicator_parents = _read_indicator_parents(network, modelling.informative_missing)
    network, indicators = add_indicators(network, indicator_parents, stored.indicators)
    sizes = _read_sizes(network, modelling.hidden)
    hidden = [name for name in network.names if name in sizes or name in stored.hidden]
    if indicator_parents and (both := [name for name in indicators if name in hidden]):
        raise InputError(
            f"{quoted(both[0])} is hidden, so that it is missing tells nothing. Drop --informative-missing."
        )
    common_markers, own_markers = _read_markers(network, modelling.missing)
    renamed = _read_renamings(network, modelling.map)
    network = network.with_variables(_set_forms(network, modelling.form))
    fixed = _find_fixed(network, modelling, stored.fixed)
    network = network.with_variables(_mark_zeros(network, modelling, fixed))
    network = network.with_variables(_cut(network, modelling.cuts))
    numbered = {name: states for name in hidden if (states := _number_states(network[name], sizes.get(name)))}
    network = network.with_variables(replace(network[name], states=states) for name, states in numbered.items())
    null_states = _read_null_states(network, modelling.null_state, [*hidden, *indicators, *indicators.values()])
    if modelling.is_refitted:
        network = _add_null_states(network, null_states, fixed)
    bin_counts, common_bins = _read_bin_counts(network, modelling.bins, hidden)
    top = _read_top(network, modelling.top, [*hidden, *bin_counts])
    settings = Settings(
        estimate=modelling.estimate or stored.estimate,
        textbook=modelling.textbook,
        hidden=hidden,
        fixed=fixed,
        missing=common_markers or stored.missing,
        missing_by_variable=stored.missing_by_variable | own_markers,
        columns=stored.columns | dict(read_pairs(network, modelling.column, "--column X=NAME")),
        map={name: stored.map.get(name, {}) | renamed.get(name, {}) for name in stored.map | renamed},
        top=stored.top | top,
        null_states=stored.null_states | null_states,
        indicators=indicators,
        frequency_weight=stored.frequency_weight if continues else None,
        sampling_weight=stored.sampling_weight if continues else None,
        inferred=[variable.name for variable in network if not variable.states or variable.name in stored.inferred],
        types=stored.types,
        unknown=stored.unknown if modelling.unknown in (None, "state") else modelling.unknown,
        bin_moments=stored.bin_moments,
        learned_priors=stored.learned_priors,
    )
    growing = settings.inferred if settings.unknown == "error" and not continues else []
    if modelling.unknown == "state":
        growing = list(settings.find_columns(network))
    return Specification(
        network, settings, tuple(numbered), bin_counts, tuple(growing), common_bins=common_bins, segment=modelling.by
    )


def resolve_sizes(network: Network, modelling: Modelling) -> Sizes | None:
    """Where --hidden gives a range, such as H=2..6."""
    given = modelling.hidden
    texts = [f"{name}={size or ''}" for name, size in given.items()] if isinstance(given, Mapping) else list(given)
    ranges = [match for text in texts if (match := _RANGE.fullmatch(text))]
    if not ranges:
        return None
    name = ranges[0]["name"]
    sizes = range(int(ranges[0]["least"]), int(ranges[0]["most"]) + 1)
    if len(ranges) > 1 or not 0 < len(sizes) <= _MOST_SIZES:
        raise InputError(f"--hidden takes one range, such as {name}=2..6, of at most {_MOST_SIZES} sizes.")
    others = [text for text in texts if text != ranges[0][0]]
    return Sizes(
        name, {size: resolve(network, replace(modelling, hidden=[*others, f"{name}={size}"])) for size in sizes}
    )


def _read_indicator_parents(network: Network, given: ByName) -> dict[str, list[str]]:
    if not isinstance(given, Mapping):
        given = [text if "=" in text else f"{text}=" for text in given]
    parents = {}
    for name, listed in read_values(network, given, "--informative-missing X=P1:P2", needs_values=False).items():
        if isinstance(listed, str):
            listed = [listed] if listed in network.index else listed.split(":")
        parents[name] = [parent for parent in listed if parent]
    return parents


def _read_sizes(network: Network, given: ByName) -> dict[str, int | None]:
    """The hidden variables, each with its number of states if that is given."""
    if not isinstance(given, Mapping):
        given = [f"{text}=" if text in network.index or "=" not in text else text for text in given]
    return {
        name: None if size in ("", None) else _read_count("hidden", name, size, "states", MAX_STATES)
        for name, size in read_pairs(network, given, "--hidden X=K")
    }


def _read_bin_counts(network: Network, given: ByName, hidden: Sequence[str]) -> tuple[dict[str, int], int | None]:
    """Those of the variables named, and that of all other measurements."""
    common = set()
    if not isinstance(given, Mapping):
        common = {_read_count("bins", "", text, "bins", _MOST_BINS) for text in given if re.fullmatch(NUMBER, text)}
        given = [text for text in given if not re.fullmatch(NUMBER, text)]
    if len(common) > 1:
        raise InputError("--bins takes one number without a variable. Give the others as X=K.")
    counts = {}
    for name, count in read_pairs(network, given, "--bins X=K"):
        if name in hidden or network[name].bounds:
            raise InputError(f"--bins cannot cut {quoted(name)}, which is hidden or has its bins already.")
        counts[name] = _read_count("bins", name, count, "bins", _MOST_BINS)
    return counts, min(common, default=None)


def _read_top(network: Network, given: ByName, unfit: Sequence[str]) -> dict[str, int]:
    counts = {}
    for name, count in read_values(network, given, "--top X=K").items():
        if name in unfit or network[name].states:
            raise InputError(f"--top cannot choose states for {quoted(name)}, which is hidden, binned or lists them.")
        counts[name] = _read_count("top", name, count, "values", MAX_INFERRED_STATES)
    return counts


def _read_null_states(network: Network, given: ByName, unfit: Sequence[str]) -> dict[str, str]:
    states = {name: state.strip() for name, state in read_values(network, given, "--null-state X=NAME").items()}
    for name, state in states.items():
        if not state:
            raise InputError(f"--null-state needs a name for the state of {quoted(name)}, such as not_asked.")
        if name in unfit:
            raise InputError(f"--null-state cannot apply to {quoted(name)}, which is hidden or informatively missing.")
    return states


def _add_null_states(network: Network, null_states: Mapping[str, str], fixed: Sequence[str]) -> Network:
    """To the variables that list their states, and not this one."""
    for name, state in null_states.items():
        variable = network[name]
        if not variable.states or variable.bounds or Names(variable.states).fitting(state):
            continue
        if held := [own for own in fixed if own == name or name in network[own].parents]:
            raise InputError(
                f"--null-state adds a state to {quoted(name)}, but the table of {quoted(held[0])} is fixed. "
                f"Pass {flag('learn', held[0])}."
            )
        network = with_more_states(network, name, (*variable.states, state))
    return network


def _add_segment(network: Network, name: str | None) -> Network:
    if name is None:
        return network
    if name not in network.index:
        return replace(network, variables=(*network, Variable(name)))
    if network[name].parents:
        raise InputError(f"{flag('by', name)} makes {quoted(name)} a parent of all others, so it can have no parents.")
    return network


def _read_count(option: str, name: str, given: object, noun: str, most: int) -> int:
    text = str(given)
    if not (text.isdecimal() and 1 <= int(text[:9]) <= most):
        raise InputError(
            f"{flag(option, f'{name}={text}' if name else text)} needs a number of {noun} from 1 to {most:,}."
        )
    return int(text)


def _cut(network: Network, given: ByName) -> Iterator[Variable]:
    for name, cuts in read_pairs(network, given, "--cuts X=c1,c2"):
        if isinstance(cuts, str):
            if not re.fullmatch(rf"\s*{NUMBER}\s*(,\s*{NUMBER}\s*)*", cuts):
                raise InputError(f"{flag('cuts', f'{name}={cuts}')} needs numbers, separated by commas.")
            cuts = [float(cut) for cut in cuts.split(",")]
        yield with_cuts(network[name], cuts)


def _number_states(variable: Variable, size: int | None) -> tuple[str, ...]:
    """States for a hidden variable that lists none."""
    name = variable.name
    if variable.states:
        if size not in (None, len(variable.states)):
            given = flag("hidden", f"{name}={size}")
            raise InputError(f"{given} disagrees with the network, which lists {len(variable.states)} states.")
        return ()
    if size is None:
        remedy = flag("hidden", f"{name}=K")
        raise InputError(f"the hidden variable {quoted(name)} lists no states. Pass {remedy} for K states.")
    return tuple(map(str, range(size)))


def _read_markers(network: Network, given: ByName) -> tuple[list[str], dict[str, list[str]]]:
    """The missing-value markers of all variables; and of each variable that has more."""
    if isinstance(given, Mapping):
        return [], {network[name].name: list(texts) for name, texts in given.items()}
    common: list[str] = []
    by_variable: dict[str, list[str]] = {}
    for text in given:
        if "=" in text[1:]:
            name, marker = next(read_pairs(network, [text], "--missing X=TEXT"))
            by_variable.setdefault(name, []).append(marker)
        else:
            common.append(text.removeprefix("="))  # "=a=b" is the marker "a=b", for all variables.
    return common, {name: [*common, *texts] for name, texts in by_variable.items()}


def _read_renamings(network: Network, given: ByName) -> dict[str, dict[str, str]]:
    form = "--map X:VALUE=STATE"
    renamed: dict[str, dict[str, str]] = {}
    for name, rule in read_pairs(network, given, form, mark=":"):
        if isinstance(rule, str):
            # Values and states such as ">=5" hold the mark too: prefer the cut that leaves a listed state.
            cuts = [(rule[:place], rule[place + 1 :]) for place, letter in enumerate(rule) if letter == "="]
            if not cuts:
                raise InputError(f"{quoted(f'{name}:{rule}')} is not of the form {form}.")
            value, state = next((cut for cut in cuts if cut[1] in network[name].states), cuts[-1])
            rule = {value: state}
        renamed.setdefault(name, {}).update(rule)
    return renamed


def _set_forms(network: Network, given: ByName) -> Iterator[Variable]:
    for name, text in read_values(network, given, "--form X=FORM").items():
        spelling = text.strip().casefold().replace("_", "-")
        if spelling not in _FORMS:
            raise InputError(
                f"{flag('form', f'{name}={text}')} is no form. The forms are table, logistic and noisy-max."
            )
        variable, form = network[name], _FORMS[spelling]
        if form == variable.form:
            continue
        changed = replace(network.without_form(variable) if form is None else variable.with_form(form), zeros=None)
        if variable.counts is not None:  # Its prior and its intervals were for the old form.
            changed = replace(changed.with_table(changed.table, changed.counts), prior=None)
        yield changed


def _find_fixed(network: Network, modelling: Modelling, stored: Sequence[str]) -> list[str]:
    """Those that the user names, those that the model had fixed, and the logical tables that someone wrote."""
    for name in modelling.learn:
        if network[name].name in modelling.fixed:
            raise InputError(f"--fixed and --learn both name {quoted(name)}. Drop one.")
    fixed = set(modelling.fixed)
    if not modelling.textbook:
        logical = (variable.name for variable, table in _list_written_tables(network) if (table % 1 == 0).all())
        fixed |= {*logical, *stored} - set(modelling.learn)
    for name in sorted(fixed):
        if network[name].table is None and network[name].terms is None:
            raise InputError(f"{flag('fixed', name)} needs a table for {quoted(name)} in the network.")
    return [name for name in network.names if name in fixed]


def _mark_zeros(network: Network, modelling: Modelling, fixed: Sequence[str]) -> Iterator[Variable]:
    """The zeros of a table that someone wrote stay zeros, unless they also wrote a prior that allows the cell."""
    free = set(network.names if modelling.textbook else modelling.learn)
    for variable in network:
        if variable.name in free and variable.zeros is not None:
            yield replace(variable, zeros=None)
    for variable, table in _list_written_tables(network):
        is_zero = table == 0 if variable.prior is None else table + variable.prior == 0
        is_zero &= variable.form != "logistic"  # It has no zeros.
        if is_zero.any() and variable.zeros is None and variable.name not in free and variable.name not in fixed:
            yield replace(variable, zeros=1.0 * is_zero)


def _list_written_tables(network: Network) -> list[tuple[Variable, Floats]]:
    """Those that bnspark did not learn."""
    unlearned = (variable for variable in network if not (network.is_fitted and variable.counts is not None))
    return [(variable, variable.table) for variable in unlearned if variable.table is not None]
