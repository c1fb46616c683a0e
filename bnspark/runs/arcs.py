"""Arcs as users write them, and as the record of a search lists them."""

import re
from collections.abc import Mapping, Sequence

from bnspark.errors import InputError
from bnspark.graph.equivalence import compelled
from bnspark.network import Arc, Network
from bnspark.records import ArcRecord
from bnspark.search.learner import Found
from bnspark.wording import quoted


def read_arcs(network: Network, given: Sequence[str | Arc]) -> list[Arc]:
    pairs = (_split_arc(network, arc) if isinstance(arc, str) else arc for arc in given)
    return [(network[parent].name, network[child].name) for parent, child in pairs]


def describe_arcs(found: Found, shares: Mapping[Arc, float] | None) -> list[ArcRecord]:
    """The graph's arcs, from the strongest. `shares` are those of the resamples that have each arc."""
    records: list[ArcRecord] = []
    for arc, is_decided in compelled(found.graph).items():
        record: ArcRecord = _describe_share(arc, shares) if shares else {"from": arc[0], "to": arc[1]}
        records.append({**record, "strength": found.strengths[arc], "direction_decided": is_decided})
    return sorted(records, key=lambda record: -record["strength"])


def describe_shares(shares: Mapping[Arc, float]) -> list[ArcRecord]:
    return [_describe_share(arc, shares) for arc in sorted(shares)]


def _describe_share(arc: Arc, shares: Mapping[Arc, float]) -> ArcRecord:
    joined = shares[arc] + shares.get(arc[::-1], 0)
    return {"from": arc[0], "to": arc[1], "confidence": joined, "direction": shares[arc] / joined}


def _split_arc(network: Network, text: str) -> Arc:
    """Names may hold the marks too, so the cut that leaves two variables wins."""
    cuts = [(text[: mark.start()].strip(), text[mark.end() :].strip()) for mark in re.finditer(":|->", text)]
    if not cuts:
        raise InputError(f"{quoted(text)} is not of the form PARENT:CHILD.")
    return max(cuts, key=lambda pair: sum(name in network.index for name in pair))
