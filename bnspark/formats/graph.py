"""A graph as a string, in bnlearn's notation: "[A][B][C|A:B]"."""

import re

from bnspark.errors import InputError
from bnspark.network import Network, Variable
from bnspark.wording import quoted

_FAMILY = re.compile(r"\[([^\[\]|]*)(?:\|([^\[\]|]*))?\]\s*")


def parse(text: str) -> Network:
    """Read a graph. Its variables have no states yet."""
    text = text.strip()
    variables = []
    place = 0
    while place < len(text):
        family = _FAMILY.match(text, place)
        if not family:
            raise InputError(
                f"the graph cannot be read at {quoted(text[place:])}. "
                'Write each variable as [name] or [name|parent:parent], as in "[A][B][C|A:B]".'
            )
        parents = family[2].split(":") if family[2] else []
        variables.append(Variable(family[1].strip(), parents=tuple(parent.strip() for parent in parents)))
        place = family.end()
    return Network(tuple(variables))


def write_graph(network: Network) -> str:
    families = (f"{child.name}|{':'.join(child.parents)}" if child.parents else child.name for child in network)
    return "".join(f"[{family}]" for family in families)
