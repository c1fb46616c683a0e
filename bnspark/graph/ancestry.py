"""Who descends from whom."""

from collections.abc import Iterable

from bnspark.network import Network


def find_ancestors(network: Network, names: Iterable[str]) -> set[str]:
    """These variables, and all their ancestors."""
    found: set[str] = set()
    waiting = list(names)
    while waiting:
        variable = network[waiting.pop()]
        if variable.name not in found:
            found.add(variable.name)
            waiting += variable.parents
    return found


def find_descendants(network: Network, names: Iterable[str]) -> set[str]:
    """These variables, and all their descendants."""
    found = set(names)
    for name in network.parents_first():
        if found.intersection(network[name].parents):
            found.add(name)
    return found
