"""A discrete Bayesian network as plain, checked data."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from math import prod
from operator import contains
from typing import Any

import numpy as np

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.forms import TERM_NAMES, Form, make_logistic_table, make_noisy_max_table
from bnspark.wording import listing, quoted, suggestion

Arc = tuple[str, str]  # the parent, and the child

MAX_STATES = 30_000  # State codes are 16-bit.
MAX_TABLE_CELLS = 10_000_000
MAX_NETWORK_CELLS = 20_000_000  # The driver holds, broadcasts and writes all tables at once.
WIDE_CELLS = 1 << 17  # A variable with a form has no table if that would be larger.
MAX_FRAGMENT_CELLS = 20_000_000  # All cliques of one exact elimination, which needs about 60 bytes for each.
ROW_SUM_TOLERANCE = 0.0101  # Admits probabilities rounded to two places, such as 0.33, 0.33, 0.33.
CELL_TOLERANCE = 1e-6  # How far below zero 32-bit arithmetic can leave one minus the rest of a row.

_ARRAYS = ("table", "counts", "prior", "zeros", "lower", "upper", "centre", "deviations", "alternatives")
_TERM_ARRAYS = ("intercept", "coefficients", "leak", "effects", "terms_lower", "terms_upper")
ABSENT_NAMES = {"no", "false", "absent", "none", "negative", "neg", "off", "normal", "0"}


@dataclass(frozen=True, eq=False)
class Variable:
    """A variable and its table.

    `table`, `counts` and `prior` have one row for each combination of parent states, the last parent changing
    fastest, and one column for each state. `states` is empty while they are still to come from the data.
    With `bounds`, state i is the interval [bounds[i], bounds[i + 1]); the outer two may be infinite.
    `zeros` has the shape of the table, and is 1 where a probability is to stay zero.
    `position` is the node's centre in a drawing whose y axis points down.

    `lower` and `upper` bound each probability's 95% interval. `deviations` are draws of how far the logs of the
    probabilities may be from those of `centre`, and `alternatives` are tables that fit the cases as well. Both have a
    whole table in each row, and the same row of every variable belongs together.

    With a `form`, the table follows from a few parameters; see `forms.py`. A logistic variable has an `intercept` and
    `coefficients`, and a noisy-max one a `leak` and `effects`. The first has one row, and the second a row for each
    state of each parent. `terms_lower` and `terms_upper` bound the intervals of both, one under the other. `absent`
    names the state of each parent that has no effect, and then the variable's own lowest state: its first or its last.

    The arrays of a network's variables are read-only, because answers are prepared from them once.
    """

    name: str
    states: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    table: Floats | None = None
    counts: Floats | None = None
    prior: Floats | None = None
    label: str | None = None
    position: tuple[float, float] | None = None
    bounds: tuple[float, ...] | None = None
    lower: Floats | None = None
    upper: Floats | None = None
    centre: Floats | None = None
    deviations: Floats | None = None
    alternatives: Floats | None = None
    zeros: Floats | None = None
    form: Form | None = None
    intercept: Floats | None = None
    coefficients: Floats | None = None
    leak: Floats | None = None
    effects: Floats | None = None
    absent: tuple[str, ...] | None = None
    terms_lower: Floats | None = None
    terms_upper: Floats | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays that are copied or unpickled come back writable."""
        vars(self).update(state)
        _freeze(state[kind] for kind in _ARRAYS + _TERM_ARRAYS if isinstance(state.get(kind), np.ndarray))

    def with_table(self, table: Floats | None, counts: Floats | None = None) -> "Variable":
        """Without the parameters of the table before, and what was known of its uncertainty."""
        arrays: dict[str, Any] = dict.fromkeys(_ARRAYS + _TERM_ARRAYS) | {"table": table, "counts": counts}
        del arrays["prior"], arrays["zeros"]
        return replace(self, **arrays)

    @property
    def terms(self) -> Floats | None:
        """The parameters of its form, if it has them, as [term, state]."""
        if self.form is None:
            return None
        first, others = (getattr(self, name) for name in TERM_NAMES[self.form])
        return None if first is None else np.vstack([first] if others is None else [first, others])

    def with_terms(self, terms: Floats) -> "Variable":
        assert self.form is not None
        first, others = TERM_NAMES[self.form]
        arrays: dict[str, Any] = {first: terms[:1], others: terms[1:] if self.parents else None}
        return replace(self, **arrays)

    def with_form(self, form: Form | None) -> "Variable":
        """It keeps its table, as a start."""
        if form == self.form:
            return self
        dropped: dict[str, Any] = dict.fromkeys([*_TERM_ARRAYS, "absent"])
        return replace(self, form=form, **dropped)

    @property
    def is_absent_last(self) -> bool:
        """Whether a noisy-max's states run from the highest down, as "yes", "no" do."""
        if self.absent:
            return self.absent[-1] != self.states[0]
        return self.states[-1].casefold() in ABSENT_NAMES and self.states[0].casefold() not in ABSENT_NAMES


