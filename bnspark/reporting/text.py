"""Tables and figures as plain text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from bnspark.network import Network, Variable
from bnspark.records import Drift
from bnspark.reporting.terms import tabulate_terms
from bnspark.wording import counted

_MOST_ROWS_OF_A_FORM = 32


def tables(network: Network, names: Iterable[str], other: Network | None = None) -> str:
    """The tables of the variables named. With another network, its probabilities follow each in brackets."""
    return "\n\n".join(part for name in names for part in _write_variable(network, network[name], other))


def percent(share: float) -> str:
    """A share is not rounded to 0% or 100%, unless only a floating-point error sets it apart from 100%."""
    if 0 < share < 5e-4:
        return "<0.1%"
    if 1 - share < 5e-4 and share < 1 - 1e-12:
        return ">99.9%"
    return f"{share:.1%}"


def between(ends: Sequence[float]) -> str:
    return f"({probability(ends[0])} to {probability(ends[1])})"


def comparison(edits: Mapping[str, Sequence[tuple[str, str]]]) -> str:
    lines = (f"  {kind}: {parent} -> {child}" for kind, arcs in edits.items() for parent, child in arcs)
    total = counted(sum(map(len, edits.values())), "edit")
    return "\n".join(map(printable, [f"{total} between the equivalence classes", *lines]))


def write_conditional(event: str, given: Mapping[str, object]) -> str:
    """As in "P(Wet=yes | Rain=no)"."""
    conditions = ", ".join(f"{name}={state}" for name, state in given.items())
    return f"P({event} | {conditions})" if conditions else f"P({event})"


def movement(move: Drift) -> str:
    """Describe the entry that accounts for most of a table's drift."""
    entry = write_conditional(f"{move['variable']}={move['state']}", move["given"])
    return printable(f"{entry} went from {probability(move['before'])} to {probability(move['after'])}")


def _write_variable(network: Network, variable: Variable, other: Network | None) -> Iterator[str]:
    """The parameters of a form stand for a long table."""
    terms = tabulate_terms(network, variable)
    if terms:
        heading = printable(f"{variable.name}, {terms.caption}")
        yield "\n".join([heading, *align([terms.header, *terms.rows], 1)])
    is_wanted = other is not None or network.shape(variable)[0] <= _MOST_ROWS_OF_A_FORM
    if not terms or (is_wanted and variable.table is not None):
        yield _write_table(network, variable, other)


def _write_table(network: Network, variable: Variable, other: Network | None) -> str:
    title = variable.name + (f" | {', '.join(variable.parents)}" if variable.parents else "")
    if variable.table is None:
        return printable(f"{title}: no table" + (f"; states {', '.join(variable.states)}" if variable.states else ""))
    beside = None if other is None else other[variable.name].table
    header = [*variable.parents, *variable.states]
    if variable.counts is not None:
        header.append("(cases)")
    rows = [header]
    for row, given in enumerate(product(*(network[parent].states for parent in variable.parents))):
        cells = [probability(value) for value in variable.table[row]]
        if variable.lower is not None and variable.upper is not None:
            intervals = zip(variable.lower[row], variable.upper[row], strict=True)
            cells = [f"{cell} {between(ends)}" for cell, ends in zip(cells, intervals, strict=True)]
        if beside is not None:
            cells = [f"{cell} [{probability(value)}]" for cell, value in zip(cells, beside[row], strict=True)]
        if variable.counts is not None:
            cells.append(f"{variable.counts[row].sum():,.1f}")
        rows.append([*given, *cells])
    heading = f"P({title})" if variable.lower is None else f"P({title}), with 95% intervals"
    return "\n".join([printable(heading), *align(rows, len(variable.parents))])


def probability(value: float) -> str:
    return f"{value:.1e}" if 0 < value < 5e-5 else f"{value:.4f}"


def align(rows: Sequence[Sequence[str]], labels: int) -> Iterator[str]:
    """Lay out rows in columns. The first `labels` columns are flush left, and the others flush right."""
    rows = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (cell.ljust(widths[at]) if at < labels else cell.rjust(widths[at]) for at, cell in enumerate(row))
        yield "  " + "  ".join(cells)


def printable(line: str) -> str:
    """Escape control characters: users' text must not move the cursor or start a line."""
    if line.isprintable():
        return line
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in line)
