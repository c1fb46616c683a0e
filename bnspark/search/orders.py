"""Search over orders of the variables, in which each takes its best parents among those before it.

One move takes a variable to its best place, which can turn many arcs round at once; hill climbing on arcs cannot. Moves
to places that are as good are made too, never staying put. A *kick* disorders a few variables that arcs connect, and is
kept if the climb from there ends no lower.
"""

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from itertools import accumulate

import numpy as np

from bnspark.search.parents import Choice, Chooser, slack
from bnspark.search.scores import members

_MOST_KICKED = 12


def search(
    chooser: Chooser, start: Sequence[int], kicks: int, random: np.random.Generator, reach: int | None = None
) -> "Order":
    """With a `reach`, a move passes no more than so many of the variable's parents or children."""
    if chooser.is_exact:
        return Order(chooser, _best_of_all(chooser), reach)
    best = Order(chooser, start, reach)
    best.climb(range(chooser.size), random)
    for _ in range(kicks):
        order = Order(chooser, _kicked(best, random), reach, best)
        order.climb(_ends(enumerate(order.choices), best.choices), random)
        best = order if order.score >= best.score - slack(best.score) else best
    before = -np.inf
    while (score := best.score) > before + slack(score):
        before = score
        best.climb(range(chooser.size), random)
    return best


def _best_of_all(chooser: Chooser) -> list[int]:
    """The best order of a set of variables ends in one of them, after the best order of the rest."""
    required, best = chooser.knowledge.required, {0: (0.0, list[int]())}
    steps = [(last, bits ^ 1 << last) for bits in range(1, 1 << chooser.size) for last in reversed(members(bits))]
    for (last, rest), choice in zip(steps, chooser.choose(steps), strict=True):
        if rest in best and not required[last] & ~rest:
            score, whole = best[rest][0] + choice.score, rest | 1 << last
            if whole not in best or score > best[whole][0] + slack(score):
                best[whole] = score, [*best[rest][1], last]
    return best[(1 << chooser.size) - 1][1]


def _kicked(order: "Order", random: np.random.Generator) -> list[int]:
    """Some connected variables take each other's places: in reverse, which turns a chain round, or at random."""
    parents, variables = order.parents, np.array(order.variables)
    chosen = near = 0
    for _ in range(random.integers(2, _MOST_KICKED + 1)):
        variable = int(random.choice(members(near & ~chosen) or len(parents)))
        chosen |= 1 << variable
        near |= parents[variable] | sum(1 << child for child, own in enumerate(parents) if own >> variable & 1)
    places = np.flatnonzero(np.isin(variables, members(chosen)))
    variables[places] = variables[places[::-1] if random.random() < 0.5 else random.permutation(places)]
    return variables.tolist()  # type: ignore[no-any-return]


class Order:
    def __init__(self, chooser: Chooser, variables: Sequence[int], reach: int | None, like: "Order | None" = None):
        """It keeps those choices of an order `like` it that still hold."""
        self._chooser, self._reach = chooser, reach
        self.variables = variables = _after_required(variables, chooser.knowledge.required)
        self._before = _prefixes(variables)  # [place]
        earlier = dict(zip(like.variables, like._before, strict=False)) if like else {}
        self.choices: list[Choice] = list(like.choices) if like else [Choice(0.0, 0, -1)] * chooser.size  # [variable]
        pairs = zip(variables, self._before, strict=False)
        stale = [(each, bits) for each, bits in pairs if (bits ^ earlier.get(each, -1)) & self.choices[each].relevant]
        for (variable, _), choice in zip(stale, chooser.choose(stale), strict=True):
            self.choices[variable] = choice
        self.score = sum(choice.score for choice in self.choices)

    @property
    def parents(self) -> list[int]:
        return [choice.parents for choice in self.choices]

    def climb(self, variables: Iterable[int], random: np.random.Generator) -> None:
        """Move each of these, and then any that a gain has touched."""
        waiting = set(variables)
        while waiting:
            for variable in random.permutation(sorted(waiting)).tolist():
                changed = self._move(variable, random)
                gain = sum(choice.score - self.choices[each].score for each, choice in changed.items())
                if gain > slack(self.score):
                    waiting |= _ends(changed.items(), self.choices)
                for each, choice in changed.items():
                    self.choices[each] = choice
                self.score += gain
                waiting.discard(variable)

    def _move(self, variable: int, random: np.random.Generator) -> dict[int, Choice]:
        """Put a variable in its best place, and return the choices that change."""
        now, bit, choices = self.variables.index(variable), 1 << variable, self.choices
        others = self.variables[:now] + self.variables[now + 1 :]
        first, last = self._span(variable, others)
        # The others that would choose again if the variable passed them.
        passed = [at for at, other in enumerate(others[first:last], first) if choices[other].relevant & bit]
        questions = [(others[at], self._before[at + (at >= now)] ^ bit) for at in passed]
        changed = dict(zip(passed, self._chooser.choose(questions), strict=True))
        own = self._chooser.along(variable, self._before[first], others[first:last])
        scores = np.array([choice.score for choice in own])
        for at, choice in changed.items():
            gain = choice.score - choices[others[at]].score
            scores[slice(at + 1 - first) if at < now else slice(at + 1 - first, None)] += gain
        top = scores.max()
        best = [place for place in ((scores >= top - slack(top) / 100).nonzero()[0] + first).tolist() if place != now]
        place = best[int(random.random() * len(best))] if best else now
        low, high, self.variables = min(now, place), max(now, place), [*others[:place], variable, *others[place:]]
        self._before[low : high + 1] = _prefixes(self.variables[low:high], self._before[low])
        return {others[at]: each for at, each in changed.items() if low <= at < high} | {variable: own[place - first]}

    def _span(self, variable: int, others: list[int]) -> tuple[int, int]:
        """The first and last place that a variable may move to."""
        required, first, last = self._chooser.knowledge.required, [0], [len(others)]
        if any(required):
            first += [at + 1 for at, other in enumerate(others) if required[variable] >> other & 1]
            last += [at for at, other in enumerate(others) if required[other] >> variable & 1]
        if self._reach is not None:
            above = [at + 1 for at, other in enumerate(others) if self.choices[variable].parents >> other & 1]
            below = [at for at, other in enumerate(others) if self.choices[other].parents >> variable & 1]
            first, last = first + above[::-1][self._reach :], last + below[self._reach :]
        return max(first), min(last)


def _ends(choices: Iterable[tuple[int, Choice]], earlier: Sequence[Choice]) -> set[int]:
    """The variables at either end of an arc that has come or gone."""
    changed = ((child, choice.parents ^ earlier[child].parents) for child, choice in choices)
    return {variable for child, arcs in changed if arcs for variable in (child, *members(arcs))}


def _prefixes(variables: Sequence[int], start: int = 0) -> list[int]:
    return list(accumulate([1 << variable for variable in variables], initial=start))


def _after_required(order: Sequence[int], required: Sequence[int]) -> list[int]:
    """The order, with a variable put back only as far as its required parents make it."""
    if not any(required):
        return list(order)
    sorter = TopologicalSorter({variable: members(required[variable]) for variable in order})
    rank, found = {variable: place for place, variable in enumerate(order)}, []
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        ready = sorted([*ready, *sorter.get_ready()], key=rank.__getitem__)
        found.append(ready.pop(0))
        sorter.done(found[-1])
    return found
