"""Score graphs on the observed values: fit many side by side by EM, each only as far as its purpose needs.

    score = the maximum of the log-likelihood of the observed values - the graph's penalty

BIC's and AIC's penalty is a price for each free parameter. That of BDeu and K2 is the log-likelihood of the expected
counts less their marginal likelihood, which makes the score Cheeseman and Stutz's (1996) approximation.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from math import inf
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Floats, Ints
from bnspark.conditionals.prior import make_prior
from bnspark.conditionals.space import ParameterSpace
from bnspark.learning.convergence import find_gain
from bnspark.learning.em import EmRun
from bnspark.learning.steps import Expectation, Step
from bnspark.lowering.lower import lower
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.search.hosts import HostedCases
from bnspark.search.learner import GraphSearch
from bnspark.search.scores import find_bayesian_penalty, find_price, members

Parents = tuple[int, ...]  # [child]: its parents, as bits

_ML = Settings(estimate="ml")
_CELLS_AT_ONCE = 500_000  # Of the tables of all the fits that share passes.
_BYTES_AT_ONCE = 256 << 20  # Of the fragments of all the hosts of one reading.
_FEWEST_HOSTS = 4  # That share a reading, whatever their size.
_GRAPHS_KEPT = 128
_START_COUNT = 0.02  # EM never leaves a zero.
_MOST_PASSES = 300
_TOLERANCE = 1e-6
_RECENT = 2  # The passes whose gain stands for what is yet to come.


class Precision(NamedTuple):
    """A fit ends when its recent passes have gained less than either of these."""

    gain: float
    share_of_loss: float = 0.0  # of what it lacks to the score that it has to beat


ROUGH = Precision(0.05)  # for a graph that values are drawn from
FINE = Precision(2e-4)
FOR_A_VERDICT = Precision(FINE.gain, 0.1)  # A graph that cannot win is left early.
FOR_A_LOSS = Precision(FINE.gain, 0.002)


class Trial(NamedTuple):
    """A graph to fit."""

    parents: Parents
    host: Parents  # a graph with at least its arcs, under which the cases are split
    counts: Sequence[Floats]  # [child], with an axis for each member: where EM starts


class Fitted(NamedTuple):
    parents: Parents
    host: Parents
    counts: Sequence[Floats]  # expected
    whole: Sequence[Floats]  # the counts of the cases that hold the host's family whole
    score: float


class Refitter:
    """It keeps the fragments of the latest hosts until it is closed."""

    def __init__(self, search: GraphSearch, cases: float) -> None:
        self.search = search
        self.states = [len(variable.states) for variable in search.variables]
        self.price = find_price(search.kind, cases)
        self.make_graph = lru_cache(_GRAPHS_KEPT)(search.make_graph)
        self._hosts: list[Parents] = []
        self._cases: HostedCases | None = None

    def close(self) -> None:
        if self._cases:
            self._cases.close()

    def fit(self, trials: Iterable[Trial], precision: Precision, to_beat: float = -inf) -> list[Fitted]:
        """Fit the graphs, in the same order. One that is too dense for exact inference scores minus infinity."""
        return [fitted for batch in self._batch(trials) for fitted in self._fit_together(batch, precision, to_beat)]

    def find_penalty(self, counts: Floats) -> float:
        """Of one family, from its counts."""
        rows = counts.reshape(-1, counts.shape[-1])
        if self.price:
            return self.price * (rows.size - len(rows))
        return find_bayesian_penalty(rows, self.search.kind, self.search.ess)

    def find_axes(self, child: int, parents: int) -> list[int]:
        return [self.states[member] for member in (*members(parents), child)]

    def make_model(self, fitted: Fitted, virtual_count: float) -> Network:
        graph = self.make_graph(fitted.parents)
        rows = (counts.reshape(-1, counts.shape[-1]) + virtual_count for counts in fitted.counts)
        tables = (own / own.sum(axis=1, keepdims=True) for own in rows)
        return graph.with_variables(replace(child, table=table) for child, table in zip(graph, tables, strict=True))

    def _batch(self, trials: Iterable[Trial]) -> Iterator[list[Trial]]:
        batch: list[Trial] = []
        cells = 0
        for trial in trials:
            hosts = len({trial.host, *(other.host for other in batch)})
            is_large = hosts > _FEWEST_HOSTS and (not self._cases or hosts * self._cases.bytes_a_host > _BYTES_AT_ONCE)
            if is_large or cells > _CELLS_AT_ONCE:
                yield batch
                batch = []
                cells = 0
            batch.append(trial)
            cells += sum(counts.size for counts in trial.counts)
        if batch:
            yield batch

    def _split_under(self, hosts: list[Parents]) -> HostedCases:
        if self._cases is None or not set(hosts) <= set(self._hosts):
            self.close()
            search = self.search
            layouts = [lower(self.make_graph(host), _ML).layout for host in hosts]
            self._cases = HostedCases(search.engine, search.encoding, search.resample, layouts)
            self._hosts = hosts
        return self._cases

    def _fit_together(self, trials: list[Trial], precision: Precision, to_beat: float) -> list[Fitted]:
        cases = self._split_under(list(dict.fromkeys(trial.host for trial in trials)))
        fits = [_Fit(self, trial, self._hosts.index(trial.host)) for trial in trials]
        active = sorted((fit for fit in fits if cases.is_exact[fit.host]), key=lambda fit: fit.host)
        while active:
            expectations = cases.expect([fit.host for fit in active], [fit.propose() for fit in active])
            for fit, expected in zip(active, expectations, strict=True):
                fit.advance(expected)
            active = [fit for fit in active if not fit.is_done(precision, to_beat)]
        return [fit.finish(cases.observed[fit.host]) for fit in fits]


class _Fit:
    """EM for one trial. The E-step works on the cells of the host, and the M-step on those of the graph."""

    def __init__(self, refitter: Refitter, trial: Trial, host: int) -> None:
        graph = refitter.make_graph(trial.parents)
        self.host = host
        self._trial = trial
        self._refitter = refitter
        self._space = ParameterSpace(graph, make_prior(graph, [None] * len(graph), _ML))
        self._cell_of = _map_cells(refitter, trial)
        start = self._space.estimate(np.concatenate([counts.ravel() for counts in trial.counts]) + _START_COUNT)
        self._run = EmRun(start, self._space, _TOLERANCE, accelerates=True)
        self._penalty = sum(map(refitter.find_penalty, trial.counts))

    def propose(self) -> Floats:
        return self._run.proposal[self._cell_of]

    def advance(self, expected: Expectation) -> None:
        tables = self._run.proposal
        counts = np.bincount(self._cell_of, expected.statistics).astype(np.float64)
        self._run.advance(Step(tables, counts, expected.log_likelihood, self._space.m_step(counts, tables)))

    def is_done(self, precision: Precision, to_beat: float) -> bool:
        trace = self._run.trace
        loss = max(0.0, to_beat - (trace[-1] - self._penalty))
        is_settled = find_gain(trace, _RECENT) < max(precision.gain, precision.share_of_loss * loss)
        return is_settled or self._run.has_ended or len(trace) >= _MOST_PASSES

    def finish(self, observed: Floats) -> Fitted:
        trial = self._trial
        whole = self._split(np.bincount(self._cell_of, observed).astype(np.float64))
        if not self._run.trace:
            return Fitted(trial.parents, trial.host, trial.counts, whole, -inf)
        counts = self._split(self._run.best.statistics)
        penalty = self._penalty if self._refitter.price else sum(map(self._refitter.find_penalty, counts))
        return Fitted(trial.parents, trial.host, counts, whole, float(self._run.trace[-1] - penalty))

    def _split(self, cells: Floats) -> list[Floats]:
        pairs = zip(self._space.rows.split(cells), self._trial.counts, strict=True)
        return [table.reshape(like.shape) for table, like in pairs]


def _map_cells(refitter: Refitter, trial: Trial) -> Ints:
    """For each cell of the host, the graph's cell that it repeats."""
    tables = []
    first = 0
    for child, (parents, hosted) in enumerate(zip(trial.parents, trial.host, strict=True)):
        cells: Ints = np.arange(first, first + trial.counts[child].size)
        first += len(cells)
        if parents != hosted:
            cells = cells.reshape(trial.counts[child].shape)
            cells = np.expand_dims(cells, _find_lacking_axes(hosted, parents))
            cells = np.broadcast_to(cells, refitter.find_axes(child, hosted)).ravel()
        tables.append(cells)
    return np.concatenate(tables)


def pool(counts: Floats, parents: int, kept: int) -> Floats:
    """A family's counts, summed over the parents that are not kept."""
    return counts.sum(axis=_find_lacking_axes(parents, kept))  # type: ignore[no-any-return]


def _find_lacking_axes(parents: int, kept: int) -> tuple[int, ...]:
    return tuple(axis for axis, parent in enumerate(members(parents)) if not kept >> parent & 1)
