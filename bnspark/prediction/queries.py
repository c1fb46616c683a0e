"""Questions about one case, by names."""

import threading
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import cached_property, lru_cache, partial
from itertools import compress, product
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
from bnspark.lowering.inference import WideInference, make_inference
from bnspark.lowering.lower import lower, lower_tables
from bnspark.lowering.wide import lower_terms
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.prediction.gibbs_estimates import Estimates, estimate
from bnspark.prediction.query_ranges import RangeFinder
from bnspark.prediction.untold import find_untold
from bnspark.records import FittedSkip
from bnspark.wording import listing, quoted

Given = Mapping[str, Any]
Posteriors = dict[str, dict[str, float]]
Output = TypeVar("Output")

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
    """The network's engine. Each thread has its own, which lives as long as the network does."""
    if (engine := _engines.by_network.get(network)) is None:
        twin = Network(network.variables, settings=network.settings, run=network.run)
        engine = _engines.by_network[network] = QueryEngine(twin)
    return engine


class QueryEngine:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._index = network.index
        self._tables = lower_tables(network)
        lowered = lower(network)
        self._layout = lowered.layout
        self._make_inference = partial(make_inference, lowered, terms=lower_terms(network), cases=1)
        self._inference = self._make_inference(self._tables)
        self._code_of = [{state: code for code, state in enumerate(variable.states)} for variable in network]
        self._read_text = lru_cache(_REMEMBERED_VALUES)(partial(read_text, network))
        self._all_missing = np.full((len(network), 1), MISSING, dtype=np.int16)

    @property
    def effective_draws(self) -> float:
        """What the last posteriors are worth, if they were sampled for a wide variable. Otherwise infinity."""
        return self._inference.effective_draws if isinstance(self._inference, WideInference) else inf

    def with_tables(self, tables: Floats) -> "QueryEngine":
        other = copy(self)
        other._tables = tables
        other._inference = self._make_inference(tables)
        return other

    def posteriors(self, targets: Sequence[str], given: Given, is_whole: bool = False) -> tuple[Posteriors, float]:
        """Each target's posterior and, with `is_whole`, the log probability of the evidence."""
        codes = self._encode(given)
        places = self._find_places(targets)
        try:
            scores, marginals = self._inference.posteriors(codes, places, is_whole)
        except FragmentTooLargeError as error:
            if len(targets) < 2:
                raise error.explained(self._network.names, "Use --method gibbs.") from None
            # Each target alone needs less of the network.
            separate = {name: self.posteriors([name], given)[0][name] for name in targets}
            return separate, self.log_probability(given) if is_whole else 0.0
        score = scores.item()
        if score == -inf:
            raise _explain_impossible(given)
        probabilities = iter(marginals[0].tolist())
        posteriors = {}
        for name, place in zip(targets, places, strict=True):
            # The targets' marginals lie end to end, and each target takes as many as it has states.
            posteriors[name] = dict(zip(self._code_of[place], probabilities, strict=False))
            code = codes.item(place)
            if code != MISSING:
                posteriors[name][self._network.variables[place].states[code]] = 1.0
        return posteriors, score

    def joint(self, targets: Sequence[str], given: Given) -> tuple[dict[tuple[str, ...], float], float]:
        """The posterior of each combination of the targets' states, and the log probability of the evidence."""
        codes = self._encode(given)
        places = self._find_places(targets)
        combinations = np.indices(self._check_joint_shape(places)).reshape(len(places), -1)
        part_count = 1 + combinations.shape[1] * len(codes) // _JOINT_CELLS_AT_ONCE
        logs = []
        for part in np.array_split(combinations, part_count, axis=1):
            cases = codes.repeat(part.shape[1], axis=1)
            cases[places] = part
            agrees = ((codes[places] == MISSING) | (codes[places] == part)).all(axis=0)
            logs.append(np.where(agrees, self._run_exactly(self._inference.log_likelihoods, cases), -inf))
        log_joint = np.concatenate(logs)
        total = float(np.logaddexp.reduce(log_joint))
        if total == -inf:
            raise _explain_impossible(given)
        return self._name_combinations(places, np.exp(log_joint - total)), total

    def log_probability(self, given: Given) -> float:
        return float(self._run_exactly(self._inference.log_likelihoods, self._encode(given))[0])

    def most_probable(self, given: Given) -> tuple[dict[str, str], float]:
        """The most probable states of all other variables, and their probability given the evidence."""
        codes = self._encode(given)
        scores, completed = self._run_exactly(self._inference.completions, codes)
        if scores[0] == -inf:
            raise _explain_impossible(given)
        pairs = zip(self._network, completed[:, 0], codes[:, 0], strict=True)
        states = {variable.name: variable.states[code] for variable, code, known in pairs if known == MISSING}
        return states, exp(scores[0] - self.log_probability(given))

    def sampled(
        self, groups: Sequence[Sequence[str]], given: Given, precision: float, seed: int
    ) -> tuple[list[dict[tuple[str, ...], float]], list[dict[tuple[str, ...], float]], Estimates]:
        """By Gibbs sampling: for each group of targets, its joint posterior and the standard errors."""
        codes = self._encode(given)
        places = [self._find_places(group) for group in groups]
        for members in places:
            self._check_joint_shape(members)
        score, variables, cells = self._inference.fragments(codes, [place for members in places for place in members])
        if score == -inf:
            raise _explain_impossible(given)
        estimates = estimate(self._layout, self._tables, codes, variables, cells, places, precision, seed)
        means = list(map(self._name_combinations, places, estimates.means))
        errors = list(map(self._name_combinations, places, estimates.errors))
        return means, errors, estimates

    def find_untold_targets(self, targets: Sequence[str], given: Given) -> tuple[list[str], list[FittedSkip]]:
        """The targets whose posteriors rest on rows that the cases cannot tell, and the skip patterns behind those."""
        if self._ranges is None or not targets:
            return [], []
        codes = self._encode(given)
        places = self._find_places(targets)
        if not self._ranges.find_skips(codes, places):
            return [], []
        rests = self._ranges.probe.check_posteriors(codes, places)[:, 0]
        return list(compress(targets, rests)), self._ranges.find_skips(codes, list(compress(places, rests)))

    def find_range(self, target: str, given: Given) -> dict[str, list[float]]:
        """The least and the greatest probability of each state, for one of those targets."""
        assert self._ranges is not None
        ends = self._ranges.find_range(self._encode(given), self._index[target])
        return dict(zip(self._network[target].states, ends.tolist(), strict=True))

    @cached_property
    def _ranges(self) -> RangeFinder | None:
        untold = find_untold(self._network)
        return RangeFinder(untold) if untold else None

    def _run_exactly(self, function: Callable[[Codes], Output], codes: Codes) -> Output:
        try:
            return function(codes)
        except FragmentTooLargeError as error:
            raise error.explained(self._network.names, "--method gibbs can estimate posteriors.") from None

    def _find_places(self, names: Sequence[str]) -> list[int]:
        places = [self._index[name] if name in self._index else self._index[self._network[name].name] for name in names]
        if len(set(places)) < len(places):
            raise InputError(f"a target is named twice among {listing(names)}.")
        return places

    def _check_joint_shape(self, places: Sequence[int]) -> list[int]:
        if not places:
            raise InputError("a joint posterior needs a target.")
        shape: list[int] = self._layout.states[places].tolist()
        if prod(shape) > MAX_JOINT_STATES:
            raise InputError(f"the targets have over {MAX_JOINT_STATES:,} combinations of states. Ask for fewer.")
        return shape

    def _name_combinations(self, places: Sequence[int], values: Any) -> dict[tuple[str, ...], float]:
        return dict(zip(product(*(self._code_of[place] for place in places)), values.tolist(), strict=True))

    def _encode(self, given: Given) -> Codes:
        codes = self._all_missing.copy()
        for name, value in given.items():
            place = self._index.get(name)
            if place is not None and type(value) is str and value in self._code_of[place]:
                codes[place, 0] = self._code_of[place][value]
            else:
                codes[place, 0] = self._read_text(name, write_text(value))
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
    """The text of a value from Python, pandas or Arrow. That of a null is empty."""
    plain = value.as_py() if isinstance(value, pa.Scalar) else value
    return "" if plain is None or type(plain).__name__ in ("NAType", "NaTType") else str(plain)


def _explain_impossible(given: Given) -> InputError:
    evidence = listing(f"{name}={value}" for name, value in given.items())
    return ImpossibleError(f"the evidence is impossible: the model gives {evidence} a probability of zero.")
