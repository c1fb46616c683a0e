"""What run.json says of the cases and of EM."""

from typing import Any

import numpy as np

from bnspark.learning.evidence import Evidence
from bnspark.learning.fitting import Fit


def describe(fitted: Fit, evidence: Evidence, replayed: int) -> dict[str, Any]:
    """Passes that came from checkpoints were an earlier attempt's, and count only in the total."""
    findings, names = evidence.findings, fitted.network.names
    search = fitted.search
    trace = search.trace[min(replayed, len(search.trace) - 1) :]
    return {
        "status": "converged" if fitted.converged else "max_iterations",
        "cases": _plain(findings.cases),
        "effective_cases": _plain(findings.weight),
        "fragments": evidence.fragments,
        "bytes": {"shuffled": evidence.shuffled_bytes, "kept": evidence.kept_bytes},
        "iterations": len(trace),
        "total_iterations": len(search.trace),
        "resumed": replayed > 0,
        "log_likelihood": fitted.log_likelihood,
        "trace": list(trace),
        "starts": search.starts,
        "sampled_share": min(1.0, evidence.sampled / findings.weight),
        "sampling": search.sampling,
        "missing": dict(zip(names, map(_plain, findings.missing), strict=True)),
        "never_observed": [names[place] for place in np.flatnonzero(findings.is_never_observed)],
        "unknown_values": {name: round(sum(each.values())) for name, each in findings.unknown.items()},
        "markers": findings.markers,
        "empty_cases": _plain(findings.empty_cases),
        "uninformed_rows": fitted.uninformed_rows,
        "unidentified": search.unidentified,
    }


def _plain(number: float) -> float:
    return int(number) if number == int(number) else float(number)
