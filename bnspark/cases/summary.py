"""What a pass over the cases has seen, from the tallies of all its encoders."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bnspark.arrays import Flags, Floats
from bnspark.cases.encode import CASES_MISSING, KINDS, STATES_SEEN, VALUES, Encoding, explain_unknown_values
from bnspark.cases.moments import Spreads, read_spreads
from bnspark.engine import Header
from bnspark.entries import Sums
from bnspark.errors import InputError, NoCasesError
from bnspark.sources.types import kind_of
from bnspark.wording import quoted


@dataclass(frozen=True)
class ScanSummary:
    cases: float
    empty_cases: float  # without any value
    raw_weight: float  # of all cases together
    raw_squared_weight: float
    scale: float  # brings sampling weights to the effective sample size; 1 without them
    missing: Floats  # [variable]: cases without a value
    unknown: dict[str, dict[str, float]]  # [variable][value]: cells that fit no state and were taken as missing
    markers: dict[str, dict[str, int]]  # [variable][default marker]: cells that were taken as missing
    seen: set[tuple[int, int]]  # (variable, state), where the encoding notes them
    spreads: Spreads  # of the numbers in each bin, likewise

    @property
    def weight(self) -> float:
        """Of all cases together, once scaled."""
        return self.raw_weight * self.scale

    @property
    def seen_cases(self) -> Floats:
        """[variable]: cases with a value."""
        return np.where(self.is_never_observed, 0, self.cases - self.missing)

    @property
    def is_never_observed(self) -> Flags:
        return self.missing >= self.cases * (1 - 1e-14)


def find_weight_scale(weight: float, squared_weight: float) -> float:
    """Weights w times sum(w) / sum(w^2) add up to the effective sample size (Kish, Survey Sampling, 1965)."""
    return weight / squared_weight


def summarise(sums: Sums, encoding: Encoding, headers: Sequence[Header]) -> ScanSummary:
    """It raises the errors that show only when all partitions are seen together."""
    _refuse_mixed_kinds(sums, encoding, headers)
    columns = encoding.columns
    unknown: dict[int, dict[str, float]] = defaultdict(dict)
    markers: dict[int, dict[str, int]] = defaultdict(dict)
    for (place, text), count in sorted(sums.by_text(VALUES).items()):
        if text in columns[place].vocabulary.default_markers:
            markers[place][text] = round(count)
        else:
            unknown[place][text] = count
    if refused := {place: values for place, values in unknown.items() if columns[place].refuses_unknown}:
        raise explain_unknown_values(encoding, refused, is_partial=False)
    for place, found in markers.items():
        vocabulary = columns[place].vocabulary
        if vocabulary.is_inferred:
            vocabulary.refuse_doubtful_markers(found, vocabulary.states)
    totals = sums.totals()
    if not totals.get("cases"):
        raise explain_no_cases(encoding, headers)
    return ScanSummary(
        cases=totals["cases"],
        empty_cases=totals["empty cases"],
        raw_weight=totals["weight"],
        raw_squared_weight=totals["squared weight"],
        scale=find_weight_scale(totals["weight"], totals["squared weight"]),
        missing=sums.by_index(CASES_MISSING, encoding.variables),
        unknown={columns[place].vocabulary.variable: values for place, values in unknown.items()},
        markers={columns[place].vocabulary.variable: values for place, values in markers.items()},
        seen={(variable, int(code)) for variable, code in sums.by_text(STATES_SEEN)},
        spreads=read_spreads(sums),
    )


def explain_no_cases(encoding: Encoding, headers: Sequence[Header]) -> NoCasesError:
    is_weighted = encoding.weighting.frequency or encoding.weighting.sampling
    return NoCasesError(f"{headers[0].place} holds no cases{' with a weight above zero' if is_weighted else ''}.")


def _refuse_mixed_kinds(sums: Sums, encoding: Encoding, headers: Sequence[Header]) -> None:
    kinds = defaultdict(set)
    for place, kind in sums.by_text(KINDS):
        kinds[place].add(kind)
    place = min((place for place in kinds if len(kinds[place]) > 1), default=-1)
    if place < 0:
        return
    file_by_kind = {
        kind_of(header.columns[found][1]): header.place
        for header, places in zip(headers, encoding.selection, strict=True)
        if (found := places[place]) is not None
    }
    clash = " and ".join(f"{kind} in {file}" for kind, file in file_by_kind.items() if kind in kinds[place])
    raise InputError(
        f"the types of column {quoted(encoding.columns[place].name)} cannot be reconciled: it holds {clash}. "
        "Write the files with one type."
    )
