"""Missingness indicators (Rubin, 1976): a variable that says whether another is missing.

To the kernel an indicator is an observed node like any other. It has no column: its state follows from its variable's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

import numpy as np

from bnspark.arrays import MISSING, Codes, Flags, Floats
from bnspark.errors import InputError
from bnspark.inference.layout import Layout
from bnspark.metadata import Settings
from bnspark.network import Network, Variable
from bnspark.wording import quoted

STATES = ("no", "yes")


class Indicators(NamedTuple):
    places: Mapping[int, int]  # by variable that has a column: the place of its indicator

    @staticmethod
    def of(network: Network, settings: Settings) -> "Indicators":
        for name, indicator in settings.indicators.items():
            _check(network[name], network[indicator])
        read = {name: own for name, own in settings.indicators.items() if name not in settings.hidden}
        return Indicators({network.index[name]: network.index[own] for name, own in read.items()})

    def fill(self, codes: Codes) -> None:
        """Give each indicator its state, in cases that have just been read."""
        for variable, indicator in self.places.items():
            codes[indicator] = codes[variable] < 0

    def withhold(self, codes: Codes) -> None:
        """Blank each variable where its indicator says yes, in cases that have just been drawn."""
        is_withheld = {variable: codes[indicator] == 1 for variable, indicator in self.places.items()}
        for variable, cases in is_withheld.items():
            codes[variable, cases] = MISSING

    def find_half_seen(self, layout: Layout, has_gaps: Flags) -> list[int]:
        """The indicators with a parent that is sometimes missing. Their own variable is never seen beside a yes."""
        families = {own: layout.member[slice(*layout.member_start[own : own + 2])] for own in self.places.values()}
        return [indicator for indicator, members in families.items() if has_gaps[members[:-1]].any()]


def add_indicators(
    network: Network, parents: Mapping[str, Sequence[str]], known: Mapping[str, str]
) -> tuple[Network, dict[str, str]]:
    """Give each variable in `parents` an indicator with those parents, or with itself as the parent.

    The network may bring an indicator itself, to give it a table or a prior. Return the names of all indicators too.
    """
    names = dict(known)
    for name, listed in parents.items():
        own = tuple(network[parent].name for parent in listed)
        indicator = Variable(names.setdefault(name, f"{name}_missing"), STATES, own or (name,))
        if indicator.name not in network.index:
            network = replace(network, variables=(*network, indicator))
        if own and own != network[indicator.name].parents:
            _check(network[name], network[indicator.name])
            network = network.with_variables([indicator])
    for name, own_name in names.items():
        _check(network[name], network[own_name])
    return network, names


def make_withholding_table(network: Network, name: str, indicator: str, chances: Floats) -> Floats:
    """An indicator's table, from the chances of being missing as [state of the other parents, state], or [state]."""
    parents = network[indicator].parents
    shape = [len(network[parent].states) for parent in parents if parent != name] + [len(network[name].states)]
    by_row = np.broadcast_to(chances, (prod(shape[:-1]), shape[-1])).reshape(shape)
    yes = np.moveaxis(by_row, -1, parents.index(name)).ravel()
    return np.column_stack([1 - yes, yes])


def _check(variable: Variable, indicator: Variable) -> None:
    if indicator.states != STATES:
        raise InputError(
            f"{quoted(indicator.name)} is to say whether {quoted(variable.name)} is missing, so its states must be "
            "no and yes, in that order. Rename it if it is something else."
        )
