"""What users hold: a model, and the result of the run that made it."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from math import exp
from typing import TYPE_CHECKING, Any

from bnspark import formats
from bnspark.analysis import independence
from bnspark.errors import InputError, listing, quoted
from bnspark.network import Floats, Network
from bnspark.reporting import text
from bnspark.reporting.summary import summary
from bnspark.store import uris

if TYPE_CHECKING:
    from bnspark.analysis.queries import Asker

log = logging.getLogger(__name__)

Given = Mapping[str, Any] | None
Names = str | Collection[str]

_queries = cache(partial(import_module, "bnspark.analysis.queries"))  # It loads numba.


class Model(Network):
    """A network that can be asked, saved and shown. `model["X"]` is a variable, with its states, table and counts."""

    @classmethod
    def of(cls, network: Network) -> "Model":
        if isinstance(network, cls):
            return network
        return cls(network.variables, network.name, network.settings, network.run, network.intake)

    def table(self, name: str) -> Floats:
        """A variable's table: a row for each combination of parent states, the last parent changing fastest."""
        table = self[name].table
        if table is None:
            raise InputError(f"{quoted(name)} has no table. Fit the network first.")
        return table

    def probability(self, name: str, state: str, given: Mapping[str, str] | None = None) -> float:
        """One entry of a table, by names: `given` holds the state of each parent."""
        variable, states = self[name], {**(given or {}), name: state}
        if set(given or {}) != set(variable.parents):
            raise InputError(
                f"give the state of each parent of {quoted(name)}, and no other: {listing(variable.parents)}"
            )
        cell = 0
        for member in self.family(variable):
            if states[member.name] not in member.states:
                raise InputError(f"the states of {quoted(member.name)} are {listing(member.states)}.")
            cell = cell * len(member.states) + member.states.index(states[member.name])
        return float(self.table(name).flat[cell])

    def query(self, target: str | Sequence[str] | None = None, given: Given = None, joint: bool = False) -> Any:
        """The posterior of one variable, by state; or of several, by variable; without a target, of all not given.

        With `joint`, it is one posterior, by tuples of states. `bnspark.query` can also sample.
        """
        given = given or {}
        if isinstance(target, str):
            return self.asker.posteriors((target,), given)[0][target]
        names = [name for name in self.names if name not in given] if target is None else list(target)
        return self.asker.joint(names, given)[0] if joint else self.asker.posteriors(names, given)[0]

    def evidence_probability(self, given: Given) -> float:
        return exp(self.asker.log_probability(given or {}))

    def most_probable(self, given: Given = None) -> dict[str, str]:
        """The states of all other variables that are most probable together."""
        return self.asker.most_probable(given or {})[0]

    def markov_blanket(self, name: str) -> list[str]:
        return independence.markov_blanket(self, name)

    def are_independent(self, these: Names, those: Names, given: Names = ()) -> bool:
        """Whether the graph d-separates two variables, or two sets of them."""
        return independence.are_independent(self, *([n] if isinstance(n, str) else n for n in (these, those, given)))

    @property
    def asker(self) -> "Asker":
        return _queries().asker_of(self)  # type: ignore[no-any-return]

    def save(self, path: uris.Location) -> None:
        """Write the model, in one step, in the format that the extension gives."""
        uris.write_bytes(path, formats.encode(self, uris.shown(path)))
        if self.settings.get("indicators") and not uris.shown(path).lower().endswith((".json", ".json.gz")):
            log.warning("In this format an indicator is an ordinary variable, and no range is kept. JSON keeps both.")

    def __str__(self) -> str:
        return text.tables(self, self.names)

    def __repr__(self) -> str:
        return f"<Model of {listing(self.names)}>"

    def _repr_html_(self) -> str:
        from bnspark.reporting.page.render import excerpt

        return excerpt(self)


@dataclass(frozen=True, repr=False)
class Result:
    model: Model
    run: dict[str, Any]  # what run.json holds

    @property
    def status(self) -> str:
        return str(self.run["status"])

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @property
    def iterations(self) -> int:
        return int(self.run["iterations"])

    @property
    def log_likelihood(self) -> float | None:
        """None where some cases were sampled."""
        return self.run["log_likelihood"]  # type: ignore[no-any-return]

    @property
    def trace(self) -> list[float | None]:
        return list(self.run["trace"])

    def __repr__(self) -> str:
        return summary(self.model, self.run)

    def _repr_html_(self) -> str | None:
        return None if self.status == "dry_run" or self.run.get("unchanged") else self.model._repr_html_()
