"""The options of each command: its own, and the groups that it shares with others."""

from typing import Annotated, Any, Literal

from typing_extensions import TypedDict

from bnspark.options import groups
from bnspark.options.definition import REQUIRED, Option
from bnspark.options.values import Arcs, Evidence, Numbers, Place, Text, Texts, TextsByName, Tiers


class _FirstStart(TypedDict, total=False):
    """EM."""

    init: Annotated[Literal["auto", "uniform", "random", "network"], Option("auto", "The first start.")]
    textbook: Annotated[bool, Option(False, "Apply the formulas alone, as by hand.")]


class _Withholding(TypedDict, total=False):
    """Variables and their values."""

    informative_missing: Annotated[
        TextsByName, Option([], "Whether X is missing depends on X itself, or on the variables given.", "X[=P1:P2]")
    ]


class FitOptions(
    groups.Learning,
    groups.Hidden,
    groups.Bins,
    groups.Segments,
    _Withholding,
    groups.Estimation,
    groups.Forms,
    groups.GivenTables,
    groups.Intervals,
    groups.Starts,
    _FirstStart,
    total=False,
):
    dry_run: Annotated[bool, Option(False, "Read the cases and report on them, without fitting or writing.")]


class UpdateOptions(groups.Learning, groups.Hidden, groups.GivenTables, total=False):
    batch_id: Annotated[Text | None, Option(None, "Names the batch, such as its date. A new ID says it is new.", "ID")]
    fade: Annotated[
        float,
        Option(1.0, "Multiply the old counts by this, once for each new --batch-id.", "F", least=0, most=1),
    ]
    expired: Annotated[bool, Option(False, "Files that have gone were deleted, and not rewritten into new ones.")]
    doubtful: Annotated[
        Literal["auto", "old", "new"],
        Option("auto", "How to take files that cannot be told from known ones. auto: refuse, unless the batch is new."),
    ]


class _Knowledge(TypedDict, total=False):
    """What is known of the graph."""

    require: Annotated[Arcs, Option([], "An arc that the graph must have.", "PARENT:CHILD")]
    forbid: Annotated[Arcs, Option([], "An arc that it must not have.", "PARENT:CHILD")]
    tier: Annotated[Tiers, Option([], "Variables of one time. Repeat from the earliest; no arc points back.", "X,Y")]
    max_parents: Annotated[int | None, Option(None, "Of any variable.", "K", least=0)]


class _Search(TypedDict, total=False):
    """The search."""

    score: Annotated[
        Literal["bic", "aic", "bdeu", "k2"], Option("bic", "What the search raises. --ess sets BDeu's prior.")
    ]
    method: Annotated[
        Literal["order", "tree", "tan"], Option("order", "Any graph, a Chow-Liu tree, or one under --target.")
    ]
    target: Annotated[Text | None, Option(None, "The class of tree-augmented naive Bayes.", "X")]
    start: Annotated[Any, Option(None, "A network whose variables, states and order the search starts from.", "N")]
    restarts: Annotated[
        int | None, Option(None, "Kicks of the search. By default, two for each variable.", "R", least=0, most=10_000)
    ]
    bootstrap: Annotated[
        int, Option(0, "Search so many resamples, and give their averaged graph.", "R", least=0, most=10_000)
    ]


class _Unprepared(TypedDict, total=False):
    """Variables and their values."""

    as_is: Annotated[Texts, Option([], "Take every value of these columns as a state: no bins, no groups.", "X,Y")]


class StructureOptions(
    _Search,
    _Knowledge,
    groups.Columns,
    groups.Learning,
    groups.Bins,
    _Unprepared,
    groups.Segments,
    groups.Estimation,
    groups.Intervals,
):
    pass


class PredictKeywords(groups.Source, groups.Hidden, groups.Values, groups.Engine, total=False):
    """What to add."""

    target: Annotated[Texts, Option([], "Add X_prediction and X_probability.", "X")]
    probability_columns: Annotated[bool, Option(False, "Also add X_probability_STATE, a plain column for each state.")]
    impute: Annotated[bool, Option(False, "Fill missing cells with the most probable completion.")]
    draws: Annotated[
        int | None,
        Option(None, "With --impute: M completed copies, drawn from the posterior.", "M", least=1, most=1_000),
    ]
    seed: Annotated[int, Option(0, "Seeds the draws.", "S", least=0)]
    log_likelihood: Annotated[bool, Option(False, "Add each case's log_likelihood.")]
    model_prior: Annotated[Numbers | None, Option(None, "The weight of each model in their average.", "P1,P2")]
    overwrite: Annotated[bool, Option(False, "Replace earlier predictions at --out.", is_common=True)]


