"""Each command's options, defined once for Python, the command line and config files."""

import os
from collections.abc import Mapping
from numbers import Number
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from bnspark.errors import InputError, suggestion
from bnspark.network import MAX_FRAGMENT_CELLS


def _text(value: object) -> object:
    """Numbers and truth values stand for their text, those of NumPy too."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(value) if isinstance(value, Number) else value


def _several(value: object) -> object:
    """One value stands for a list of one."""
    return [value] if isinstance(value, str | Number | np.bool_) else value


def _row(value: object) -> object:
    """A row of pandas or of Spark stands for a dict."""
    for method in ("to_dict", "asDict"):
        if hasattr(value, method):
            return getattr(value, method)()
    return value


def _split(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


def _path(value: object) -> object:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


Text = Annotated[str, BeforeValidator(_text)]
Texts = Annotated[list[Text], BeforeValidator(_several)]
Numbers = Annotated[list[float], BeforeValidator(_split)]
Arcs = Annotated[list[str | tuple[Text, Text]], BeforeValidator(_several)]
Given = Annotated[Texts | dict[Text, Any], BeforeValidator(_row)]
Place = Annotated[str, BeforeValidator(_path), Field(min_length=1)]


def _option(default: Any, description: str, metavar: str | None = None, **limits: Any) -> Any:
    return Field(default, description=description, title=metavar, **limits)


class Options(BaseModel):
    """A field's `title` is the placeholder that `--help` shows for its value."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True, protected_namespaces=()
    )

    unused: ClassVar[tuple[str, ...]] = ()  # Inherited options that mean nothing to the command. Help leaves them out.

    def for_fit(self) -> "FitOptions":
        """Those of these options that `fit` has too, with its defaults for the rest."""
        return FitOptions(**self.model_dump(include=set(FitOptions.model_fields), exclude_unset=True))


class CaseOptions(Options):
    """How cases are found and read."""

    table: str | None = _option(None, "A catalog table, in place of --cases.", "NAME")
    format: str | None = _option(None, "parquet, orc, csv, json or any Spark source. By default, by extension.", "F")
    read_option: Texts | dict[Text, Text] = _option([], "An option for Spark's reader.", "KEY=VALUE")
    separator: str | None = _option(None, "Of text files. By default comma, semicolon, tab or space.", "CHARACTER")
    where: str | None = _option(None, "Keep the cases that meet a condition in Spark SQL.", "CONDITION")
    hidden: Texts | dict[Text, int | str | None] = _option(
        [], "X has no column; K states, or the best of K..L.", "X[=K]"
    )
    missing: Texts | dict[Text, Texts] = _option([], "A missing-value marker, in place of the defaults.", "[X=]TEXT")
    unknown: Literal["error", "missing"] = _option("error", "What a value that fits no state is.")
    absent: Literal["error", "missing"] = _option("error", "What a column that some files lack is.")
    column: Texts | dict[Text, Text] = _option([], "Read X from the column NAME.", "X=NAME")
    map: Texts | dict[Text, dict[Text, Text]] = _option([], "Read VALUE as STATE.", "X:VALUE=STATE")
    engine: Literal["auto", "spark", "local"] = _option("auto", "auto: Spark, except for a table in memory.")


class PassOptions(CaseOptions):
    """How cases are weighed and counted."""

    frequency_weight: Text | None = _option(None, "How many cases each row stands for.", "COLUMN")
    sampling_weight: Text | None = _option(None, "Survey weights, rescaled to the effective sample size.", "COLUMN")
    scan: Literal["auto", "spark", "arrow"] = _option("auto", "Who decodes the files: Spark, or pyarrow in its tasks.")
    iterate: Literal["auto", "spark", "driver"] = _option(
        "auto", "Where EM iterates: on the executors, or on the driver."
    )
    seed: int = _option(0, "Seeds random starts, samplers and folds.", "S", ge=0)


