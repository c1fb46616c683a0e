"""What the cases can tell of a variable whose own state decides whether it is missing.

EM runs on the likelihood alone from extremes, at which some states are withheld and the others hardly ever are. It
leaves an extreme no further than the cases make it, so the runs mark the ends of what fits equally well. Where the
cases say nothing, those are the bounds of Manski (Partial Identification of Probability Distributions, 2003).
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from math import ceil
from typing import NamedTuple

import numpy as np

from bnspark.arrays import Flags, Floats
from bnspark.conditionals.geometry import TableRows
from bnspark.conditionals.space import ParameterSpace
from bnspark.learning.em import EmRun
from bnspark.learning.restarts import MultiStart
from bnspark.learning.steps import Step
from bnspark.lowering.indicators import make_withholding_table
from bnspark.lowering.lower import lower_tables
from bnspark.network import Network
from bnspark.records import WithholdingRecord
from bnspark.training.data import TrainingData
from bnspark.training.fitting import Fit

# In log-likelihood, below the best: a tie, and the 95% point of a likelihood-ratio test with one degree of freedom.
_THE_SAME = 0.01
_AS_WELL = 1.92

# A variable is not identified if the shares of a state that fit so differ by this much of what is missing.
_THE_SAME_APART = 0.05
_AS_WELL_APART = 0.5

_HARDLY = 1e-3
_PASSES = 300
_TOLERANCE = 1e-4
_RANDOM_EXTREMES = 48
_KEPT_CELLS = 10_000_000


class _Ends(NamedTuple):
    the_same: list[Step]
    as_well: list[Step]


def with_identifiability(
    fitted: Fit, data: TrainingData, space: ParameterSpace, indicators: Mapping[str, str]
) -> tuple[Fit, dict[str, WithholdingRecord]]:
    """The fit, with the alternatives to it where it is not identified; and a record for each variable."""
    network, summary = fitted.network, data.summary
    records: dict[str, WithholdingRecord] = {
        name: {"indicator": indicator, "identified": None} for name, indicator in indicators.items()
    }
    missing_shares = np.where(summary.is_never_observed, 0, summary.missing / summary.cases)
    missing = dict(zip(network.names, missing_shares, strict=True))
    examined = {name: own for name, own in find_self_withheld(space, indicators).items() if missing[name]}
    if not (examined and fitted.converged) or data.sampling:
        return fitted, records

    ends = _explore(network, data, space.with_added(0), examined)
    extremes: list[int] = []  # places in `ends.as_well`
    unidentified = set(fitted.outcome.unidentified or ())
    for name, indicator in examined.items():
        tied = _find_shares(space.rows, ends.the_same, network.index[name])
        shares = _find_shares(space.rows, ends.as_well, network.index[name])
        apart = max(np.ptp(tied, axis=0).max() / _THE_SAME_APART, np.ptp(shares, axis=0).max() / _AS_WELL_APART)
        records[name]["identified"] = bool(apart < missing[name])
        if not records[name]["identified"]:
            ranges = np.transpose([shares.min(axis=0), shares.max(axis=0)]).tolist()
            records[name]["range"] = dict(zip(network[name].states, ranges, strict=True))
            extremes += [*shares.argmin(axis=0).tolist(), *shares.argmax(axis=0).tolist()]
            unidentified |= {name, indicator}
    if not extremes:
        return fitted, records
    outcome = replace(fitted.outcome, unidentified=[name for name in network.names if name in unidentified])
    return replace(fitted, network=_with_alternatives(network, space, ends.as_well, extremes), outcome=outcome), records


def find_self_withheld(space: ParameterSpace, indicators: Mapping[str, str]) -> dict[str, str]:
    """The indicators that are learned, and have their own variable as a parent."""
    network = space.network
    is_learned = space.prior.is_learned[space.rows.table_starts]
    return {
        name: indicator
        for name, indicator in indicators.items()
        if name in network[indicator].parents and is_learned[network.index[indicator]]
    }


def _with_alternatives(network: Network, space: ParameterSpace, steps: list[Step], extremes: list[int]) -> Network:
    """The extremes are always kept. So are the other steps, as room allows: other questions have other extremes."""
    distinct = {}
    for place in [*extremes, *range(len(steps))]:
        cells = space.to_cells(space.estimate(steps[place].statistics))
        distinct[cells.round(3).tobytes()] = cells
    room = max(len(set(extremes)), _KEPT_CELLS // len(space.rows.uniform))
    parts = space.rows.split_sets(np.array(list(distinct.values())[:room]))
    return network.with_variables(
        replace(variable, alternatives=own) for variable, own in zip(network, parts, strict=True)
    )


def _explore(network: Network, data: TrainingData, flat: ParameterSpace, indicators: Mapping[str, str]) -> _Ends:
    make_em = partial(MultiStart, partial(data.e_step, flat), flat, _TOLERANCE, runs_at_once=data.sets_at_once)
    (central,) = make_em(_PASSES).run([flat.from_cells(lower_tables(network))])
    starts = {cells.tobytes(): flat.from_cells(cells) for cells in _generate_extremes(network, flat.rows, indicators)}
    runs: list[EmRun] = []
    first_as_well: dict[EmRun, Step] = {}  # The point nearest its extreme marks the end of the range.
    for runs in make_em(_PASSES * ceil(len(starts) / data.sets_at_once)).watch(starts.values()):
        for run in runs:
            if run.best.objective >= central.best.objective - _AS_WELL:
                first_as_well.setdefault(run, run.best)
    steps = [central.best, *(run.best for run in runs), *first_as_well.values()]
    best = max(step.objective for step in steps)
    return _Ends(*([step for step in steps if step.objective >= best - gap] for gap in (_THE_SAME, _AS_WELL)))


def _generate_extremes(network: Network, rows: TableRows, indicators: Mapping[str, str]) -> Iterator[Floats]:
    """One state alone is withheld, or alone is not. Then each indicator draws one, by row of its other parents."""

    def make_cells(withheld: Mapping[str, Flags]) -> Floats:
        cells = lower_tables(network)
        for name, is_withheld in withheld.items():
            table = make_withholding_table(network, name, indicators[name], np.where(is_withheld, 1, _HARDLY) / 2)
            rows.split(cells)[network.index[indicators[name]]][:] = table
        return cells

    one_state = {name: np.eye(len(network[name].states), dtype=bool) for name in indicators}
    for name, choices in one_state.items():
        for is_withheld in (*choices, *~choices):
            yield make_cells({name: is_withheld})
    random = np.random.default_rng(0)
    strata = {name: network.shape(network[indicators[name]])[0] // len(own) for name, own in one_state.items()}
    for _ in range(_RANDOM_EXTREMES):
        yield make_cells({name: random.choice(choices, strata[name]) for name, choices in one_state.items()})


def _find_shares(rows: TableRows, steps: list[Step], variable: int) -> Floats:
    """[step, state]"""
    counts = [rows.split(step.statistics)[variable].sum(axis=0) for step in steps]
    return np.array([own / own.sum() for own in counts])