class PredictOptions(PredictKeywords, total=False):
    out: Annotated[Place | None, Option(None, "The folder for the Parquet files.", "PATH")]


class _Refitting(
    groups.Counting,
    groups.Hidden,
    groups.Bins,
    groups.Segments,
    groups.Estimation,
    groups.Forms,
    groups.Starts,
    groups.Iteration,
):
    """Of the commands that fit tables, and do not write them."""


class EvaluateOptions(_Refitting, total=False):
    target: Annotated[Text | None, Option(None, "Also score the predictions of X.", "X")]
    folds: Annotated[
        int | None, Option(None, "Cross-validate: refit on all folds but one, in turn.", "K", least=2, most=1_000)
    ]
    model_prior: Annotated[
        Numbers | None, Option(None, "The prior probability of each model. By default, even.", "P1,P2")
    ]


class DiagnoseOptions(groups.Columns, groups.Counting, groups.Hidden, groups.Bins, total=False):
    false_alarm_rate: Annotated[
        float, Option(0.05, "The chance of finding any dependence where there is none.", "A", above=0, below=1)
    ]


class SensitivityOptions(_Refitting, total=False):
    withheld: Annotated[str, Option(REQUIRED, "The state that may be likelier to be missing.", "X=x")]
    factor: Annotated[Numbers, Option([2.0, 5.0], "How many times likelier than the other states.", "F1,F2")]
    target: Annotated[Text | None, Option(None, "Follow the posterior of Y. By default, of X.", "Y")]
    given: Annotated[Evidence, Option([], "The evidence for that posterior.", "Z=z")]


class QueryKeywords(TypedDict, total=False):
    """The question."""

    given: Annotated[Evidence, Option([], "The evidence.", "Y=y", True)]
    joint: Annotated[bool, Option(False, "Also give the targets' joint posterior.")]
    most_probable: Annotated[bool, Option(False, "Give the most probable states of all other variables together.")]
    independent_of: Annotated[
        Texts, Option([], "Say whether the graph makes the targets independent of Y, given some.", "Y")
    ]
    blanket: Annotated[bool, Option(False, "Give each target's Markov blanket.")]
    method: Annotated[Literal["exact", "gibbs"], Option("exact", "Variable elimination, or sampling.")]
    precision: Annotated[float, Option(0.005, "The largest standard error of a sampled probability.", "E", least=1e-4)]
    seed: Annotated[int, Option(0, "Seeds the sampler.", "S", least=0)]


class QueryOptions(QueryKeywords, total=False):
    target: Annotated[Texts, Option([], "Give the posterior of X. By default, of all that are not given.", "X")]


class SampleKeywords(TypedDict, total=False):
    """The sample."""

    out: Annotated[Place | None, Option(None, "The folder for the Parquet files.", "PATH", True)]
    overwrite: Annotated[bool, Option(False, "Replace an earlier sample at --out.", is_common=True)]
    missing_rate: Annotated[float, Option(0.0, "The chance that a cell is blanked.", "R", least=0, most=1)]
    seed: Annotated[int, Option(0, "The same seed gives the same cases on any engine.", "S", least=0)]
    engine: Annotated[Literal["auto", "spark", "local"], Option("auto", "auto: Spark if it is running.")]


class SampleOptions(SampleKeywords, total=False):
    rows: Annotated[int, Option(REQUIRED, "How many cases to draw.", "K", least=1)]


COMMANDS: tuple[type, ...] = (
    FitOptions,
    UpdateOptions,
    StructureOptions,
    PredictOptions,
    EvaluateOptions,
    DiagnoseOptions,
    SensitivityOptions,
    QueryOptions,
    SampleOptions,
)

# Groups that a command accepts without offering them. `structure` says why they cannot apply; `diagnose` ignores them.
UNLISTED: dict[type, tuple[type, ...]] = {
    StructureOptions: (groups.Hidden, groups.GivenTables),
    DiagnoseOptions: (groups.Iteration,),
}
