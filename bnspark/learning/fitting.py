"""From evidence and a prior to fitted tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from bnspark.learning import labels
from bnspark.learning.climb import Climb
from bnspark.learning.evidence import Evidence, Expect
from bnspark.learning.identifiability import open_tables
from bnspark.learning.impossible import impossible_cases
from bnspark.learning.monte_carlo import ImpossibleTablesError, fit_by_sampling
from bnspark.learning.prior import Prior
from bnspark.learning.race import Progress, Race, margin, unreported
from bnspark.learning.starts import Init, rarely_whole, starts
from bnspark.network import Floats, Network


@dataclass(frozen=True)
class Strategy:
    init: Init
    restarts: int | None  # how many starts in all; None leaves it to the evidence
    seed: int
    max_passes: int
    tolerance: float
    textbook: bool
    unnamed: Sequence[str]  # hidden variables whose states are only numbers
    keeps_labels: bool = False  # one start, from tables that give hidden states their meaning


@dataclass(frozen=True)
class Search:
    """How the counts were come by. By default, in one step."""

    counts: Floats
    trace: Sequence[float | None] = (None,)  # after each pass
    converged: bool = True
    starts: dict[str, Any] = field(default_factory=lambda: {"tried": 1, "agreed": 1})
    unidentified: list[str] | None = None  # None: not examined
    sampling: dict[str, Any] | None = None  # for the record, where fragments were sampled


@dataclass(frozen=True)
class Fit:
    network: Network  # with tables, counts and priors
    log_likelihood: float | None  # unknown where fragments were sampled, and so is the objective
    search: Search
    uninformed_rows: dict[str, list[int]]

    @property
    def converged(self) -> bool:
        return self.search.converged


def fit_tables(
    network: Network,
    evidence: Evidence,
    prior: Prior,
    strategy: Strategy,
    expect: Expect,
    progress: Progress = unreported,
) -> Fit:
    """`expect` is the E-step of the evidence, perhaps with checkpoints around it."""
    init = "network" if strategy.keeps_labels else strategy.init
    supply = starts(init, evidence, prior, strategy.seed, as_given=strategy.textbook, is_warm=bool(network.run))
    if evidence.sampling:
        search = _sample(next(supply), evidence, expect, prior, strategy, progress)
    elif evidence.fragments:
        race = Race(evidence, expect, prior, strategy.tolerance, not strategy.textbook, strategy.max_passes, progress)
        search = _race(network, race, supply, strategy)
    else:  # The counts do not depend on the tables, so the first update is the optimum.
        search = Search(evidence.counts)

    counts = search.counts[labels.by_falling_share(network, prior.rows, search.counts, strategy.unnamed)]
    is_uninformed = prior.learned & (prior.rows.totals(counts) == 0)
    tables = np.where(is_uninformed & prior.has_given & (not strategy.textbook), prior.given, prior.estimate(counts))
    log_likelihood = None
    if not evidence.sampling:
        log_likelihood = float(evidence.expect(tables[None], "Scoring the model")[0].log_likelihood)
        if log_likelihood == -np.inf:
            raise impossible_cases(evidence, prior, tables)
        # A kept row is no estimate, and the prior's opinion of it is no part of what EM raised.
        last = log_likelihood + prior.log_density(prior.estimate(counts))
        # A start that tied with the one chosen may have ended just above it. Any larger fall must show.
        tied_until = last + margin(last, strategy.tolerance) if search.starts["tried"] > 1 else last
        trace = (float(each or 0) for each in search.trace[1:])
        search = replace(search, trace=[*(last if last < each <= tied_until else each for each in trace), last])

    arrays = zip(network, *map(prior.rows.split, (tables, counts, prior.virtual, is_uninformed)), strict=True)
    variables, uninformed_rows = [], {}
    for variable, table, own_counts, virtual, uninformed in arrays:
        variables.append(replace(variable.with_table(table, own_counts), prior=virtual))
        if uninformed.any():
            uninformed_rows[variable.name] = np.flatnonzero(uninformed[:, 0]).tolist()
    return Fit(replace(network, variables=tuple(variables)), log_likelihood, search, uninformed_rows)


def _sample(
    start: Floats, evidence: Evidence, expect: Expect, prior: Prior, strategy: Strategy, progress: Progress
) -> Search:
    assert evidence.sampling is not None
    try:
        found = fit_by_sampling(
            start, expect, evidence.sampling, prior, strategy.tolerance, strategy.max_passes, progress
        )
    except ImpossibleTablesError as error:
        raise impossible_cases(evidence, prior, error.tables) from None
    record = {"sweeps": found.sweeps, "mixed": found.is_mixed, "error": found.error, "noise": found.noise}
    return Search(found.counts, [None] * found.passes, found.converged, sampling=record)


def _race(network: Network, race: Race, supply: Iterator[Floats], strategy: Strategy) -> Search:
    climbs, is_automatic = _climb(network, race, supply, strategy)
    (best, *_), unidentified = (tied := race.tied(climbs)), None
    if is_automatic and best.converged:
        is_open = open_tables(race, best.step, rarely_whole(race.evidence, race.prior), strategy.seed)
        unidentified = None if is_open is None else [network.names[place] for place in np.flatnonzero(is_open)]
    tried = {"tried": len(climbs), "agreed": len(tied), "objectives": [float(climb.trace[-1]) for climb in climbs]}
    return Search(best.step.counts, race.trace, best.converged, tried, unidentified)


def _climb(network: Network, race: Race, supply: Iterator[Floats], strategy: Strategy) -> tuple[list[Climb], bool]:
    """All climbs, of which the first of the best is the answer, and whether their number was left to the evidence."""
    evidence, prior = race.evidence, race.prior
    if strategy.keeps_labels:
        return race.run(islice(supply, 1)), False
    is_single = strategy.textbook or strategy.init == "network" or not rarely_whole(evidence, prior).any()
    is_automatic = strategy.restarts is None and not is_single
    climbs = race.run_until_agreed(supply) if is_automatic else race.run(islice(supply, strategy.restarts or 1))
    if not strategy.textbook and strategy.init != "network":
        never_seen = np.flatnonzero(evidence.findings.is_never_observed)
        named = [name for place in never_seen if (name := network.names[place]) not in strategy.unnamed]
        if (start := labels.anchored(network, prior, race.tied(climbs)[0].step, named)) is not None:
            climbs = race.run([start], climbs) + climbs
    return climbs, is_automatic
