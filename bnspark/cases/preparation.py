"""Get ready to read cases: match variables to columns, and find the bins and states that must come from the data."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from bnspark.cases.bins import with_cuts
from bnspark.cases.columns import Wanted, select
from bnspark.cases.encode import Encoding
from bnspark.cases.encoders import Column
from bnspark.cases.find_states import find_states
from bnspark.cases.growth import with_more_states
from bnspark.cases.quantiles import equal_frequency_cuts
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
    refuses_unknown = not (reading.unknown_is_missing or reading.is_preview)
    columns = []
    wanted = []
    for name, column in settings.find_columns(network).items():
        vocabulary = Vocabulary.of(network[name], settings, has_findings, spec.gains_states)
        columns.append(Column(network.index[name], column, vocabulary, refuses_unknown))
        remedy = f"Name its column with {flag('column', f'{name}=NAME')}, or pass {flag('hidden', name)}."
        wanted.append(Wanted(column, f"variable {quoted(name)}", remedy))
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
        column: Vocabulary.of(spec.network[name], spec.settings, may_grow=spec.gains_states).markers
        for name, column in spec.settings.find_columns(spec.network).items()
    }


def with_states(engine: Engine, spec: Specification, reading: ReadSpec) -> Specification:
    """With the bins and states that must come from the cases. Each costs a pass or more."""
    spec = with_bins(engine, spec, reading)
    network = spec.network
    if all(variable.states for variable in network) and not (spec.gains_states and spec.settings.inferred):
        return spec
    encoding = make_encoding(engine.headers, spec, reading)
    vocabularies = [column.vocabulary for column in encoding.columns]
    places = [place for place, own in enumerate(vocabularies) if not own.states or own.may_grow]
    found = find_states(engine, encoding, places)
    for name, states in found.items():
        if network[name].states not in ((), states):
            network = _add_states(network, name, states, spec.settings)
    stated = (replace(network[name], states=states) for name, states in found.items() if not network[name].states)
    return replace(spec, network=network.with_variables(stated), gains_states=False)


def with_bins(engine: Engine, spec: Specification, reading: ReadSpec) -> Specification:
    if not spec.bin_counts:
        return spec
    encoding = make_encoding(engine.headers, spec, reading)
    names = [column.vocabulary.variable for column in encoding.columns]
    counts = {names.index(name): count for name, count in spec.bin_counts.items()}
    cuts = equal_frequency_cuts(engine, encoding, counts)
    network = spec.network.with_variables(with_cuts(spec.network[names[place]], own) for place, own in cuts.items())
    return replace(spec, network=network, bin_counts={})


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
