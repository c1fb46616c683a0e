"""Judge how values are missing: on what it depends, and what dropping incomplete cases would do."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy

from bnspark.analysis.gaps import Gaps
from bnspark.inference.layout import Ints
from bnspark.network import Floats, Network

CAUTION = (
    "The data alone can never rule out that a value's being missing depends on that value itself. "
    "If it may, try `sensitivity` and --informative-missing."
)

_LISTED = 10  # Patterns, and dependences of a variable.
_SHRINKING = 10  # Cases at the overall rate, so that a state with few cases is not named by chance.
_MOST_COUNTS = 20_000_000  # Of the second pass.


class _Tests(NamedTuple):
    """Of one variable's being missing, against each variable."""

    p: Floats  # NaN where there is nothing to test
    effect: Floats  # Cramér's V, less what chance would give


def diagnosis(
    network: Network, gaps: Gaps, count_given: Callable[[Mapping[int, int]], dict[int, Floats]], rate: float
) -> dict[str, Any]:
    sizes, cases = np.array([1 + len(each.states) for each in network]), gaps.findings.cases
    incomplete = np.flatnonzero(gaps.findings.missing).tolist()
    tests = {at: _test(np.array([[gaps.cases - gaps.missing[at], gaps.missing[at]]]), sizes) for at in incomplete}
    count = sum(int(np.isfinite(each.p).sum()) for each in tests.values())
    level = rate / max(count, 1)  # Bonferroni's.
    found = {at: _strongest(each, level) for at, each in tests.items()}
    # A variable may be found only because it goes with the strongest one.
    rivalled = [at for at in incomplete if len(found[at]) > 1]
    fits = 2 * sizes.sum() * np.cumsum([sizes[found[at][0]] for at in rivalled]) <= _MOST_COUNTS
    given = {at: found[at][0] for at, does_fit in zip(rivalled, fits, strict=True) if does_fit}
    further = {at: _test(counts, sizes) for at, counts in (count_given(given) if given else {}).items()}
    starts, variables = np.cumsum(sizes) - sizes, {}
    states = [slice(start + 1, start + size) for start, size in zip(starts, sizes, strict=True)]
    for at, variable in enumerate(network):
        others = found.get(at, [])
        direct = [each for each in others if at not in further or each == given[at] or further[at].p[each] < level]
        dependences = [
            {"variable": network.names[other], "effect": float(tests[at].effect[other])}
            | {"p_value": min(1.0, float(tests[at].p[other]) * count)}
            | _rates(network.variables[other].states, gaps.missing[at, states[other]], gaps.cases[states[other]])
            for other in direct[:_LISTED]
        ]
        variables[variable.name] = {
            "missing": float(gaps.findings.missing[at] / cases),
            "verdict": _verdict([tests[at]] if at in tests else [], bool(direct)),
            "depends_on": [network.names[other] for other in direct],
            "explained": [network.names[other] for other in others if other not in direct],
            "dependences": dependences,
            "dropping": _shift(variable.states, gaps.weight[states[at]], gaps.complete_weight[states[at]]),
        }
    patterns = [
        {"missing": [network.names[at] for at in places], "cases": own, "share": own / cases}
        for places, own in gaps.patterns[:_LISTED]
    ]
    return {
        "verdict": _verdict(list(tests.values()), any(found.values())),
        "caution": CAUTION,
        "cases": cases,
        "incomplete_cases": cases - gaps.complete_cases,
        "tests": count,
        "false_alarm_rate": rate,
        "patterns": patterns,
        "variables": variables,
    }


def _test(counts: Floats, sizes: Ints) -> _Tests:
    """Independence within each stratum, for counts of [stratum, whether missing, state].

    With few cases in a cell, Pearson's statistic and the likelihood ratio each run too high in their own way, and the
    smaller of them does not.
    """
    starts = np.cumsum(sizes) - sizes
    counts = counts.clip(0) * (counts > 1e-12 * counts.max())  # Differences of sums of weights are not exact.
    counts[..., starts] = 0  # Values that are missing together are still missing completely at random.

    def by_variable(values: Floats) -> Floats:
        return np.add.reduceat(values, starts, axis=-1)

    by_state, sides = counts.sum(axis=1, keepdims=True), by_variable(counts)
    cases = sides.sum(axis=1, keepdims=True)
    expected = by_state * np.repeat(sides / cases.clip(1e-300), sizes, axis=-1)
    pearson = by_variable((counts - expected) ** 2 / expected.clip(1e-300)).sum(axis=(0, 1))
    ratio = 2 * by_variable(scipy.special.kl_div(counts, expected)).sum(axis=(0, 1))
    freedom = ((by_variable(1.0 * (by_state[:, 0] > 0)) - 1).clip(0) * (sides > 0).all(axis=1)).sum(axis=0)
    p = np.where(freedom > 0, scipy.special.chdtrc(freedom.clip(1), np.minimum(pearson, ratio).clip(0)), np.nan)
    return _Tests(p, np.sqrt((pearson - freedom).clip(0) / cases.sum(axis=(0, 1)).clip(1e-300)))


def _strongest(tests: _Tests, level: float) -> list[int]:
    return [at for at in np.argsort(-tests.effect, kind="stable").tolist() if tests.p[at] < level]


def _verdict(tests: list[_Tests], is_dependent: bool) -> str:
    if not tests:
        return "complete"
    if not any(np.isfinite(each.p).any() for each in tests):
        return "cannot be tested"
    return "depends on observed variables" if is_dependent else "consistent with completely at random"


def _rates(states: tuple[str, ...], missing: Floats, cases: Floats) -> dict[str, Any]:
    """The states beside which a variable is missing least and most often."""
    places = np.flatnonzero(cases > 0)
    shrunk = ((missing + _SHRINKING * missing.sum() / cases.sum()) / (cases + _SHRINKING))[places]
    ends = {"least": places[shrunk.argmin()], "most": places[shrunk.argmax()]}
    return {key: {"state": states[at], "missing": float(missing[at] / cases[at])} for key, at in ends.items()}


def _shift(states: tuple[str, ...], seen: Floats, complete: Floats) -> dict[str, Any] | None:
    """How the shares of the states move, from all values to those of the complete cases."""
    if not complete.any():
        return None
    before, after = seen / seen.sum(), complete / complete.sum()
    most = int(np.abs(after - before).round(12).argmax())
    moved = {"state": states[most], "before": float(before[most]), "after": float(after[most])}
    return {"distance": float(np.abs(after - before).sum() / 2), **moved}
