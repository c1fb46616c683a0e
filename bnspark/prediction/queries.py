"""Questions about one case, by names."""

import threading
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import lru_cache, partial
from itertools import product
from math import exp, inf, prod
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING, Codes, Floats
from bnspark.cases.encoders import Column
from bnspark.cases.values import UNKNOWN, Vocabulary
from bnspark.errors import InputError
from bnspark.inference.pack import FragmentTooLargeError
from bnspark.inference.per_case import CaseInference
from bnspark.lowering.lower import lower, lower_tables
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.prediction.gibbs_estimates import Estimates, estimate
from bnspark.wording import listing, quoted

Given = Mapping[str, Any]
Posteriors = dict[str, dict[str, float]]
Found = TypeVar("Found")

MAX_JOINT_STATES = 100_000
_JOINT_CELLS_AT_ONCE = 4_000_000
_REMEMBERED_VALUES = 4_096


class ImpossibleError(InputError):
    pass


class _Engines(threading.local):
    def __init__(self) -> None:
        self.by_network: WeakKeyDictionary[Network, QueryEngine] = WeakKeyDictionary()


_engines = _Engines()


def find_query_engine(network: Network) -> "QueryEngine":
    """One for each thread and network, kept as long as the network is."""
    if (engine := _engines.by_network.get(network)) is None:
        engine = _engines.by_network[network] = QueryEngine(Network(network.variables, settings=network.settings))
    return engine


class QueryEngine:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._index = network.index
        self._tables = lower_tables(network)
        self._layout = lower(network).layout
        self._inference = CaseInference(self._layout, self._tables, cases=1)
        self._code_of = [{state: code for code, state in enumerate(variable.states)} for variable in network]
        self._read_text = lru_cache(_REMEMBERED_VALUES)(partial(read_text, network))
        self._nothing = np.full((len(network), 1), MISSING, dtype=np.int16)

    def with_tables(self, tables: Floats) -> "QueryEngine":
        other = copy(self)
        other._tables, other._inference = tables, CaseInference(self._layout, tables, cases=1)
        return other

    def posteriors(self, targets: Sequence[str], given: Given, is_whole: bool = False) -> tuple[Posteriors, float]:
        """Each target's posterior and, with `is_whole`, the log probability of the evidence."""
        codes, places = self._codes(given), self._places(targets)
        try:
            scores, marginals = self._inference.posteriors(codes, places, is_whole)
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
            logs.append(np.where(agrees, self._exactly(self._inference.log_likelihoods, cases), -inf))
        if (total := float(np.logaddexp.reduce(np.concatenate(logs)))) == -inf:
            raise _impossible(given)
        return self._by_combination(places, np.exp(np.concatenate(logs) - total)), total

    def log_probability(self, given: Given) -> float:
        return float(self._exactly(self._inference.log_likelihoods, self._codes(given))[0])

    def most_probable(self, given: Given) -> tuple[dict[str, str], float]:
        """The most probable states of all other variables, and their probability given the evidence."""
        scores, completed = self._exactly(self._inference.completions, codes := self._codes(given))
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
        score, variables, cells = self._inference.fragments(codes, [place for each in places for place in each])
        if score == -inf:
            raise _impossible(given)
        found = estimate(self._layout, self._tables, codes, variables, cells, places, precision, seed)
        means, errors = ([*map(self._by_combination, places, each)] for each in (found.means, found.errors))
        return means, errors, found

    def _exactly(self, function: Callable[[Codes], Found], codes: Codes) -> Found:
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
            codes[place, 0] = self._read_text(name, write_text(value)) if code is None else code
        return codes


def read_text(network: Network, name: str, text: str) -> int:
    """The code of a value, by the encoder that a column of the cases would go through."""
    variable = network[name]
    column = Column(network.index[variable.name], name, Vocabulary.of(variable, Settings.of(network)))
    code = column.make_encoder().encode_one(text)
    if code == UNKNOWN:
        raise InputError(f"{quoted(text)} is not a state of {quoted(name)}, which has {listing(variable.states)}.")
    return code


def write_text(value: object) -> str:
    """A value from Python, pandas or Arrow goes by its text, and a null by none."""
    plain = value.as_py() if isinstance(value, pa.Scalar) else value
    return "" if plain is None or type(plain).__name__ in ("NAType", "NaTType") else str(plain)


def _impossible(given: Given) -> InputError:
    evidence = listing(f"{name}={value}" for name, value in given.items())
    return ImpossibleError(f"the evidence is impossible: the model gives {evidence} a probability of zero.")
