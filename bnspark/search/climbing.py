"""Hill climbing on the score of the observed values: screen the single changes, and refit the promising ones.

Values drawn from a graph repeat its dependences and lack all others, so a search on them keeps arcs that it should drop
and misses arcs that it should add. Refits on the observed values alone have no such bias.
"""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from math import inf

import numpy as np

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.network import Arc, Network
from bnspark.search.changes import Change, has_cycle, list_additions_and_turns, list_removals
from bnspark.search.counting import FamilyCounter
from bnspark.search.learner import Found, GraphSearch
from bnspark.search.refits import (
    FINE,
    FOR_A_LOSS,
    FOR_A_VERDICT,
    ROUGH,
    Fitted,
    Parents,
    Precision,
    Refitter,
    Trial,
    pool,
)
from bnspark.search.scores import Family, members
from bnspark.search.screening import find_least_loss, judge_addition, judge_turn, screen_additions

log = logging.getLogger(__name__)

_LEAST_GAIN = 0.01
_EXHAUSTIVE_UNTIL = 25  # variables
_MOST_REFITS_A_VARIABLE = 2  # In each step, where there are more variables.
_DRAWN_CELLS = 1_000_000  # The budget for the screen, as draws x cases x variables.
_FEWEST_DRAWS = 4
_MOST_DRAWS = 64
_SCREENING_COUNT = 1e-3  # Virtual counts that leave no case impossible, and the tables at their maximum.
_DRAWING_COUNT = 1.0


