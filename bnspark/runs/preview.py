"""`fit --dry-run`: what the cases hold, and what an iteration would cost."""

import time
from collections.abc import Sequence

from bnspark.cases.encode import Encoding
from bnspark.cases.encoders import OTHERS
from bnspark.cases.summary import ScanSummary
from bnspark.conditionals.geometry import TableRows
from bnspark.engine import Engine, Header
from bnspark.network import Network, Variable
from bnspark.records import ColumnPreview, RunRecord
from bnspark.training.data import TrainingData

_MOST_VALUES = 20


def preview(engine: Engine, network: Network, data: TrainingData) -> RunRecord:
    columns = _spell_columns(engine.headers, data.split.encoding)
    variables = {
        variable.name: _preview_column(variable, place, columns.get(place), data.summary)
        for place, variable in enumerate(network)
    }
    return {
        "status": "dry_run",
        "cases": data.summary.cases,
        "variables": variables,
        "fragments": data.fragments.count,
        "seconds_an_iteration": min(_time_iteration(network, data) for _ in range(2)),  # The first may have to compile.
        "path": engine.path,
    }


def _spell_columns(headers: Sequence[Header], encoding: Encoding) -> dict[int, str]:
    """By variable: its column, as the first file that has it spells it."""
    names: dict[int, str] = {}
    for header, places in zip(headers, encoding.selection, strict=True):
        for column, place in zip(encoding.columns, places, strict=False):
            if place is not None:
                names.setdefault(column.variable, header.columns[place][0])
    return names


def _preview_column(variable: Variable, place: int, column: str | None, summary: ScanSummary) -> ColumnPreview:
    unknown = summary.unknown.get(variable.name, {})
    commonest = sorted(unknown.keys() - {OTHERS}, key=lambda text: (-unknown[text], text))[:_MOST_VALUES]
    return {
        "column": column,
        "seen": [state for code, state in enumerate(variable.states) if (place, code) in summary.seen],
        "unseen": [state for code, state in enumerate(variable.states) if (place, code) not in summary.seen],
        "missing": float(summary.missing[place] / summary.cases),
        "unknown": {text: round(unknown[text]) for text in commonest},
        "markers": summary.markers.get(variable.name, {}),
    }


def _time_iteration(network: Network, data: TrainingData) -> float:
    cells = TableRows(network).uniform[None]
    started = time.perf_counter()
    data.expect(cells, "Timing an iteration")
    return time.perf_counter() - started
