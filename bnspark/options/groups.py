"""The options that commands share. A group's docstring is its heading in `--help`."""

from typing import Annotated, Literal

from typing_extensions import TypedDict

from bnspark.network import MAX_FRAGMENT_CELLS
from bnspark.options.definition import Option
from bnspark.options.values import (
    CountByName,
    CutsByName,
    Place,
    RenamingByName,
    SizeByName,
    Text,
    TextByName,
    Texts,
    TextsByName,
)


class Source(TypedDict, total=False):
    """Where the cases are."""

    table: Annotated[str | None, Option(None, "A catalog table, in place of --cases.", "NAME")]
    format: Annotated[
        str | None,
        Option(
            None, "parquet, orc, csv, json, spss, stata, sas, xlsx or any Spark source. By default, by extension.", "F"
        ),
    ]
    read_option: Annotated[TextByName, Option([], "An option for Spark's reader.", "KEY=VALUE")]
    separator: Annotated[
        str | None, Option(None, "Of text files. By default comma, semicolon, tab or space.", "CHARACTER")
    ]
    sheet: Annotated[Text | None, Option(None, "Of an Excel file. By default, the largest.", "NAME")]
    where: Annotated[str | None, Option(None, "Keep the cases that meet a condition in Spark SQL.", "CONDITION")]


class Hidden(TypedDict, total=False):
    """Variables and their values."""

    hidden: Annotated[SizeByName, Option([], "X has no column. It has K states, or the best of K..L.", "X[=K]", True)]


class Values(TypedDict, total=False):
    """Variables and their values."""

    missing: Annotated[TextsByName, Option([], "A missing-value marker, in place of the default ones.", "[X=]TEXT")]
    null_state: Annotated[TextByName, Option([], 'A missing X is the state NAME, such as "not asked".', "X=NAME")]
    unknown: Annotated[
        Literal["error", "missing", "state"],
        Option("error", "How to take a value that fits no state. A model remembers it. state: only in update."),
    ]
    absent: Annotated[Literal["error", "missing"], Option("error", "How to take a column that some files lack.")]
    column: Annotated[
        TextByName, Option([], "Read X from the column NAME, or from a struct's field, as a.b.", "X=NAME")
    ]
    map: Annotated[RenamingByName, Option([], "Read VALUE as STATE.", "X:VALUE=STATE")]


class Bins(TypedDict, total=False):
    """Variables and their values."""

    bins: Annotated[
        CountByName, Option([], "Cut X, or all numbers that are not codes, into K bins of equal frequency.", "[X=]K")
    ]
    top: Annotated[CountByName, Option([], 'X keeps its K commonest values. The rest are the state "other".', "X=K")]
    cuts: Annotated[CutsByName, Option([], "Cut the numbers of X at these points.", "X=c1,c2")]


class Segments(TypedDict, total=False):
    """Variables and their values."""

    by: Annotated[Text | None, Option(None, "A segment: it becomes a parent of every other variable.", "COLUMN")]


class Columns(TypedDict, total=False):
    """Variables and their values."""

    columns: Annotated[Texts, Option([], "Use only these columns.", "X,Y", True)]
    exclude: Annotated[Texts, Option([], "Leave these columns out.", "X,Y", True)]


class Weights(TypedDict, total=False):
    """Weights."""

    frequency_weight: Annotated[Text | None, Option(None, "How many cases each row stands for.", "COLUMN")]
    sampling_weight: Annotated[
        Text | None, Option(None, "Survey weights, which are rescaled to the effective sample size.", "COLUMN")
    ]


class Estimation(TypedDict, total=False):
    """The prior and the estimate."""

    estimate: Annotated[
        Literal["smoothed", "mode", "ml"],
        Option("smoothed", "(N + a) / sum, (N + a - 1) / sum, or N / sum, for counts N and virtual counts a."),
    ]
    virtual_count: Annotated[
        float | None, Option(None, "a = A in every cell. By default, a is learned from the cases.", "A", least=0)
    ]
    ess: Annotated[float | None, Option(None, "a = S / cells of the table (BDeu).", "S", above=0)]


class Forms(TypedDict, total=False):
    """The prior and the estimate."""

    form: Annotated[TextByName, Option([], "X's distribution is a table, logistic or noisy-max.", "X=FORM")]


class GivenTables(TypedDict, total=False):
    """The prior and the estimate."""

    prior_strength: Annotated[float | None, Option(None, "a = S x the network's own tables.", "S", above=0)]
    fixed: Annotated[Texts, Option([], "X keeps the network's table.", "X")]
    learn: Annotated[Texts, Option([], "Learn all of X's table, though it has zeros or was fixed before.", "X")]


class Intervals(TypedDict, total=False):
    """The prior and the estimate."""

    intervals: Annotated[bool, Option(False, "Add a 95% interval to each probability.", is_common=True)]


class Starts(TypedDict, total=False):
    """EM."""

    restarts: Annotated[
        int | None, Option(None, "How many starts in all. By default, as the cases need.", "R", least=0, most=10_000)
    ]


class Em(TypedDict, total=False):
    """EM."""

    max_iter: Annotated[int, Option(2000, "The most passes over the fragments.", "K", least=1)]
    tol: Annotated[
        float,
        Option(1e-4, "Stop when no probability is estimated to be further from the optimum.", "T", least=0, most=1),
    ]
    max_cells: Annotated[
        int, Option(MAX_FRAGMENT_CELLS, "Sample fragments whose elimination is larger.", "N", least=1, most=10**8)
    ]
    sweeps: Annotated[
        int | None,
        Option(None, "Of the Gibbs sampler, in each iteration. By default, as the cases need.", "K", least=2),
    ]


class Publication(TypedDict, total=False):
    """Safety checks."""

    out: Annotated[Place | None, Option(None, "The folder for model.json and run.json.", "DIR", True)]
    overwrite: Annotated[bool, Option(False, "Replace a different run's model.", is_common=True)]
    min_cases: Annotated[int, Option(0, "Fail, and keep the earlier model, with fewer cases than this.", "N", least=0)]
    max_drift: Annotated[
        float | None, Option(None, "Fail, and keep the earlier model, if a table moves more.", "D", least=0)
    ]


class Engine(TypedDict, total=False):
    """How it runs."""

    engine: Annotated[Literal["auto", "spark", "local"], Option("auto", "auto: Spark, except for a table in memory.")]


class Scan(TypedDict, total=False):
    """How it runs."""

    scan: Annotated[
        Literal["auto", "spark", "arrow"], Option("auto", "Who decodes the files: Spark, or pyarrow in its tasks.")
    ]


class Iteration(TypedDict, total=False):
    """How it runs."""

    iterate: Annotated[
        Literal["auto", "spark", "driver"], Option("auto", "Where EM iterates: on the executors, or on the driver.")
    ]
    seed: Annotated[int, Option(0, "Seeds random starts, samplers and folds.", "S", least=0)]


class Scratch(TypedDict, total=False):
    """How it runs."""

    scratch: Annotated[Place | None, Option(None, "Keep the fragments here as Parquet, not in Spark's cache.", "DIR")]


class Counting(Source, Values, Weights, Engine, Scan):
    """Of every command that sums over cases."""


class Learning(Counting, Em, Publication, Iteration, Scratch):
    """Of every command that writes a model."""
