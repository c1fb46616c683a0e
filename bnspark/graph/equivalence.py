"""Graphs that no data can tell apart, and the edits between such classes."""

from bnspark.errors import InputError
from bnspark.network import Arc, Network
from bnspark.wording import listing


def compelled(network: Network) -> dict[Arc, bool]:
    """For each arc, whether it has this direction in every equivalent graph.

    This is the labelling of Chickering (1995), "A transformational characterization of equivalent Bayesian network
    structures". Take each child Y in topological order, and its last parent X. All arcs into Y are compelled if

    - a compelled arc W -> X has a W that is no parent of Y, as turning X -> Y would make a new v-structure; or
    - Y has another parent that is no parent of X, which is a v-structure already.

    Otherwise W -> Y is compelled just where W -> X is.
    """
    rank = {name: place for place, name in enumerate(network.parents_first())}
    labels: dict[Arc, bool] = {}
    for child in rank:
        parents = set(network[child].parents)
        if not parents:
            continue
        last = network[max(parents, key=rank.__getitem__)]
        compelled_into_last = {above for above in last.parents if labels[above, last.name]}
        would_make_v_structure = not compelled_into_last <= parents
        has_v_structure = not parents <= {last.name, *last.parents}
        for parent in network[child].parents:
            labels[parent, child] = would_make_v_structure or has_v_structure or parent in compelled_into_last
    return labels


def edits(one: Network, other: Network) -> dict[str, list[Arc]]:
    """The arcs to add, remove and turn, to get from the equivalence class of `other` to that of `one`.

    An arc also counts as turned if it is compelled in only one of the two.
    """
    if unshared := set(one.names) ^ set(other.names):
        raise InputError(f"only one of the graphs has {listing(sorted(unshared))}.")
    ours, theirs = compelled(one), compelled(other)
    added = []
    turned = []
    for arc, is_compelled in ours.items():
        reverse = arc[::-1]
        if arc in theirs:
            if is_compelled != theirs[arc]:
                turned.append(arc)
        elif reverse in theirs:
            if is_compelled or theirs[reverse]:
                turned.append(arc)
        else:
            added.append(arc)
    removed = [arc for arc in theirs if arc not in ours and arc[::-1] not in ours]
    return {"added": added, "removed": removed, "turned": turned}
