"""DSC, Microsoft's belief network format, as bnlearn writes it."""

from bnspark.formats import declarations, fields
from bnspark.formats.declarations import read_definitions, read_name_and_states, write_probabilities
from bnspark.formats.fields import Fields
from bnspark.formats.grammar import C_COMMENT, Block, Grammar, blocks, quote, tokens, unquote
from bnspark.formats.reading import assemble, position
from bnspark.formats.writing import require_names
from bnspark.network import Network, Variable

_GRAMMAR = Grammar(
    "DSC",
    rf"""
    start: "belief" "network" STRING? ("{{" field* "}}")? (node | probability)*
    node: "node" (WORD | STRING) "{{" (type | field)* "}}"
    type: "type" _IS WORD (SIZE _IS? STATES)? ";"
    field: WORD _IS (STRING | TEXT)* ";"
    probability: "probability" FAMILY "{{" (MAX | ROW | TABLE | DEFAULT)* "}}"

    _IS: /[:=]/
    TABLE: /[-+.\d][^;(){{}}]*;/
    {declarations.TERMINALS}
    {fields.TERMINALS}
    """,
    C_COMMENT,
)


def read(data: bytes) -> Network:
    file = _GRAMMAR.parse(data)
    name = "".join(map(unquote, tokens(file, "STRING")))
    return assemble(map(_read_variable, blocks(file, "node")), read_definitions(file, by_number=True), name)


def write(network: Network) -> str:
    require_names(network, "DSC takes letters, digits, dots, hyphens and underscores", variables=r"[\w.-]+")
    lines = [f"belief network {quote(network.name or 'unknown')}"]
    for variable in network:
        states = ", ".join(map(quote, variable.states))
        lines += [f"node {variable.name} {{", f"  type : discrete [ {len(variable.states)} ] = {{ {states} }};"]
        if variable.label:
            lines.append(f"  name : {quote(variable.label)};")
        if variable.position:
            lines.append("  position : ({:.0f}, {:.0f});".format(*variable.position))
        lines.append("}")
    lines += write_probabilities(network, str, _number_states, root="   {};", row="  ({}) : {};")
    return "\n".join(lines) + "\n"


def _read_variable(block: Block) -> Variable:
    name, states = read_name_and_states(block)
    node = Fields.of(block)
    return Variable(name, tuple(states), label=node.text("name") or None, position=position(node.words("position")))


def _number_states(variable: Variable) -> list[str]:
    return [str(code) for code in range(len(variable.states))]
