"""Netica's DNET-1 text format."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import numpy as np

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.formats.fields import TERMINALS, Fields
from bnspark.formats.grammar import C_COMMENT, Block, Grammar, blocks, quote, tokens
from bnspark.formats.reading import (
    UNLEARNED,
    Definition,
    Family,
    assemble,
    interval_names,
    not_discrete,
    numbers,
    position,
    read_deterministic,
    read_listed,
    shape,
    state_codes,
    unexpanded,
)
from bnspark.formats.strides import find_strides
from bnspark.formats.writing import find_centres, number, require_names, write_nested
from bnspark.network import MAX_STATES, Network, Variable
from bnspark.wording import quoted

_GRAMMAR = Grammar(
    "Netica DNE",
    rf"""
    start: block
    block: WORD+ BASES? "{{" (field | block)* "}}" ";"?
    field: WORD "=" (STRING | TEXT | value)* ";"
    value: "{{" (field | block)* "}}"

    BASES: /\([^(){{}}]*\)/
    {TERMINALS}
    """,
    C_COMMENT,
)
_IDENTIFIER = r"(?a)[A-Za-z]\w{0,29}"
_MAX_NETWORK_STATES = 1_000_000  # With `numstates` or inheritance, a few bytes declare thousands.
_UNDEFINED = ("*", "@undef", "@imposs")
_INNERMOST_LIST = re.compile(r"\(([^()]*)\)")


def read(data: bytes) -> Network:
    [net] = blocks(_GRAMMAR.parse(data), "block")
    nodes = list(_read_nodes(net))
    variables = []
    state_count = 0
    for name, node in nodes:
        variables.append(_read_variable(name, node))
        state_count += len(variables[-1].states)
        if state_count > _MAX_NETWORK_STATES:
            raise InputError(f"the nodes up to {quoted(name)} pass the limit of {_MAX_NETWORK_STATES:,} states in all.")
    # Levels may fall. Bounds must rise, so such a node's states are turned round, in every table that has them.
    falling = {variable.name for variable in variables if variable.bounds and variable.bounds[0] > variable.bounds[-1]}
    network = assemble(
        (_reverse_states(variable) if variable.name in falling else variable for variable in variables),
        (Definition(name, tuple(node.words("parents")), partial(_read_table, node, falling)) for name, node in nodes),
        Fields.of(net).text("title") or str(tokens(net, "WORD")[-1]),
    )
    aliases = {}
    for variable, (name, node) in zip(variables, nodes, strict=True):
        if spellings := _find_aliases(variable, node, name in falling):
            aliases[name] = spellings
    return replace(network, settings={"map": aliases}) if aliases else network


def write(network: Network) -> str:
    rule = "Netica takes up to 30 ASCII letters, digits and underscores in a name, a letter first, and no empty state"
    require_names(network, rule, variables=_IDENTIFIER, states="(?s).+")
    name = network.name or "unknown"
    lines = ["// ~->[DNET-1]->~", ""]
    if re.fullmatch(_IDENTIFIER, name):
        lines.append(f"bnet {name} {{")
    else:
        lines += ["bnet Network {", f"title = {quote(name)};"]
    lines += ["", "visual V1 {", "    defdispform = BELIEFBARS;", "    nodelabeling = TITLE;", "    };"]
    placed = find_centres(network)
    for variable in network:
        fields = [*_write_node_fields(network, variable), f"visual V1 {{center = {placed[variable.name]};}}", "}"]
        lines += ["", f"node {variable.name} {{", *(f"    {field};" for field in fields)]
    return "\n".join(lines) + "\n};\n"


def _read_nodes(net: Block) -> Iterator[tuple[str, Fields]]:
    """Each node's fields, with its centre and what it inherits. Constants, such as captions, are not variables."""
    classes: dict[str, Fields] = {}
    for block in blocks(net, "block"):
        *kind, name = map(str, tokens(block, "WORD"))
        if kind[-1:] != ["node"]:
            continue
        node = Fields()
        for base in re.findall(r"[^\s,()]+", "".join(tokens(block, "BASES"))):
            if base not in classes:
                raise InputError(f"node {quoted(name)} inherits from {quoted(base)}, which is not defined before it.")
            node |= classes[base]
        for visual in blocks(block, "block"):
            if visual.children[0] == "visual":
                node["center"] = Fields.of(visual).get("center", "")
        node |= Fields.of(block)
        classes[name] = node
        if kind == ["node"] and node.text("kind") != "CONSTANT":
            yield name, node


