"""`show`: a model's tables as text."""

from collections.abc import Sequence

from bnspark.analysis.equivalence import edits
from bnspark.api.load import ModelLike, load
from bnspark.errors import InputError, quoted
from bnspark.reporting import text
from bnspark.reporting.summary import ranges


def show(
    model: ModelLike,
    variable: str | Sequence[str] = (),
    beside: ModelLike | None = None,
    compare: ModelLike | None = None,
) -> str:
    """The tables of all variables, or of those named. The probabilities of `beside` follow each in brackets.

    With `compare`, it is the edits between the two graphs' equivalence classes instead.
    """
    if compare is not None:
        return text.comparison(edits(load(model), load(compare)))
    network, other = load(model), None if beside is None else load(beside)
    names = [network[name].name for name in ([variable] if isinstance(variable, str | int) else variable)]
    names = names or list(network.names)
    for name in names if other else ():
        own, theirs = ([(m.name, m.states) for m in each.family(each[name])] for each in (network, other or network))
        if own != theirs:
            raise InputError(f"the two models give {quoted(name)} different parents or states, or in another order.")
    warning = "NOT converged: the run stopped at its iteration limit.\n\n"
    cautions = "".join(f"{text.printable(each.text)}\n\n" for each in ranges(network.run))
    return warning * (network.run.get("status") == "max_iterations") + cautions + text.tables(network, names, other)
