"""`show`: a model's tables as text."""

from collections.abc import Sequence

from bnspark.api.load import ModelLike, load
from bnspark.errors import InputError
from bnspark.graph.equivalence import edits
from bnspark.network import Network
from bnspark.options.spelling import in_python_spelling
from bnspark.reporting import text
from bnspark.reporting.summary import ranges
from bnspark.wording import quoted


@in_python_spelling
def show(
    model: ModelLike,
    variable: str | Sequence[str] = (),
    beside: ModelLike | None = None,
    compare: ModelLike | None = None,
) -> str:
    """The tables of all variables, or of those named. The probabilities of `beside` follow each in brackets.

    With `compare`, it is the edits between the two graphs' equivalence classes instead.
    """
    network = load(model)
    if compare is not None:
        return text.comparison(edits(network, load(compare)))
    wanted = [variable] if isinstance(variable, str | int) else variable
    names = [network[name].name for name in wanted] or list(network.names)
    other = None
    if beside is not None:
        other = load(beside)
        for name in names:
            if _list_family(network, name) != _list_family(other, name):
                raise InputError(
                    f"the two models give {quoted(name)} different parents or states, or in another order."
                )
    cautions = [text.printable(remark.text) for remark in ranges(network.run)]
    if network.run.get("status") == "max_iterations":
        cautions.insert(0, "NOT converged: the run stopped at its iteration limit.")
    return "\n\n".join([*cautions, text.tables(network, names, other)])


def _list_family(network: Network, name: str) -> list[tuple[str, tuple[str, ...]]]:
    return [(member.name, member.states) for member in network.family(network[name])]
