"""UnBBayes' XMLBIF 0.5, which shares only its name with XMLBIF 0.3. It is read, not written."""

from functools import partial
from xml.etree.ElementTree import Element

from bnspark.errors import InputError
from bnspark.formats.markup import text
from bnspark.formats.reading import Definition, assemble, not_discrete, position, read_listed
from bnspark.network import Network, Variable
from bnspark.wording import quoted


def from_element(root: Element) -> Network:
    return assemble(
        map(_read_variable, root.iterfind("network/variables/variable")),
        map(_read_definition, root.iterfind("network/conditionaldistributionset/conditionaldistribution")),
        text(root, "header/name"),
    )


def _read_variable(element: Element) -> Variable:
    name = element.get("name", "")
    if (kind := element.get("type", "")) != "DiscreteProbabilistic":
        raise not_discrete(name, kind)
    return Variable(
        name,
        tuple(state.get("name", "") for state in element.iterfind("state")),
        label=text(element, "description") or None,
        position=position([element.get("xpos", ""), element.get("ypos", "")]),
    )


def _read_definition(element: Element) -> Definition:
    name = "".join(owner.get("name", "") for owner in element.iterfind("owner"))
    # The first parent changes fastest, so with the parents reversed the numbers are in the usual order.
    parents = [parent.get("name", "") for parent in _sort_by_index(name, element.findall("parents/parent"))][::-1]
    cells = [cell.text or "" for cell in _sort_by_index(name, element.findall("cpt/dependentparentindex"))]
    return Definition(name, tuple(parents), partial(read_listed, cells))


def _sort_by_index(name: str, elements: list[Element]) -> list[Element]:
    indexed = {element.get("index", str(place)): element for place, element in enumerate(elements)}
    ordered = []
    for place in range(len(elements)):
        if str(place) not in indexed:
            raise InputError(f"the distribution of {quoted(name)} skips the index {place}.")
        ordered.append(indexed[str(place)])
    return ordered
