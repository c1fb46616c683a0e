"""Get ready to read cases: match variables to columns, and find the bins and states that must come from the data."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bnspark.arrays import MISSING
from bnspark.cases.bins import with_cuts
from bnspark.cases.column_kinds import holds_measurements
from bnspark.cases.columns import Wanted, find_nested, select
from bnspark.cases.declared import find_declared, order_as_declared
from bnspark.cases.encode import Encoding
from bnspark.cases.encoders import Column
from bnspark.cases.find_states import find_states
from bnspark.cases.grouping import Ranked, name_top_states, rank_values
from bnspark.cases.growth import with_more_states
from bnspark.cases.profiles import profile_columns
from bnspark.cases.quantiles import equal_frequency_cuts
from bnspark.cases.segments import with_segment_as_parent
from bnspark.cases.specification import ReadSpec, Specification
from bnspark.cases.values import Vocabulary
from bnspark.cases.weights import Weighting
from bnspark.engine import Engine, Header
from bnspark.errors import InputError
from bnspark.lowering.indicators import Indicators
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.sources.names import Names
from bnspark.sources.readers import UNSURE_WEIGHT
from bnspark.wording import flag, listing, quoted

log = logging.getLogger(__name__)


def make_encoding(headers: Sequence[Header], spec: Specification, reading: ReadSpec) -> Encoding:
    network, settings = spec.network, spec.settings
    has_findings = any(header.has_findings for header in headers)
    refuses_unknown = settings.unknown == "error" and not reading.is_preview
    growing = set(spec.growing)
    columns = []
    wanted = []
    for name, spelled in settings.find_columns(network).items():
        column, fields = find_nested(headers, spelled)
        vocabulary = Vocabulary.of(network[name], settings, has_findings, name in growing)
        read = Column(network.index[name], column, vocabulary, refuses_unknown, fields=fields)
        columns.append(replace(read, null_code=_find_null_code(read)))
        remedy = f"Name its column with {flag('column', f'{name}=NAME')}, or pass {flag('hidden', name)}."
        wanted.append(Wanted(column, f"variable {quoted(name)}", remedy, fields=fields))
    # New cases may well come one to a row. But unweighted, they would be lost among old ones with survey weights.
    weighting = Weighting(
        frequency=reading.frequency_weight or _find_usual_weight(headers, settings),
        sampling=reading.sampling_weight or settings.sampling_weight,
    )
    weights = {"the frequency weight": weighting.frequency, "the sampling weight": weighting.sampling}
    wanted += [Wanted(column, role, "", is_weight=True) for role, column in weights.items() if column is not None]
    selection = select(headers, wanted, reading.absent_is_missing)
    return Encoding(len(network), columns, selection, weighting, Indicators.of(network, settings), reading.is_preview)


def find_markers(spec: Specification) -> dict[str, list[str]]:
    """For each column that will be read, the texts that stand for a missing value."""
    return {
        column: Vocabulary.of(spec.network[name], spec.settings, may_grow=name in spec.growing).markers
        for name, column in spec.settings.find_columns(spec.network).items()
    }


def with_states(engine: Engine, spec: Specification, reading: ReadSpec) -> Specification:
    """With the bins and states that must come from the cases, and then its segments. Each costs a pass or more."""
    spec = _with_labels(engine.headers, spec, reading)
    spec = with_bins(engine, spec, reading)
    spec = with_groups(engine, spec, reading)
    spec = _with_found_states(engine, spec, reading)
    if spec.segment is None:
        return spec
    return replace(spec, network=with_segment_as_parent(spec.network, spec.segment), segment=None)


def with_bins(engine: Engine, spec: Specification, reading: ReadSpec) -> Specification:
    if not (spec.bin_counts or spec.common_bins):
        return spec
    encoding = make_encoding(engine.headers, spec, reading)
    names = [column.vocabulary.variable for column in encoding.columns]
    counts = {names.index(name): count for name, count in spec.bin_counts.items()}
    if spec.common_bins:
        undecided = map(names.index, spec.undecided)
        places = [place for place in undecided if not find_declared(engine.headers, encoding, place).levels]
        profiles = profile_columns(engine, encoding, places)
        counts |= {place: spec.common_bins for place in places if holds_measurements(profiles[place])}
    cuts = equal_frequency_cuts(engine, encoding, counts)
    network = spec.network.with_variables(with_cuts(spec.network[names[place]], own) for place, own in cuts.items())
    return replace(spec, network=network, bin_counts={}, common_bins=None)


def with_groups(engine: Engine, spec: Specification, reading: ReadSpec) -> Specification:
    """With the states of the variables that keep only their commonest values."""
    waiting = {variable.name for variable in spec.network if variable.name in spec.settings.top and not variable.states}
    if not waiting:
        return spec
    encoding = make_encoding(engine.headers, spec, reading)
    places = [place for place, column in enumerate(encoding.columns) if column.vocabulary.variable in waiting]
    return with_top_states(engine.headers, spec, encoding, rank_values(engine, encoding, places))


def with_top_states(
    headers: Sequence[Header], spec: Specification, encoding: Encoding, ranks: Mapping[int, Sequence[Ranked]]
) -> Specification:
    """`ranks` are by column of the encoding."""
    stated = []
    for place, ranked in ranks.items():
        vocabulary = encoding.columns[place].vocabulary
        *kept, other = name_top_states(vocabulary, ranked[: spec.settings.top[vocabulary.variable]])
        levels = find_declared(headers, encoding, place).levels
        states = (*order_as_declared(vocabulary, kept, levels, keeps_unused=False), other)
        stated.append(replace(spec.network[vocabulary.variable], states=states))
    return spec.with_network(spec.network.with_variables(stated))


def _with_labels(headers: Sequence[Header], spec: Specification, reading: ReadSpec) -> Specification:
    if not any(declared.label for header in headers for declared in header.declared):
        return spec
    encoding = make_encoding(headers, spec, reading)
    variables = (spec.network.variables[column.variable] for column in encoding.columns)
    labelled = (
        replace(variable, label=variable.label or find_declared(headers, encoding, place).label)
        for place, variable in enumerate(variables)
    )
    return spec.with_network(spec.network.with_variables(labelled))


def _with_found_states(engine: Engine, spec: Specification, reading: ReadSpec) -> Specification:
    network = spec.network
    if all(variable.states for variable in network) and not spec.growing:
        return spec
    encoding = make_encoding(engine.headers, spec, reading)
    vocabularies = [column.vocabulary for column in encoding.columns]
    places = [place for place, own in enumerate(vocabularies) if not own.states or own.may_grow]
    found = find_states(engine, encoding, places)
    for name, states in found.items():
        if network[name].states not in ((), states):
            network = _add_states(network, name, states, spec.settings)
    stated = (replace(network[name], states=states) for name, states in found.items() if not network[name].states)
    return replace(spec, network=network.with_variables(stated), growing=())


def _find_null_code(column: Column) -> int:
    vocabulary = column.vocabulary
    if vocabulary.null_state is None or not vocabulary.states:
        return MISSING
    code = column.make_encoder().encode_one(vocabulary.null_state)
    if code >= 0:
        return code
    given = flag("null_state", f"{vocabulary.variable}={vocabulary.null_state}")
    remedy = "Give a number instead, such as 0, and with --cuts a bin of its own."
    if not vocabulary.bounds:
        remedy = "Name one of those, or fit the model again with this option."
    raise InputError(
        f"{given} names no state: {quoted(vocabulary.variable)} has {listing(vocabulary.states)}. {remedy}"
    )


def _add_states(network: Network, name: str, states: tuple[str, ...], settings: Settings) -> Network:
    new = listing(quoted(state) for state in states if state not in network[name].states)
    if fixed := [own for own in settings.fixed if own == name or name in network[own].parents]:
        raise InputError(
            f"{quoted(name)} has new values, {new}, but the table of {quoted(fixed[0])} is fixed. "
            f"Pass {flag('learn', fixed[0])} to make them states. Or rename them with --map, or pass --unknown missing."
        )
    log.warning("%s gains states from these cases: %s.", quoted(name), new)
    return with_more_states(network, name, states)


def _find_usual_weight(headers: Sequence[Header], settings: Settings) -> str | None:
    """The frequency weight of the model, or else that of the files' format."""
    present = Names([name for header in headers for name, _ in header.columns])
    if settings.frequency_weight and present.fitting(settings.frequency_weight):
        return settings.frequency_weight
    if unsure := [header.place for header in headers if header.weight == UNSURE_WEIGHT]:
        raise InputError(
            f'column "#" of {unsure[0]} may number the rows or, as in Hugin, say how many cases each stands for. '
            "Pass --frequency-weight '#' if it holds counts. If not, give the file the extension .csv."
        )
    return next((header.weight for header in headers if header.weight), None)
