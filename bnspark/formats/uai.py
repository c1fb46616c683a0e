"""The UAI competition's format: a stream of numbers in which each list starts with its length.

It has no names, so variables and states are numbered from 0. Names are written as comments after the last table,
where other readers do not look, and are read back from there. The last variable of a scope changes fastest.
"""

import json
import re
from functools import partial

from bnspark.errors import InputError
from bnspark.formats.reading import Definition, assemble, in_agrum_order, numbers, read_listed
from bnspark.formats.text import decode_text
from bnspark.formats.writing import require_names, required_table, rows
from bnspark.network import ROW_SUM_TOLERANCE, Network, Variable
from bnspark.wording import quoted

_NAMES = "# variable and states: "
_AGRUM_SCOPE = re.compile(r"(?m)^\d[\d ]*\d {3}# ")  # aGrUM ends every scope with its variable's name.


class _Stream:
    """The file's words. No declared length is believed until that many words are there."""

    def __init__(self, text: str) -> None:
        self._words = re.sub("#.*", "", text).split()
        self._place = 0

    def take(self, count: int, what: str) -> list[str]:
        self._place += count
        if self._place > len(self._words):
            raise InputError(f"the file ends early, in {what}. Is all of it there?")
        return self._words[self._place - count : self._place]

    def integers(self, count: int, what: str) -> list[int]:
        words = self.take(count, what)
        if bad := [word for word in words if not re.fullmatch(r"\d{1,18}", word)]:
            raise InputError(f"found {quoted(bad[0])} in {what}, where a whole number belongs.")
        return [int(word) for word in words]

    def length(self, what: str) -> int:
        return self.integers(1, what)[0]

    def rest(self) -> list[str]:
        return self._words[self._place :]


def read(data: bytes) -> Network:
    text = decode_text(data, "surrogateescape")
    stream = _Stream(text)
    [kind] = stream.take(1, "the header")
    if kind.upper() != "BAYES":
        raise InputError(f'the file starts with {quoted(kind)}, not "BAYES". Only Bayesian networks can be read.')
    sizes = stream.integers(stream.length("the header"), "the numbers of states")
    scopes = [stream.integers(stream.length("the scopes"), "the scopes") for _ in range(stream.length("the scopes"))]
    if len(scopes) != len(sizes) or not all(scope and max(scope) < len(sizes) for scope in scopes):
        raise InputError(f"each of the variables 0 to {len(sizes) - 1} needs one scope: its parents, then itself.")
    tables = []
    for scope in scopes:
        what = f"the table of variable {scope[-1]}"
        tables.append(stream.take(stream.length(what), what))
    if extra := stream.rest():
        raise InputError(f"found {quoted(extra[0])} after the last table. Check the tables' lengths.")
    if sum(sizes) > sum(map(len, tables)):
        raise InputError("the variables have more states than their tables have numbers.")
    variables = _read_variables(text, sizes)
    names = [variable.name for variable in variables]
    definitions = [
        Definition(names[child], tuple(names[parent] for parent in parents), partial(read_listed, table))
        for (*parents, child), table in zip(scopes, tables, strict=True)
    ]
    if len(_AGRUM_SCOPE.findall(text)) == len(scopes):
        definitions = in_agrum_order(definitions)
    _refuse_evidence(sizes, scopes, tables)
    return assemble(variables, definitions)


def write(network: Network) -> str:
    require_names(network)
    lines = ["BAYES", str(len(network)), " ".join(str(len(variable.states)) for variable in network), str(len(network))]
    for variable in network:
        scope = [network.index[member.name] for member in network.family(variable)]
        lines.append(" ".join(map(str, [len(scope), *scope])))
    for table in map(required_table, network):
        lines += ["", str(table.size), *rows(table, " ")]
    lines += ["", *(_NAMES + json.dumps([variable.name, *variable.states]) for variable in network)]
    return "\n".join(lines) + "\n"


def _refuse_evidence(sizes: list[int], scopes: list[list[int]], tables: list[list[str]]) -> None:
    """In benchmark files an observed variable keeps one state, whose probabilities are the evidence."""
    for scope, table in zip(scopes, tables, strict=True):
        if sizes[scope[-1]] == 1 and (numbers(table) < 1 - ROW_SUM_TOLERANCE).any():
            raise InputError(
                f"evidence is cut into the tables: variable {scope[-1]} has one state, with a probability under 1. "
                "Use the network from before the evidence was entered."
            )


def _read_variables(text: str, sizes: list[int]) -> list[Variable]:
    comments = re.findall(f"(?m)^{_NAMES}(.*)", text)
    if not comments:
        return [Variable(str(place), tuple(map(str, range(size)))) for place, size in enumerate(sizes)]
    variables = []
    try:
        for comment in comments:
            name, *states = map(str, json.loads(comment))
            variables.append(Variable(name, tuple(states)))
    except (ValueError, TypeError, RecursionError):
        variables = []
    if [len(variable.states) for variable in variables] != sizes:
        raise InputError(f"the comments that start {quoted(_NAMES)} do not fit the variables. Correct or remove them.")
    return variables