@dataclass(frozen=True, eq=False)
class Network:
    """Variables in their owner's order. Construction checks them and renormalises rounded table rows.

    A fitted network also carries the `settings` that later commands apply, the record of its `run`, and its
    `intake`, which `update` needs.
    """

    variables: tuple[Variable, ...]
    name: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    run: Mapping[str, Any] = field(default_factory=dict)
    intake: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.variables:
            raise InputError("the network has no variables.")
        _refuse_repeats(self.names, "the network has the variable")
        for variable in self.variables:
            self._check_names(variable)
            _check_bounds(variable)
        self.parents_first()
        self._check_size()
        object.__setattr__(self, "variables", tuple(self._with_checked_arrays(each) for each in self.variables))
        for kind in ("deviations", "alternatives"):
            if len({len(sets) for each in self.variables if (sets := getattr(each, kind)) is not None}) > 1:
                raise InputError(f"the variables have different numbers of {kind}. Fit the network again.")

    def __iter__(self) -> Iterator[Variable]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    def __getitem__(self, name: Hashable) -> Variable:
        """A name may be given as the label of its column, such as a number."""
        name = str(name)
        if name not in self.index:
            raise InputError(f"the network has no variable {quoted(name)}.{suggestion(name, self.names)}")
        return self.variables[self.index[name]]

    @property
    def is_fitted(self) -> bool:
        """Whether it is the model of a run, and not a network that was written by hand or by another tool."""
        return bool(self.run)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)

    @cached_property
    def index(self) -> dict[str, int]:
        """Each variable's place in `variables`, by name."""
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def wide(self) -> tuple[str, ...]:
        """The variables that have a form, and too many parents for a table. They have only their parameters."""
        formed = (variable for variable in self.variables if variable.form and len(variable.states) > 1)
        return tuple(own.name for own in formed if prod(self.count_parent_states(own)) * len(own.states) > WIDE_CELLS)

    def family(self, variable: Variable) -> tuple[Variable, ...]:
        """The parents, then the variable: the axes of its table, slowest first. A wide variable stands alone."""
        if variable.form and variable.name in self.wide:
            return (variable,)
        return (*(self[parent] for parent in variable.parents), variable)

    def count_parent_states(self, variable: Variable) -> list[int]:
        return [len(self[parent].states) for parent in variable.parents]

    def shape(self, variable: Variable) -> tuple[int, int]:
        """The rows and columns of a variable's table."""
        *parent_sizes, states = self.axes(variable)
        return prod(parent_sizes), states

    def axes(self, variable: Variable) -> list[int]:
        """The shape of a variable's table with an axis for each member of its family."""
        return [len(member.states) for member in self.family(variable)]

    def row_states(self, variable: Variable, row: int) -> dict[str, str]:
        """The parent states that a table row stands for."""
        states = {}
        for parent in reversed(variable.parents):
            row, code = divmod(row, len(self[parent].states))
            states[parent] = self[parent].states[code]
        return dict(reversed(states.items()))

    def parents_first(self) -> list[str]:
        """The names in an order that puts each variable after its parents."""
        try:
            return list(TopologicalSorter({each.name: each.parents for each in self.variables}).static_order())
        except CycleError as error:
            cycle = " -> ".join(error.args[1][:20])
            raise InputError(f"the network has a cycle: {cycle}. Remove one of these arcs.") from None

    def with_variables(self, changed: Iterable[Variable]) -> "Network":
        """The same network, with these variables in place of those of their names."""
        by_name = {variable.name: variable for variable in changed}
        return replace(self, variables=tuple(by_name.get(each.name, each) for each in self)) if by_name else self

    def with_plain_tables(self) -> "Network":
        """In which every cell may be learned by itself: without forms, and without zeros that stay."""
        special = (variable for variable in self if variable.form or variable.zeros is not None)
        return self.with_variables(replace(self.without_form(variable), zeros=None) for variable in special)

    def without_form(self, variable: Variable) -> Variable:
        """With the table that its form gives. That of a wide variable may be refused as too large."""
        terms = variable.terms
        table = self._make_table(variable, terms) if variable.table is None and terms is not None else variable.table
        return replace(variable.with_form(None), table=table)

    def _make_table(self, variable: Variable, terms: Floats) -> Floats:
        parent_sizes = self.count_parent_states(variable)
        if prod(parent_sizes) * len(variable.states) > MAX_TABLE_CELLS:
            raise InputError(
                f"{quoted(variable.name)} has too many parents for a table, which this needs. Keep its form: JSON and "
                "TOML hold any, and .xdsl a noisy-max whose last state is the absent one."
            )
        if variable.form == "logistic":
            return make_logistic_table(terms, parent_sizes)
        return make_noisy_max_table(terms, parent_sizes, variable.is_absent_last)

    def _check_names(self, variable: Variable) -> None:
        name = quoted(variable.name)
        if not variable.name:
            raise InputError("a variable has an empty name.")
        _refuse_repeats(variable.states, f"variable {name} has the state")
        _refuse_repeats(variable.parents, f"variable {name} has the parent")
        if len(variable.states) > MAX_STATES:
            raise InputError(f"variable {name} has {len(variable.states):,} states; the limit is {MAX_STATES:,}.")
        for parent in variable.parents:
            if parent not in self.index:
                raise InputError(
                    f"variable {name} has the unknown parent {quoted(parent)}.{suggestion(parent, self.names)}"
                )

    def _check_size(self) -> None:
        total = sum(table_cells(each.name, self.axes(each)) for each in self)
        if total > MAX_NETWORK_CELLS:
            largest = max(self, key=lambda each: prod(self.shape(each)))
            raise InputError(
                f"the network's tables have {total:,} cells in all; the limit is {MAX_NETWORK_CELLS:,}. "
                f"Give the largest, such as {quoted(largest.name)}, fewer parents or states."
            )

    def _with_checked_form(self, variable: Variable) -> Variable:
        """With the table that the parameters of its form give."""
        name = quoted(variable.name)
        if variable.absent is not None:
            family = [*map(self.__getitem__, variable.parents), variable]
            fits = len(variable.absent) == len(family) and all(
                map(contains, (own.states for own in family), variable.absent)
            )
            if not (fits and variable.absent[-1] in (variable.states[0], variable.states[-1])):
                raise InputError(
                    f'"absent" of {name} must name a state of each parent, and then its own first or last.'
                )
        if variable.name in self.wide:
            dropped: dict[str, Any] = dict.fromkeys(_ARRAYS)
            variable = replace(variable, **dropped)
        given = {kind: values for kind in _TERM_ARRAYS if (values := getattr(variable, kind)) is not None}
        if not given:
            return variable
        parent_sizes = self.count_parent_states(variable)
        states = len(variable.states)
        heights = dict(zip(TERM_NAMES[variable.form], (1, sum(parent_sizes)), strict=True)) if variable.form else {}
        needed = [kind for kind, height in heights.items() if height]
        if not needed or given.keys() - {"terms_lower", "terms_upper"} != set(needed):
            raise InputError(
                f'{name} has {listing(given)}. The form "logistic" takes intercept and coefficients, '
                'and "noisy-max" leak and effects.'
            )
        arrays: dict[str, Any] = {kind: np.array(values, dtype=np.float64, ndmin=2) for kind, values in given.items()}
        for kind, array in arrays.items():
            height = heights.get(kind, 1 + sum(parent_sizes))
            if array.shape != (height, states) or not np.isfinite(array).all():
                raise InputError(f"the {kind} of {name} must be {height} x {states} finite numbers.")
        _freeze(arrays.values())
        terms = np.vstack([arrays[kind] for kind in needed])
        are_chances = terms.min() >= -CELL_TOLERANCE and np.abs(terms.sum(axis=1) - 1).max() <= ROW_SUM_TOLERANCE
        if variable.form == "noisy-max" and not are_chances:
            raise InputError(f"the leak and each of the effects of {name} must be probabilities that sum to 1.")
        if variable.name in self.wide:
            return replace(variable, **arrays)
        table = self._make_table(variable, terms)
        if variable.table is None:
            return replace(variable, table=table, **arrays)
        if np.shape(variable.table) != table.shape or np.abs(variable.table - table).max() > ROW_SUM_TOLERANCE:
            raise InputError(f"the table of {name} is not the one that its {listing(needed)} give. Remove one of them.")
        return replace(variable, **arrays)

    def _with_checked_arrays(self, variable: Variable) -> Variable:
        variable = self._with_checked_form(variable)
        given = {kind: values for kind in _ARRAYS if (values := getattr(variable, kind)) is not None}
        arrays: dict[str, Any] = {kind: self._checked_array(variable, kind, values) for kind, values in given.items()}
        if "table" in arrays:
            arrays["table"] = self._normalised(variable, arrays["table"])
        if {"lower", "upper"} & set(arrays) and not {"lower", "upper", "table", "counts", "prior"} <= set(arrays):
            raise InputError(f"the intervals of {quoted(variable.name)} need lower, upper, table, counts and prior.")
        if "zeros" in arrays and not (np.isin(arrays["zeros"], (0, 1)).all() and (arrays["zeros"] == 0).any(1).all()):
            raise InputError(f"the zeros of {quoted(variable.name)} must be 0 or 1, and leave each row a state.")
        _freeze(arrays.values())
        return replace(variable, **arrays) if arrays else variable

    def _checked_array(self, variable: Variable, kind: str, values: Floats) -> Floats:
        subject = f"the {kind} of {quoted(variable.name)}"
        if unlisted := [quoted(member.name) for member in self.family(variable) if not member.states]:
            raise InputError(f"{subject} cannot be matched to states. List the states of {listing(unlisted)}.")
        rows, columns = self.shape(variable)
        array = np.array(values, dtype=np.float64, ndmin=2, order="C")
        if kind in ("deviations", "alternatives") and array.size and not array.size % (rows * columns):
            array = array.reshape(-1, rows * columns)
        elif array.shape != (rows, columns):
            raise InputError(
                f"{subject} has shape {' x '.join(map(str, array.shape))}, but needs {rows} x {columns}: "
                "a row for each combination of parent states and a column for each state."
            )
        if kind == "table":
            array[(array < 0) & (array >= -CELL_TOLERANCE)] = 0
        if not (np.isfinite(array) & ((array >= 0) | (kind == "deviations"))).all():
            raise InputError(f"{subject} holds a number that is negative or not finite.")
        return array

    def _normalised(self, variable: Variable, table: Floats) -> Floats:
        with np.errstate(over="ignore"):
            sums = table.sum(axis=1, keepdims=True)
        error = np.abs(sums - 1)
        if error.max() > ROW_SUM_TOLERANCE:
            row = int(error.argmax())
            given = listing(f"{parent}={state}" for parent, state in self.row_states(variable, row).items())
            raise InputError(
                f"the table of {quoted(variable.name)} sums to {sums[row, 0]:.6g}, not 1"
                + (f", in the row for {given}." if given else ".")
            )
        # Rows that are right to rounding keep their bits, so that saving and loading changes nothing.
        return np.where(error > 1e-12, table / sums, table)


