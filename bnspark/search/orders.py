"""Search over orders of the variables, after Teyssier and Koller (2005), "Ordering-based search".

A graph's score is a sum over its families. So in a given order each variable can choose its parents on its own:

    score(order) = sum over X of the maximum of score(X | P), over sets P of variables before X

A *move* takes one variable to its best place, which can turn many arcs round at once; hill climbing on arcs cannot. If
another place is as good as its own, the variable goes there, so that the search crosses plateaus. A *kick* disorders a
few variables that arcs connect, and is kept if the climb from there ends no lower.
"""

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from itertools import accumulate

import numpy as np

from bnspark.search.parents import Choice, Chooser, slack
from bnspark.search.scores import members

_MOST_KICKED = 12


def search_orders(
    chooser: Chooser, start: Sequence[int], kicks: int, random: np.random.Generator, reach: int | None = None
) -> "Order":
    """Find a good order. With a `reach`, a move passes at most that many of the variable's parents or children."""
    if chooser.is_exact:
        return Order(chooser, _find_best_order(chooser), reach)
    best = Order(chooser, start, reach)
    best.climb(range(chooser.size), random)
    for _ in range(kicks):
        order = Order(chooser, _kick(best, random), reach, like=best)
        order.climb(_find_touched(enumerate(order.choices), best.choices), random)
        if order.score >= best.score - slack(best.score):
            best = order
    last_score = -np.inf
    while best.score > last_score + slack(best.score):
        last_score = best.score
        best.climb(range(chooser.size), random)
    return best


def _find_best_order(chooser: Chooser) -> list[int]:
    """The exact optimum, by dynamic programming over sets of variables (Silander and Myllymäki, 2006).

    best(S) = the maximum, over X in S, of best(S - X) + the score of X with its best parents in S - X
    """
    required = chooser.knowledge.required
    everything = (1 << chooser.size) - 1
    scores = {0: 0.0}
    orders: dict[int, list[int]] = {0: []}
    steps = [(last, bits ^ (1 << last)) for bits in range(1, everything + 1) for last in reversed(members(bits))]
    for (last, rest), choice in zip(steps, chooser.choose(steps), strict=True):
        if rest not in scores or required[last] & ~rest:
            continue
        whole = rest | 1 << last
        score = scores[rest] + choice.score
        if whole not in scores or score > scores[whole] + slack(score):
            scores[whole] = score
            orders[whole] = [*orders[rest], last]
    return orders[everything]


def _kick(order: "Order", random: np.random.Generator) -> list[int]:
    """Some connected variables take each other's places: in reverse, which turns a chain round, or at random."""
    parents = order.parents
    chosen = 0
    neighbours = 0
    for _ in range(random.integers(2, _MOST_KICKED + 1)):
        candidates = members(neighbours & ~chosen)
        variable = int(random.choice(candidates or len(parents)))  # Without a neighbour, any variable will do.
        children = sum(1 << child for child, bits in enumerate(parents) if bits >> variable & 1)
        chosen |= 1 << variable
        neighbours |= parents[variable] | children
    variables = np.array(order.variables)
    places = np.flatnonzero(np.isin(variables, members(chosen)))
    sources = places[::-1] if random.random() < 0.5 else random.permutation(places)
    variables[places] = variables[sources]
    return variables.tolist()  # type: ignore[no-any-return]


