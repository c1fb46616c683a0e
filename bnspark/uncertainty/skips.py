"""Skip patterns: a variable that is missing wherever another has some state, as a question asked only of smokers.

They are found from a fit's counts, so only between variables that share a family.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # Its modules load on first use.

from bnspark.arrays import Flags, Floats
from bnspark.metadata import Settings
from bnspark.network import Network, Variable
from bnspark.records import FittedSkip, SkipPattern

_FEWEST_CASES = 20  # Of a state that is common.
_STRAY_SHARE = 0.02  # Of the values that the rate beside the other states would give.
MOST_STRAYS = 10  # More values than this tell something, however many cases lack one.
_CHANCE = 1e-9  # Small enough for millions of pairs of a variable and a state.
_SLACK = 0.05  # As a share of all cases.


def find_skipped_states(cases: Floats, seen: Floats) -> Flags:
    """Both have a number for each state of one variable: its cases, and those in which the other has a value.

    If values were missing at random, the number seen beside a state would be binomial.
    """
    others = (cases.sum() - cases).clip(1e-300)
    seen_elsewhere = seen.sum() - seen
    expected = cases * (seen_elsewhere / others).clip(max=1)
    is_skipped: Flags = (cases >= _FEWEST_CASES) & (seen_elsewhere >= 1) & (seen <= _STRAY_SHARE * expected)
    if is_skipped.any():
        is_skipped &= scipy.special.betainc(seen_elsewhere.clip(1), seen + 1, others / (others + cases)) < _CHANCE
    return is_skipped


def describe_skip(name: str, decider: Variable, is_skipped: Flags, cases: Floats, seen: Floats) -> SkipPattern:
    return {
        "variable": name,
        "where": decider.name,
        "states": [decider.states[state] for state in np.flatnonzero(is_skipped)],
        "cases": round(float(cases[is_skipped].sum()), 6),
        "seen": round(float(seen[is_skipped].sum()), 6),
    }


def recall_skips(network: Network) -> list[FittedSkip]:
    """Those of a model's record. Without one, its counts still show the rows that no case has reached."""
    if "skip_patterns" in network.run:
        return list(network.run["skip_patterns"])
    if any(variable.counts is None for variable in network):
        return []
    counts = {variable.name: variable.counts for variable in network if variable.counts is not None}
    totals = {name: float(own.sum()) for name, own in counts.items()}
    return list(Tallies(network, counts, totals, max(totals.values()), Settings.of(network).unread).find_unreached())


def select_cells(network: Network, skip: FittedSkip) -> Flags:
    """Of the skipped variable's table, in which the decider is a parent."""
    variable = network[skip["variable"]]
    cells = np.zeros(network.axes(variable), dtype=bool)
    by_state = np.moveaxis(cells, variable.parents.index(skip["where"]), 0)
    by_state[np.isin(network[skip["where"]].states, skip["states"])] = True
    return cells.reshape(network.shape(variable))


def without_guesses(network: Network, variable: Variable, skips: Sequence[FittedSkip]) -> Floats:
    """A model's counts of one family, less what was only inferred beside its skip patterns."""
    if variable.counts is None:
        return np.zeros(network.shape(variable))
    members = [*variable.parents, variable.name]
    counts = variable.counts.reshape(network.axes(variable)).copy()
    for skip in skips:
        if skip["variable"] in members and skip["where"] in members:
            by_state = np.moveaxis(counts, members.index(skip["where"]), 0)
            is_skipped = np.isin(network[skip["where"]].states, skip["states"])
            by_state[is_skipped] *= min(1, skip["seen"] / max(by_state[is_skipped].sum(), 1e-300))
    return counts.reshape(variable.counts.shape)


