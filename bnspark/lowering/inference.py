"""Inference for each case of a network, and cases drawn from it, whether or not it has wide variables."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bnspark.arrays import Codes, Floats, Ints
from bnspark.errors import InputError
from bnspark.inference.per_case import CaseInference
from bnspark.inference.sampling import cumulative_rows, draw
from bnspark.lowering.lower import Lowered, lower, lower_tables
from bnspark.lowering.wide import Completer, Completions, lower_terms
from bnspark.network import Network

NO_DRAWS = "--draws does not take a variable with too many parents for a table: nothing holds the doubt about its form."

_COMPLETIONS = 1 << 11  # Of each case among many: so many are listed, or else drawn.
_COMPLETIONS_OF_ONE_CASE = 1 << 16


def make_inference(lowered: Lowered, cells: Floats, terms: Sequence[Floats], cases: int) -> "Inference":
    """`terms` are those of the wide variables, and `cases` is the usual size of a call."""
    return WideInference(lowered, cells, terms, cases) if lowered.wide else CaseInference(lowered.layout, cells, cases)


def make_drawer(network: Network) -> Callable[[int, float, np.random.Generator], Codes]:
    """A function that draws so many cases, and blanks each cell with a given chance."""
    lowered = lower(network)
    cumulative = cumulative_rows(lowered.layout, lower_tables(network))
    pairs = zip(lowered.wide, lower_terms(network), strict=True)
    wide = {family.child: partial(family.make_rows, terms) for family, terms in pairs}
    return partial(draw, lowered.layout, cumulative, without_table=wide)


class WideInference:
    """As `CaseInference`."""

    def __init__(self, lowered: Lowered, cells: Floats, terms: Sequence[Floats], cases: int) -> None:
        most = _COMPLETIONS_OF_ONE_CASE if cases == 1 else _COMPLETIONS
        self._completer = Completer(lowered.wide, lowered.layout.states, most, draws=most)
        self._kernel = CaseInference(lowered.layout, cells, most)
        self._terms = terms
        self.effective_draws = np.inf  # the fewest of any case whose posterior was drawn in the last call

    def log_likelihoods(self, codes: Codes) -> Floats:
        scores = np.empty(codes.shape[1])
        for completions in self._completer.complete(codes, self._kernel):
            scores[completions.cases], _ = self._weigh(completions, self._kernel.log_likelihoods(completions.codes))
        return scores

    def posteriors(self, codes: Codes, targets: Sequence[int], is_whole: bool) -> tuple[Floats, Floats]:
        sizes = self._completer.states[list(targets)]
        scores = np.empty(codes.shape[1])
        marginals = np.empty((codes.shape[1], sizes.sum()))
        self.effective_draws = np.inf
        for completions in self._completer.complete(codes, self._kernel, targets):
            logs, given = self._kernel.posteriors(completions.codes, targets, is_whole=True)
            for target, first in zip(targets, np.cumsum(sizes) - sizes, strict=True):
                states = completions.codes[target]
                was_filled = (states >= 0) & (codes[target, completions.cases] < 0)[completions.case_of]
                given[was_filled, first + states[was_filled]] = 1
            scores[completions.cases], shares = self._weigh(completions, logs)
            weighted = np.where(shares[:, None] > 0, given * shares[:, None], 0)
            marginals[completions.cases] = np.add.reduceat(weighted, completions.firsts)
            squares = np.add.reduceat(shares**2, completions.firsts)[completions.is_drawn]
            self.effective_draws = min(
                self.effective_draws, 1 / squares.max(initial=1e-300) if len(squares) else np.inf
            )
        return scores, marginals

    def completions(self, codes: Codes) -> tuple[Floats, Codes]:
        scores = np.empty(codes.shape[1])
        best = codes.copy()
        for completions in self._completer.complete(codes, self._kernel, range(len(codes))):
            if completions.is_drawn.any():
                raise InputError(
                    "a case lacks too many parents of a variable with a form for its most probable completion to be "
                    "found. Ask for posteriors with --target."
                )
            logs, completed = self._kernel.completions(completions.codes)
            logs = completions.add_factors(logs, self._completer.families, self._terms)
            chosen = _find_highest(logs, completions)
            scores[completions.cases] = logs[chosen]
            best[:, completions.cases] = completed[:, chosen]
        return scores, best

    def draws_under(self, codes: Codes, sets: Floats, random: np.random.Generator) -> tuple[Floats, list[Codes]]:
        raise InputError(NO_DRAWS)

    def fragments(self, codes: Codes, targets: Sequence[int]) -> tuple[float, Ints, Ints]:
        raise InputError("--method gibbs does not take a variable with too many parents for a table. Leave it out.")

    def _weigh(self, completions: Completions, logs: Floats) -> tuple[Floats, Floats]:
        return completions.normalise(completions.add_factors(logs, self._completer.families, self._terms))


Inference = CaseInference | WideInference


def _find_highest(logs: Floats, completions: Completions) -> Ints:
    """For each case, the first of its completions with the highest log."""
    return np.lexsort((-logs, completions.case_of))[completions.firsts]
