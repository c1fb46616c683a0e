"""The record of a run, as run.json and `Result.run` hold it. It has only the keys that its run gave values for."""

from typing import Any, Literal

from typing_extensions import NotRequired, TypedDict

Status = Literal["running", "converged", "max_iterations", "failed", "dry_run"]


class EnginePath(TypedDict):
    engine: str
    scan: str
    iterate: str | None  # None where nothing was left to iterate on


class StartsRecord(TypedDict):
    tried: int
    agreed: int  # on the best objective
    objectives: NotRequired[list[float]]


class SamplingRecord(TypedDict):
    sweeps: int
    noise: float | None  # the standard error of a probability, as a root mean square by cases
    mixed: NotRequired[bool]  # whether the chains forgot their starts
    error: NotRequired[float | None]  # how far any probability may be from the exact fit's


class IntervalsRecord(TypedDict):
    level: float
    method: str
    draws: NotRequired[int]
    passes: NotRequired[int]
    settled: NotRequired[bool]


class WithholdingRecord(TypedDict):
    indicator: str
    identified: bool | None  # None: not examined
    range: NotRequired[dict[str, list[float]]]  # by state: the least and greatest share that fit about as well


class FreedZero(TypedDict):
    """A zero of the network's that made some case impossible."""

    variable: str
    state: str
    given: dict[str, str]


class SkipPattern(TypedDict):
    """A variable that is missing in all, or all but a stray few, of the cases with some states of another."""

    variable: str
    where: str  # the variable that decides
    states: list[str]
    cases: float  # with those states
    seen: float  # those of them that have a value


class FittedSkip(SkipPattern):
    # What the cases cannot tell: the `rows` of the variable's table; its `values`, which several tables guess; or, in a
    # learned graph, just its own skipped `cells`.
    untold: Literal["rows", "values", "cells"] | None


class Preparation(TypedDict):
    """What `structure` did to a column, unasked."""

    column: str
    action: Literal["binned", "grouped", "left out"]
    detail: str  # such as "into 4 bins", or "like an identifier"


class Drift(TypedDict):
    """How far a table has moved, and the entry that tells most of that."""

    variable: str
    drift: float
    state: str
    given: dict[str, str]
    before: float
    after: float


class Criteria(TypedDict):
    """Higher is better in the first three."""

    log_likelihood: float | None
    bic: float | None
    aic: float | None
    parameters: int


class SizeRecord(Criteria):
    """Of one number of states for a hidden variable."""

    hidden: str
    states: int


ArcRecord = TypedDict(
    "ArcRecord",
    {
        "from": str,
        "to": str,
        "strength": NotRequired[float],
        "direction_decided": NotRequired[bool],
        "confidence": NotRequired[float],
        "direction": NotRequired[float],
    },
)


class ColumnPreview(TypedDict):
    column: str | None
    seen: list[str]
    unseen: list[str]
    missing: float
    unknown: dict[str, int]
    markers: dict[str, int]


class RunRecord(TypedDict, total=False):
    """docs/reference.md says what each key holds."""

    run_id: str
    status: Status
    started: str
    ended: str
    message: str

    # The cases.
    cases: float
    empty_cases: float
    effective_cases: float
    missing: dict[str, float]
    markers: dict[str, dict[str, int]]
    unknown_values: dict[str, int]
    never_observed: list[str]
    fragments: int
    bytes: dict[str, int]

    # EM.
    iterations: int
    total_iterations: int
    resumed: bool
    log_likelihood: float | None
    trace: list[float | None]
    starts: StartsRecord
    sampled_share: float
    sampling: SamplingRecord | None
    prior_rounds: int
    freed_zeros: list[FreedZero]
    uninformed_rows: dict[str, list[int]]
    skip_patterns: list[FittedSkip]
    unidentified: list[str] | None
    intervals: IntervalsRecord
    informative_missing: dict[str, WithholdingRecord]
    sizes: list[SizeRecord]

    # The graph search.
    prepared: list[Preparation]
    score: float
    score_name: str
    rounds: int
    arcs: list[ArcRecord]
    bootstrap: list[ArcRecord]

    # Earlier runs.
    drift: list[Drift]
    reused: str
    updates: str | None
    unchanged: bool
    new_states: dict[str, list[str]]

    # A dry run.
    variables: dict[str, ColumnPreview]
    seconds_an_iteration: float

    # How it was run.
    path: EnginePath
    input: str
    fingerprint: str | None
    settings: dict[str, Any]  # the options given
    versions: dict[str, str]
    seconds: dict[str, float]
