"""All the columns of cases whose files may have different ones, for commands that pass rows through."""

from collections import Counter
from collections.abc import Sequence
from itertools import count

import pyarrow as pa

from bnspark.engine import Header, Selection
from bnspark.errors import InputError
from bnspark.wording import quoted


def whole_rows(headers: Sequence[Header]) -> tuple[list[tuple[str, pa.DataType]], Selection]:
    """Each column with a type that holds it in all files, and the selection of them. Letter case is ignored."""
    if len(headers) == 1:
        return list(headers[0].columns), [list(range(len(headers[0].columns)))]
    columns: dict[tuple[str, int], tuple[str, pa.DataType]] = {}
    places: list[dict[tuple[str, int], int]] = []
    for header in headers:
        seen: Counter[str] = Counter()
        places.append({})
        for place, (name, datatype) in enumerate(header.columns):
            seen[name.casefold()] += 1
            key = name.casefold(), seen[name.casefold()]
            first_name, known_type = columns.get(key, (name, datatype))
            columns[key] = first_name, _unify_types(name, known_type, datatype, header.place)
            places[-1][key] = place
    return list(columns.values()), [[place_of.get(key) for key in columns] for place_of in places]


def distinct_names(names: Sequence[str]) -> list[str]:
    """A name that an earlier one has, in any letter case, gets `_2`, `_3` and so on."""
    taken = {name.casefold() for name in names}
    seen: set[str] = set()
    distinct = []
    for name in names:
        chosen = name
        if name.casefold() in seen:
            numbered = (f"{name}_{number}" for number in count(2))
            chosen = next(candidate for candidate in numbered if candidate.casefold() not in taken)
            taken.add(chosen.casefold())
        seen.add(name.casefold())
        distinct.append(chosen)
    return distinct


def _unify_types(name: str, one: pa.DataType, other: pa.DataType, place: str) -> pa.DataType:
    plain = (datatype.value_type if pa.types.is_dictionary(datatype) else datatype for datatype in (one, other))
    try:
        return pa.unify_schemas([pa.schema({"": datatype}) for datatype in plain], promote_options="permissive")[0].type
    except pa.ArrowException:
        raise InputError(
            f"column {quoted(name)} is {other} in {place}, and {one} elsewhere. Give it one type."
        ) from None
