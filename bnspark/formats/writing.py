"""What the writers share."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.formats.strides import find_strides
from bnspark.network import Network, Variable
from bnspark.wording import quoted


def required_table(variable: Variable) -> Floats:
    if variable.table is None:
        raise InputError(
            f"this format needs the table of {quoted(variable.name)}. Fit the network first, or save it as .json."
        )
    return variable.table


def require_names(network: Network, rule: str = "", *, variables: str = "(?s).*", states: str = "(?s).*") -> None:
    """Refuse a variable without states, and a name that does not match its pattern. `rule` says so in words."""
    for variable in network:
        name = quoted(variable.name)
        if not variable.states:
            raise InputError(f"this format needs the states of {name}. Fit the network first, or save it as .json.")
        unfit = [f"the state {quoted(state)} of {name}" for state in variable.states if not re.fullmatch(states, state)]
        if not re.fullmatch(variables, variable.name):
            unfit = [f"the variable name {name}"]
        if unfit:
            raise InputError(f"this format cannot hold {unfit[0]}: {rule}. Rename it, or save as .json or .bif.")


def find_centres(network: Network) -> dict[str, tuple[int, int]]:
    """Whole-number positions. Variables that have none stand in rows by depth, below those that have one."""
    top = 60 + max((variable.position[1] + 60 for variable in network if variable.position), default=0)
    depths: dict[str, int] = {}
    widths: Counter[int] = Counter()
    placed = {}
    for name in network.parents_first():
        depth = max((depths[parent] + 1 for parent in network[name].parents), default=0)
        depths[name] = depth
        x, y = network[name].position or (100 + 180 * widths[depth], top + 120 * depth)
        widths[depth] += 1
        placed[name] = round(x), round(y)
    return placed


def number(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(value)).removesuffix(".0")


def rows(table: Floats, separator: str) -> list[str]:
    """Each row as text, at full precision."""
    return [separator.join(map(repr, row)) for row in table.tolist()]


def write_nested(network: Network, variable: Variable, separator: str) -> str:
    """A table with one row a line, in one level of parentheses for each member of the family."""
    texts = [f"({row})" for row in rows(required_table(variable), separator)]
    between = separator.strip() + "\n        "
    for parent in reversed(variable.parents):
        size = len(network[parent].states)
        texts = [f"({between.join(texts[start : start + size])})" for start in range(0, len(texts), size)]
    return texts[0]


def keyed_rows(table: Floats, parent_states: Sequence[Sequence[str]]) -> Iterator[tuple[str, str]]:
    """Each row under its parents' states. The first parent changes fastest: bnlearn reads rows in that order."""
    texts = rows(table, ", ")
    sizes = [len(states) for states in parent_states]
    offsets = [range(0, size * stride, stride) for size, stride in zip(sizes, find_strides(sizes), strict=True)]
    # `product` changes its last argument fastest, so it takes the parents in reverse.
    for states, row_offsets in zip(product(*parent_states[::-1]), product(*offsets[::-1]), strict=True):
        yield ", ".join(states[::-1]), texts[sum(row_offsets)]
