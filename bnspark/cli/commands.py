"""The commands. Each calls the function of its name, prints the result, and returns an exit status."""

import json
from collections.abc import Callable
from typing import Any

import click

import bnspark
from bnspark.cli.options import SectionedCommand, collect_flags, common_flags, flags_of, require
from bnspark.graph.equivalence import edits
from bnspark.options.commands import (
    DiagnoseOptions,
    EvaluateOptions,
    FitOptions,
    PredictOptions,
    QueryOptions,
    SampleOptions,
    SensitivityOptions,
    StructureOptions,
    UpdateOptions,
)
from bnspark.reporting import answers, diagnoses
from bnspark.spark.launch import configure_jvm
from bnspark.wording import counted

_ITERATION_LIMIT = 3

_model = click.option("--model", metavar="M", help="A model folder, or a network file with tables.")
_models = click.option("--model", metavar="M", multiple=True, help="A model folder or a network file. Repeat for more.")
_cases = click.option(
    "--cases",
    metavar="PATH",
    multiple=True,
    help="Parquet, ORC, text or JSON Lines: a file, folder or glob. Repeat for more.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(bnspark.__version__)
def program() -> None:
    """Learn discrete Bayesian networks from large, incomplete case tables."""


program.command_class = SectionedCommand


@program.command()
@click.option("--network", metavar="N", help='A network file, a model folder, or a graph such as "[A][B|A][C|A:B]".')
@_cases
@flags_of(FitOptions)
@common_flags
def fit(**flags: Any) -> int:
    """Learn a network's tables from cases."""
    options, as_json = collect_flags(flags, "network")
    return _learned(bnspark.fit, options, as_json)


@program.command()
@_model
@_cases
@flags_of(UpdateOptions)
@common_flags
def update(**flags: Any) -> int:
    """Add new cases to a model, without the old ones."""
    options, as_json = collect_flags(flags, "model")
    return _learned(bnspark.update, options, as_json)


@program.command()
@_cases
@flags_of(StructureOptions)
@common_flags
def structure(**flags: Any) -> int:
    """Learn the graph from cases, and then its tables."""
    return _learned(bnspark.structure, *collect_flags(flags))


@program.command()
@_models
@_cases
@flags_of(PredictOptions)
@common_flags
def predict(**flags: Any) -> None:
    """Add posteriors, imputed values or likelihoods to cases."""
    options, as_json = collect_flags(flags, "model", "out")
    _configure_jvm(options)
    found = bnspark.predict(**options)
    impossible = f" The model holds {found['impossible_cases']:,} impossible." if found["impossible_cases"] else ""
    _print(as_json, lambda: found, lambda: f"Wrote {counted(found['cases'], 'case')}.{impossible}")


@program.command()
@_models
@_cases
@flags_of(EvaluateOptions)
@common_flags
def evaluate(**flags: Any) -> None:
    """Score models on cases, and compare them."""
    _answered(bnspark.evaluate, answers.evaluation, *collect_flags(flags, "model"))


@program.command()
@_cases
@click.option("--network", metavar="N", help="Take the variables and states from a network or a model.")
@flags_of(DiagnoseOptions)
@common_flags
def diagnose(**flags: Any) -> None:
    """Say how the data is missing."""
    _answered(bnspark.diagnose, diagnoses.diagnosis, *collect_flags(flags))


@program.command()
@click.option("--model", metavar="M", help="A model folder, a network file or a graph.")
@_cases
@flags_of(SensitivityOptions)
@common_flags
def sensitivity(**flags: Any) -> None:
    """Show how an answer moves if one state is likelier to be withheld."""
    _answered(bnspark.sensitivity, diagnoses.sensitivity, *collect_flags(flags, "model"))


@program.command()
@_model
@flags_of(QueryOptions)
@common_flags
def query(**flags: Any) -> None:
    """Ask a model about one case."""
    options, as_json = collect_flags(flags, "model")
    found = bnspark.query(**options)
    _print(as_json, lambda: found, lambda: answers.answer(found))


LEARNING = {"fit": fit, "structure": structure, "update": update}  # The commands that keep a run record.


@program.command()
@_model
@flags_of(SampleOptions)
@common_flags
def sample(**flags: Any) -> None:
    """Write simulated cases as Parquet."""
    options, as_json = collect_flags(flags, "model", "rows", "out")
    configure_jvm(decodes_cases=False)
    bnspark.sample(**options)
    rows = int(float(options["rows"]))
    _print(as_json, lambda: {"rows": rows}, lambda: f"Wrote {rows:,} cases.")


@program.command()
@click.argument("model", required=False)
@click.option("--variable", metavar="X", multiple=True, help="Show only this variable.")
@click.option("--beside", metavar="M", help="Show another model's probabilities in brackets.")
@click.option("--compare", metavar="M", help="Show only the edits from another graph's equivalence class.")
@common_flags
def show(**flags: Any) -> None:
    """Print a model's tables."""
    from bnspark.formats.document import to_document

    options, as_json = collect_flags(flags, "model")

    def document() -> dict[str, Any]:
        model = bnspark.load(options["model"])
        if "compare" in options:
            found = edits(model, bnspark.load(options["compare"]))
            return {"edits": sum(map(len, found.values())), **found}
        whole = to_document(model)
        places = [model.index[model[name].name] for name in options.get("variable", model.names)]
        return whole | {"variables": [whole["variables"][place] for place in places]}

    _print(as_json, document, lambda: bnspark.show(**options))


@program.command()
@click.argument("model", required=False)
@click.argument("out", required=False)
@click.option("--overwrite", is_flag=True, default=None, help="Replace OUT if it exists.")
@common_flags
def convert(**flags: Any) -> None:
    """Write a model in the format that the extension of OUT gives."""
    options, as_json = collect_flags(flags, "model", "out")
    bnspark.convert(**options)
    _print(as_json, lambda: {"written": True}, lambda: "")


@program.command()
@click.argument("model", required=False)
@click.option("--out", metavar="FILE", help="By default, report.html in the model's folder.")
@click.option("--diagnosis", metavar="FILE", help="Add what `diagnose --json` printed.")
@click.option("--title", metavar="TEXT", help="By default, the name of the network.")
@click.option("--overwrite", is_flag=True, default=None, help="Replace a file at --out that is not a report.")
@common_flags
def report(**flags: Any) -> None:
    """Write one HTML file on a model, and on how far to trust it."""
    options, as_json = collect_flags(flags, "model")
    place = bnspark.report(**options)
    _print(as_json, lambda: {"report": place}, lambda: f"Wrote {place}.")


def _answered(command: Callable[..., Any], text: Callable[[Any], str], options: dict[str, Any], as_json: bool) -> None:
    _configure_jvm(options)
    found = command(**options)
    _print(as_json, lambda: found, lambda: text(found))


def _learned(command: Callable[..., Any], options: dict[str, Any], as_json: bool) -> int:
    if not options.get("dry_run"):
        require(options, "out")
    _configure_jvm(options)
    result = command(**options)
    is_unfinished = result.status == "max_iterations"
    can_go_on = is_unfinished and (result.run["sampling"] or {}).get("mixed", True)
    advice = "\nRun the same command again to go on, or raise --max-iter." if can_go_on else ""
    _print(as_json, lambda: result.run, lambda: f"{result}{advice}")
    return _ITERATION_LIMIT if is_unfinished else 0


def _configure_jvm(options: dict[str, Any]) -> None:
    is_decoded_by_spark = options.get("scan") == "spark" or bool({"table", "format", "where"} & set(options))
    configure_jvm(decodes_cases=is_decoded_by_spark or "json" in str(options.get("cases")))


def _print(as_json: bool, document: Callable[[], Any], text: Callable[[], str]) -> None:
    if shown := json.dumps(document()) if as_json else text():
        click.echo(shown)
