"""From training data and a parameter space to a fitted network: choose the way to run EM, and finish its result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress, islice

import numpy as np

from bnspark.arrays import Flags
from bnspark.conditionals.base import Cells, Parameters, Statistics
from bnspark.conditionals.space import ParameterSpace
from bnspark.learning.em import EmRun
from bnspark.learning.identifiability import probe_identifiability
from bnspark.learning.monte_carlo import MonteCarloEm, SampledEStep
from bnspark.learning.relabelling import match_names, order_by_prevalence
from bnspark.learning.restarts import MultiStart, find_margin
from bnspark.learning.steps import EStep, ImpossibleStartError, Progress, report_nothing
from bnspark.network import MAX_FRAGMENT_CELLS, Network
from bnspark.records import SamplingRecord, StartsRecord
from bnspark.training.data import TrainingData
from bnspark.training.starts import Init, find_rarely_observed, generate_starts

_SMALL_JOB_CELLS = 2_000_000  # Cases x variables.
_STARTS_A_ROUND = 8
_STARTS_A_ROUND_OF_A_SMALL_JOB = 32


@dataclass(frozen=True)
class EmSpec:
    """How EM is run."""

    max_passes: int
    tolerance: float
    seed: int = 0
    init: Init = "auto"
    restarts: int | None = None  # how many starts in all; None leaves it to the data
    textbook: bool = False
    keeps_labels: bool = False  # one start, from tables that give hidden states their meaning
    most_cells: int = MAX_FRAGMENT_CELLS  # of one exact elimination
    sweeps: int | None = None  # of the sampler, to start with


@dataclass(frozen=True)
class EmOutcome:
    """The expected counts that EM ended with, and how it got there. The defaults are those of complete data."""

    counts: Statistics
    trace: Sequence[float | None] = (None,)  # the objective after each pass
    converged: bool = True
    starts: StartsRecord = field(default_factory=lambda: StartsRecord(tried=1, agreed=1))
    unidentified: list[str] | None = None  # None: not examined
    sampling: SamplingRecord | None = None
    drawn_weight: float = 0  # of the cases whose missing parents of a wide variable were sampled


@dataclass(frozen=True)
class Fit:
    network: Network  # with tables, counts and priors
    log_likelihood: float | None  # unknown where fragments were sampled, and so is the objective
    outcome: EmOutcome
    uninformed_rows: dict[str, list[int]]
    space: ParameterSpace  # with the prior that EM held
    prior_rounds: int = 0  # the passes that it took to learn that

    @property
    def learned_priors(self) -> list[str]:
        is_empirical = self.space.prior.is_empirical[self.space.rows.table_starts]
        return list(compress(self.network.names, is_empirical))

    @property
    def converged(self) -> bool:
        return self.outcome.converged


def fit_parameters(
    data: TrainingData,
    space: ParameterSpace,
    em: EmSpec,
    numbered: Sequence[str] = (),
    e_step: EStep | None = None,
    progress: Progress = report_nothing,
    counted: Cells | None = None,
) -> Fit:
    """`numbered` are the hidden variables whose states have no names. `e_step` is the data's, with checkpoints.

    `counted` are tables from the counts, if some are at hand that are better than those of the observed counts.
    It raises `ImpossibleStartError` where some case has probability zero.
    """
    e_step = e_step or partial(data.e_step, space)
    init = "network" if em.keeps_labels else em.init
    starts = generate_starts(init, data, space, em.seed, counted, is_as_given=em.textbook)
    if data.sampling:
        sampled_e_step = SampledEStep(e_step, data.sampling.sweeps, em.max_passes)
        sampled = MonteCarloEm(sampled_e_step, space, em.tolerance, em.seed, progress).run(next(starts))
        outcome = EmOutcome(sampled.counts, [None] * sampled.passes, sampled.converged, sampling=sampled.record)
    elif data.fragments.count:
        exact = MultiStart(e_step, space, em.tolerance, em.max_passes, data.sets_at_once, not em.textbook, progress)
        outcome = _run_exact_em(exact, starts, data, space, em, numbered)
    else:  # The counts do not depend on the parameters, so one M-step reaches the optimum.
        outcome = EmOutcome(data.observed)
    return _finish(outcome, data, space, em, numbered)


def _run_exact_em(
    exact: MultiStart,
    starts: Iterator[Parameters],
    data: TrainingData,
    space: ParameterSpace,
    em: EmSpec,
    numbered: Sequence[str],
) -> EmOutcome:
    is_rare = find_rarely_observed(data, space.prior)
    is_start_given = em.keeps_labels or em.textbook or em.init == "network"
    is_automatic = em.restarts is None and not is_start_given and bool(is_rare.any())
    is_small = data.summary.cases * len(space.network) <= _SMALL_JOB_CELLS
    round_size = _STARTS_A_ROUND_OF_A_SMALL_JOB if is_small else _STARTS_A_ROUND
    if is_automatic:
        runs = exact.run_until_agreed(starts, round_size)
    else:
        runs = exact.run(islice(starts, 1 if em.keeps_labels else em.restarts or 1))
    if not is_start_given:
        runs = _run_with_names_matched(exact, runs, data, space, numbered) + runs
    tied = exact.find_best(runs)
    winner = tied[0]
    objectives = [float(run.trace[-1]) for run in runs]
    record: StartsRecord = {"tried": len(runs), "agreed": len(tied), "objectives": objectives}
    outcome = EmOutcome(winner.best.statistics, exact.trace, winner.converged, record)
    if not (is_automatic and winner.converged):
        return outcome
    is_unidentified, passes = probe_identifiability(exact, space, winner.best, is_rare, round_size // 2, em.seed)
    names = None if is_unidentified is None else [space.network.names[at] for at in np.flatnonzero(is_unidentified)]
    return replace(outcome, trace=exact.trace + exact.trace[-1:] * passes, unidentified=names)


def _run_with_names_matched(
    exact: MultiStart, runs: list[EmRun], data: TrainingData, space: ParameterSpace, numbered: Sequence[str]
) -> list[EmRun]:
    """One more run, where hidden states that have names would suit them better in another order."""
    never_observed = (space.network.names[place] for place in np.flatnonzero(data.summary.is_never_observed))
    named = [name for name in never_observed if name not in numbered]
    start = match_names(space, exact.find_best(runs)[0].best, named)
    return [] if start is None else exact.run([start], runs)


def _finish(outcome: EmOutcome, data: TrainingData, space: ParameterSpace, em: EmSpec, numbered: Sequence[str]) -> Fit:
    """The last M-step, so that the model is the estimate from its own counts; and the pass that scores it."""
    prior = space.prior
    counts = outcome.counts[order_by_prevalence(space, outcome.counts, numbered)]
    estimate = parameters = space.estimate(counts)
    is_kept = _find_uninformed(space, counts) & prior.has_given  # A row that no case informs keeps the network's.
    if is_kept.any() and not em.textbook:
        parameters = space.with_plain_cells(estimate, np.where(is_kept, prior.given, space.to_cells(estimate)))
    log_likelihood = None
    if not data.sampling:
        log_likelihood = float(data.expect(space.to_cells(parameters)[None], "Scoring the model")[0].log_likelihood)
        if log_likelihood == -np.inf:
            raise ImpossibleStartError(parameters)
        # A kept row is no estimate, and the prior's opinion of it is no part of what EM raised.
        outcome = with_last_objective(outcome, log_likelihood + space.log_prior(estimate), em.tolerance)
    return make_fit(space, parameters, counts, log_likelihood, outcome)


def make_fit(
    space: ParameterSpace, parameters: Parameters, counts: Statistics, log_likelihood: float | None, outcome: EmOutcome
) -> Fit:
    by_variable = zip(space.network.names, space.rows.split(_find_uninformed(space, counts)), strict=True)
    uninformed_rows = {name: np.flatnonzero(own[:, 0]).tolist() for name, own in by_variable if own.any()}
    return Fit(space.write(parameters, counts), log_likelihood, outcome, uninformed_rows, space)


def _find_uninformed(space: ParameterSpace, counts: Statistics) -> Flags:
    is_uninformed: Flags = space.prior.is_learned & space.is_plain & (space.rows.totals(counts) == 0)
    return is_uninformed


def with_last_objective(outcome: EmOutcome, last: float, tolerance: float) -> EmOutcome:
    """A pass scores the parameters from before its M-step. So the trace loses the start's, and gains the model's."""
    trace = [float(objective or 0) for objective in outcome.trace[1:]]
    if outcome.starts["tried"] > 1:  # A start that tied with the one chosen may have ended just above it.
        tied_until = last + find_margin(last, tolerance)
        trace = [last if last < objective <= tied_until else objective for objective in trace]
    return replace(outcome, trace=[*trace, last])
