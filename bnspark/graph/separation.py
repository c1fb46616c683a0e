"""What the graph alone says: d-separation and Markov blankets."""

from collections import defaultdict
from collections.abc import Collection

from bnspark.network import Network


def markov_blanket(network: Network, name: str) -> list[str]:
    """The parents, the children and the children's other parents, in the network's order."""
    families = (each for each in network if network[name].name in (each.name, *each.parents))
    members = {member for each in families for member in (each.name, *each.parents)} - {name}
    return [each for each in network.names if each in members]


def are_independent(network: Network, these: Collection[str], those: Collection[str], given: Collection[str]) -> bool:
    """Whether every trail between the two sets is blocked, whatever the tables are."""
    these, those, given = ({network[name].name for name in names} for names in (these, those, given))
    children = defaultdict(list)
    for variable in network:
        for parent in variable.parents:
            children[parent].append(variable.name)
    # A ball that comes down to a given variable bounces back up, which opens the colliders above it.
    reached, waiting = set(), [(name, True) for name in these - given]
    while waiting:
        if (visit := waiting.pop()) in reached:
            continue
        reached.add(visit)
        name, is_from_below = visit
        if name not in given:
            waiting += [(child, False) for child in children[name]]
        if is_from_below != (name in given):
            waiting += [(parent, True) for parent in network[name].parents]
    return not {name for name, _ in reached} & (those - given)