class Order:
    """An order of the variables, with each one's choice of parents."""

    def __init__(self, chooser: Chooser, variables: Sequence[int], reach: int | None, like: "Order | None" = None):
        """The choices of a similar order, `like`, are reused where they still hold."""
        self._chooser = chooser
        self._reach = reach
        self.variables = _put_required_first(variables, chooser.knowledge.required)
        self._before = _list_prefixes(self.variables)  # [place]: the set of variables before it
        self.choices = [Choice(0.0, 0, -1)] * chooser.size  # [variable]
        stale = list(zip(self.variables, self._before, strict=False))
        if like:
            self.choices = list(like.choices)
            was_before = dict(zip(like.variables, like._before, strict=False))
            stale = [
                (child, before)
                for child, before in stale
                if (before ^ was_before[child]) & like.choices[child].relevant
            ]
        for (child, _), choice in zip(stale, chooser.choose(stale), strict=True):
            self.choices[child] = choice
        self.score = sum(choice.score for choice in self.choices)

    @property
    def parents(self) -> list[int]:
        return [choice.parents for choice in self.choices]

    def climb(self, variables: Iterable[int], random: np.random.Generator) -> None:
        """Move each of these variables. When a move gains, also move those whose arcs it has changed."""
        waiting = set(variables)
        while waiting:
            for variable in random.permutation(sorted(waiting)).tolist():
                changed = self._move(variable, random)
                gain = sum(choice.score - self.choices[child].score for child, choice in changed.items())
                if gain > slack(self.score):
                    waiting |= _find_touched(changed.items(), self.choices)
                for child, choice in changed.items():
                    self.choices[child] = choice
                self.score += gain
                waiting.discard(variable)

    def _move(self, variable: int, random: np.random.Generator) -> dict[int, Choice]:
        """Put a variable in its best place, and return the choices that change. Place i is just before `others[i]`."""
        choices = self.choices
        bit = 1 << variable
        now = self.variables.index(variable)
        others = self.variables[:now] + self.variables[now + 1 :]
        first, last = self._find_span(variable, others)

        # Find what the others would choose if the variable passed them, where that could differ.
        affected = [at for at, other in enumerate(others[first:last], first) if choices[other].relevant & bit]
        questions = [(others[at], self._before[at if at < now else at + 1] ^ bit) for at in affected]
        if_passed = dict(zip(affected, self._chooser.choose(questions), strict=True))

        # Score each place by the variable's own family there, plus the gains of those that it passes on the way.
        by_place = self._chooser.choose_along(variable, self._before[first], others[first:last])
        scores = np.array([choice.score for choice in by_place])
        for at, choice in if_passed.items():
            gain = choice.score - choices[others[at]].score
            if at < now:
                scores[: at + 1 - first] += gain
            else:
                scores[at + 1 - first :] += gain

        top = scores.max()
        is_best = scores >= top - slack(top) / 100
        best_places = [place for place in (is_best.nonzero()[0] + first).tolist() if place != now]
        place = best_places[int(random.random() * len(best_places))] if best_places else now

        low, high = min(now, place), max(now, place)
        self.variables = [*others[:place], variable, *others[place:]]
        self._before[low : high + 1] = _list_prefixes(self.variables[low:high], self._before[low])
        changed = {others[at]: choice for at, choice in if_passed.items() if low <= at < high}
        changed[variable] = by_place[place - first]
        return changed

    def _find_span(self, variable: int, others: list[int]) -> tuple[int, int]:
        """The first and last place that a variable may move to."""
        required = self._chooser.knowledge.required
        lower_limits = [0]
        upper_limits = [len(others)]
        if any(required):
            lower_limits += [at + 1 for at, other in enumerate(others) if required[variable] >> other & 1]
            upper_limits += [at for at, other in enumerate(others) if required[other] >> variable & 1]
        if self._reach is not None:
            after_parents = [at + 1 for at, other in enumerate(others) if self.choices[variable].parents >> other & 1]
            before_children = [at for at, other in enumerate(others) if self.choices[other].parents >> variable & 1]
            lower_limits += after_parents[::-1][self._reach :]
            upper_limits += before_children[self._reach :]
        return max(lower_limits), min(upper_limits)


def _find_touched(choices: Iterable[tuple[int, Choice]], earlier: Sequence[Choice]) -> set[int]:
    """The variables at either end of an arc that has come or gone."""
    changed = ((child, choice.parents ^ earlier[child].parents) for child, choice in choices)
    return {variable for child, arcs in changed if arcs for variable in (child, *members(arcs))}


def _list_prefixes(variables: Sequence[int], start: int = 0) -> list[int]:
    """The set `start`, and that set after adding each variable in turn."""
    return list(accumulate([1 << variable for variable in variables], initial=start))


def _put_required_first(order: Sequence[int], required: Sequence[int]) -> list[int]:
    """The same order, except that a variable waits until its required parents have been placed."""
    if not any(required):
        return list(order)
    sorter = TopologicalSorter({variable: members(required[variable]) for variable in order})
    rank = {variable: place for place, variable in enumerate(order)}
    placed = []
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        ready = sorted([*ready, *sorter.get_ready()], key=rank.__getitem__)
        placed.append(ready.pop(0))
        sorter.done(placed[-1])
    return placed
