"""The one step that every command takes before it calls the kernel."""

from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.inference.layout import Layout, make_layout
from bnspark.lowering.indicators import Indicators
from bnspark.lowering.wide import WideFamily, find_wide_families
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.wording import quoted


class Lowered(NamedTuple):
    """Each variable is the kernel's node of the same place."""

    layout: Layout
    names: tuple[str, ...]
    indicators: Indicators  # the nodes whose states follow from other nodes' columns
    wide: tuple[WideFamily, ...]  # the nodes that are roots with a uniform table in place of their true factor


def lower(network: Network, settings: Settings | None = None) -> Lowered:
    """By default, under the settings that the network carries."""
    settings = settings or Settings.of(network)
    return Lowered(make_layout(network), network.names, Indicators.of(network, settings), find_wide_families(network))


def lower_tables(network: Network) -> Floats:
    """The kernel's cells, for a network that has its tables."""
    tables = []
    for variable in network:
        if variable.table is not None:
            tables.append(variable.table.ravel())
        elif variable.terms is not None:  # It is wide.
            tables.append(np.full(len(variable.states), 1 / len(variable.states)))
        else:
            raise InputError(f"{quoted(variable.name)} has no table. Fit the network first.")
    return np.concatenate(tables)
