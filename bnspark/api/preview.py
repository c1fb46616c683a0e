"""`fit --dry-run`: what the cases hold, and what an iteration would cost."""

import time
from typing import Any

from bnspark.cases.encode import OTHERS
from bnspark.learning.evidence import Evidence
from bnspark.learning.rows import Rows
from bnspark.network import Network

_MOST_VALUES = 20


def preview(network: Network, evidence: Evidence) -> dict[str, Any]:
    reading, findings = evidence.cutting.reading, evidence.findings
    columns = {  # As the first file that has each spells it.
        variable: header.columns[place][0]
        for header, places in reversed(list(zip(evidence.engine.headers, reading.selection, strict=True)))
        for variable, place in zip(reading.observed, places, strict=False)
        if place is not None
    }
    variables = {}
    for place, variable in enumerate(network):
        unknown = findings.unknown.get(variable.name, {})
        commonest = sorted(unknown.keys() - {OTHERS}, key=lambda text: (-unknown[text], text))[:_MOST_VALUES]
        is_seen = [(place, code) in findings.seen for code in range(len(variable.states))]
        variables[variable.name] = {
            "column": columns.get(place),
            "seen": [state for state, seen in zip(variable.states, is_seen, strict=True) if seen],
            "unseen": [state for state, seen in zip(variable.states, is_seen, strict=True) if not seen],
            "missing": float(findings.missing[place] / findings.cases),
            "unknown": {text: round(unknown[text]) for text in commonest},
            "markers": findings.markers.get(variable.name, {}),
        }
    tables, seconds = Rows(network).uniform[None], []
    for _ in range(2):  # The first may have to compile.
        started = time.perf_counter()
        evidence.expect(tables, "Timing an iteration")
        seconds.append(time.perf_counter() - started)
    cost = {"fragments": evidence.fragments, "seconds_an_iteration": min(seconds), "path": evidence.engine.path}
    return {"status": "dry_run", "cases": findings.cases, "variables": variables, **cost}
