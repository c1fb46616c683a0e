"""Judge how values are missing: on what it depends, and what dropping incomplete cases would do."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import scipy

from bnspark.arrays import Floats, Ints
from bnspark.cases.encoders import OTHERS
from bnspark.missingness.raw_columns import CountedColumns
from bnspark.missingness.skipped_pairs import find_skipped_pairs
from bnspark.results import Dependence, Diagnosis, MissingRate, Shift, VariableDiagnosis

CAUTION = (
    "The data alone can never rule out that a value's being missing depends on that value itself. "
    "If it may, try `sensitivity` and --informative-missing."
)

_LISTED = 10  # How many patterns are listed, and how many dependences of a variable.
_SHRINKING = 10  # Cases at the overall rate, so that a state with few cases is not named by chance.
_MOST_COUNTS = 20_000_000  # The most counts that the second pass over the cases may gather.


class _Tests(NamedTuple):
    """The tests of whether one variable's being missing depends on each of the variables."""

    p: Floats  # NaN where there is nothing to test
    effect: Floats  # Cramér's V, less what chance would give


CountGiven = Callable[[Mapping[int, int]], dict[int, Floats]]


def make_diagnosis(counted: CountedColumns, count_given: CountGiven, rate: float) -> Diagnosis:
    """`rate` is the chance of finding any dependence where there is none."""
    network, encoding, gaps = counted
    summary = gaps.summary
    sizes = np.array([1 + len(variable.states) for variable in network])
    tests = {
        place: _test_independence(np.array([[gaps.cases - gaps.missing[place], gaps.missing[place]]]), sizes)
        for place in np.flatnonzero(summary.missing).tolist()
    }
    test_count = sum(int(np.isfinite(variable_tests.p).sum()) for variable_tests in tests.values())
    level = rate / max(test_count, 1)  # Bonferroni's correction.
    dependent = {place: _rank_significant(tests[place], level) for place in tests}
    direct = _keep_direct(dependent, sizes, count_given, level)
    # Where each variable's states lie in the counts, leaving out the first, which is "missing".
    states = [slice(end - size + 1, end) for end, size in zip(np.cumsum(sizes), sizes, strict=True)]

    def describe_dependence(place: int, other: int) -> Dependence:
        other_states = states[other]
        least, most = _find_extreme_rates(
            network.variables[other].states, gaps.missing[place, other_states], gaps.cases[other_states]
        )
        return {
            "variable": network.names[other],
            "effect": float(tests[place].effect[other]),
            "p_value": min(1.0, float(tests[place].p[other]) * test_count),
            "least": least,
            "most": most,
        }

    def describe_variable(place: int) -> VariableDiagnosis:
        causes = direct.get(place, [])
        own_states = states[place]
        return {
            "missing": float(summary.missing[place] / summary.cases),
            "verdict": _give_verdict([tests[place]] if place in tests else [], bool(causes)),
            "depends_on": [network.names[other] for other in causes],
            "explained": [network.names[other] for other in dependent.get(place, []) if other not in causes],
            "dependences": [describe_dependence(place, other) for other in causes[:_LISTED]],
            "dropping": _find_shift(
                network.variables[place].states, gaps.weight[own_states], gaps.complete_weight[own_states]
            ),
        }

    return {
        "verdict": _give_verdict(list(tests.values()), any(dependent.values())),
        "caution": CAUTION,
        "cases": summary.cases,
        "incomplete_cases": summary.cases - gaps.complete_cases,
        "tests": test_count,
        "false_alarm_rate": rate,
        "patterns": [
            {"missing": [network.names[place] for place in places], "cases": cases, "share": cases / summary.cases}
            for places, cases in gaps.patterns[:_LISTED]
        ],
        "skip_patterns": [
            skip for place in tests for skip in find_skipped_pairs(network, gaps, place, dependent[place])[:_LISTED]
        ],
        "variables": {name: describe_variable(place) for place, name in enumerate(network.names)},
        "left_out": [],
        "presence_only": [column.vocabulary.variable for column in encoding.columns if column.is_presence_only],
        "markers": summary.markers,
        "unknown_values": {name: _sort_by_frequency(values) for name, values in summary.unknown.items()},
    }