class Climber:
    """Close it to free what it keeps on the engine."""

    def __init__(self, search: GraphSearch, cases: float) -> None:
        self._search = search
        self._refitter = Refitter(search, cases)
        self._cases = cases
        self._losses: dict[Parents, dict[Change, float]] = {}  # of the removals from a graph that the climb ended on
        self._incomplete: FamilyCounter | None = None

    def close(self) -> None:
        self._refitter.close()
        if self._incomplete:
            self._incomplete.close()

    def fit(self, graph: Network, completed: FamilyCounter) -> Fitted:
        """Fit a graph roughly to the observed values, from the counts of completed cases."""
        parents = tuple(sum(1 << graph.index[name] for name in child.parents) for child in graph)
        counts = self._count(completed, list(enumerate(parents)))
        (fitted,) = self._refitter.fit([Trial(parents, parents, counts)], ROUGH)
        return fitted

    def refine(self, fitted: Fitted) -> Fitted:
        """Take a rough fit to the maximum."""
        (refined,) = self._refitter.fit([Trial(fitted.parents, fitted.host, fitted.counts)], FINE)
        return refined

    def make_model(self, fitted: Fitted) -> Network:
        """The network to draw missing values from."""
        return self._refitter.make_model(fitted, _DRAWING_COUNT)

    def prune(self, fitted: Fitted) -> Fitted:
        """Remove the weak arcs that the observed values do not pay for."""
        while self._search.method == "order" and fitted.score > -inf:
            changes = self._find_doubtful_arcs(fitted)
            better = self._try(fitted, changes, {}, FOR_A_VERDICT._replace(gain=ROUGH.gain))
            if better is None:
                break
            fitted = better
        return fitted

    def climb(self, fitted: Fitted, tries_every_arc: bool = True) -> Fitted:
        """Change arcs until no single change raises the score. Under BDeu and K2, arcs are only removed."""
        fitted = self.refine(fitted)
        while self._search.method == "order" and fitted.score > -inf:
            better = self._change_promising_arcs(fitted) if self._refitter.price else None
            if better is None and tries_every_arc:
                better = self._remove_any_arc(fitted)
            if better is None:
                break
            fitted = better
            log.info("Changed arcs: score %s.", f"{fitted.score:,.1f}")
        return fitted

    def describe(self, fitted: Fitted, rounds: int) -> Found:
        """With each arc's strength: what the score loses without it, once every table has been fitted again."""
        if fitted.score == -inf:
            raise InputError("the graph is too dense for exact inference on the missing values. Lower --max-parents.")
        if fitted.parents not in self._losses:
            self._try_removals(fitted)
        names = self._search.variables.names
        losses = self._losses[fitted.parents]
        strengths: dict[Arc, float] = {(names[arc.parent], names[arc.child]): loss for arc, loss in losses.items()}
        return Found(
            self._refitter.make_graph(fitted.parents), fitted.score, strengths, self.make_model(fitted), rounds, True
        )

    def _try_removals(self, fitted: Fitted) -> dict[Change, Fitted]:
        changes = list_removals(fitted.parents)
        trials = (self._make_trial(fitted, change.apply(fitted.parents), {}) for change in changes)
        results = dict(zip(changes, self._refitter.fit(trials, FOR_A_LOSS, fitted.score), strict=True))
        self._losses = {fitted.parents: {change: fitted.score - other.score for change, other in results.items()}}
        return results

    def _remove_any_arc(self, fitted: Fitted) -> Fitted | None:
        results = self._try_removals(fitted)
        changes = [change for change in results if not self._search.knowledge.requires(change.parent, change.child)]
        return self._take_best(fitted, changes, [results[change] for change in changes], FOR_A_VERDICT)

    def _find_doubtful_arcs(self, fitted: Fitted) -> list[Change]:
        knowledge = self._search.knowledge
        free = (arc for arc in list_removals(fitted.parents) if not knowledge.requires(arc.parent, arc.child))
        return [arc for arc in free if find_least_loss(fitted, arc) < self._find_saving(fitted, arc)]

    def _find_saving(self, fitted: Fitted, change: Change) -> float:
        """The penalty that the child is spared without the arc."""
        counts, parents = fitted.counts[change.child], fitted.parents[change.child]
        pooled = pool(counts, parents, parents ^ 1 << change.parent)
        return self._refitter.find_penalty(counts) - self._refitter.find_penalty(pooled)

    def _change_promising_arcs(self, fitted: Fitted) -> Fitted | None:
        search = self._search
        draws = int(np.clip(_DRAWN_CELLS / (self._cases * len(fitted.parents)), _FEWEST_DRAWS, _MOST_DRAWS))
        model = self._refitter.make_model(fitted, _SCREENING_COUNT)
        try:
            completed = search.complete_cases(model, 0, draws)
        except InputError:  # The cases have been read before, so only the draws can fail.
            log.warning("The graph is too dense to draw missing values from, so no more arcs are added or turned.")
            return None
        with closing(completed):
            likely, doubtful = self._screen(fitted, model, completed)
            counts = self._count_grown_families(fitted, likely + doubtful, completed)
        likely += self._find_doubtful_arcs(fitted)
        return self._try(fitted, likely, counts, FOR_A_VERDICT) or self._try(fitted, doubtful, counts, FOR_A_VERDICT)

    def _screen(self, fitted: Fitted, model: Network, completed: FamilyCounter) -> tuple[list[Change], list[Change]]:
        """The additions and turns that are likely to raise the score, and the others that could."""
        states = self._refitter.states
        self._incomplete = self._incomplete or self._search.complete_cases(model, 0, draws=0)
        additions = screen_additions(fitted, completed, self._incomplete)
        penalties = [self._refitter.find_penalty(counts) for counts in fitted.counts]
        changes = list(list_additions_and_turns(fitted.parents, states, self._search.knowledge))
        turned = self._count_grown_families(fitted, (change for change in changes if change.kind == "turn"), completed)
        surplus = {}  # of the gain that is to be expected, over the cost
        for change in changes:
            kind, parent, child = change
            if kind == "add":
                cost = penalties[child] * (states[parent] - 1)
                prospect = judge_addition(additions, change)
            else:
                cost = penalties[parent] * (states[child] - 1) - self._find_saving(fitted, change)
                prospect = judge_turn(fitted, additions, change, turned[parent, fitted.parents[parent] | 1 << child])
            if prospect.most > cost + _LEAST_GAIN:
                surplus[change] = prospect.likely - cost
        ranked = sorted(surplus, key=surplus.__getitem__, reverse=True)
        if len(states) > _EXHAUSTIVE_UNTIL:
            ranked = ranked[: _MOST_REFITS_A_VARIABLE * len(states)]
        likely = [change for change in ranked if surplus[change] > -self._refitter.price]
        return likely, ranked[len(likely) :]

    def _count_grown_families(
        self, fitted: Fitted, changes: Iterable[Change], completed: FamilyCounter
    ) -> dict[Family, Floats]:
        arcs = ((parent, child) if kind == "add" else (child, parent) for kind, parent, child in changes)
        families = [(child, fitted.parents[child] | 1 << parent) for parent, child in arcs]
        return dict(zip(families, self._count(completed, families), strict=True))

    def _count(self, completed: FamilyCounter, families: Sequence[Family]) -> list[Floats]:
        if not families:
            return []
        by_state = completed.count([[*members(parents), child] for child, parents in families])
        own = (counts[:, : completed.states[0]].sum(axis=1) for counts in by_state)  # Any one variable holds all cases.
        return [counts.reshape(self._refitter.find_axes(*family)) for counts, family in zip(own, families, strict=True)]

    def _try(
        self, fitted: Fitted, changes: Sequence[Change], grown: Mapping[Family, Floats], precision: Precision
    ) -> Fitted | None:
        trials = (self._make_trial(fitted, change.apply(fitted.parents), grown) for change in changes)
        return self._take_best(fitted, changes, self._refitter.fit(trials, precision, fitted.score), precision)

    def _make_trial(self, fitted: Fitted, parents: Parents, grown: Mapping[Family, Floats]) -> Trial:
        """Start from the fitted counts. `grown` has those of the families that have a new parent."""
        counts = list(fitted.counts)
        for child, (old, new) in enumerate(zip(fitted.parents, parents, strict=True)):
            if new != old:
                counts[child] = grown[child, new] if new & ~old else pool(counts[child], old, new)
        is_hosted = not any(own & ~hosted for own, hosted in zip(parents, fitted.host, strict=True))
        return Trial(parents, fitted.host if is_hosted else parents, counts)

    def _take_best(
        self, fitted: Fitted, changes: Sequence[Change], results: Sequence[Fitted], precision: Precision
    ) -> Fitted | None:
        """The best change, together with those that gain in other families if that is better still."""
        pairs = zip(changes, results, strict=True)
        gaining = [(change, result) for change, result in pairs if result.score > fitted.score + _LEAST_GAIN]
        if not gaining:
            return None
        gaining.sort(key=lambda pair: -round(pair[1].score, 2))  # Equivalent graphs tie, whatever the rounding.
        parents = fitted.parents
        changed = 0
        grown: dict[Family, Floats] = {}
        for change, result in gaining:
            is_rival = changed & (1 << change.child | 1 << change.parent)
            if not is_rival and not has_cycle(change.apply(parents)):
                parents = change.apply(parents)
                changed |= change.children
                grown |= {(child, parents[child]): result.counts[child] for child in members(change.children)}
        best = gaining[0][1]
        if parents == best.parents:
            return best
        (joint,) = self._refitter.fit([self._make_trial(fitted, parents, grown)], precision, best.score)
        return joint if joint.score > best.score else best
