"""Fill the templates, which escape all text."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from bnspark.errors import InputError
from bnspark.network import Network
from bnspark.reporting import diagnoses
from bnspark.reporting.page.attention import attention
from bnspark.reporting.page.charts import convergence
from bnspark.reporting.page.drawing import drawing
from bnspark.reporting.page.heat import FEW_CASES, WIDE, heat_maps, weak_rows
from bnspark.reporting.page.missing import find_missing_shares
from bnspark.reporting.text import movement, percent
from bnspark.store.provenance import Provenance
from bnspark.version import VERSION
from bnspark.wording import counted, listing

MARK = '<meta name="generator" content="bnspark'

_CELLS_OF_A_PAGE, _CELLS_OF_AN_EXCERPT = 120_000, 5_000
_VARIABLES_OF_AN_EXCERPT = 100
_ALWAYS = ("estimate", "score", "seed", "tol")


def page(
    network: Network, latest: Mapping[str, Any], diagnosis: Mapping[str, Any] | None, defaults: Mapping[str, Any]
) -> str:
    """`latest` is the record of the latest attempt in the model's folder. Settings at their `defaults` are left out."""
    weak, run, has_more = weak_rows(network), network.run, False
    if diagnosis:  # It may be of more columns, and know a variable by the name of its column.
        found, columns = diagnosis["variables"], network.settings.get("columns", {})
        own = {name: found.get(columns.get(name, name)) or found.get(name) for name in network.names}
        diagnosis = {**diagnosis, "variables": {name: each for name, each in own.items() if each}}
        if not diagnosis["variables"]:
            raise InputError("the diagnosis has none of the model's variables. Diagnose the model's own cases.")
        has_more = len(found) > len(diagnosis["variables"])
    text = _template("page.html").render(
        network=network,
        run=run,
        remarks=attention(network, weak, latest, diagnosis),
        graph=drawing(network),
        tables=heat_maps(network, _CELLS_OF_A_PAGE),
        weak=weak,
        missing=find_missing_shares(network) if run else {},
        has_untallied=Provenance.of(network).has_untallied,
        diagnosis=diagnosis,
        has_more=has_more,
        chart=convergence(run),
        settings=_settings(run, defaults),
    )
    return text.lstrip()


def excerpt(network: Network) -> str:
    is_small = len(network) <= _VARIABLES_OF_AN_EXCERPT
    remarks = attention(network, weak_rows(network), {}, None) if network.run else []
    return _template("excerpt.html").render(
        network=network,
        run=network.run,
        remarks=[remark for remark in remarks if remark.is_warning],
        graph=drawing(network) if is_small else None,
        tables=heat_maps(network, _CELLS_OF_AN_EXCERPT) if is_small else [],
    )


def _settings(run: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    chosen = (
        pair for pair in run.get("settings", {}).items() if pair[0] in _ALWAYS or pair[1] != defaults.get(pair[0])
    )
    given = {f"--{key.replace('_', '-')}": value for key, value in chosen}
    ways = {"cases": run.get("input"), "way taken": run.get("path"), "versions": run.get("versions")}
    shown = (ways | {"run": run.get("run_id")} | given).items()
    return {key: _shown(value) for key, value in shown if value is not False and _shown(value)}


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_shown(each)}" for key, each in value.items() if each is not None)
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value))
    return "" if value is None else "yes" if value is True else str(value)


def _figure(probability: float, digits: int) -> str:
    """Only a certainty is shown as one."""
    text, unit = f"{probability:.{digits}f}", 10.0**-digits
    if float(text) in (0, 1) and probability not in (0, 1):
        return f"<{unit:.{digits}f}" if probability < 0.5 else f">{1 - unit:.{digits}f}"
    return text


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
        autoescape=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "figure": _figure,
        "counted": counted,
        "listing": listing,
        "movement": movement,
        "number": lambda value: f"{value:,.{1 if value < 100 and value % 1 else 0}f}",
    }
    environment.globals |= {"version": VERSION, "words": diagnoses, "few_cases": FEW_CASES, "wide": WIDE}
    return environment.get_template(name)
