"""Tables and figures as plain text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from bnspark.network import Network, Variable
from bnspark.wording import counted


def tables(network: Network, names: Iterable[str], other: Network | None = None) -> str:
    """The tables of the variables named. With another network, its probabilities follow each in brackets."""
    return "\n\n".join(_table(network, network[name], other) for name in names)


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 5e-4 else ">99.9%" if 0 < 1 - share < 5e-4 and share < 1 - 1e-12 else f"{share:.1%}"


def between(ends: Sequence[float]) -> str:
    return f"({probability(ends[0])} to {probability(ends[1])})"


def comparison(edits: Mapping[str, Sequence[tuple[str, str]]]) -> str:
    lines = (f"  {kind}: {parent} -> {child}" for kind, arcs in edits.items() for parent, child in arcs)
    total = counted(sum(map(len, edits.values())), "edit")
    return "\n".join(map(printable, [f"{total} between the equivalence classes", *lines]))


def movement(move: Mapping[str, Any]) -> str:
    """The entry that tells most of a table's drift."""
    given = ", ".join(f"{parent}={state}" for parent, state in move["given"].items())
    entry = f"P({move['variable']}={move['state']}{' | ' * bool(given)}{given})"
    return printable(f"{entry} went from {probability(move['before'])} to {probability(move['after'])}")


def _table(network: Network, variable: Variable, other: Network | None) -> str:
    title = variable.name + (f" | {', '.join(variable.parents)}" if variable.parents else "")
    if variable.table is None:
        return printable(f"{title}: no table" + (f"; states {', '.join(variable.states)}" if variable.states else ""))
    beside = None if other is None else other[variable.name].table
    rows = [[*variable.parents, *variable.states, *([] if variable.counts is None else ["(cases)"])]]
    for row, given in enumerate(product(*(network[parent].states for parent in variable.parents))):
        cells = [probability(value) for value in variable.table[row]]
        if variable.lower is not None and variable.upper is not None:
            ends = zip(variable.lower[row], variable.upper[row], strict=True)
            cells = [f"{cell} {between(each)}" for cell, each in zip(cells, ends, strict=True)]
        if beside is not None:
            cells = [f"{cell} [{probability(value)}]" for cell, value in zip(cells, beside[row], strict=True)]
        rows.append([*given, *cells, *([] if variable.counts is None else [f"{variable.counts[row].sum():,.1f}"])])
    return "\n".join(
        [
            printable(f"P({title})" + ", with 95% intervals" * (variable.lower is not None)),
            *aligned(rows, len(variable.parents)),
        ]
    )


def probability(value: float) -> str:
    return f"{value:.1e}" if 0 < value < 5e-5 else f"{value:.4f}"


def aligned(rows: Sequence[Sequence[str]], labels: int) -> Iterator[str]:
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(widths[at]) if at < labels else cell.rjust(widths[at]) for at, cell in enumerate(row))
        yield "  " + "  ".join(cells)


def printable(line: str) -> str:
    """Users' text must not move the cursor or start a line."""
    return line if line.isprintable() else "".join(each if each.isprintable() else repr(each)[1:-1] for each in line)
