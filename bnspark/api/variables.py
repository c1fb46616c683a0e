"""The variables of a command that needs no network: the columns, or those of a network that is given."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa

from bnspark.api.options import DiagnoseOptions, FitOptions, StructureOptions
from bnspark.api.settings import Settings, settings_of, settle
from bnspark.cases.columns import UNNAMED, kind_of
from bnspark.cases.values import Names
from bnspark.engine import Header
from bnspark.errors import InputError, quoted, suggestion
from bnspark.network import Network, Variable

MAX_VARIABLES = 2_000


def names_in_use(
    headers: Sequence[Header], network: Network | None, options: StructureOptions | DiagnoseOptions
) -> list[str]:
    stored = settings_of(network) if network else Settings()
    weights = [getattr(options, kind) or getattr(stored, kind) for kind in ("frequency_weight", "sampling_weight")]
    is_weight = Names([name for name in (*weights, *(header.weight for header in headers)) if name]).fitting
    columns = {name: kind for name, kind in column_types(headers).items() if not is_weight(name)}
    chosen, excluded = listed(options.columns, columns), listed(options.exclude, columns)
    unread = stored.unread
    names = chosen or ([name for name in network.names if name not in unread] if network else list(columns))
    for name in (name for name in excluded if name not in names):
        raise InputError(f"--exclude names {quoted(name)}, which is not a column in use.{suggestion(name, names)}")
    names = [name for name in dict.fromkeys(names) if name not in excluded]
    for name in filter(is_weight, names):
        raise InputError(f"{quoted(name)} is the weight, and cannot also be a variable.")
    known = Names(list(columns)).fitting
    for name in (name for name in chosen if not (known(name) or options.column or name in stored.columns)):
        raise InputError(f"--columns names {quoted(name)}, which is not a column.{suggestion(name, columns)}")
    if not 0 < len(names) <= MAX_VARIABLES:
        raise InputError(f"there would be {len(names):,} variables; the limit is {MAX_VARIABLES:,}. Use --columns.")
    return names


def unfit_among(names: Sequence[str], headers: Sequence[Header]) -> list[str]:
    """Those whose columns cannot hold states."""
    types = column_types(headers)
    return [name for name in names if name in types and not kind_of(types[name])]


def column_types(headers: Sequence[Header]) -> dict[str, pa.DataType]:
    columns: dict[str, pa.DataType] = {}
    for header in headers:  # A later file may spell a column in another case.
        known = {"", *(name.casefold() for name in columns)}
        named = (each for each in header.columns if not (header.is_text and each[0].startswith(UNNAMED)))
        columns |= {name: kind for name, kind in named if name.casefold() not in known}
    return columns


def unjoined(names: Sequence[str], network: Network | None, options: FitOptions) -> tuple[Network, Settings]:
    """The variables without arcs or tables. A network gives them its states, and its way of reading cases."""
    known = (network[name] if network and name in network.index else Variable(name) for name in names)
    bare = Network(tuple(Variable(each.name, each.states, label=each.label, bounds=each.bounds) for each in known))
    stored = settings_of(network).model_dump(exclude={"hidden", "fixed", "indicators"}) if network else {}
    return settle(replace(bare, settings=stored), options, inherits_weights=True)[:2]


def listed(given: Sequence[str], known: Collection[str]) -> list[str]:
    """Each is a name, or names with commas between."""
    return [name for text in given for name in ([text] if text in known else map(str.strip, text.split(",")))]
