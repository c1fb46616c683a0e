"""What the readers share: from declared variables and their definitions to a checked network."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.formats.writing import number
from bnspark.network import CELL_TOLERANCE, ROW_SUM_TOLERANCE, Network, Variable
from bnspark.wording import counted, listing, quoted, suggestion

Family = Sequence[Variable]  # The parents, then the variable.
UNLEARNED = -1.0  # JavaBayes' mark for a probability that is still to be learned.

_log = logging.getLogger(__name__)


class Definition(NamedTuple):
    """A variable's parents, and how to make its table once the family's states are known and its size is checked.

    A cell of the table may be UNLEARNED.
    """

    name: str
    parents: tuple[str, ...]
    table: Callable[[Family], Floats | None]


def assemble(
    variables: Iterable[Variable], definitions: Iterable[Definition], name: str | None = None, *, weights: bool = False
) -> Network:
    """Make the network. With `weights`, rows need not sum to one, and are scaled so that they do."""
    declared = tuple(variables)
    names = {variable.name for variable in declared}
    defined: dict[str, Definition] = {}
    for definition in definitions:
        if definition.name not in names:
            raise InputError(
                f"{quoted(definition.name)} has a table but is not declared.{suggestion(definition.name, names)}"
            )
        if defined.setdefault(definition.name, definition) is not definition:
            raise InputError(f"{quoted(definition.name)} is defined more than once. Remove the duplicate.")
    for variable in declared:
        if not variable.states:
            raise InputError(f"variable {quoted(variable.name)} lists no states.")
        defined.setdefault(variable.name, Definition(variable.name, (), lambda _: None))
    graph = Network(tuple(replace(variable, parents=defined[variable.name].parents) for variable in declared))
    tables = {}
    with np.errstate(all="ignore"):  # Network refuses what is not finite.
        for variable in graph:
            table = _read_table(defined[variable.name], graph)
            if table is not None:
                tables[variable.name] = table
        if weights:
            tables |= _scale_rows(tables)
    return Network(tuple(replace(variable, table=tables.get(variable.name)) for variable in graph), name or None)


def in_agrum_order(definitions: Iterable[Definition]) -> list[Definition]:
    """aGrUM writes XDSL and UAI tables with the first parent changing fastest, against both formats' rules."""
    turned = [definition._replace(parents=definition.parents[::-1]) for definition in definitions]
    if any(len(definition.parents) > 1 for definition in turned):
        _log.warning("aGrUM wrote this file, so its tables are read in aGrUM 3.3's order: first parent fastest.")
    return turned


def not_discrete(name: str, kind: str) -> InputError:
    return InputError(
        f"node {quoted(name)} is of the kind {quoted(kind.lower())}, but only discrete chance nodes can be read. "
        "Remove it, or make it one."
    )


def unexpanded(tool: str) -> InputError:
    return InputError(f"there is a formula but no numbers. Have {tool} turn it into a table, and save again.")


def numbers(words: Sequence[str]) -> Floats:
    parsed = []
    for word in words:
        try:
            parsed.append(float(word))
        except ValueError:
            raise InputError(f"{repr(str(word))[:60]} is not a number.") from None
    values = np.array(parsed)
    if np.isnan(values).any():
        raise InputError("'nan' is not a number.")
    return values


def position(words: Sequence[str]) -> tuple[float, float] | None:
    """A node's centre, from a point or from two corners. A broken one is dropped: it changes no probability."""
    try:
        points = numbers(words)
    except InputError:
        return None
    if len(points) not in (2, 4) or np.abs(points).max() > 1e9:
        return None
    x, y = points.reshape(-1, 2).mean(axis=0).tolist()
    return x, y


def shape(family: Family) -> tuple[int, int]:
    return prod(len(parent.states) for parent in family[:-1]), len(family[-1].states)


def read_matrix(words: Sequence[str], rows: int, columns: int) -> Floats:
    """Numbers as a matrix, row after row."""
    if len(words) != rows * columns:
        raise InputError(f"found {counted(len(words), 'number')}, but the states call for {rows * columns:,}.")
    return numbers(words).reshape(rows, columns)


def read_listed(words: Sequence[str], family: Family) -> Floats | None:
    """A table whose numbers run with the variable changing fastest, then its last parent."""
    return read_matrix(words, *shape(family)) if words else None


def read_transposed(words: Sequence[str], family: Family) -> Floats | None:
    """A table in JavaBayes' order: the last parent changes fastest, and the variable slowest."""
    return read_matrix(words, *reversed(shape(family))).T if words else None


def read_deterministic(results: Sequence[str], family: Family, codes: Mapping[str, int]) -> Floats:
    """A table that is certain of one state in each row. `codes` gives each result's state, or -1 for none yet."""
    rows, columns = shape(family)
    if len(results) != rows:
        raise InputError(f"found {counted(len(results), 'result')}, but the parents' states call for {rows:,}.")
    if unknown := [result for result in results if result not in codes]:
        raise InputError(f"the result {quoted(unknown[0])} is not one of its states.")
    chosen = np.array([[codes[result]] for result in results])
    return np.where(chosen < 0, UNLEARNED, chosen == np.arange(columns))


def state_codes(variable: Variable) -> dict[str, int]:
    return {state: code for code, state in enumerate(variable.states)}


def interval_names(bounds: Sequence[float]) -> list[str]:
    """Name a file's unnamed intervals. Stored models hold these names, with "[-inf" where --cuts has "(-inf"."""
    return [f"[{number(low)}, {number(high)})" for low, high in pairwise(bounds)]


def _scale_rows(tables: Mapping[str, Floats]) -> dict[str, Floats]:
    """Scale the tables whose rows miss a sum of one by more than rounding. A row of zeros becomes uniform."""
    scaled = {}
    for name, table in tables.items():
        sums = table.sum(axis=1, keepdims=True)
        if table.min() >= -CELL_TOLERANCE and np.abs(sums - 1).max() > ROW_SUM_TOLERANCE:
            scaled[name] = np.where(sums == 0, 1 / table.shape[1], table / sums)
    if scaled:
        _log.warning("Scaled the rows of %s to sum to 1.", listing(map(quoted, scaled)))
    return scaled


def _read_table(definition: Definition, graph: Network) -> Floats | None:
    try:
        table = definition.table(graph.family(graph[definition.name]))
        return None if table is None else _fill_unlearned(table)
    except InputError as error:
        raise InputError(f"in the table of {quoted(definition.name)}, {error}") from None


def _fill_unlearned(table: Floats) -> Floats | None:
    """Share what is left of each row among its unlearned cells. A table without any learned cell is no table."""
    unlearned = table == UNLEARNED
    if not unlearned.any():
        return table
    if unlearned.all():
        return None
    left = np.maximum(1 - table.sum(axis=1, keepdims=True, where=~unlearned), 0)
    return np.where(unlearned, left / unlearned.sum(axis=1, keepdims=True), table)
