"""The graph with marginals in its nodes. Graphviz places numbered boxes, and never sees a name."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pygraphviz

from bnspark.analysis.queries import asker_of
from bnspark.errors import InputError
from bnspark.inference.layout import layout_of, tables_of
from bnspark.inference.sampling import cumulative_rows, draw
from bnspark.network import Network

_WIDTH, _HEAD, _LINE = 176, 30, 16  # Of a node, in points.
_MOST_LINES = 7
_LEAVES_A_RANK = 5
_MOST_BENDS = 15_000  # Ranks that arcs pass, in all. Layers would then take minutes to untangle.
_SAMPLE = 20_000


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
    arcs: list[tuple[int, int, str]]  # parent, child, and an SVG path
    is_sampled: bool


def drawing(network: Network) -> Drawing:
    marginals, is_sampled = _marginals(network)
    heights = [_HEAD + _LINE * min(len(each), _MOST_LINES) for each in marginals]
    graph = _laid_out(network, heights)
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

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
    for arc in graph.edges():
        tip, start, *bends = ("{} {}".format(*point(each)) for each in arc.attr["pos"].split())
        arcs.append((int(arc[0]), int(arc[1]), f"M{start} C{' '.join(bends)} L{tip}"))
    return Drawing(right - left, top - bottom, nodes, arcs, is_sampled)


def _marginals(network: Network) -> tuple[list[dict[str, float]], bool]:
    if any(each.table is None for each in network):
        return [{} for _ in network], False
    try:
        return list(asker_of(network).posteriors(network.names, {})[0].values()), False
    except InputError:  # Too dense.
        layout = layout_of(network)
        codes = draw(layout, cumulative_rows(layout, tables_of(network)), _SAMPLE, 0.0, np.random.default_rng(0))
        shares = (np.bincount(own, minlength=size) / _SAMPLE for own, size in zip(codes, layout.states, strict=True))
        return [dict(zip(each.states, own, strict=True)) for each, own in zip(network, shares, strict=True)], True


def _laid_out(network: Network, heights: list[int]) -> pygraphviz.AGraph:
    graph = pygraphviz.AGraph(directed=True, nodesep=0.3, ranksep=0.55, pack=24, packmode="graph")
    graph.node_attr.update(shape="box", label="", fixedsize=True, width=_WIDTH / 72)
    for place, height in enumerate(heights):
        graph.add_node(place, height=height / 72)
    parents = {parent for each in network for parent in each.parents}
    leaves = {each.name: each.parents[0] for each in network if len(each.parents) == 1 and each.name not in parents}
    siblings, depths, bends = Counter(leaves.values()), dict[str, int](), 0
    for name in network.parents_first():
        depths[name] = max((depths[parent] + 1 for parent in network[name].parents), default=0)
        # Many leaves of one parent would make one very wide rank.
        ranks = int((siblings[leaves[name]] / _LEAVES_A_RANK) ** 0.5 + 0.9) if name in leaves else 1
        for parent in network[name].parents:
            graph.add_edge(network.index[parent], network.index[name], minlen=1 + len(depths) % ranks)
            bends += depths[name] - depths[parent] + ranks // 2
    if bends > _MOST_BENDS:
        graph.graph_attr.update(overlap="prism", splines="line")
    elif bends > _MOST_BENDS / 10:
        graph.graph_attr.update(nslimit=1, mclimit=0.3)
    graph.layout("sfdp" if bends > _MOST_BENDS else "dot")
    return graph