def _keep_direct(
    dependent: dict[int, list[int]], sizes: Ints, count_given: CountGiven, level: float
) -> dict[int, list[int]]:
    """A variable may be found only because it goes with the strongest one. So test again, within that one's states."""
    strongest = {}
    counts_needed = 0
    for place, others in dependent.items():
        if len(others) > 1:
            counts_needed += 2 * sizes.sum() * sizes[others[0]]
            if counts_needed <= _MOST_COUNTS:
                strongest[place] = others[0]
    if not strongest:
        return dependent
    direct = dict(dependent)
    for place, counts in count_given(strongest).items():
        further = _test_independence(counts, sizes)
        direct[place] = [other for other in dependent[place] if other == strongest[place] or further.p[other] < level]
    return direct


def _sort_by_frequency(values: Mapping[str, float]) -> dict[str, int]:
    return {text: round(values[text]) for text in sorted(values, key=lambda text: (text == OTHERS, -values[text]))}


def _test_independence(counts: Floats, sizes: Ints) -> _Tests:
    """Chi-squared tests of independence within strata, for counts of [stratum, whether missing, state].

    Each variable gives a table of 2 x k observed counts O in each stratum, with E = row total x column total / n.
    These are summed over the strata:

        Pearson's X2 = sum (O - E)^2 / E
        the likelihood ratio G2 = 2 sum O log(O / E)
        df = the states seen - 1, or 0 where a row is empty

    With few cases in a cell, X2 and G2 each run too high in their own way, so the p-value is that of the smaller.
    The effect is Cramér's V without its bias, sqrt((X2 - df) / n), since X2 is about df by chance alone.
    """
    starts = np.cumsum(sizes) - sizes
    is_real = counts > 1e-12 * counts.max()  # Differences of sums of weights are not exact.
    counts = np.where(is_real, counts, 0.0)
    counts[..., starts] = 0  # Values that are missing together are still missing completely at random.

    def sum_by_variable(values: Floats) -> Floats:
        return np.add.reduceat(values, starts, axis=-1)

    column_totals = counts.sum(axis=1, keepdims=True)  # [stratum, 1, state]
    row_totals = sum_by_variable(counts)  # [stratum, whether missing, variable]
    cases = row_totals.sum(axis=1, keepdims=True)
    expected = column_totals * np.repeat(row_totals / cases.clip(1e-300), sizes, axis=-1)
    pearson = sum_by_variable((counts - expected) ** 2 / expected.clip(1e-300)).sum(axis=(0, 1))
    likelihood_ratio = 2 * sum_by_variable(scipy.special.kl_div(counts, expected)).sum(axis=(0, 1))
    statistic = np.minimum(pearson, likelihood_ratio).clip(0)

    states_seen = sum_by_variable((column_totals[:, 0] > 0).astype(np.float64))
    has_both_rows = (row_totals > 0).all(axis=1)
    freedom = np.where(has_both_rows, (states_seen - 1).clip(0), 0.0).sum(axis=0)
    p = np.where(freedom > 0, scipy.special.chdtrc(freedom.clip(1), statistic), np.nan)
    effect = np.sqrt((pearson - freedom).clip(0) / cases.sum(axis=(0, 1)).clip(1e-300))
    return _Tests(p, effect)


def _rank_significant(tests: _Tests, level: float) -> list[int]:
    """The variables whose test rejects independence, from the largest effect."""
    return [place for place in np.argsort(-tests.effect, kind="stable").tolist() if tests.p[place] < level]


def _give_verdict(tests: list[_Tests], is_dependent: bool) -> str:
    if not tests:
        return "complete"
    if not any(np.isfinite(variable_tests.p).any() for variable_tests in tests):
        return "cannot be tested"
    return "depends on observed variables" if is_dependent else "consistent with completely at random"


def _find_extreme_rates(states: tuple[str, ...], missing: Floats, cases: Floats) -> list[MissingRate]:
    """The states beside which a variable is missing least and most often."""
    places = np.flatnonzero(cases > 0)
    shrunk = ((missing + _SHRINKING * missing.sum() / cases.sum()) / (cases + _SHRINKING))[places]
    ends = places[[shrunk.argmin(), shrunk.argmax()]]
    return [{"state": states[place], "missing": float(missing[place] / cases[place])} for place in ends]


def _find_shift(states: tuple[str, ...], seen: Floats, complete: Floats) -> Shift | None:
    """How the shares of the states move, from all values to those of the complete cases."""
    if not complete.any():
        return None
    before = seen / seen.sum()
    after = complete / complete.sum()
    most = int(np.abs(after - before).round(12).argmax())
    distance = float(np.abs(after - before).sum() / 2)
    return {"distance": distance, "state": states[most], "before": float(before[most]), "after": float(after[most])}
