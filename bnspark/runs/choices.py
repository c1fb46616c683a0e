"""From a command's flat options to the small values that the rest of the code takes."""

from bnspark.cases.preparation import find_markers
from bnspark.cases.specification import ReadSpec, Specification
from bnspark.conditionals.prior import PriorSpec
from bnspark.engine import Engine
from bnspark.errors import InputError
from bnspark.options.parsing import Options
from bnspark.runs.engines import Access
from bnspark.runs.guards import Guards
from bnspark.runs.resolve import Modelling
from bnspark.sources.source import Source
from bnspark.training.fitting import EmSpec
from bnspark.training.trainer import Trainer

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " "}
_FORMATS = {
    **{kind: kind for kind in ("csv", "json", "orc", "parquet", "spss", "stata", "sas", "xlsx")},
    "tsv": "csv",
    "jsonl": "json",
    "sav": "spss",
    "dta": "stata",
    "xls": "xlsx",
}


def choose_modelling(options: Options) -> Modelling:
    return Modelling(
        hidden=options.hidden,
        missing=options.missing,
        column=options.column,
        map=options.map,
        bins=options.get("bins"),
        top=options.get("top"),
        null_state=options.null_state,
        by=options.get("by"),
        cuts=options.get("cuts"),
        informative_missing=options.get("informative_missing"),
        form=options.get("form"),
        fixed=options.get("fixed"),
        learn=options.get("learn"),
        estimate=options.estimate if "estimate" in options.model_fields_set else None,
        textbook=options.get("textbook"),
        unknown=options.unknown if "unknown" in options.model_fields_set else None,
    )


def choose_access(options: Options, spec: Specification | None) -> Access:
    """`spec` tells which columns will be read, if that is known before the cases are opened."""
    kind = (options.format or "").lower()
    source = Source(
        wanted=find_markers(spec) if spec else {},
        format=_FORMATS.get(kind, options.format),
        separator=_parse_separator(options.separator) or ("\t" if kind == "tsv" else None),
        sheet=options.sheet,
        table=options.table,
        read_options=_parse_read_options(options.read_option),
        where=options.where,
    )
    return Access(source, options.engine, options.get("scan"), options.get("iterate"), options.get("scratch"))


def choose_reading(options: Options) -> ReadSpec:
    return ReadSpec(
        absent_is_missing=options.absent == "missing",
        frequency_weight=options.get("frequency_weight"),
        sampling_weight=options.get("sampling_weight"),
        is_preview=options.get("dry_run"),
    )


def choose_prior(options: Options) -> PriorSpec:
    return PriorSpec(options.get("virtual_count"), options.get("ess"), options.get("prior_strength"))


def choose_guards(options: Options) -> Guards:
    return Guards(options.min_cases, options.max_drift)


def make_trainer(engine: Engine, options: Options, starts: int | None = None) -> Trainer:
    """The caller gives `starts`, because --restarts means something else to `structure`."""
    em = EmSpec(
        max_passes=options.get("max_iter"),
        tolerance=options.get("tol"),
        seed=options.seed,
        init=options.get("init"),
        restarts=starts,
        textbook=options.get("textbook"),
        most_cells=options.get("max_cells"),
        sweeps=options.get("sweeps"),
    )
    return Trainer(engine, choose_reading(options), choose_prior(options), em)


def _parse_separator(given: str | None) -> str | None:
    if not given:
        return None
    separator = _SEPARATORS.get(given, given)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise InputError("--separator takes one character, or tab, or space.")
    return separator


def _parse_read_options(given: list[str] | dict[str, str]) -> dict[str, str]:
    if isinstance(given, dict):
        return given
    if not all("=" in text for text in given):
        raise InputError("--read-option takes KEY=VALUE.")
    return dict(text.split("=", 1) for text in given)
