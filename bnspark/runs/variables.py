"""The variables of a command that needs no network: the columns, or those of a network that is given."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from bnspark.cases.column_kinds import Kind
from bnspark.cases.specification import Specification
from bnspark.engine import Header
from bnspark.errors import InputError
from bnspark.metadata import Settings
from bnspark.network import Network, Variable
from bnspark.options.parsing import Options
from bnspark.runs.arcs import read_arcs
from bnspark.runs.named_values import ByName, read_names
from bnspark.runs.resolve import Modelling, resolve
from bnspark.sources.names import UNNAMED, Names
from bnspark.sources.types import kind_of
from bnspark.wording import quoted, suggestion

MAX_VARIABLES = 2_000


def choose_names(headers: Sequence[Header], network: Network | None, options: Options) -> list[str]:
    """Those of --columns, or else the network's, or else all columns but the weights; less those of --exclude."""
    stored = Settings.of(network) if network else Settings()
    weights = [options.frequency_weight or stored.frequency_weight, options.sampling_weight or stored.sampling_weight]
    weights += [header.weight for header in headers]
    is_weight = Names([name for name in weights if name]).fitting
    columns = [name for name in _find_column_types(headers) if not is_weight(name)]
    chosen = read_names(options.columns, columns)
    excluded = read_names(options.exclude, columns)
    unread = stored.unread
    names = chosen or ([name for name in network.names if name not in unread] if network else columns)
    if (segment := options.get("by")) is not None:
        if segment in excluded:
            raise InputError(f"--by and --exclude both name {quoted(segment)}. Drop one.")
        if segment not in columns and not options.column and segment not in stored.columns:
            raise InputError(f"--by names {quoted(segment)}, which is not a column.{suggestion(segment, columns)}")
        names = [*names, segment]
    for name in excluded:
        if name not in names:
            raise InputError(f"--exclude names {quoted(name)}, which is not a column in use.{suggestion(name, names)}")
    names = [name for name in dict.fromkeys(names) if name not in excluded]
    for name in names:
        if is_weight(name):
            raise InputError(f"{quoted(name)} is the weight, and cannot also be a variable.")
    is_column = Names(columns).fitting
    for name in chosen:
        if not (is_column(name) or options.column or name in stored.columns):
            raise InputError(f"--columns names {quoted(name)}, which is not a column.{suggestion(name, columns)}")
    if not 0 < len(names) <= MAX_VARIABLES:
        raise InputError(f"there would be {len(names):,} variables; the limit is {MAX_VARIABLES:,}. Use --columns.")
    return names


def find_unfit(names: Sequence[str], headers: Sequence[Header]) -> list[str]:
    """Those whose columns cannot hold states."""
    types = _find_column_types(headers)
    return [name for name in names if name in types and not kind_of(types[name])]


def describe_unfit(names: Sequence[str], headers: Sequence[Header]) -> dict[str, str]:
    """For each of those, what it holds."""
    types = _find_column_types(headers)
    return {
        name: Kind.DATES.value if pa.types.is_temporal(types[name]) else f"of the type {types[name]}"
        for name in find_unfit(names, headers)
    }


def find_named(names: Sequence[str], network: Network | None, options: Options) -> set[str]:
    """The variables that the user has named to `structure`: in its options, or in the network that it starts from."""
    if options.columns or network:
        return set(names)
    bare = Network(tuple(map(Variable, names)))
    named = {options.target, options.by, *read_names(options.as_is, names)}
    for tier in options.tier:
        named.update(read_names([tier] if isinstance(tier, str) else tier, names))
    named.update(name for arc in read_arcs(bare, [*options.require, *options.forbid]) for name in arc)
    for given in (options.bins, options.cuts, options.top, options.null_state, options.missing, options.column):
        named.update(_find_subjects(given, "=", names))
    return {*named, *_find_subjects(options.map, ":", names)}.intersection(names)


def make_empty_graph(names: Sequence[str], network: Network | None, modelling: Modelling) -> Specification:
    """The variables without arcs or tables. A network gives them its states, and its way of reading cases."""
    known = (network[name] if network and name in network.index else Variable(name) for name in names)
    bare = Network(tuple(Variable(own.name, own.states, label=own.label, bounds=own.bounds) for own in known))
    stored = Settings.of(network).model_dump(exclude={"hidden", "fixed", "indicators"}) if network else {}
    return resolve(replace(bare, settings=stored), replace(modelling, is_refitted=True), continues=True)


def _find_subjects(given: ByName, mark: str, names: Sequence[str]) -> list[str]:
    if isinstance(given, Mapping):
        return list(given)
    return [name for text in given for name in names if text.startswith(name + mark)]


def _find_column_types(headers: Sequence[Header]) -> dict[str, pa.DataType]:
    columns: dict[str, pa.DataType] = {}
    for header in headers:  # A later file may spell a column in another case.
        known = {"", *(name.casefold() for name in columns)}
        for name, datatype in header.columns:
            is_unnamed = header.is_text and name.startswith(UNNAMED)
            if name.casefold() not in known and not is_unnamed:
                columns[name] = datatype
    return columns
