"""The best parents for a variable among those that come before it, found stepwise from cached scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bnspark.search.knowledge import Knowledge, count_cells, find_cell_limit
from bnspark.search.scores import Family, Scored, Scorer

_ALL_SUBSETS_UNTIL = 7  # variables


class Choice(NamedTuple):
    score: float
    parents: int
    relevant: int  # the variables whose coming before or after could change it
    lacking: Sequence[Family] = ()  # what must be scored before it is final


class _Node(NamedTuple):
    """A scored family, and the steps from it that raise the score."""

    score: float
    better: list[int]  # the parents worth adding, as bits, from the best
    surplus: int  # the parent best removed, or 0


class Chooser:
    def __init__(self, scorer: Scorer, knowledge: Knowledge) -> None:
        self._scorer = scorer
        self.knowledge = knowledge
        self.size = len(scorer.states)
        self._nodes: dict[Family, _Node] = {}
        self._most_cells = find_cell_limit(scorer.states)
        self._sizes: list[int] = scorer.states.tolist()
        self.is_exact = self.size <= _ALL_SUBSETS_UNTIL

    def choose(self, questions: Sequence[Family]) -> list[Choice]:
        """Choose parents for each pair of a child and the set of variables before it."""
        return self._score_until_final(lambda: [self._choose_one(*question) for question in questions])

    def choose_along(self, child: int, before: int, passed: Sequence[int]) -> list[Choice]:
        """The child's choice among `before`, and then after each variable of `passed` has joined that set."""

        def make_choices() -> list[Choice]:
            candidates = before
            choice = self._choose_one(child, candidates)
            choices = [choice]
            for variable in passed:
                candidates |= 1 << variable
                if choice.relevant >> variable & 1:
                    choice = self._choose_one(child, candidates)
                choices.append(choice)
            return choices

        return self._score_until_final(make_choices)

    def _score_until_final(self, make_choices: Callable[[], list[Choice]]) -> list[Choice]:
        """Make the choices again until none lacks a score. The families that they lack are counted together."""
        while True:
            choices = make_choices()
            lacking = sorted({family for choice in choices if choice.lacking for family in choice.lacking})
            if not lacking:
                return choices
            for family, scored in zip(lacking, self._scorer.score(lacking), strict=True):
                self._nodes[family] = self._make_node(*family, scored)

    def _choose_one(self, child: int, before: int) -> Choice:
        """Remove a parent if that gains, or else add the best one. Each step raises the score, so the loop ends."""
        if self.is_exact:
            return self._try_all_subsets(child, before)
        parents = self.knowledge.required[child]
        relevant = 0
        while node := self._nodes.get((child, parents)):
            if node.surplus:
                parents ^= node.surplus
                continue
            for bit in node.better:
                if bit & before:
                    parents = parents | bit
                    relevant = relevant | bit
                    break
                relevant |= bit
            else:
                return Choice(node.score, parents, relevant)
        return Choice(0.0, parents, relevant, [(child, parents)])

    def _try_all_subsets(self, child: int, before: int) -> Choice:
        """Of the sets of parents with the best score, choose the smallest."""
        required = self.knowledge.required[child]
        allowed = self.knowledge.allowed[child]
        subsets = {required | (bits & allowed & before) for bits in range(1 << self.size)}
        families = [(child, parents) for parents in sorted(subsets, key=int.bit_count) if self._fits(child, parents)]
        lacking = [family for family in families if family not in self._nodes]
        if lacking:
            return Choice(0.0, required, allowed, lacking)
        top = max(self._nodes[family].score for family in families)
        _, parents = next(family for family in families if self._nodes[family].score >= top - slack(top))
        return Choice(top, parents, allowed)

    def _fits(self, child: int, parents: int) -> bool:
        is_small = (
            count_cells(self._sizes, child, parents) <= self._most_cells
            and parents.bit_count() <= self.knowledge.most_parents
        )
        return is_small or parents == self.knowledge.required[child]

    def _make_node(self, child: int, parents: int, scored: Scored) -> _Node:
        to_beat = scored.score + slack(scored.score)
        better = []
        if parents.bit_count() < self.knowledge.most_parents:
            most_states = self._most_cells // count_cells(self._sizes, child, parents)
            addable = self.knowledge.allowed[child] & ~parents
            (gaining,) = (scored.added > to_beat).nonzero()
            ranking = (-scored.added[gaining]).round(6).argsort(kind="stable")  # Rounding errors must not break ties.
            ranked = gaining[ranking].tolist()
            better = [1 << other for other in ranked if addable >> other & 1 and self._sizes[other] <= most_states]
        removable = [
            parent
            for parent, score in scored.removed.items()
            if score > to_beat and not self.knowledge.requires(parent, child)
        ]
        surplus = 1 << max(removable, key=scored.removed.__getitem__) if removable else 0
        return _Node(scored.score, better, surplus)


def slack(score: float) -> float:
    """Differences below this are rounding."""
    return 1e-7 + 1e-11 * abs(score)
