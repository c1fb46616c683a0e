"""Options that give values to variables, as texts such as "X=3" or as a dict."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from bnspark.errors import InputError
from bnspark.network import Network
from bnspark.wording import quoted

ByName = Sequence[str] | Mapping[str, Any]


def read_pairs(network: Network, given: ByName, form: str, mark: str = "=") -> Iterator[tuple[str, Any]]:
    """Each variable with its value. `form` is for the message: the flag, and what should follow it."""
    if isinstance(given, Mapping):
        for name, value in given.items():
            yield network[name].name, value
        return
    for text in given:
        if mark not in text:
            raise InputError(f"{quoted(text)} is not of the form {form}.")
        # A variable's name may itself hold the mark.
        cuts = [place for place, letter in enumerate(text) if letter == mark]
        cut = next((place for place in cuts if text[:place] in network.index), cuts[0])
        yield network[text[:cut]].name, text[cut + 1 :]


def read_values(network: Network, given: ByName, form: str, needs_values: bool = True) -> dict[str, Any]:
    """One value for each variable named. Without `needs_values`, a name alone has the empty text."""
    if not (needs_values or isinstance(given, Mapping)):
        given = [f"{text}=" if text in network.index else text for text in given]
    values: dict[str, Any] = {}
    for name, value in read_pairs(network, given, form):
        if name in values and values[name] != value:
            raise InputError(f"{quoted(name)} is given two values.")
        values[name] = value
    return values


def read_names(given: Sequence[str], known: Collection[str]) -> list[str]:
    """Each text is a name, or names with commas between."""
    names = []
    for text in given:
        names += [text] if text in known else [name.strip() for name in text.split(",")]
    return names