def table_cells(name: str, state_counts: Iterable[int]) -> int:
    """Count the cells of a family's table, refusing one past the limit. Call it before making the table.

    A variable whose states are not known yet counts as having one.
    """
    cells = prod(max(count, 1) for count in state_counts)
    if cells > MAX_TABLE_CELLS:
        size = f"{cells:,}" if cells < 10**30 else "more than 1e30"
        raise InputError(
            f"the table of {quoted(name)} would have {size} cells; the limit is {MAX_TABLE_CELLS:,}. "
            "Give it fewer parents or states, or a --form."
        )
    return cells


def _freeze(arrays: Iterable[Floats]) -> None:
    for array in arrays:
        array.setflags(write=False)


def _check_bounds(variable: Variable) -> None:
    bounds = variable.bounds
    if bounds is None:
        return
    subject = f"the bounds of {quoted(variable.name)}"
    if not variable.states or len(bounds) != len(variable.states) + 1:
        raise InputError(f"{subject} must be one more than its states, which must be listed.")
    # Hugin and Netica allow an interval of no width, for a single value.
    if not all(low <= high for low, high in pairwise(bounds)) or not np.isfinite(bounds[1:-1]).all():
        raise InputError(f"{subject} must rise, and only the first and the last may be infinite.")


def _refuse_repeats(names: Iterable[str], subject: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{subject} {quoted(name)} more than once. Rename or remove the duplicate.")
