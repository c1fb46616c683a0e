"""Graphviz's DOT, for drawing the graph. It holds no states or tables, so it is only written."""

from bnspark.errors import InputError
from bnspark.network import Network


def read(data: bytes) -> Network:
    raise InputError("DOT holds no states, so it is written but not read.")


def write(network: Network) -> str:
    """Nodes go by number, so that any name is only a label."""
    nodes = (f'  n{place} [label="{_escape(node.label or node.name)}"];' for place, node in enumerate(network))
    arcs = (f"  n{network.index[parent]} -> n{place};" for place, node in enumerate(network) for parent in node.parents)
    return "\n".join(["digraph {", *nodes, *arcs, "}\n"])


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n")