class LearningOptions(PassOptions):
    """Of all commands that write a model."""

    out: Place | None = _option(None, "The folder for model.json and run.json.", "DIR")
    overwrite: bool = _option(False, "Replace a different run's model.")
    scratch: Place | None = _option(None, "Keep the fragments here as Parquet, not in Spark's cache.", "DIR")
    min_cases: int = _option(0, "Fail, and keep the earlier model, with fewer cases than this.", "N", ge=0)
    max_drift: float | None = _option(None, "Fail, and keep the earlier model, if a table moves more.", "D", ge=0)
    prior_strength: float | None = _option(None, "a = S x the network's own tables.", "S", gt=0)
    fixed: Texts = _option([], "X keeps the network's table.", "X")
    learn: Texts = _option([], "Learn X, though its table is logical or was fixed in the model given.", "X")
    max_iter: int = _option(2000, "The most passes over the fragments.", "K", ge=1)
    tol: float = _option(1e-4, "Stop when no probability is estimated to be further from the optimum.", "T", ge=0, le=1)
    max_cells: int = _option(MAX_FRAGMENT_CELLS, "Sample fragments whose elimination is larger.", "N", ge=1, le=10**8)
    sweeps: int | None = _option(None, "Of the Gibbs sampler, in each iteration. By default, by the cases.", "K", ge=2)


class BinOptions(Options):
    bins: Texts | dict[Text, int] = _option([], "Cut the numbers of X into K bins of equal frequency.", "X=K")
    cuts: Texts | dict[Text, list[float]] = _option([], "Cut the numbers of X at these points.", "X=c1,c2")


class EstimateOptions(BinOptions):
    """How tables are learned afresh."""

    estimate: Literal["smoothed", "mode", "ml"] = _option(
        "smoothed", "(N + a) / sum, (N + a - 1) / sum, or N / sum, for counts N and virtual counts a."
    )
    virtual_count: float | None = _option(None, "a = A in every cell. The default prior, with A = 1.", "A", ge=0)
    ess: float | None = _option(None, "a = S / cells of the table (BDeu).", "S", gt=0)
    restarts: int | None = _option(None, "How many starts in all. By default, as the cases need.", "R", ge=0, le=10_000)


class FreshOptions(EstimateOptions, LearningOptions):
    """Of the commands that learn all tables from the cases given."""

    intervals: bool = _option(False, "Add a 95% interval to each probability.")


class FitOptions(FreshOptions):
    init: Literal["auto", "uniform", "random", "network"] = _option("auto", "The first start.")
    informative_missing: Texts | dict[Text, Texts] = _option(
        [], "Whether X is missing depends on X itself, or on the variables given.", "X[=P1:P2]"
    )
    textbook: bool = _option(False, "The formulas alone, as by hand.")
    dry_run: bool = _option(False, "Read the cases and report on them, without fitting or writing.")


class UpdateOptions(LearningOptions):
    batch_id: Text | None = _option(None, "Names the batch, such as its date. A new ID says that it is new.", "ID")
    fade: float = _option(
        1.0, "Multiply the old counts by this, once for each new --batch-id: not for a late file.", "F", ge=0, le=1
    )
    expired: bool = _option(False, "Files that have gone were deleted, and not rewritten into new ones.")
    doubtful: Literal["auto", "old", "new"] = _option(
        "auto", "What files are that cannot be told from ones taken in. auto: refused, unless the batch is new."
    )


class VariableOptions(Options):
    """Of commands that need no network."""

    columns: Texts = _option([], "Use only these columns.", "X,Y")
    exclude: Texts = _option([], "Leave these columns out.", "X,Y")


class StructureOptions(VariableOptions, FreshOptions):
    unused = ("hidden", "fixed", "learn", "prior_strength")

    score: Literal["bic", "aic", "bdeu", "k2"] = _option("bic", "What the search raises. --ess sets BDeu's prior.")
    method: Literal["order", "tree", "tan"] = _option("order", "Any graph, a Chow-Liu tree, or one under --target.")
    target: Text | None = _option(None, "The class of tree-augmented naive Bayes.", "X")
    require: Arcs = _option([], "An arc that the graph must have.", "PARENT:CHILD")
    forbid: Arcs = _option([], "An arc that it must not have.", "PARENT:CHILD")
    tier: Annotated[list[Text | list[Text]], BeforeValidator(_several)] = _option(
        [], "Variables of one time. Repeat from the earliest; no arc points back.", "X,Y"
    )
    max_parents: int | None = _option(None, "Of any variable.", "K", ge=0)
    start: str | None = _option(None, "A network whose variables, states and order the search starts from.", "N")
    restarts: int | None = _option(
        None, "Kicks of the search. By default, two for each variable.", "R", ge=0, le=10_000
    )
    bootstrap: int = _option(0, "Search so many resamples, and give their averaged graph.", "R", ge=0, le=10_000)


