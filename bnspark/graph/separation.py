"""What the graph alone says: d-separation and Markov blankets."""

from collections import defaultdict
from collections.abc import Collection

from bnspark.network import Network


def markov_blanket(network: Network, name: str) -> list[str]:
    """The parents, the children and the children's other parents, in the network's order."""
    centre = network[name].name
    members: set[str] = set()
    for variable in network:
        family = (variable.name, *variable.parents)
        if centre in family:
            members.update(family)
    return [other for other in network.names if other in members and other != name]


def are_independent(network: Network, these: Collection[str], those: Collection[str], given: Collection[str]) -> bool:
    """Whether the two sets are d-separated, and so independent whatever the tables are.

    This is Bayes ball (Shachter, 1998). A ball starts from each of `these`, as if it came from a child. The sets are
    d-separated if no ball reaches one of `those`.

        the ball comes    to a variable that is not given    to a given variable
        from a child      goes to parents and children       stops
        from a parent     goes to the children               bounces back to the parents
    """
    these, those, given = ({network[name].name for name in names} for names in (these, those, given))
    children = defaultdict(list)
    for variable in network:
        for parent in variable.parents:
            children[parent].append(variable.name)
    reached = set()
    waiting = [(name, True) for name in these - given]
    while waiting:
        visit = waiting.pop()
        if visit in reached:
            continue
        reached.add(visit)
        name, is_from_below = visit
        if name not in given:
            waiting += [(child, False) for child in children[name]]
        passes_up = is_from_below and name not in given
        bounces_up = not is_from_below and name in given
        if passes_up or bounces_up:
            waiting += [(parent, True) for parent in network[name].parents]
    return not {name for name, _ in reached} & (those - given)
