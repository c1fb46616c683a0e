"""Hugin's NET language, which bnlearn, aGrUM, SamIam and UnBBayes also write."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.formats.fields import TERMINALS, Fields
from bnspark.formats.grammar import Block, Grammar, blocks, quote, tokens
from bnspark.formats.reading import (
    Definition,
    Family,
    assemble,
    interval_names,
    not_discrete,
    numbers,
    position,
    read_listed,
    unexpanded,
)
from bnspark.formats.writing import number, require_names, write_nested
from bnspark.network import Network, Variable
from bnspark.wording import quoted

_GRAMMAR = Grammar(
    "Hugin NET",
    rf"""
    start: (net | class | _member)*
    net: "net" "{{" field* "}}"
    class: "class" WORD "{{" (field | _member)* "}}"
    _member: node | potential
    node: WORD WORD+ ("{{" field* "}}" | BINDINGS (";" | "{{" field* "}}"))
    potential: "potential" FAMILY "{{" (field | model)* "}}"
    field: WORD "=" (STRING | TEXT)* ";"
    model: "model_data" "=" (STRING | TEXT | "=")* ";"

    FAMILY: /\([^(){{}}]*\)/
    BINDINGS: /:[^()]*\([^()]*\)/
    {TERMINALS}
    """,
    "%.*",
)


def read(data: bytes) -> Network:
    file = _GRAMMAR.parse(data)
    classes = list(blocks(file, "class"))
    if len(classes) > 1:
        raise InputError("the file holds several classes. Save the one network from Hugin as a flat NET file.")
    body = classes[0] if classes else file
    names = [*tokens(body, "WORD"), *(Fields.of(net).text("name") for net in blocks(file, "net")), ""]
    variables = _mirror([_read_variable(node) for node in blocks(body, "node")])
    # Hugin takes a row as weights, and its editor saves them as they were typed.
    return assemble(variables, map(_read_definition, blocks(body, "potential")), str(names[0]), weights=True)


def write(network: Network) -> str:
    rule = "Hugin takes ASCII letters, digits and underscores in a name, no digit first, and no empty state"
    require_names(network, rule, variables=r"(?a)(?!\d)\w+", states="(?s).+")
    lines = ["net", "{", "    node_size = (80 40);"]
    if network.name:
        lines.append(f"    name = {quote(network.name)};")
    lines.append("}")
    for variable in _mirror(network.variables):
        lines += ["", f"node {variable.name}", "{", *(f"    {field};" for field in _write_node_fields(variable)), "}"]
    for variable in network:
        given = " | " + " ".join(variable.parents) if variable.parents else ""
        lines += ["", f"potential ( {variable.name}{given} )", "{"]
        if variable.table is not None:
            lines.append(f"    data = {write_nested(network, variable, ' ')};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _mirror(variables: Sequence[Variable]) -> list[Variable]:
    """Hugin's y axis points up. Mirroring a drawing within its own extent turns it either way."""
    heights = [node.position[1] for node in variables if node.position] or [0]
    span = min(heights) + max(heights)
    mirrored = []
    for node in variables:
        if node.position:
            x, y = node.position
            node = replace(node, position=(x, span - y))
        mirrored.append(node)
    return mirrored


def _read_variable(block: Block) -> Variable:
    *kind, name = map(str, tokens(block, "WORD"))
    if kind not in (["node"], ["discrete", "node"]):
        raise not_discrete(name, " ".join(kind))
    node = Fields.of(block)
    values = node.words("state_values")
    bounds = None
    if values and node.text("subtype") == "interval":
        bounds = tuple(numbers(values).tolist())
        values = interval_names(bounds)
    elif node.text("subtype") == "boolean":
        values = ["false", "true"]
    # Numbered, interval and Boolean nodes may leave their states' labels empty.
    states = tuple(label or value for label, value in zip_longest(node.words("states"), values, fillvalue=""))
    if states.count("") > 1:
        states = tuple(state or str(code) for code, state in enumerate(states))
    label = node.text("label") or None
    return Variable(name, states, label=label, position=position(node.words("position")), bounds=bounds)


def _read_definition(block: Block) -> Definition:
    [family] = tokens(block, "FAMILY")
    names, _, parents = family[1:-1].partition("|")
    if len(names.split()) != 1:
        raise InputError(f"line {family.line}: the potential {quoted(family)} must be for exactly one node.")
    return Definition(names.strip(), tuple(parents.split()), partial(_read_table, block))


def _read_table(block: Block, family: Family) -> Floats | None:
    words = Fields.of(block).words("data")
    if not words and any(blocks(block, "model")):
        raise unexpanded("Hugin")
    return read_listed(words, family)


def _write_node_fields(variable: Variable) -> Iterator[str]:
    if variable.label:
        yield f"label = {quote(variable.label)}"
    if variable.position:
        yield "position = ({:.0f} {:.0f})".format(*variable.position)
    yield f"states = ({' '.join(map(quote, variable.states))})"
    if variable.bounds:
        yield "subtype = interval"
        yield f"state_values = ({' '.join(map(number, variable.bounds)).replace('inf', 'infinity')})"
