"""The syntax that BIF and DSC share: a list of states, and a `probability` block of rows."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.formats.grammar import STRING, Block, blocks, tokens, unquote
from bnspark.formats.reading import Definition, Family, not_discrete, read_transposed
from bnspark.formats.rows import KeyedRows
from bnspark.formats.writing import keyed_rows, rows
from bnspark.network import Network, Variable
from bnspark.wording import counted, quoted

# A format adds the rules `type` and `probability`, and the terminals WORD and TABLE.
TERMINALS = rf"""
    SIZE: /\[\s*\d{{1,9}}\s*\]/
    STATES: /\{{(?:{STRING}|[^"}}])*\}}/
    FAMILY: /\((?:{STRING}|[^"{{;])*\)/
    ROW: /\((?:{STRING}|[^";])*\)[^;(){{}}"]*;/
    DEFAULT: /default\b[^;(){{}}]*;/
    MAX.2: /(property\s+)?function[\s:=]+max\s*;/
"""
BARE = r'(?!.*/[/*])[^\s,;|"(){}\[\]]+'  # A name that needs no quotes.

_NAME = re.compile(rf'{STRING}|[^\s,|"]+')
_NUMBER = re.compile(r"[^\s,:=;]+")


def read_name_and_states(block: Block) -> tuple[str, list[str]]:
    name = unquote(tokens(block, "WORD", "STRING")[0])
    states = []
    for declaration in blocks(block, "type"):
        kind, *size_and_states = tokens(declaration, "WORD", "SIZE", "STATES")
        if kind != "discrete":
            raise not_discrete(name, kind)
        if size_and_states:
            size, listed = size_and_states
            declared = int(size[1:-1].strip())
            states += _split_names(listed[1:-1], declared)
            if len(states) != declared:
                raise InputError(
                    f"line {size.line}: {quoted(name)} declares {counted(declared, 'state')} but lists {len(states)}."
                )
    return name, states


def read_definitions(file: Block, *, by_number: bool) -> Iterator[Definition]:
    """Read the `probability` blocks. A row names its parents' states, or gives their numbers."""
    for block in blocks(file, "probability"):
        name, *parents = _split_names(tokens(block, "FAMILY")[0][1:-1]) or [""]
        yield Definition(name, tuple(parents), partial(_read_table, block, by_number))


def write_probabilities(
    network: Network, write_name: Callable[[str], str], keys: Callable[[Variable], list[str]], root: str, row: str
) -> Iterator[str]:
    """Write the `probability` blocks. `root` and `row` are templates for a row without and with its parents' keys."""
    for variable in network:
        given = " | " + ", ".join(map(write_name, variable.parents)) if variable.parents else ""
        yield f"probability ( {write_name(variable.name)}{given} ) {{"
        if variable.table is not None and variable.parents:
            parent_keys = [keys(network[parent]) for parent in variable.parents]
            yield from (row.format(key, values) for key, values in keyed_rows(variable.table, parent_keys))
        elif variable.table is not None:
            yield root.format(*rows(variable.table, ", "))
        yield "}"


def _split_names(text: str, expected: int = 0) -> list[str]:
    """Split a list of names. bnlearn and pgmpy leave spaces unquoted, so the expected count decides what divides."""
    if '"' in text:
        return [unquote(name) for name in _NAME.findall(text)]
    names = [name.strip() for name in text.split(",")]
    return names if len(names) == expected and all(names) else _NAME.findall(text)


def _read_table(block: Block, by_number: bool, family: Family) -> Floats | None:
    given = KeyedRows(family, by_number=by_number)
    whole = None
    for entry in tokens(block, "ROW", "TABLE", "DEFAULT"):
        key, _, values = entry.rpartition(")")
        words = _NUMBER.findall(values.removeprefix(entry.type.lower()))
        if entry.type == "TABLE":
            whole = read_transposed(words, family)
        else:
            parent_states = _split_names(key[1:], len(family) - 1) if key else None  # The default row has no key.
            given.add(parent_states, words, entry.line)
    return given.noisy_max() if tokens(block, "MAX") else given.table(whole)
