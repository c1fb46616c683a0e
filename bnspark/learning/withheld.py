"""What the cases can tell of a variable whose own state decides whether it is missing.

EM climbs on the likelihood alone from extremes, at which some states are withheld and the others hardly ever are.
It leaves an extreme no further than the cases make it, so the climbs mark the ends of what fits equally well.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
_RANDOM_EXTREMES = 48
_KEPT_CELLS = 10_000_000
# Not identified: shares of a state that fit the same, or as well, differ by this much of what is missing.
_SAME_APART, _AS_WELL_APART = 0.05, 0.5


def examined(
    fitted: Fit, evidence: Evidence, prior: Prior, indicators: Mapping[str, str]
) -> tuple[Fit, dict[str, Any]]:
    """The fit, with the alternatives to it where it is not identified; and a record for each variable."""
    network, rows, findings = fitted.network, prior.rows, evidence.findings
    record: dict[str, Any] = {name: {"indicator": own, "identified": None} for name, own in indicators.items()}
    missing = dict(zip(network.names, findings.missing / findings.cases * ~findings.is_never_observed, strict=True))
    free = {name: own for name, own in self_withheld(network, prior, indicators).items() if missing[name]}
    if not (free and fitted.converged) or evidence.sampling:
        return fitted, record
    same, as_well = _explore(network, evidence, prior.adding(0), free)
    kept, unidentified = list[int](), set(fitted.search.unidentified or ())
    for name, indicator in free.items():
        ends, shares = (
            np.array([_shares(rows, step, network.index[name]) for step in each]) for each in (same, as_well)
        )
        apart = max(np.ptp(ends, axis=0).max() / _SAME_APART, np.ptp(shares, axis=0).max() / _AS_WELL_APART)
        record[name]["identified"] = bool(apart < missing[name])
        if not record[name]["identified"]:
            ranges = np.transpose([shares.min(axis=0), shares.max(axis=0)]).tolist()
            record[name]["range"] = dict(zip(network[name].states, ranges, strict=True))
            kept += [*shares.argmin(axis=0).tolist(), *shares.argmax(axis=0).tolist()]
            unidentified |= {name, indicator}
    if not kept:
        return fitted, record
    # Other questions than a variable's own shares have their extremes at other ends.
    every = (prior.estimate(as_well[at].counts) for at in [*kept, *range(len(as_well))])
    distinct = list({tables.round(3).tobytes(): tables for tables in every}.values())
    sets = rows.columns(np.array(distinct[: max(len(set(kept)), _KEPT_CELLS // len(rows.uniform))]))
    network = network.with_variables(replace(each, alternatives=own) for each, own in zip(network, sets, strict=True))
    search = replace(fitted.search, unidentified=[name for name in network.names if name in unidentified])
    return replace(fitted, network=network, search=search), record


def self_withheld(network: Network, prior: Prior, indicators: Mapping[str, str]) -> dict[str, str]:
    """The indicators that are learned, and have their own variable as a parent."""
    is_learned = prior.rows.by_table(prior.learned)
    return {
        name: own for name, own in indicators.items() if name in network[own].parents and is_learned[network.index[own]]
    }


def withholding(network: Network, name: str, indicator: str, chances: Floats) -> Floats:
    """The indicator's table, from the chances of being missing as [state of the other parents, state], or [state]."""
    parents = network[indicator].parents
    shape = [len(network[parent].states) for parent in sorted(parents, key=name.__eq__)]
    by_row = np.broadcast_to(chances, (prod(shape[:-1]), shape[-1])).reshape(shape)
    yes = np.moveaxis(by_row, -1, parents.index(name)).ravel()
    return np.column_stack([1 - yes, yes])


def _explore(
    network: Network, evidence: Evidence, flat: Prior, indicators: Mapping[str, str]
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

    starts = {tables.tobytes(): tables for tables in _extremes(network, flat.rows, indicators)}
    heats = -(-len(starts) // evidence.sets_at_once)
    climbs = replace(race, trace=[], max_passes=_PASSES * heats).run(starts.values(), is_decided=note)
    steps = [*(climb.step for climb in (central, *climbs)), *first.values()]
    best = max(step.objective for step in steps)
    same, as_well = ([step for step in steps if step.objective >= best - gap] for gap in (_THE_SAME, _AS_WELL))
    return same, as_well


def _extremes(network: Network, rows: Rows, indicators: Mapping[str, str]) -> Iterator[Floats]:
    """One state alone is withheld, or alone is not. Then each indicator draws one, by row of its other parents."""

    def tables_with(withheld: Mapping[str, NDArray[np.bool_]]) -> Floats:
        tables = tables_of(network)
        for name, is_withheld in withheld.items():
            own = withholding(network, name, indicators[name], np.where(is_withheld, 1, _HARDLY) / 2)
            rows.split(tables)[network.index[indicators[name]]][:] = own
        return tables

    alone = {name: np.eye(len(network[name].states), dtype=bool) for name in indicators}
    random = np.random.default_rng(0)
    yield from (tables_with({name: each}) for name, own in alone.items() for each in (*own, *~own))
    strata = {name: network.shape(network[indicators[name]])[0] // len(own) for name, own in alone.items()}
    for _ in range(_RANDOM_EXTREMES):
        yield tables_with({name: random.choice(own, strata[name]) for name, own in alone.items()})


def _shares(rows: Rows, step: Step, variable: int) -> Floats:
    counts = rows.split(step.counts)[variable].sum(axis=0)
    return counts / counts.sum()  # type: ignore[no-any-return]
