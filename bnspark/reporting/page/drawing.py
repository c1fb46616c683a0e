"""The graph with marginals in its nodes. Graphviz places numbered boxes, and never sees a name."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pygraphviz

from bnspark.errors import InputError
from bnspark.inference.sampling import cumulative_rows, draw
from bnspark.lowering.lower import lower, lower_tables
from bnspark.network import Network
from bnspark.prediction.queries import find_query_engine

_WIDTH, _HEAD, _LINE, _GAP = 176, 30, 16, 64  # Of a node, in points.
_FRAME = (1140, 1300)
_MOST_LINES = 7
_LEAVES_A_RANK = 5
_MOST_LAYERED = 120  # Variables. Layers of more make a thin strip, and their exact marginals may take minutes.
_SAMPLE = 100_000


class Node(NamedTuple):
    name: str
    x: float
    y: float
    width: int
    height: int
    marginal: list[tuple[str, float]]
    more: int  # the states not shown
    is_hidden: bool


class Drawing(NamedTuple):
    width: float
    height: float
    nodes: list[Node]
    arcs: list[tuple[int, int, str, bool]]  # parent, child, an SVG path, and whether it could point either way
    is_sampled: bool


def drawing(network: Network) -> Drawing:
    marginals, is_sampled = _marginals(network)
    heights = [_HEAD + _LINE * min(len(each), _MOST_LINES) for each in marginals]
    graph = _laid_out(network, heights)
    left, bottom, right, top = _bounds(graph)

    def point(text: str) -> tuple[float, float]:
        x, y = map(float, text.removeprefix("e,").split(","))
        return round(x - left, 1), round(top - y, 1)

    nodes, arcs = [], []
    for place, (name, marginal, height) in enumerate(zip(network.names, marginals, heights, strict=True)):
        x, y = point(graph.get_node(place).attr["pos"])
        kept = set(sorted(marginal, key=lambda state: -marginal[state])[: _MOST_LINES - (len(marginal) > _MOST_LINES)])
        shown, is_hidden = (
            [pair for pair in marginal.items() if pair[0] in kept],
            name in network.settings.get("hidden", ()),
        )
        nodes.append(
            Node(name, x - _WIDTH / 2, y - height / 2, _WIDTH, height, shown, len(marginal) - len(kept), is_hidden)
        )
    undecided = {(arc["from"], arc["to"]) for arc in network.run.get("arcs", ()) if not arc["direction_decided"]}
    for arc in graph.edges():
        tip, start, *bends = ("{} {}".format(*point(each)) for each in arc.attr["pos"].split())
        parent, child, path = int(arc[0]), int(arc[1]), f"M{start} C{' '.join(bends)} L{tip}"
        arcs.append((parent, child, path, (network.names[parent], network.names[child]) in undecided))
    return Drawing(right - left, top - bottom, nodes, arcs, is_sampled)


def _marginals(network: Network) -> tuple[list[dict[str, float]], bool]:
    if any(each.table is None for each in network):
        return [{} for _ in network], False
    with suppress(InputError):  # Too dense.
        if len(network) <= _MOST_LAYERED:
            return list(find_query_engine(network).posteriors(network.names, {})[0].values()), False
    layout = lower(network).layout
    codes = draw(layout, cumulative_rows(layout, lower_tables(network)), _SAMPLE, 0.0, np.random.default_rng(0))
    shares = (np.bincount(own, minlength=size) / _SAMPLE for own, size in zip(codes, layout.states, strict=True))
    return [dict(zip(each.states, own, strict=True)) for each, own in zip(network, shares, strict=True)], True


def _laid_out(network: Network, heights: list[int]) -> pygraphviz.AGraph:
    if len(network) > _MOST_LAYERED or sum(len(each.parents) for each in network) > 3 * _MOST_LAYERED:
        return _on_a_grid(_boxes(network, heights), max(heights))
    down, across = (_boxes(network, heights, rankdir=way, pack=24, nodesep=0.28, ranksep=0.55) for way in ("TB", "LR"))
    down.layout("dot")
    across.layout("dot")
    return across if _scale(across) > 1.3 * _scale(down) else down


def _boxes(network: Network, heights: list[int], **attributes: object) -> pygraphviz.AGraph:
    graph = pygraphviz.AGraph(directed=True, **attributes)
    graph.node_attr.update(shape="box", label="", fixedsize=True, width=_WIDTH / 72)
    for place, height in enumerate(heights):
        graph.add_node(place, height=height / 72)
    parents = {parent for each in network for parent in each.parents}
    leaves = {each.name: each.parents[0] for each in network if len(each.parents) == 1 and each.name not in parents}
    siblings = Counter(leaves.values())
    for place, variable in enumerate(network):
        # Many leaves of one parent would make one very long rank.
        ranks = int((siblings[leaves[variable.name]] / _LEAVES_A_RANK) ** 0.5 + 0.9) if variable.name in leaves else 1
        for parent in variable.parents:
            graph.add_edge(network.index[parent], place, minlen=1 + place % ranks)
    return graph


def _on_a_grid(graph: pygraphviz.AGraph, height: int) -> pygraphviz.AGraph:
    """Forces bring neighbours together, and the grid keeps boxes apart."""
    graph.graph_attr.update(mode="sgd", maxiter=15, pack=8, splines="line")
    graph.layout("neato")
    nodes, (across, down) = graph.nodes(), (_WIDTH + _GAP, height + _GAP)
    x, y = np.array([node.attr["pos"].split(",") for node in nodes], dtype=float).T
    for column, places in enumerate(np.array_split(x.argsort(), np.ceil(np.sqrt(1.3 * len(x) * down / across)))):
        for row, place in enumerate(places[y[places].argsort()]):
            nodes[place].attr["pos"] = f"{column * across},{(row + column % 2 / 2) * down}"
    del graph.graph_attr["bb"], graph.graph_attr["pack"]
    graph.layout("nop")
    return graph


def _scale(graph: pygraphviz.AGraph) -> float:
    """At which the page shows it."""
    left, bottom, right, top = _bounds(graph)
    return min(1, _FRAME[0] / (right - left), _FRAME[1] / (top - bottom))


def _bounds(graph: pygraphviz.AGraph) -> list[float]:
    return [float(each) for each in graph.graph_attr["bb"].split(",")]