class PredictOptions(CaseOptions):
    target: Texts = _option([], "Add X_prediction and X_probability.", "X")
    impute: bool = _option(False, "Fill missing cells with the most probable completion.")
    log_likelihood: bool = _option(False, "Add each case's log_likelihood.")
    model_prior: Numbers | None = _option(None, "The weight of each model in their average.", "P1,P2")
    out: Place | None = _option(None, "The folder for the Parquet files.", "PATH")
    overwrite: bool = _option(False, "Replace earlier predictions at --out.")


class EvaluateOptions(EstimateOptions, PassOptions):
    target: Text | None = _option(None, "Also score the predictions of X.", "X")
    folds: int | None = _option(None, "Cross-validate: refit on all folds but one, in turn.", "K", ge=2, le=1_000)
    model_prior: Numbers | None = _option(None, "The prior probability of each model. By default, even.", "P1,P2")


class DiagnoseOptions(VariableOptions, BinOptions, PassOptions):
    unused = ("iterate", "seed")

    false_alarm_rate: float = _option(
        0.05, "The chance of finding any dependence where there is none.", "A", gt=0, lt=1
    )


class SensitivityOptions(EstimateOptions, PassOptions):
    withheld: str = _option(..., "The state that may be likelier to be missing.", "X=x")
    factor: Numbers = _option([2.0, 5.0], "How many times likelier than the other states.", "F1,F2")
    target: Text | None = _option(None, "Follow the posterior of Y. By default, of X.", "Y")
    given: Given = _option([], "The evidence for that posterior.", "Z=z")


class QueryOptions(Options):
    target: Texts = _option([], "Give the posterior of X. By default, of all that are not given.", "X")
    given: Given = _option([], "The evidence.", "Y=y")
    joint: bool = _option(False, "Also give the targets' joint posterior.")
    most_probable: bool = _option(False, "Give the most probable states of all other variables together.")
    independent_of: Texts = _option([], "Say whether the graph makes the targets independent of Y, given some.", "Y")
    blanket: bool = _option(False, "Give each target's Markov blanket.")
    method: Literal["exact", "gibbs"] = _option("exact", "Variable elimination, or sampling.")
    precision: float = _option(0.005, "The largest standard error of a sampled probability.", "E", ge=1e-4)
    seed: int = _option(0, "Seeds the sampler.", "S", ge=0)


class SampleOptions(Options):
    rows: int = _option(..., "How many cases to draw.", "K", ge=1)
    out: Place | None = _option(None, "The folder for the Parquet files.", "PATH")
    missing_rate: float = _option(0.0, "The chance that a cell is blanked.", "R", ge=0, le=1)
    seed: int = _option(0, "The same seed gives the same cases on any engine.", "S", ge=0)
    overwrite: bool = _option(False, "Replace an earlier sample at --out.")
    engine: Literal["auto", "spark", "local"] = _option("auto", "auto: Spark if it is running.")


PRIOR_OPTIONS = ("virtual_count", "ess", "prior_strength")

Chosen = TypeVar("Chosen", bound=Options)


def checked(kind: type[Chosen], given: Mapping[str, Any]) -> Chosen:
    if len(priors := [flag(name) for name in PRIOR_OPTIONS if given.get(name) is not None]) > 1:
        raise InputError(f"{' and '.join(priors)} each set the virtual counts. Pass one of them.")
    try:
        return kind.model_validate(dict(given))
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            raise InputError(f"there is no option {name}.{suggestion(name, kind.model_fields)}") from None
        if problem["type"] == "missing":
            raise InputError(f"{flag(name)} is required.") from None
        value = "that" if name == "read_option" else repr(problem["input"])
        raise InputError(f"{flag(name)} cannot be {value}. {problem['msg']}.") from None


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
