"""XMLBIF 0.3, as JavaBayes, Weka, aGrUM and pgmpy write it, and JavaBayes' earlier dialect."""

from functools import partial
from xml.etree.ElementTree import Element

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.formats import unbbayes
from bnspark.formats.markup import add, parse, serialise, text, texts, words
from bnspark.formats.properties import make_variable, write_properties
from bnspark.formats.reading import Definition, Family, assemble, not_discrete, read_listed, read_transposed
from bnspark.formats.rows import KeyedRows
from bnspark.formats.writing import require_names, rows
from bnspark.network import Network, Variable


def read(data: bytes) -> Network:
    root = parse(data, "bif", "xmlbif")
    if root.tag == "xmlbif":
        return unbbayes.from_element(root)
    networks = root.findall("network")
    if len(networks) != 1:
        raise InputError(f"the file holds {len(networks)} NETWORK elements, but needs exactly one.")
    [network] = networks
    if network.find("variables/var") is not None:
        raise InputError(
            "this is UnBBayes' early XML, with VAR and POT elements, which is not read. "
            "Open it in UnBBayes, and save it as .net."
        )
    definitions = (
        Definition(text(element, "for"), tuple(texts(element, "given")), partial(_read_table, element))
        for element in network
        if element.tag in ("definition", "probability")
    )
    return assemble(map(_read_variable, network.iterfind("variable")), definitions, text(network, "name"))


def write(network: Network) -> str:
    trimmed = r"(?s)(?!\s).*(?<!\s)"
    require_names(network, "XMLBIF readers drop outer spaces", variables=trimmed, states=trimmed)
    root = Element("BIF", VERSION="0.3")
    body = add(root, "NETWORK")
    add(body, "NAME", network.name or "unknown")
    for variable in network:
        declaration = add(body, "VARIABLE", TYPE="nature")
        add(declaration, "NAME", variable.name)
        for state in variable.states:
            add(declaration, "OUTCOME", state)
        for line in write_properties(variable):
            add(declaration, "PROPERTY", line)
    for variable in network:
        definition = add(body, "DEFINITION")
        add(definition, "FOR", variable.name)
        for parent in variable.parents:
            add(definition, "GIVEN", parent)
        if variable.table is not None:
            add(definition, "TABLE", " ".join(rows(variable.table, " ")))
    return serialise(root)


def _read_variable(element: Element) -> Variable:
    name = text(element, "name")
    kind = element.get("type") or text(element, "type") or "nature"
    if kind.lower() not in ("nature", "chance", "discrete"):
        raise not_discrete(name, kind)
    return make_variable(name, texts(element, "outcome") or texts(element, "value"), texts(element, "property"))


def _read_table(element: Element, family: Family) -> Floats | None:
    if element.tag == "definition":
        return read_listed(words(element, "table"), family)
    # The earlier dialect orders its numbers as BIF does, and like BIF it may give rows one by one.
    given = KeyedRows(family)
    for row in element:
        if row.tag in ("entry", "default"):
            given.add(texts(row, "value") if row.tag == "entry" else None, words(row, "table"))
    return given.table(read_transposed(words(element, "table"), family))
