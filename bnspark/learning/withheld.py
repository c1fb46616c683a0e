"""What the cases can tell of a variable whose own state decides whether it is missing.

EM climbs on the likelihood alone from extremes, at which one state is the only one withheld, or the only one that is
not. It leaves an extreme no further than the cases make it, so the climbs mark the ends of what fits equally well.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bnspark.inference.layout import tables_of
from bnspark.learning.climb import Climb
from bnspark.learning.evidence import Evidence
from bnspark.learning.fitting import Fit
from bnspark.learning.prior import Prior
from bnspark.learning.race import Race
from bnspark.learning.rows import Rows
from bnspark.learning.step import Step
from bnspark.network import Floats, Network

_AS_WELL = 1.92  # In log-likelihood: the 95% point of a likelihood-ratio test with one degree of freedom.
_THE_SAME = 0.01
_HARDLY = 1e-3
_PASSES = 300
# Not identified: shares of a state that fit the same, or as well, differ by this much of what is missing.
_SAME_APART, _AS_WELL_APART = 0.05, 0.5


def examined(
    fitted: Fit, evidence: Evidence, prior: Prior, indicators: Mapping[str, str]
) -> tuple[Fit, dict[str, Any]]:
    """The fit, with the alternatives to it where it is not identified; and a record for each variable."""
    network, rows, findings = fitted.network, prior.rows, evidence.findings
    record, alternatives, unidentified = {}, list[Floats](), list[str]()
    for name, indicator in indicators.items():
        found: dict[str, Any] = {"indicator": indicator, "identified": None}
        record[name], missing = found, findings.missing[network.index[name]] / findings.cases
        is_free = name in network[indicator].parents and rows.by_table(prior.learned)[network.index[indicator]]
        if not (is_free and missing and fitted.converged) or evidence.sampling:
            continue
        same, as_well = _explore(network, evidence, prior.adding(0), name, indicator)
        ends, shares = (
            np.array([_shares(rows, step, network.index[name]) for step in each]) for each in (same, as_well)
        )
        apart = max(np.ptp(ends, axis=0).max() / _SAME_APART, np.ptp(shares, axis=0).max() / _AS_WELL_APART)
        found["identified"] = bool(apart < missing)
        if not found["identified"]:
            ranges = np.transpose([shares.min(axis=0), shares.max(axis=0)]).tolist()
            found["range"] = dict(zip(network[name].states, ranges, strict=True))
            alternatives += (prior.estimate(as_well[at].counts) for at in {*shares.argmin(0), *shares.argmax(0)})
            unidentified += [name, indicator]
    if not alternatives:
        return fitted, record
    pairs = zip(network, rows.columns(np.array(alternatives)), strict=True)
    network = network.with_variables(replace(variable, alternatives=sets) for variable, sets in pairs)
    names = [name for name in network.names if name in (*unidentified, *(fitted.search.unidentified or ()))]
    return replace(fitted, network=network, search=replace(fitted.search, unidentified=names)), record


def withholding(network: Network, name: str, indicator: str, chances: Floats) -> Floats:
    """The indicator's table, in which each state of the variable has its own chance of being missing."""
    shape = [len(network[parent].states) for parent in network[indicator].parents]
    yes = chances[np.indices(shape)[network[indicator].parents.index(name)].ravel()]
    return np.column_stack([1 - yes, yes])


def _explore(
    network: Network, evidence: Evidence, flat: Prior, name: str, indicator: str
) -> tuple[list[Step], list[Step]]:
    """The steps that fit the same as the best, and those that fit about as well."""
    race = Race(evidence, evidence.expect, flat, 1e-4, True, _PASSES)
    (central,) = race.run([tables_of(network)])
    first: dict[Climb, Step] = {}

    def note(climbs: list[Climb]) -> bool:
        for climb in climbs:
            if climb.step.objective >= central.step.objective - _AS_WELL:
                first.setdefault(climb, climb.step)
        return False

    climbs = replace(race, trace=[]).run(_extremes(network, flat.rows, name, indicator), is_decided=note)
    steps = [*(climb.step for climb in (central, *climbs)), *first.values()]
    best = max(step.objective for step in steps)
    same, as_well = ([step for step in steps if step.objective >= best - gap] for gap in (_THE_SAME, _AS_WELL))
    return same, as_well


def _extremes(network: Network, rows: Rows, name: str, indicator: str) -> Iterator[Floats]:
    alone = np.eye(len(network[name].states), dtype=bool)
    for is_withheld in [*alone, *~alone] if len(alone) > 2 else alone:
        tables, chances = tables_of(network), np.where(is_withheld, 1, _HARDLY) / 2
        rows.split(tables)[network.index[indicator]][:] = withholding(network, name, indicator, chances)
        yield tables


def _shares(rows: Rows, step: Step, variable: int) -> Floats:
    counts = rows.split(step.counts)[variable].sum(axis=0)
    return counts / counts.sum()  # type: ignore[no-any-return]
