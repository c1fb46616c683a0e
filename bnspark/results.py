"""What the commands that write no model return, and print with --json. The docs say what each key holds."""

from typing import Any

from typing_extensions import NotRequired, TypedDict

from bnspark.records import Criteria, FittedSkip, SkipPattern

Posterior = dict[str, float]  # by state


class JointEntry(TypedDict):
    states: dict[str, str]
    probability: float
    standard_error: NotRequired[float]


class Answer(TypedDict, total=False):
    """Of `query`. It has the keys that were asked for."""

    posterior: dict[str, Posterior]
    interval: dict[str, dict[str, list[float]]]
    range: dict[str, dict[str, list[float]]]
    joint: list[JointEntry]
    most_probable: dict[str, str]
    probability: float
    evidence_probability: float | None
    log_evidence_probability: float
    standard_error: dict[str, Posterior]
    r_hat: float
    draws: int
    independent: bool
    markov_blanket: dict[str, list[str]]
    unidentified: list[str]
    rests_on: list[FittedSkip]


class Shift(TypedDict):
    distance: float
    state: str
    before: float
    after: float


class MovedShare(Shift):
    variable: str


class PredictionCounts(TypedDict):
    """Of `predict`, where it writes its output."""

    cases: int
    impossible_cases: int
    untold_cases: NotRequired[int]
    moved_shares: NotRequired[list[MovedShare]]


class CalibrationBin(TypedDict):
    cases: float
    confidence: float
    accuracy: float


class TargetScores(TypedDict, total=False):
    accuracy: float | None
    log_loss: float | None
    auc: float | None
    confusion: dict[str, dict[str, float]] | None
    calibration: list[CalibrationBin] | None


class ModelScores(Criteria, TargetScores, total=False):
    model: str
    cases: float
    impossible_cases: float
    posterior: float | None
    hidden: str  # These two name a size of a hidden variable, in place of a model.
    states: int


class Evaluation(TypedDict):
    """Of `evaluate`. A choice among the models is given by its place."""

    models: list[ModelScores]
    best_bic: int | None
    ml: NotRequired[int | None]
    map: NotRequired[int | None]
    no_posterior: NotRequired[str]
    convention: str


class MissingRate(TypedDict):
    state: str
    missing: float


class Dependence(TypedDict):
    variable: str
    effect: float
    p_value: float
    least: MissingRate
    most: MissingRate


class VariableDiagnosis(TypedDict):
    missing: float
    verdict: str
    depends_on: list[str]
    explained: list[str]
    dependences: list[Dependence]
    dropping: Shift | None


class Pattern(TypedDict):
    missing: list[str]
    cases: float
    share: float


class Diagnosis(TypedDict):
    """Of `diagnose`."""

    verdict: str
    caution: str
    cases: float
    incomplete_cases: float
    tests: int
    false_alarm_rate: float
    patterns: list[Pattern]
    skip_patterns: list[SkipPattern]
    variables: dict[str, VariableDiagnosis]
    left_out: list[str]
    presence_only: list[str]
    markers: dict[str, dict[str, int]]
    unknown_values: dict[str, dict[str, int]]


class Withheld(TypedDict):
    variable: str
    state: str
    missing: float


class FactorAnswer(TypedDict):
    factor: float
    posterior: Posterior
    converged: bool


class Sensitivity(TypedDict):
    """Of `sensitivity`."""

    withheld: Withheld
    target: str
    given: dict[str, Any]
    answers: list[FactorAnswer]
