"""XMLBIF 0.3, as JavaBayes, Weka, aGrUM and pgmpy write it, and JavaBayes' earlier dialect."""

from functools import partial
from xml.etree.ElementTree import Element

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.formats import unbbayes
from bnspark.formats.markup import add, parse, serialised, text, texts, words
from bnspark.formats.properties import described, properties_of
from bnspark.formats.reading import Definition, Family, assemble, listed, not_discrete, transposed
from bnspark.formats.rows import Rows
from bnspark.formats.writing import require_names, rows
from bnspark.network import Network, Variable


def read(data: bytes) -> Network:
    root = parse(data, "bif", "xmlbif")
    if root.tag == "xmlbif":
        return unbbayes.from_element(root)
    if len(networks := root.findall("network")) != 1:
        raise InputError(f"the file holds {len(networks)} NETWORK elements, but needs exactly one.")
    [network] = networks
    if network.find("variables/var") is not None:
        raise InputError(
            "this is UnBBayes' early XML, with VAR and POT elements, which is not read. "
            "Open it in UnBBayes, and save it as .net."
        )
    definitions = (
        Definition(text(element, "for"), tuple(texts(element, "given")), partial(_table, element))
        for element in network
        if element.tag in ("definition", "probability")
    )
    return assemble(map(_variable, network.iterfind("variable")), definitions, text(network, "name"))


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
        for each in properties_of(variable):
            add(declaration, "PROPERTY", each)
    for variable in network:
        definition = add(body, "DEFINITION")
        add(definition, "FOR", variable.name)
        for parent in variable.parents:
            add(definition, "GIVEN", parent)
        if variable.table is not None:
            add(definition, "TABLE", " ".join(rows(variable.table, " ")))
    return serialised(root)


def _variable(element: Element) -> Variable:
    name, kind = text(element, "name"), element.get("type") or text(element, "type") or "nature"
    if kind.lower() not in ("nature", "chance", "discrete"):
        raise not_discrete(name, kind)
    return described(name, texts(element, "outcome") or texts(element, "value"), texts(element, "property"))


def _table(element: Element, family: Family) -> Floats | None:
    if element.tag == "definition":
        return listed(words(element, "table"), family)
    # The earlier dialect is BIF in other clothes: it has BIF's order, and may give rows one by one.
    given = Rows(family)
    for row in element:
        if row.tag in ("entry", "default"):
            given.add(texts(row, "value") if row.tag == "entry" else None, words(row, "table"))
    return given.table(transposed(words(element, "table"), family))
