"""Questions about one case, by names."""

import threading
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from itertools import product
from math import exp, inf, prod
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from bnspark.analysis.estimates import Estimates, estimate
from bnspark.cases.bins import OUTSIDE, bins_of
from bnspark.cases.values import UNKNOWN, Vocabulary
from bnspark.errors import InputError, listing, quoted
from bnspark.inference.answers import Answerer
from bnspark.inference.layout import MISSING, Codes, layout_of, tables_of
from bnspark.inference.pack import FragmentTooLargeError
from bnspark.network import Floats, Network

Given = Mapping[str, Any]
Posteriors = dict[str, dict[str, float]]
Answer = TypeVar("Answer")

MAX_JOINT_STATES = 100_000
_JOINT_CELLS_AT_ONCE = 4_000_000


class ImpossibleError(InputError):
    pass


class _Askers(threading.local):
    def __init__(self) -> None:
        self.by_network: WeakKeyDictionary[Network, Asker] = WeakKeyDictionary()


_askers = _Askers()


def asker_of(network: Network) -> "Asker":
    """One for each thread and network, kept as long as the network is."""
    if (asker := _askers.by_network.get(network)) is None:
        asker = _askers.by_network[network] = Asker(Network(network.variables, settings=network.settings))
    return asker


class Asker:
    def __init__(self, network: Network) -> None:
        self._network, self._index = network, network.index
        self._layout, self._tables = layout_of(network), tables_of(network)
        self._answerer = Answerer(self._layout, self._tables, cases=1)
        self._code_of = [{state: code for code, state in enumerate(each.states)} for each in network]
        self._nothing = np.full((len(network), 1), MISSING, dtype=np.int16)

    def with_tables(self, tables: Floats) -> "Asker":
        other = copy(self)
        other._tables, other._answerer = tables, Answerer(self._layout, tables, cases=1)
        return other

    def posteriors(self, targets: Sequence[str], given: Given, is_whole: bool = False) -> tuple[Posteriors, float]:
        """Each target's posterior and, with `is_whole`, the log probability of the evidence."""
        codes, places = self._codes(given), self._places(targets)
        try:
            scores, marginals = self._answerer.posteriors(codes, places, is_whole)
        except FragmentTooLargeError as error:
            if len(targets) < 2:
                raise error.explained(self._network.names, "Use --method gibbs.") from None
            # Each target alone needs less of the network.
            each = {name: self.posteriors([name], given)[0][name] for name in targets}
            return each, self.log_probability(given) if is_whole else 0.0
        if (score := scores.item()) == -inf:
            raise _impossible(given)
        found, posteriors = iter(marginals[0].tolist()), {}
        for name, place in zip(targets, places, strict=True):
            posteriors[name] = dict(zip(self._code_of[place], found, strict=False))
            if (code := codes.item(place)) != MISSING:
                posteriors[name][self._network.variables[place].states[code]] = 1.0
        return posteriors, score

    def joint(self, targets: Sequence[str], given: Given) -> tuple[dict[tuple[str, ...], float], float]:
        """The posterior of each combination of the targets' states, and the log probability of the evidence."""
        codes, places = self._codes(given), self._places(targets)
        combinations = np.indices(self._joint_shape(places)).reshape(len(places), -1)
        logs = []
        for part in np.array_split(combinations, 1 + combinations.shape[1] * len(codes) // _JOINT_CELLS_AT_ONCE, 1):
            cases = codes.repeat(part.shape[1], axis=1)
            cases[places] = part
            agrees = ((codes[places] == MISSING) | (codes[places] == part)).all(axis=0)
            logs.append(np.where(agrees, self._exactly(self._answerer.log_likelihoods, cases), -inf))
        if (total := float(np.logaddexp.reduce(np.concatenate(logs)))) == -inf:
            raise _impossible(given)
        return self._by_combination(places, np.exp(np.concatenate(logs) - total)), total

    def log_probability(self, given: Given) -> float:
        return float(self._exactly(self._answerer.log_likelihoods, self._codes(given))[0])

    def most_probable(self, given: Given) -> tuple[dict[str, str], float]:
        """The most probable states of all other variables, and their probability given the evidence."""
        scores, completed = self._exactly(self._answerer.completions, codes := self._codes(given))
        if scores[0] == -inf:
            raise _impossible(given)
        pairs = zip(self._network, completed[:, 0], codes[:, 0], strict=True)
        states = {variable.name: variable.states[code] for variable, code, known in pairs if known == MISSING}
        return states, exp(scores[0] - self.log_probability(given))

    def sampled(
        self, groups: Sequence[Sequence[str]], given: Given, precision: float, seed: int
    ) -> tuple[list[dict[tuple[str, ...], float]], list[dict[tuple[str, ...], float]], Estimates]:
        """By Gibbs sampling: for each group of targets, its joint posterior and the standard errors."""
        codes, places = self._codes(given), [self._places(group) for group in groups]
        for each in places:
            self._joint_shape(each)
        score, variables, cells = self._answerer.fragments(codes, [place for each in places for place in each])
        if score == -inf:
            raise _impossible(given)
        found = estimate(self._layout, self._tables, codes, variables, cells, places, precision, seed)
        means, errors = ([*map(self._by_combination, places, each)] for each in (found.means, found.errors))
        return means, errors, found

    def _exactly(self, function: Callable[[Codes], Answer], codes: Codes) -> Answer:
        try:
            return function(codes)
        except FragmentTooLargeError as error:
            raise error.explained(self._network.names, "--method gibbs can estimate posteriors.") from None

    def _places(self, names: Sequence[str]) -> list[int]:
        places = [self._index[name] if name in self._index else self._index[self._network[name].name] for name in names]
        if len(set(places)) < len(places):
            raise InputError(f"a target is named twice among {listing(names)}.")
        return places

    def _joint_shape(self, places: Sequence[int]) -> list[int]:
        if not places:
            raise InputError("a joint posterior needs a target.")
        shape: list[int] = self._layout.states[places].tolist()
        if prod(shape) > MAX_JOINT_STATES:
            raise InputError(f"the targets have over {MAX_JOINT_STATES:,} combinations of states. Ask for fewer.")
        return shape

    def _by_combination(self, places: Sequence[int], values: Any) -> dict[tuple[str, ...], float]:
        return dict(zip(product(*(self._code_of[place] for place in places)), values.tolist(), strict=True))

    def _codes(self, given: Given) -> Codes:
        codes = self._nothing.copy()
        for name, value in given.items():
            place = self._index.get(name)
            code = None if place is None or type(value) is not str else self._code_of[place].get(value)
            codes[place, 0] = read_value(self._network, name, value) if code is None else code
        return codes


def read_value(network: Network, name: str, value: Any) -> int:
    """The code of a value, as a cell of the cases would be read."""
    variable = network[name]
    vocabulary = Vocabulary.of(variable, network.settings)
    value = value.as_py() if isinstance(value, pa.Scalar) else value
    text = "" if value is None or type(value).__name__ in ("NAType", "NaTType") else str(value)
    if variable.bounds and (code := bins_of(vocabulary.numbers(pa.array([text])), variable.bounds)[0]) != OUTSIDE:
        return int(code)
    if (code := vocabulary.code(text)) == UNKNOWN:
        raise InputError(f"{quoted(text)} is not a state of {quoted(name)}, which has {listing(variable.states)}.")
    return int(code)


def _impossible(given: Given) -> InputError:
    evidence = listing(f"{name}={value}" for name, value in given.items())
    return ImpossibleError(f"the evidence is impossible: the model gives {evidence} a probability of zero.")
