"""What users hold: a model, and the result of the run that made it."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from math import exp
from typing import TYPE_CHECKING, Any, Literal, TypeGuard, overload

from bnspark import formats, uris
from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.graph import separation
from bnspark.network import Network, Variable
from bnspark.options.spelling import in_python_spelling
from bnspark.records import RunRecord
from bnspark.reporting import text
from bnspark.reporting.summary import name_skip, summary
from bnspark.results import Posterior
from bnspark.wording import listing, quoted

if TYPE_CHECKING:
    import pandas

    from bnspark.prediction.queries import QueryEngine

log = logging.getLogger(__name__)

Name = str | int  # A number stands for its text, as the label of a column does.
Names = Name | Collection[Name]
Given = Mapping[Any, Any] | None  # Values by name. A row of pandas will do too.

_queries = cache(partial(import_module, "bnspark.prediction.queries"))  # It loads numba.


class Model(Network):
    """A network that can be asked, saved and shown. `model["X"]` is a variable, with its states, table and counts."""

    @classmethod
    def of(cls, network: Network) -> "Model":
        if isinstance(network, cls):
            return network
        return cls(network.variables, network.name, network.settings, network.run, network.intake)

    def table(self, name: Name) -> Floats:
        """A variable's table: a row for each combination of parent states, the last parent changing fastest."""
        table = self[name].table
        if table is None and self[name].terms is not None:
            raise InputError(f"{quoted(str(name))} has too many parents for a table. Use its parameters, or a query.")
        if table is None:
            raise InputError(f"{quoted(str(name))} has no table. Fit the network first.")
        return table

    def frame(self, name: Name) -> "pandas.DataFrame":
        """The same table with labels: a column for each state, and a level of the index for each parent."""
        try:
            import pandas
        except ImportError:
            raise InputError("a labelled table needs pandas. Install it, or use `table`.") from None
        variable = self[name]
        levels = [pandas.Index(self[parent].states, name=parent) for parent in variable.parents]
        rows = pandas.MultiIndex.from_product(levels) if len(levels) > 1 else next(iter(levels), None)
        return pandas.DataFrame(self.table(name), rows, pandas.Index(variable.states, name=variable.name), copy=True)

    def probability(self, name: Name, state: object, given: Given = None) -> float:
        """One entry of a table, by names: `given` holds the state of each parent."""
        variable, parents = self[name], self._by_name(given)
        if set(parents) != set(variable.parents):
            raise InputError(
                f"give the state of each parent of {quoted(variable.name)}, and no other: {listing(variable.parents)}"
            )
        values = parents | {variable.name: state}
        codes = [self._code(member, values[member.name]) for member in self.family(variable)]
        return float(self.table(name).reshape(self.axes(variable))[tuple(codes)])

    @overload
    def query(self, target: Name, given: Given = None, joint: bool = False) -> Posterior: ...  # type: ignore[overload-overlap]

    @overload
    def query(
        self, target: Collection[Name] | None = None, given: Given = None, joint: Literal[False] = False
    ) -> dict[str, Posterior]: ...

    @overload
    def query(
        self, target: Collection[Name] | None = None, given: Given = None, *, joint: Literal[True]
    ) -> dict[tuple[str, ...], float]: ...

    @in_python_spelling
    def query(self, target: Names | None = None, given: Given = None, joint: bool = False) -> Any:
        """The posterior of one variable, by state; or of several, by variable; without a target, of all not given.

        With `joint`, it is one posterior, by tuples of states. `bnspark.query` can also sample.
        """
        evidence = self._by_name(given)
        names = [name for name in self.names if name not in evidence] if target is None else self._names(target)
        is_single = target is not None and not _is_several(target)
        engine = self._engine
        answer: Any = engine.joint(names, evidence) if joint and not is_single else engine.posteriors(names, evidence)
        self._warn_of_untold(names, evidence)
        return answer[0][names[0]] if is_single else answer[0]

    @in_python_spelling
    def evidence_probability(self, given: Given) -> float:
        return exp(self._engine.log_probability(self._by_name(given)))

    @in_python_spelling
    def most_probable(self, given: Given = None) -> dict[str, str]:
        """The states of all other variables that are most probable together."""
        evidence = self._by_name(given)
        states = self._engine.most_probable(evidence)[0]
        self._warn_of_untold(list(states), evidence)
        return states

    def markov_blanket(self, name: Name) -> list[str]:
        return separation.markov_blanket(self, self[name].name)

    def are_independent(self, these: Names, those: Names, given: Names = ()) -> bool:
        """Whether the graph d-separates two variables, or two sets of them."""
        return separation.are_independent(self, self._names(these), self._names(those), self._names(given))

    def _warn_of_untold(self, targets: list[str], evidence: dict[str, Any]) -> None:
        untold, skips = self._engine.find_untold_targets(targets, evidence)
        if untold:
            log.warning(
                "The answer for %s is one guess, as the cases cannot tell %s. bnspark.query gives its range.",
                listing(untold),
                listing(map(name_skip, skips), 4),
            )

    @property
    def _engine(self) -> "QueryEngine":
        return _queries().find_query_engine(self)  # type: ignore[no-any-return]

    def save(self, path: uris.Location) -> None:
        """Write the model, in one step, in the format that the extension gives."""
        uris.write_bytes(path, formats.encode(self, uris.shown(path)))
        if self.settings.get("indicators") and not uris.shown(path).lower().endswith((".json", ".json.gz")):
            log.warning("In this format an indicator is an ordinary variable, and no range is kept. JSON keeps both.")

    def _names(self, names: Names) -> list[str]:
        return [self[str(name)].name for name in names] if _is_several(names) else [self[str(names)].name]

    def _by_name(self, given: Given) -> dict[str, Any]:
        return {} if given is None else {str(name): value for name, value in given.items()}

    def _code(self, variable: Variable, value: object) -> int:
        if isinstance(value, str) and value in variable.states:
            return variable.states.index(value)
        code: int = _queries().read_text(self, variable.name, _queries().write_text(value))
        if code < 0:
            raise InputError(f"the states of {quoted(variable.name)} are {listing(variable.states)}.")
        return code

    def __str__(self) -> str:
        return text.tables(self, self.names)

    def __repr__(self) -> str:
        return f"<Model of {listing(self.names)}>"

    def _repr_html_(self) -> str:
        from bnspark.reporting.page.render import excerpt

        return excerpt(self)


def _is_several(names: Names) -> TypeGuard[Collection[Name]]:
    return not isinstance(names, str) and isinstance(names, Iterable)


@dataclass(frozen=True, repr=False)
class Result:
    """What `fit`, `update` and `structure` return: the `model`, and the record of its `run`, as run.json holds it."""

    model: Model
    run: RunRecord

    @property
    def status(self) -> str:
        return self.run["status"]

    @property
    def converged(self) -> bool:
        return self.status == "converged"

    @property
    def iterations(self) -> int:
        return self.run["iterations"]

    @property
    def log_likelihood(self) -> float | None:
        """None where some cases were sampled."""
        return self.run["log_likelihood"]

    @property
    def trace(self) -> list[float | None]:
        return list(self.run["trace"])

    def __repr__(self) -> str:
        return summary(self.model, self.run)

    def _repr_html_(self) -> str | None:
        return None if self.status == "dry_run" or self.run.get("unchanged") else self.model._repr_html_()
