"""Graphs that no data can tell apart, and the edits between such classes."""

from bnspark.errors import InputError
from bnspark.network import Arc, Network
from bnspark.wording import listing


def compelled(network: Network) -> dict[Arc, bool]:
    """For each arc, whether it has this direction in every equivalent graph: Chickering's labelling."""
    rank = {name: place for place, name in enumerate(network.parents_first())}
    labels: dict[Arc, bool] = {}
    for child in (name for name in rank if network[name].parents):
        parents = set(network[child].parents)
        last = max(parents, key=rank.__getitem__)
        inherited = {above for above in network[last].parents if labels[above, last]}
        is_decided = bool(inherited - parents or parents - {last, *network[last].parents})
        labels |= {(parent, child): is_decided or parent in inherited for parent in network[child].parents}
    return labels


def edits(one: Network, other: Network) -> dict[str, list[Arc]]:
    """What turns the other's class into the one's: pairs joined only in either, and pairs directed differently."""
    if unshared := set(one.names) ^ set(other.names):
        raise InputError(f"only one of the graphs has {listing(sorted(unshared))}.")
    ours, theirs = ({frozenset(arc): (arc, sure) for arc, sure in compelled(each).items()} for each in (one, other))

    def direction(arc: Arc, is_compelled: bool) -> Arc | None:
        return arc if is_compelled else None

    return {
        "added": [ours[pair][0] for pair in ours if pair not in theirs],
        "removed": [theirs[pair][0] for pair in theirs if pair not in ours],
        "turned": [
            each[0] for pair, each in ours.items() if pair in theirs and direction(*each) != direction(*theirs[pair])
        ],
    }