def _read_variable(name: str, node: Fields) -> Variable:
    kind = node.text("kind") or "NATURE"
    if kind != "NATURE":
        raise not_discrete(name, kind)
    if re.search("[1-9]", node.get("delays", "")):
        raise InputError(f"node {quoted(name)} has a link with a delay. Expand the net over time in Netica, and save.")
    values = node.words("levels")
    bounds = None
    if node.text("discrete") == "FALSE":
        if not values:
            raise not_discrete(name, "continuous")
        bounds = tuple(numbers(values).tolist())
        values = interval_names(sorted(bounds))
        if bounds[0] > bounds[-1]:
            values.reverse()
    count = node.text("numstates")
    if not values and re.fullmatch(r"\d{1,9}", count):
        if int(count) > MAX_STATES:
            raise InputError(f"node {quoted(name)} has {int(count):,} states; the limit is {MAX_STATES:,}.")
        values = [""] * int(count)
    titles = zip_longest(node.words("statetitles"), values)
    states = node.words("states") or [title or value or f"state{code}" for code, (title, value) in enumerate(titles)]
    label = node.text("title") or None
    return Variable(name, tuple(states), label=label, position=position(node.words("center")), bounds=bounds)


def _find_aliases(variable: Variable, node: Fields, is_turned: bool) -> dict[str, str]:
    """What else a case file may call each state: its title, its number, or its place in the file's order."""
    places = [f"#{code}" for code in range(len(variable.states))] if is_turned else []
    spellings = [places] if variable.bounds else [node.words("statetitles"), node.words("levels")]
    taken = {"", *(state.casefold() for state in variable.states)}
    pairs = (pair for texts in spellings for pair in zip(texts, variable.states, strict=False))
    return {text: state for text, state in pairs if text.casefold() not in taken}


def _reverse_states(variable: Variable) -> Variable:
    return replace(variable, states=variable.states[::-1], bounds=variable.bounds and variable.bounds[::-1])


def _read_table(node: Fields, falling: set[str], family: Family) -> Floats | None:
    words = node.words("probs")
    results = node.words("functable")
    if words and not words[0].startswith("#"):
        words = _pad_short_rows(node, family) or words
        table = read_listed([str(UNLEARNED) if word in _UNDEFINED else word for word in words], family)
    elif words or results:
        results = words or results  # `probs` holds results too, where it starts with a place such as #0.
        codes = _find_result_codes(results, node, family[-1], family[-1].name in falling)
        table = read_deterministic(results, family, codes)
    elif node.text("equation"):
        raise unexpanded("Netica")
    else:
        return None
    strides = find_strides([len(member.states) for member in family])
    for member, stride in zip(family, strides, strict=True):
        if table is not None and member.name in falling:
            table = np.flip(table.reshape(-1, len(member.states), stride), axis=1).reshape(table.shape)
    return table


def _pad_short_rows(node: Fields, family: Family) -> list[str] | None:
    """Where each row is a list of its own, it may leave out its last probability, which is then what is left."""
    rows, columns = shape(family)
    lists = [text.replace(",", " ").split() for text in _INNERMOST_LIST.findall(node["probs"])]
    if len(lists) != rows or not all(len(row) in (columns - 1, columns) for row in lists):
        return None
    if sum(map(len, lists)) != len(node.words("probs")):
        return None
    for row in lists:
        if len(row) < columns:
            row.append(_UNDEFINED[0])
    return [word for row in lists for word in row]


def _find_result_codes(results: list[str], node: Fields, variable: Variable, is_turned: bool) -> dict[str, int]:
    """A function table names a state, gives its place as #k, or gives a number. Codes are in the file's order."""
    places = range(len(variable.states))
    in_file = places[::-1] if is_turned else places
    codes = {level: code for code, level in enumerate(node.words("levels")) if code in places and not variable.bounds}
    codes |= {state: in_file[code] for state, code in state_codes(variable).items()}
    codes |= {f"#{code}": code for code in places} | dict.fromkeys(_UNDEFINED, -1)
    if bounds := variable.bounds:
        others = [result for result in dict.fromkeys(results) if result not in codes]
        for result, value in zip(others, numbers(others), strict=True):
            if bounds[0] <= value <= bounds[-1]:
                codes[result] = in_file[bisect_right(bounds, value, hi=len(places)) - 1]
    return codes


def _write_node_fields(network: Network, variable: Variable) -> Iterator[str]:
    yield "kind = NATURE"
    yield f"discrete = {'FALSE' if variable.bounds else 'TRUE'}"
    yield "chance = CHANCE"
    if all(re.fullmatch(_IDENTIFIER, state) for state in variable.states):
        yield f"states = ({', '.join(variable.states)})"
    else:
        yield f"numstates = {len(variable.states)}"
        yield f"statetitles = ({', '.join(map(quote, variable.states))})"
    if variable.bounds:
        yield f"levels = ({', '.join(map(number, variable.bounds)).replace('inf', 'INFINITY')})"
    yield f"parents = ({', '.join(variable.parents)})"
    if variable.table is not None:
        yield f"probs = {write_nested(network, variable, ', ')}"
    if variable.label:
        yield f"title = {quote(variable.label)}"