@dataclass(frozen=True)
class Tallies:
    """What a fit has counted, all in the units of its counts."""

    network: Network  # with expected counts
    whole: Mapping[str, Floats]  # by variable: the counts of the cases in which its whole family was observed
    seen: Mapping[str, float]  # by variable: the cases with a value
    total: float
    unread: Collection[str]  # the variables that are never observed, and the indicators

    def find_skips(self) -> list[FittedSkip]:
        skips = {(skip["variable"], skip["where"]): skip for skip in self.find_unreached()}
        for variable in sorted(self.network, key=lambda own: len(own.parents)):  # Small families leave less doubt.
            for decider, seen in self._whole_by_state[variable.name].items():
                members = [name for name in (*variable.parents, variable.name) if name != decider]
                if decider in self.unread or any((name, decider) in skips for name in members):
                    continue
                cases = self._cases[decider]
                is_skipped = find_skipped_states(cases, seen)
                for name in self._blame(members, decider, is_skipped) if is_skipped.any() else ():
                    pattern = describe_skip(name, self.network[decider], is_skipped, cases, seen)
                    skips[name, decider] = self._judge(pattern, is_skipped)
        return sorted(skips.values(), key=lambda skip: (self.network.index[skip["variable"]], -skip["cases"]))

    def find_unreached(self) -> Iterator[FittedSkip]:
        """A case adds nothing to a family's counts if it has no value for the child or for any descendant."""
        for variable in self.network:
            if variable.name in self.unread:
                continue
            counts = self._sum_by_state(variable, variable.counts)
            for parent in (name for name in variable.parents if name not in self.unread):
                is_skipped = find_skipped_states(self._cases[parent], counts[parent])
                if is_skipped.any():
                    seen = self._whole_by_state[variable.name][parent]
                    pattern = describe_skip(variable.name, self.network[parent], is_skipped, self._cases[parent], seen)
                    yield self._judge(pattern, is_skipped)

    def _blame(self, members: Sequence[str], decider: str, is_skipped: Flags) -> list[str]:
        """The family is never whole beside these states. The members that lack about as many values are the cause."""
        skipped = self._cases[decider][is_skipped].sum()
        spare = {
            name: self.total - self.seen[name] - skipped
            for name in members
            if name not in self.unread and not self._is_seen_beside(name, decider, is_skipped)
        }
        enough = {name: cases for name, cases in spare.items() if cases >= -_SLACK * skipped}
        return [name for name, cases in enough.items() if cases <= min(enough.values()) + _SLACK * self.total]

    def _is_seen_beside(self, name: str, decider: str, is_skipped: Flags) -> bool:
        most = _STRAY_SHARE * self._cases[decider][is_skipped].sum()
        shared = (own for own in self._whole_by_state.values() if name in own and decider in own)
        return any(own[decider][is_skipped].sum() > most for own in shared)

    def _judge(self, pattern: SkipPattern, is_skipped: Flags) -> FittedSkip:
        """Only a descendant that is seen can tell the skipped values, and not if it depends on the decider too."""
        variable, decider = self.network[pattern["variable"]], pattern["where"]
        children = [own for own in self.network if variable.name in own.parents]
        if pattern["seen"] > MOST_STRAYS:
            return {**pattern, "untold": None}
        if decider in variable.parents and not (children and self._is_reached(variable, decider, is_skipped)):
            return {**pattern, "untold": "rows"}
        others = [own for own in children if decider not in (own.name, *own.parents)]
        asked = self.total - (1 - _STRAY_SHARE) * pattern["cases"]
        is_told = len(others) == len(children) or any(np.sum(own.counts) > asked for own in others)  # type: ignore[arg-type]
        return {**pattern, "untold": None if is_told else "values"}

    def _is_reached(self, variable: Variable, parent: str, is_skipped: Flags) -> bool:
        """Whether these rows have more counts than the cases that lack the parent would spill into them."""
        counts = self._sum_by_state(variable, variable.counts)[parent]
        share = self._cases[parent][is_skipped].sum() / self._cases[parent].sum()
        spilt = counts.sum() * (1 - self.seen[parent] / self.total) * min(1, 2 * share)
        return bool(counts[is_skipped].sum() > spilt + MOST_STRAYS)

    @cached_property
    def _whole_by_state(self) -> dict[str, dict[str, Floats]]:
        return {own.name: self._sum_by_state(own, self.whole[own.name]) for own in self.network}

    @cached_property
    def _cases(self) -> dict[str, Floats]:
        """For each state, the fewest cases in which it can have been observed."""
        cases = {}
        for variable in self.network:
            counts = self._sum_by_state(variable, variable.counts)[variable.name]
            cases[variable.name] = counts - max(0, counts.sum() - self.seen[variable.name])
        for family in self._whole_by_state.values():
            for name, whole in family.items():
                cases[name] = np.maximum(cases[name], whole)
        return cases

    def _sum_by_state(self, variable: Variable, counts: Floats | None) -> dict[str, Floats]:
        """For each member of the family."""
        axes = self.network.axes(variable)
        cells = np.zeros(axes) if counts is None else counts.reshape(axes)
        members = enumerate((*variable.parents, variable.name))
        return {name: np.moveaxis(cells, axis, 0).reshape(axes[axis], -1).sum(axis=1) for axis, name in members}
