"""What a table declares of a column, beside its values: a label, and categories in their order."""

from collections.abc import Sequence

from bnspark.cases.encode import Encoding
from bnspark.cases.values import Vocabulary
from bnspark.engine import Declared, Header
from bnspark.sources.names import meaning


def find_declared(headers: Sequence[Header], encoding: Encoding, place: int) -> Declared:
    """Of one column of the encoding. Where files differ, the categories of the first come first."""
    found = [
        header.declared[own]
        for header, places in zip(headers, encoding.selection, strict=True)
        if header.declared and (own := places[place]) is not None
    ]
    levels = dict.fromkeys(level for declared in found for level in declared.levels)
    return Declared(tuple(levels), next((declared.label for declared in found if declared.label), None))


def order_as_declared(
    vocabulary: Vocabulary, states: Sequence[str], levels: Sequence[str], keeps_unused: bool = True
) -> tuple[str, ...]:
    """The declared categories, spelled as the states that were found, and then the other states."""
    left = {meaning(state): state for state in states}
    ordered = {}
    for level in levels:
        if (name := vocabulary.name_state(level)) is None:
            continue
        key = meaning(name)
        if key not in ordered and (keeps_unused or key in left):
            ordered[key] = left.pop(key, name)
    return (*ordered.values(), *left.values())
