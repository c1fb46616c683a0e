"""Judge, on the driver, the tallies that the encoders made."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bnspark.cases.columns import kind_of
from bnspark.cases.encode import Reading, unknown_values_error
from bnspark.engine import Header, Sums, Tag
from bnspark.errors import InputError, NoCasesError, quoted
from bnspark.network import Floats


@dataclass(frozen=True)
class Findings:
    cases: float
    empty_cases: float  # without any value
    raw_weight: float  # of all cases together
    raw_squared_weight: float
    scale: float  # brings sampling weights to the effective sample size; 1 without them
    missing: Floats  # [variable]: cases without a value
    unknown: dict[str, dict[str, float]]  # [variable][value]: cells that fit no state and were taken as missing
    markers: dict[str, dict[str, int]]  # [variable][default marker]: cells that were taken as missing
    seen: set[tuple[int, int]]  # (variable, state), where the reading notes them

    @property
    def weight(self) -> float:
        """Of all cases together, once scaled."""
        return self.raw_weight * self.scale

    @property
    def is_never_observed(self) -> NDArray[np.bool_]:
        return self.missing >= self.cases * (1 - 1e-14)


def judge(sums: Sums, reading: Reading, headers: Sequence[Header]) -> Findings:
    """Raise the errors that show only when all partitions are seen together."""
    _refuse_mixed_kinds(sums, reading, headers)
    unknown, markers = _unknown_and_markers(sums, reading)
    if refused := {place: each for place, each in unknown.items() if reading.refuses_unknown(place)}:
        raise unknown_values_error(reading, refused, is_partial=False)
    for place, found in markers.items():
        if (vocabulary := reading.vocabularies[place]).is_inferred:
            vocabulary.refuse_doubtful_markers(found, vocabulary.states)
    totals = sums.totals()
    if not totals.get("cases"):
        raise no_cases(reading, headers)
    return Findings(
        cases=totals["cases"],
        empty_cases=totals["empty cases"],
        raw_weight=totals["weight"],
        raw_squared_weight=totals["squared weight"],
        scale=totals["weight"] / totals["squared weight"],
        missing=sums.by_index(Tag.MISSING, reading.variables),
        unknown={reading.vocabularies[place].variable: each for place, each in unknown.items()},
        markers={reading.vocabularies[place].variable: each for place, each in markers.items()},
        seen={(variable, int(code)) for variable, code in sums.by_text(Tag.STATE)},
    )


def no_cases(reading: Reading, headers: Sequence[Header]) -> NoCasesError:
    weighted = reading.frequency_weight or reading.sampling_weight
    return NoCasesError(f"{headers[0].place} holds no cases{' with a weight above zero' if weighted else ''}.")


def values_by_place(sums: Sums) -> dict[int, dict[str, float]]:
    found: dict[int, dict[str, float]] = defaultdict(dict)
    for (place, text), count in sorted(sums.by_text(Tag.VALUE).items()):
        found[place][text] = count
    return found


def _unknown_and_markers(sums: Sums, reading: Reading) -> tuple[dict[int, dict[str, float]], dict[int, dict[str, int]]]:
    unknown: dict[int, dict[str, float]] = defaultdict(dict)
    markers: dict[int, dict[str, int]] = defaultdict(dict)
    for (place, text), count in sorted(sums.by_text(Tag.VALUE).items()):
        if text in reading.vocabularies[place].default_markers:
            markers[place][text] = round(count)
        else:
            unknown[place][text] = count
    return unknown, markers


def _refuse_mixed_kinds(sums: Sums, reading: Reading, headers: Sequence[Header]) -> None:
    kinds = defaultdict(set)
    for place, kind in sums.by_text(Tag.KIND):
        kinds[place].add(kind)
    for place in sorted(place for place in kinds if len(kinds[place]) > 1):
        where = {
            kind_of(header.columns[found][1]): header.place
            for header, places in zip(headers, reading.selection, strict=True)
            if (found := places[place]) is not None
        }
        clash = " and ".join(f"{kind} in {file}" for kind, file in where.items() if kind in kinds[place])
        raise InputError(
            f"the types of column {quoted(reading.columns[place])} cannot be reconciled: it holds {clash}. "
            "Write the files with one type."
        )
