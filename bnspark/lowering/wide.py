"""Wide variables: those with a form, and with too many parents for a table.

To the kernel such a variable is a root with a uniform table. Its true factor is applied here, by conditioning. A case
is *completed* in every way that its missing members of wide families allow, and the kernel does the rest of each:

    P(case) = the sum over completions of the kernel's P x the product over wide families of states x P(child | parents)

A case with too many completions gets a sample of them instead, drawn from the kernel's posterior (importance sampling).
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bnspark import interrupts
from bnspark.arrays import Codes, Flags, Floats, Ints
from bnspark.errors import InputError
from bnspark.forms import Form, make_rows
from bnspark.graph.ancestry import find_descendants
from bnspark.inference.per_case import CaseInference
from bnspark.network import Network
from bnspark.wording import quoted

_CELLS_AT_ONCE = 2_000_000  # Completions x variables.


class WideFamily(NamedTuple):
    """Variables are given by their places."""

    child: int
    parents: Ints
    first_terms: Ints  # [parent]
    below: Ints  # the child and its descendants
    form: Form
    is_absent_last: bool

    def find_terms(self, codes: Codes) -> Ints:
        """[case, member]: the terms that apply. They are laid out by member, as the codes are, which spares a copy."""
        terms = np.zeros((1 + len(self.parents), codes.shape[1]), dtype=np.int64)
        np.add(codes[self.parents], self.first_terms[:, None], out=terms[1:])
        return terms.T

    def make_rows(self, terms: Floats, codes: Codes) -> Floats:
        """[case, state]: the child's distribution, in cases that have all its parents."""
        return make_rows(self.form, terms, self.find_terms(codes), self.is_absent_last)


class Completions(NamedTuple):
    """Of some consecutive cases. Those of one case are together."""

    cases: slice
    codes: Codes  # [variable, completion]
    case_of: Ints  # [completion], from 0
    firsts: Ints  # [case]: its first completion
    log_weights: Floats  # [completion]: 0 where they are all listed, and -log(draws x its chance) where drawn
    applies: Flags  # [family, case]: whether the family's factor counts, as it does unless the child is barren
    is_open: Flags  # [case]: whether anything was filled in
    is_drawn: Flags  # [case]

    def add_factors(self, logs: Floats, families: Sequence[WideFamily], terms: Sequence[Floats]) -> Floats:
        """The kernel's log probabilities of the completions, with their weights and the wide factors."""
        total = logs + self.log_weights
        for family, own_terms, applies in zip(families, terms, self.applies[:, self.case_of], strict=True):
            codes = self.codes[:, applies]
            chances = family.make_rows(own_terms, codes)[np.arange(codes.shape[1]), codes[family.child]]
            with np.errstate(divide="ignore"):
                total[applies] += np.log(chances * own_terms.shape[1])
        return total

    def normalise(self, logs: Floats) -> tuple[Floats, Floats]:
        """Each case's log probability, and each completion's posterior, which is 0 in an impossible case."""
        totals = np.logaddexp.reduceat(logs, self.firsts)
        return totals, np.exp(logs - np.where(totals > -np.inf, totals, 0)[self.case_of])


def find_wide_families(network: Network) -> tuple[WideFamily, ...]:
    families = []
    for variable in map(network.__getitem__, network.wide):
        assert variable.form is not None
        parents = np.array([network.index[name] for name in variable.parents])
        first_terms = np.cumsum([1, *network.count_parent_states(variable)])[:-1]
        below = np.array(sorted(network.index[name] for name in find_descendants(network, [variable.name])))
        child = network.index[variable.name]
        families.append(WideFamily(child, parents, first_terms, below, variable.form, variable.is_absent_last))
    return tuple(families)


def lower_terms(network: Network) -> list[Floats]:
    """Of each wide variable."""
    terms = [network[name].terms for name in network.wide]
    for name, own in zip(network.wide, terms, strict=True):
        if own is None:
            raise InputError(f"{quoted(name)} has no parameters. Fit the network first.")
    return [own for own in terms if own is not None]


class Completer(NamedTuple):
    families: Sequence[WideFamily]
    states: Ints  # [variable]
    most: int  # completions of one case that are listed
    draws: int  # that a case with more gets
    seed: int = 0

    def complete(self, codes: Codes, proposal: CaseInference, targets: Sequence[int] = ()) -> Iterator[Completions]:
        """`targets` count as observed, so that a wide variable above one is not barren."""
        is_kept = codes >= 0
        is_kept[list(targets)] = True
        applies = np.array([is_kept[family.below].any(axis=0) for family in self.families])
        is_needed = np.zeros(codes.shape, dtype=bool)
        for family, own in zip(self.families, applies, strict=True):
            is_needed[[*family.parents, family.child]] |= own
        is_needed &= codes < 0
        with np.errstate(over="ignore"):
            sizes = np.where(is_needed, self.states[:, None], 1.0).prod(axis=0)
        is_drawn = sizes > self.most
        counts = np.where(is_drawn, self.draws, sizes).astype(np.int64)
        parts = np.cumsum(counts) * len(codes) // _CELLS_AT_ONCE
        firsts = np.flatnonzero(np.diff(parts, prepend=-1)).tolist()
        for cases in map(slice, firsts, [*firsts[1:], len(counts)]):
            interrupts.check()
            case_of = np.repeat(np.arange(len(counts[cases])), counts[cases])
            starts = np.cumsum(counts[cases]) - counts[cases]
            completed = np.ascontiguousarray(codes[:, cases][:, case_of])
            self._count_through(completed, is_needed[:, cases], counts[cases], starts)
            log_weights = np.zeros(len(case_of))
            if (rows := is_drawn[cases][case_of]).any():
                chosen = cases.start + case_of[rows]
                completed[:, rows], log_weights[rows] = self._draw(codes[:, chosen], is_needed[:, chosen], proposal)
            is_open = is_needed[:, cases].sum(axis=0) > 0
            yield Completions(
                cases, completed, case_of, starts, log_weights, applies[:, cases], is_open, is_drawn[cases]
            )

    def _count_through(self, completed: Codes, is_needed: Flags, counts: Ints, starts: Ints) -> None:
        """The digits of a completion's number within its case are the states of that case's needed variables."""
        numbers = np.arange(completed.shape[1]) - np.repeat(starts, counts)
        for variable in np.flatnonzero(is_needed.any(axis=1)):
            rows = np.flatnonzero(np.repeat(is_needed[variable], counts))
            numbers[rows], completed[variable, rows] = np.divmod(numbers[rows], self.states[variable])

    def _draw(self, repeated: Codes, is_needed: Flags, proposal: CaseInference) -> tuple[Codes, Floats]:
        """The same cases get the same draws in every pass, so that EM climbs one smooth function."""
        repeated = np.ascontiguousarray(repeated)
        random = np.random.default_rng([self.seed, zlib.crc32(repeated.tobytes())])
        drawn = np.ascontiguousarray(np.where(is_needed, proposal.draws(repeated, random).clip(0), repeated))
        of_cases = proposal.log_likelihoods(np.ascontiguousarray(repeated[:, :: self.draws])).repeat(self.draws)
        of_draws = proposal.log_likelihoods(drawn)
        log_weights = np.full(len(of_draws), -np.inf)
        np.subtract(of_cases - np.log(self.draws), of_draws, out=log_weights, where=of_draws > -np.inf)
        return drawn, log_weights
