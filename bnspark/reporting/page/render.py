"""Fill the templates, which escape all text."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, cast

import jinja2

from bnspark.errors import InputError
from bnspark.metadata import Settings
from bnspark.network import Network
from bnspark.records import RunRecord
from bnspark.reporting import diagnoses
from bnspark.reporting.page.attention import gather_remarks
from bnspark.reporting.page.charts import draw_convergence
from bnspark.reporting.page.drawing import draw_graph
from bnspark.reporting.page.heat import FEW_CASES, WIDE, find_weak_rows, make_heat_maps
from bnspark.reporting.page.missing import find_missing_shares
from bnspark.reporting.text import movement, percent
from bnspark.results import Diagnosis
from bnspark.store.provenance import Provenance
from bnspark.version import VERSION
from bnspark.wording import counted, flag, listing

MARK = '<meta name="generator" content="bnspark'

_CELLS_OF_A_PAGE = 120_000
_CELLS_OF_AN_EXCERPT = 5_000
_VARIABLES_OF_AN_EXCERPT = 100
_ALWAYS = ("estimate", "score", "seed", "tol")


def page(
    network: Network, latest: Mapping[str, Any], diagnosis: Mapping[str, Any] | None, defaults: Mapping[str, Any]
) -> str:
    """`latest` is the record of the latest attempt in the model's folder. Settings at their `defaults` are left out."""
    run = cast(RunRecord, network.run)
    weak = find_weak_rows(network)
    narrowed = None
    has_more = False
    if diagnosis:
        narrowed = _narrow_diagnosis(cast(Diagnosis, diagnosis), network)
        has_more = len(diagnosis["variables"]) > len(narrowed["variables"])
    text = _load_template("page.html").render(
        network=network,
        run=run,
        remarks=gather_remarks(network, weak, cast(RunRecord, latest), narrowed),
        graph=draw_graph(network),
        tables=make_heat_maps(network, _CELLS_OF_A_PAGE),
        weak=weak,
        missing=find_missing_shares(network) if run else {},
        has_untallied=Provenance.of(network).has_untallied,
        diagnosis=narrowed,
        has_more=has_more,
        chart=draw_convergence(run),
        settings=_list_settings(run, defaults),
    )
    return text.lstrip()


def excerpt(network: Network) -> str:
    is_small = len(network) <= _VARIABLES_OF_AN_EXCERPT
    remarks = gather_remarks(network, find_weak_rows(network), {}, None) if network.run else []
    return _load_template("excerpt.html").render(
        network=network,
        run=network.run,
        remarks=[remark for remark in remarks if remark.is_warning],
        graph=draw_graph(network) if is_small else None,
        tables=make_heat_maps(network, _CELLS_OF_AN_EXCERPT) if is_small else [],
    )


def _narrow_diagnosis(diagnosis: Diagnosis, network: Network) -> Diagnosis:
    """Keep the model's variables. The diagnosis may have more columns, and may know a variable by its column."""
    columns = Settings.of(network).columns
    diagnosed = diagnosis["variables"]
    variables = {}
    for name in network.names:
        variable = diagnosed.get(columns.get(name, name)) or diagnosed.get(name)
        if variable:
            variables[name] = variable
    if not variables:
        raise InputError("the diagnosis has none of the model's variables. Diagnose the model's own cases.")
    return {**diagnosis, "variables": variables}


def _list_settings(run: RunRecord, defaults: Mapping[str, Any]) -> dict[str, str]:
    values: dict[str, object] = {
        "cases": run.get("input"),
        "way taken": run.get("path"),
        "versions": run.get("versions"),
        "run": run.get("run_id"),
    }
    for option, value in run.get("settings", {}).items():
        if option in _ALWAYS or value != defaults.get(option):
            values[flag(option)] = value
    texts = {key: _write_value(value) for key, value in values.items() if value is not False}
    return {key: text for key, text in texts.items() if text}


def _write_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_write_value(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list | tuple):
        return ", ".join(map(_write_value, value))
    if value is True:
        return "yes"
    return "" if value is None else str(value)


def _write_probability(probability: float, digits: int) -> str:
    """Round a probability, but never to 0 or 1: only a certainty is shown as one."""
    text = f"{probability:.{digits}f}"
    unit = 10.0**-digits
    if float(text) in (0, 1) and probability not in (0, 1):
        return f"<{unit:.{digits}f}" if probability < 0.5 else f">{1 - unit:.{digits}f}"
    return text


def _write_count(count: float) -> str:
    """A small expected count keeps one decimal."""
    return f"{count:,.1f}" if count < 100 and count % 1 else f"{count:,.0f}"


@cache
def _load_template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
        autoescape=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "figure": _write_probability,
        "counted": counted,
        "listing": listing,
        "movement": movement,
        "number": _write_count,
    }
    environment.globals |= {"version": VERSION, "words": diagnoses, "few_cases": FEW_CASES, "wide": WIDE}
    return environment.get_template(name)
