"""The kinds of conditional distribution. A variable has the first that suits it."""

from collections.abc import Collection

from bnspark.conditionals.base import Conditional
from bnspark.conditionals.table import Tables
from bnspark.network import Network, Variable

KINDS: list[type[Conditional]] = [Tables]


def find_kind(variable: Variable) -> type[Conditional]:
    return next(kind for kind in KINDS if kind.suits(variable))


def count_free_parameters(network: Network, fixed: Collection[str]) -> int:
    learned = (variable for variable in network if variable.name not in fixed)
    return sum(find_kind(variable).count_free_parameters(network, variable) for variable in learned)
