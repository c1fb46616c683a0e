"""Read the cases for a command: find the bins and states that must come from them, then make the one pass."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bnspark.api.options import FitOptions
from bnspark.api.settings import Settings, bin_counts
from bnspark.cases.bins import with_cuts
from bnspark.cases.columns import Wanted, select
from bnspark.cases.encode import Reading
from bnspark.cases.folds import Fold
from bnspark.cases.growth import with_more_states
from bnspark.cases.origin import Origin
from bnspark.cases.quantiles import equal_frequency_cuts
from bnspark.cases.readers import UNSURE_WEIGHT
from bnspark.cases.survey import find_states
from bnspark.cases.values import Names, Vocabulary
from bnspark.engine import Engine, Header
from bnspark.errors import InputError, listing, quoted
from bnspark.inference.layout import layout_of
from bnspark.learning.evidence import Cutting, Evidence, gather
from bnspark.network import Network

log = logging.getLogger(__name__)

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}


def origin_of(network: Network | None, settings: Settings, options: FitOptions) -> Origin:
    given = options.read_option
    if not isinstance(given, dict) and not all("=" in text for text in given):
        raise InputError("--read-option takes KEY=VALUE.")
    kind = (options.format or "").lower()
    separator = _SEPARATORS.get(options.separator or "", options.separator) or ("\t" if kind == "tsv" else None)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise InputError("--separator takes one character, or tab, or space.")
    return Origin(
        wanted=_markers(network, settings) if network else {},
        format={"tsv": "csv", "jsonl": "json"}.get(
            kind, kind if kind in ("csv", "json", "orc", "parquet") else options.format
        ),
        separator=separator,
        table=options.table,
        read_options=given if isinstance(given, dict) else dict(text.split("=", 1) for text in given),
        where=options.where,
    )


def read_cases(
    engine: Engine, network: Network, settings: Settings, options: FitOptions, fold: Fold | None = None
) -> tuple[Network, Evidence]:
    """The network with all its states, and the evidence."""
    if not _columns(network, settings):
        raise InputError("every variable is hidden, so the cases tell nothing.")
    reading = reading_for(engine.headers, network, settings, options)
    weight = reading.frequency_weight
    log.info("Reading the cases%s.", f", each row weighted by its {quoted(weight)}" if weight else "")
    if settings.frequency_weight and not weight:
        log.warning(
            "These cases lack the model's weight column %s: each row is one.", quoted(settings.frequency_weight)
        )
    names = (name for header in engine.headers for name, _ in header.columns)
    if not weight and (unused := {name for name in names if name.casefold() == "numcases"} - set(reading.columns)):
        log.warning("Each row counts as one case. If it stands for more, pass --frequency-weight %s.", min(unused))
    if (stated := with_states(engine, network, settings, options)) is not network:
        network, reading = stated, reading_for(engine.headers, stated, settings, options)
    reading = replace(reading, fold=fold)
    cutting = Cutting(layout_of(network), network.names, reading, keep_barren=options.textbook)
    evidence = gather(engine, cutting, options.max_cells, options.sweeps, options.seed)
    log.info("Read %s cases: %s distinct fragments.", f"{evidence.findings.cases:,.0f}", f"{evidence.fragments:,}")
    return network, evidence


def with_states(engine: Engine, network: Network, settings: Settings, options: FitOptions) -> Network:
    """The network with the bins and states that must come from the cases."""
    network = with_bins(engine, network, settings, options, bin_counts(network, settings, options))
    if all(variable.states for variable in network) and not (settings.gains_states and settings.inferred):
        return network
    reading = reading_for(engine.headers, network, settings, options)
    places = [place for place, each in enumerate(reading.vocabularies) if not each.states or each.may_grow]
    found = find_states(engine, reading, places)
    for name, states in found.items():
        if network[name].states not in ((), states):
            network = _grown(network, name, states, settings)
    return network.with_variables(
        replace(network[name], states=found[name]) for name in found if not network[name].states
    )


def _grown(network: Network, name: str, states: tuple[str, ...], settings: Settings) -> Network:
    new = listing(quoted(state) for state in states if state not in network[name].states)
    if fixed := [each for each in settings.fixed if each == name or name in network[each].parents]:
        raise InputError(
            f"{quoted(name)} has new values, {new}, but the table of {quoted(fixed[0])} is fixed. "
            f"Pass --learn {fixed[0]} to make them states. Or rename them with --map, or pass --unknown missing."
        )
    log.warning("%s gains states from these cases: %s.", quoted(name), new)
    return with_more_states(network, name, states)


def with_bins(
    engine: Engine, network: Network, settings: Settings, options: FitOptions, counts: Mapping[str, int]
) -> Network:
    if not counts:
        return network
    reading = reading_for(engine.headers, network, settings, options)
    places = {reading.observed.index(network.index[name]): count for name, count in counts.items()}
    cuts = equal_frequency_cuts(engine, reading, places)
    return network.with_variables(with_cuts(network.variables[reading.observed[at]], cuts[at]) for at in cuts)


def _markers(network: Network, settings: Settings) -> dict[str, list[str]]:
    columns = _columns(network, settings)
    return {column: Vocabulary.of(network[name], vars(settings)).markers for name, column in columns.items()}


def _columns(network: Network, settings: Settings) -> dict[str, str]:
    """The column of each variable that has one."""
    unread = settings.unread
    return {name: settings.columns.get(name, name) for name in network.names if name not in unread}


def reading_for(headers: Sequence[Header], network: Network, settings: Settings, options: FitOptions) -> Reading:
    columns = _columns(network, settings)
    wanted = [
        Wanted(
            column, f"variable {quoted(name)}", f"Name its column with --column {name}=NAME, or pass --hidden {name}."
        )
        for name, column in columns.items()
    ]
    # New cases may well come one to a row. But unweighted, they would be lost among old ones with survey weights.
    frequency = options.frequency_weight or _usual_weight(headers, settings)
    sampling = options.sampling_weight or settings.sampling_weight
    weights = {"the frequency weight": frequency, "the sampling weight": sampling}
    wanted += [Wanted(column, role, "", is_weight=True) for role, column in weights.items() if column is not None]
    has_findings = any(header.has_findings for header in headers)
    return Reading(
        variables=len(network),
        observed=[network.index[name] for name in columns],
        vocabularies=[Vocabulary.of(network[name], vars(settings), has_findings) for name in columns],
        columns=list(columns.values()),
        selection=select(headers, wanted, options.absent == "missing"),
        frequency_weight=frequency,
        sampling_weight=sampling,
        unknown_is_missing=options.unknown == "missing" or options.dry_run,
        counts_states=options.dry_run,
        indicators={
            network.index[name]: network.index[own] for name, own in settings.indicators.items() if name in columns
        },
    )


def _usual_weight(headers: Sequence[Header], settings: Settings) -> str | None:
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
