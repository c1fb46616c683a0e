"""BIF, the Bayesian Interchange Format, as JavaBayes, bnlearn, aGrUM and pgmpy write it."""

import re

from bnspark.formats.declarations import BARE, TERMINALS, read_definitions, read_name_and_states, write_probabilities
from bnspark.formats.grammar import C_COMMENT, STRING, Block, Grammar, blocks, quote, tokens, unquote
from bnspark.formats.properties import make_variable, write_properties
from bnspark.formats.reading import assemble
from bnspark.formats.writing import require_names
from bnspark.network import Network, Variable

# Files in circulation have properties without a semicolon, and a stray "*" between blocks.
_GRAMMAR = Grammar(
    "BIF",
    rf"""
    start: (network | variable | probability | "*")*
    network: "network" (WORD | STRING)* "{{" PROPERTY* "}}"
    variable: "variable" (WORD | STRING) "{{" (PROPERTY | type)* "}}"
    type: "type" WORD (SIZE STATES)? ";"
    probability: "probability" FAMILY "{{" (PROPERTY | MAX | ROW | TABLE | DEFAULT)* "}}"

    WORD: /[^\s"{{}}\[;]+/
    TABLE: /table\b[^;(){{}}]*;/
    PROPERTY: /property\b(?:{STRING}|[^";\n])*;?/
    {TERMINALS}
    """,
    C_COMMENT,
)


def read(data: bytes) -> Network:
    file = _GRAMMAR.parse(data)
    name = [unquote(word) for block in blocks(file, "network") for word in tokens(block, "WORD", "STRING")]
    return assemble(
        map(_read_variable, blocks(file, "variable")), read_definitions(file, by_number=False), " ".join(name)
    )


def write(network: Network) -> str:
    require_names(network)
    lines = [f"network {_write_name(network.name or 'unknown')} {{", "}"]
    for variable in network:
        lines += [
            f"variable {_write_name(variable.name)} {{",
            f"  type discrete [ {len(variable.states)} ] {{ {', '.join(_write_states(variable))} }};",
            *(f"  property {text};" for text in write_properties(variable, quote)),
            "}",
        ]
    lines += write_probabilities(network, _write_name, _write_states, root="  table {};", row="  ({}) {};")
    return "\n".join(lines) + "\n"


def _read_variable(block: Block) -> Variable:
    texts = (line.removeprefix("property").removesuffix(";").strip() for line in tokens(block, "PROPERTY"))
    return make_variable(*read_name_and_states(block), map(unquote, texts), unquote)


def _write_states(variable: Variable) -> list[str]:
    return [_write_name(state) for state in variable.states]


def _write_name(name: str) -> str:
    return name if re.fullmatch(BARE, name) else quote(name)
