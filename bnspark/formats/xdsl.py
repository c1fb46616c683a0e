"""XDSL, the format of GeNIe and SMILE."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from xml.etree.ElementTree import Element

import numpy as np

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.formats.markup import add, parse, serialise, words
from bnspark.formats.reading import (
    Definition,
    Family,
    assemble,
    in_agrum_order,
    not_discrete,
    position,
    read_deterministic,
    read_matrix,
    shape,
    state_codes,
)
from bnspark.formats.writing import find_centres, require_names, required_table, rows
from bnspark.forms import Form
from bnspark.network import Network, Variable
from bnspark.wording import quoted

_IDENTIFIER = r"(?![0-9_])(?:[A-Za-z0-9_]|[^\s\x00-\x7f])+"  # Anything past ASCII counts as a letter.


def read(data: bytes) -> Network:
    root = parse(data, "smile")
    if root.find("dynamic") is not None:
        raise InputError("this is a dynamic network. Unroll it in GeNIe, and save the result.")
    nodes = root.findall("nodes/*")
    genie = next(root.iterfind("extensions/genie"), Element("genie"))
    drawn = {node.get("id", ""): node for node in genie.iter("node")}
    definitions = [
        Definition(node.get("id", ""), tuple(words(node, "parents")), partial(_read_table, node)) for node in nodes
    ]
    if genie.get("app", "").startswith("aGrUM"):
        definitions = in_agrum_order(definitions)
    network = assemble(
        (_read_variable(node, drawn) for node in nodes), definitions, genie.get("name") or root.get("id")
    )
    noisy = (node for node in nodes if node.tag == "noisymax")
    return network.with_variables(_with_form(node, network) for node in noisy)


def write(network: Network) -> str:
    rule = "GeNIe takes letters, digits and underscores, with a letter first"
    require_names(network, rule, variables=_IDENTIFIER, states=_IDENTIFIER)
    name = network.name or "unknown"
    root = Element(
        "smile", version="1.0", id=name if re.fullmatch(_IDENTIFIER, name) else "Network", numsamples="10000"
    )
    nodes = add(root, "nodes")
    genie = add(add(root, "extensions"), "genie", version="1.0", app="bnspark", name=name)
    placed = find_centres(network)
    for variable in _sort_parents_first(network):
        noisy = _write_noisy_max(network, variable)
        node = add(nodes, "noisymax" if noisy else "cpt", id=variable.name)
        for state in variable.states:
            add(node, "state", id=state)
        if variable.parents:
            add(node, "parents", " ".join(variable.parents))
        for tag, text in (
            noisy or {"probabilities": " ".join(rows(required_table(network.without_form(variable)), " "))}
        ).items():
            if text:
                add(node, tag, text)
        _draw(add(genie, "node", id=variable.name), variable.label or variable.name, *placed[variable.name])
    return serialise(root)


def _read_variable(node: Element, drawn: Mapping[str, Element]) -> Variable:
    name = node.get("id", "")
    if node.tag == "noisyadder":
        raise InputError(f"node {quoted(name)} is a noisy adder. Change its type to a general chance node in GeNIe.")
    if node.tag not in ("cpt", "deterministic", "noisymax"):
        raise not_discrete(name, node.tag)
    states = tuple(state.get("id") or f"State{code}" for code, state in enumerate(node.iterfind("state")))
    drawing = drawn.get(name, node)
    label = drawing.findtext("name") or name
    centre = position(words(drawing, "position"))
    form: Form | None = "noisy-max" if node.tag == "noisymax" else None
    return Variable(name, states, label=None if label == name else label, position=centre, form=form)


def _read_table(node: Element, family: Family) -> Floats | None:
    if node.tag == "deterministic":
        return read_deterministic(words(node, "resultingstates"), family, state_codes(family[-1]))
    if node.tag == "noisymax":
        return None  # Its form gives it.
    return read_matrix(words(node, "probabilities"), *shape(family))


def _read_noisy_max(node: Element, family: Family) -> tuple[Floats, list[int]]:
    """The terms, and each parent's weakest state. The node's own states run from the highest to "absent".

    `parameters` has a row for each state of each parent, in the order that `strengths` lists them, then the leak.
    """
    sizes = [len(parent.states) for parent in family[:-1]]
    parameters = read_matrix(words(node, "parameters"), sum(sizes) + 1, len(family[-1].states))
    strengths = words(node, "strengths") or [str(code) for size in sizes for code in range(size)]
    terms = [parameters[-1:]]
    weakest = []
    start = 0
    for parent, size in zip(family, sizes, strict=False):
        order = strengths[start : start + size]
        if set(order) != set(map(str, range(size))):
            raise InputError(f"the strengths must number each state of {quoted(parent.name)} once, from 0.")
        terms.append(parameters[start + np.argsort([int(code) for code in order])])
        weakest.append(int(order[-1]))
        start += size
    return np.vstack(terms), weakest


def _with_form(node: Element, network: Network) -> Variable:
    variable = network[node.get("id", "")]
    parents = [network[name] for name in variable.parents]
    try:
        terms, weakest = _read_noisy_max(node, [*parents, variable])
    except InputError as error:
        raise InputError(f"in the table of {quoted(variable.name)}, {error}") from None
    absent = (*(parent.states[code] for parent, code in zip(parents, weakest, strict=True)), variable.states[-1])
    return replace(variable, absent=absent).with_terms(terms)


def _write_noisy_max(network: Network, variable: Variable) -> dict[str, str] | None:
    """The elements of a noisy-MAX node, if GeNIe can hold it: absent is its last state, and one of each parent's."""
    terms = variable.terms
    if variable.form != "noisy-max" or terms is None or not variable.is_absent_last:
        return None
    strengths: list[int] = []
    order: list[int] = []
    for place, parent in enumerate(variable.parents):
        states = network[parent].states
        first = 1 + len(order)
        idle = np.flatnonzero(~terms[first : first + len(states), :-1].any(axis=1)).tolist()
        if not idle:
            return None
        named = states.index(variable.absent[place]) if variable.absent else None
        weakest: int = named if named is not None and named in idle else idle[-1]
        codes = [*(code for code in range(len(states)) if code != weakest), weakest]
        strengths += codes
        order += [first + code for code in codes]
    return {"strengths": " ".join(map(str, strengths)), "parameters": " ".join(rows(terms[[*order, 0]], " "))}


def _sort_parents_first(network: Network) -> list[Variable]:
    """GeNIe needs each node after its parents. The owner's order stays where it is such an order."""
    is_sorted = all(network.index[parent] < place for place, child in enumerate(network) for parent in child.parents)
    return [network[name] for name in (network.names if is_sorted else network.parents_first())]


def _draw(node: Element, label: str, x: int, y: int) -> None:
    add(node, "name", label)
    add(node, "interior", color="e5f6f7")
    add(node, "outline", color="000080")
    add(node, "font", color="000000", name="Arial", size="8")
    add(node, "position", f"{x - 48} {y - 20} {x + 48} {y + 20}")
