"""The best parents for a variable among those that come before it, found stepwise from cached scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from bnspark.search.knowledge import Knowledge, cells, most_cells
from bnspark.search.scores import Family, Scored, Scorer

_ALL_SUBSETS_UNTIL = 7  # variables


class Choice(NamedTuple):
    score: float
    parents: int
    relevant: int  # the variables whose coming before or after could change it
    lacking: Sequence[Family] = ()  # what must be scored before it is final


class _Node(NamedTuple):
    score: float
    better: list[int]  # the parents worth adding, as bits, from the best
    surplus: int  # the parent best removed, or 0


class Chooser:
    def __init__(self, scorer: Scorer, knowledge: Knowledge) -> None:
        self._scorer, self.knowledge, self.size = scorer, knowledge, len(scorer.states)
        self._nodes: dict[Family, _Node] = {}
        self._most_cells = most_cells(scorer.states)
        self._sizes: list[int] = scorer.states.tolist()
        self.is_exact = self.size <= _ALL_SUBSETS_UNTIL

    def choose(self, questions: Sequence[Family]) -> list[Choice]:
        """For each child, among the variables given."""
        return self._settled(lambda: [self._choice(*question) for question in questions])

    def along(self, child: int, before: int, passed: Sequence[int]) -> list[Choice]:
        """At first, and after passing each variable in turn. A choice holds until one that is relevant is passed."""

        def choices() -> list[Choice]:
            bits, found = before, [choice := self._choice(child, before)]
            for variable in passed:
                bits |= 1 << variable
                found.append(choice := self._choice(child, bits) if choice.relevant >> variable & 1 else choice)
            return found

        return self._settled(choices)

    def _settled(self, choices: Callable[[], list[Choice]]) -> list[Choice]:
        """All that is lacking at a step is counted together."""
        while True:
            found = choices()
            if not (lacking := sorted({family for each in found if each.lacking for family in each.lacking})):
                return found
            for family, scored in zip(lacking, self._scorer.score(lacking), strict=True):
                self._nodes[family] = self._node(*family, scored)

    def _choice(self, child: int, before: int) -> Choice:
        """Each step raises the score, so it ends."""
        if self.is_exact:
            return self._best_of_all(child, before)
        parents, relevant = self.knowledge.required[child], 0
        while node := self._nodes.get((child, parents)):
            if node.surplus:
                parents ^= node.surplus
                continue
            for bit in node.better:
                if bit & before:
                    parents, relevant = parents | bit, relevant | bit
                    break
                relevant |= bit
            else:
                return Choice(node.score, parents, relevant)
        return Choice(0.0, parents, relevant, [(child, parents)])

    def _best_of_all(self, child: int, before: int) -> Choice:
        required, allowed = self.knowledge.required[child], self.knowledge.allowed[child]
        subsets = {required | (bits & allowed & before) for bits in range(1 << self.size)}
        sets = [each for each in sorted(subsets, key=int.bit_count) if self._fits(child, each)]
        if lacking := [(child, each) for each in sets if (child, each) not in self._nodes]:
            return Choice(0.0, required, allowed, lacking)
        top = max(self._nodes[child, each].score for each in sets)
        return next(Choice(top, each, allowed) for each in sets if self._nodes[child, each].score >= top - slack(top))

    def _fits(self, child: int, parents: int) -> bool:
        is_small = (
            cells(self._sizes, child, parents) <= self._most_cells
            and parents.bit_count() <= self.knowledge.most_parents
        )
        return is_small or parents == self.knowledge.required[child]

    def _node(self, child: int, parents: int, scored: Scored) -> _Node:
        least, required = scored.score + slack(scored.score), self.knowledge.required[child]
        has_room = parents.bit_count() < self.knowledge.most_parents
        most_states = self._most_cells // cells(self._sizes, child, parents) * has_room
        may_add, (places,) = self.knowledge.allowed[child] & ~parents, (scored.added > least).nonzero()
        places = places[(-scored.added[places]).round(6).argsort(kind="stable")].tolist()
        better = [1 << place for place in places if may_add >> place & 1 and self._sizes[place] <= most_states]
        removals = {p: score for p, score in scored.removed.items() if score > least and not required >> p & 1}
        return _Node(scored.score, better, 1 << max(removals, key=removals.__getitem__) if removals else 0)


def slack(score: float) -> float:
    """Differences below this are rounding."""
    return 1e-7 + 1e-11 * abs(score)
