"""Labels, positions and bounds in the free-text properties of BIF and XMLBIF."""

import re
from collections.abc import Callable, Iterable

from bnspark.formats.reading import numbers, position
from bnspark.formats.writing import number
from bnspark.network import Variable

_LIST_ITEM = re.compile(r"[^\s(),]+")


def make_variable(
    name: str, states: Iterable[str], properties: Iterable[str], unquote: Callable[[str], str] = str
) -> Variable:
    """A variable with what its "key = value" properties say."""
    values = {}
    for text in properties:
        key, _, value = text.partition("=")
        values[key.strip()] = unquote(value.strip())
    centre = _LIST_ITEM.findall(values.get("position", ""))
    bounds = _LIST_ITEM.findall(values.get("bounds", ""))
    return Variable(
        name,
        tuple(states),
        label=values.get("label") or None,
        position=position(centre),
        bounds=tuple(numbers(bounds).tolist()) or None,
    )


def write_properties(variable: Variable, quote: Callable[[str], str] = str) -> list[str]:
    lists = {"position": variable.position, "bounds": variable.bounds}
    properties = [f"{key} = ({', '.join(map(number, values))})" for key, values in lists.items() if values]
    return [*properties, f"label = {quote(variable.label)}"] if variable.label else properties
