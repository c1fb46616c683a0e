"""The graph with marginals in its nodes. Graphviz places numbered boxes, and never sees a name."""

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pygraphviz

from bnspark.errors import InputError
from bnspark.lowering.inference import make_drawer
from bnspark.metadata import Settings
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


def draw_graph(network: Network) -> Drawing:
    marginals, is_sampled = _find_marginals(network)
    heights = [_HEAD + _LINE * min(len(marginal), _MOST_LINES) for marginal in marginals]
    graph = _lay_out(network, heights)
    left, bottom, right, top = _read_bounds(graph)

    def read_point(text: str) -> tuple[float, float]:
        x, y = map(float, text.removeprefix("e,").split(","))
        return round(x - left, 1), round(top - y, 1)

    hidden = Settings.of(network).hidden
    nodes = []
    for place, (name, marginal, height) in enumerate(zip(network.names, marginals, heights, strict=True)):
        x, y = read_point(graph.get_node(place).attr["pos"])
        shown = _choose_states(marginal)
        more = len(marginal) - len(shown)
        nodes.append(Node(name, x - _WIDTH / 2, y - height / 2, _WIDTH, height, shown, more, name in hidden))
    arcs = []
    undecided = {(arc["from"], arc["to"]) for arc in network.run.get("arcs", ()) if not arc["direction_decided"]}
    for arc in graph.edges():
        tip, start, *bends = ("{} {}".format(*read_point(text)) for text in arc.attr["pos"].split())
        parent = int(arc[0])
        child = int(arc[1])
        path = f"M{start} C{' '.join(bends)} L{tip}"
        arcs.append((parent, child, path, (network.names[parent], network.names[child]) in undecided))
    return Drawing(right - left, top - bottom, nodes, arcs, is_sampled)


def _choose_states(marginal: dict[str, float]) -> list[tuple[str, float]]:
    """The likeliest states that fit in a node. If some are left out, the last line is needed to say so."""
    if len(marginal) <= _MOST_LINES:
        return list(marginal.items())
    likeliest = sorted(marginal, key=lambda state: -marginal[state])[: _MOST_LINES - 1]
    return [(state, share) for state, share in marginal.items() if state in likeliest]


def _find_marginals(network: Network) -> tuple[list[dict[str, float]], bool]:
    """Each variable's marginal, and whether they had to be estimated by sampling."""
    if any(variable.table is None and variable.terms is None for variable in network):
        return [{} for _ in network], False
    if len(network) <= _MOST_LAYERED and not network.wide:
        with suppress(InputError):  # The network is too dense for exact inference.
            posteriors, _ = find_query_engine(network).posteriors(network.names, {})
            return list(posteriors.values()), False
    codes = make_drawer(network)(_SAMPLE, 0.0, np.random.default_rng(0))
    marginals = []
    for variable, drawn in zip(network, codes, strict=True):
        shares = np.bincount(drawn, minlength=len(variable.states)) / _SAMPLE
        marginals.append(dict(zip(variable.states, shares, strict=True)))
    return marginals, True


def _lay_out(network: Network, heights: list[int]) -> pygraphviz.AGraph:
    if len(network) > _MOST_LAYERED or sum(len(child.parents) for child in network) > 3 * _MOST_LAYERED:
        return _lay_out_on_grid(_make_boxes(network, heights), max(heights))
    down, across = (
        _make_boxes(network, heights, rankdir=way, pack=24, nodesep=0.28, ranksep=0.55) for way in ("TB", "LR")
    )
    down.layout("dot")
    across.layout("dot")
    return across if _find_scale(across) > 1.3 * _find_scale(down) else down


def _make_boxes(network: Network, heights: list[int], **attributes: object) -> pygraphviz.AGraph:
    graph = pygraphviz.AGraph(directed=True, **attributes)
    graph.node_attr.update(shape="box", label="", fixedsize=True, width=_WIDTH / 72)
    for place, height in enumerate(heights):
        graph.add_node(place, height=height / 72)
    parents = {parent for child in network for parent in child.parents}
    leaves = {
        child.name: child.parents[0] for child in network if len(child.parents) == 1 and child.name not in parents
    }
    siblings = Counter(leaves.values())
    for place, variable in enumerate(network):
        # Many leaves of one parent would make one very long rank.
        ranks = 1
        if variable.name in leaves:
            ranks = int((siblings[leaves[variable.name]] / _LEAVES_A_RANK) ** 0.5 + 0.9)
        for parent in variable.parents:
            graph.add_edge(network.index[parent], place, minlen=1 + place % ranks)
    return graph


def _lay_out_on_grid(graph: pygraphviz.AGraph, height: int) -> pygraphviz.AGraph:
    """Forces bring neighbours together, and the grid keeps boxes apart."""
    graph.graph_attr.update(mode="sgd", maxiter=15, pack=8, splines="line")
    graph.layout("neato")
    nodes = graph.nodes()
    across, down = _WIDTH + _GAP, height + _GAP
    x, y = np.array([node.attr["pos"].split(",") for node in nodes], dtype=float).T
    columns = np.ceil(np.sqrt(1.3 * len(x) * down / across))  # The grid is about 1.3 times as wide as it is high.
    for column, places in enumerate(np.array_split(x.argsort(), columns)):
        stagger = 0.5 if column % 2 else 0.0
        for row, place in enumerate(places[y[places].argsort()]):
            nodes[place].attr["pos"] = f"{column * across},{(row + stagger) * down}"
    del graph.graph_attr["bb"], graph.graph_attr["pack"]
    graph.layout("nop")
    return graph


def _find_scale(graph: pygraphviz.AGraph) -> float:
    """The scale at which the page will show the graph."""
    left, bottom, right, top = _read_bounds(graph)
    return min(1, _FRAME[0] / (right - left), _FRAME[1] / (top - bottom))


def _read_bounds(graph: pygraphviz.AGraph) -> list[float]:
    return [float(text) for text in graph.graph_attr["bb"].split(",")]
