"""What run.json says of the cases, of EM and of the software."""

import platform
import sys

import numpy as np

from bnspark.records import RunRecord
from bnspark.training.data import TrainingData
from bnspark.training.fitting import Fit
from bnspark.version import VERSION


def describe_fit(fitted: Fit, data: TrainingData, replayed: int) -> RunRecord:
    """Passes that were `replayed` from checkpoints were an earlier attempt's, and count only in the total."""
    summary, outcome = data.summary, fitted.outcome
    names = fitted.network.names
    own_trace = outcome.trace[min(replayed, len(outcome.trace) - 1) :]
    return {
        "status": "converged" if fitted.converged else "max_iterations",
        "cases": _simplify(summary.cases),
        "effective_cases": _simplify(summary.weight),
        "fragments": data.fragments.count,
        "bytes": {"shuffled": data.fragments.shuffled_bytes, "kept": data.fragments.kept_bytes},
        "iterations": len(own_trace),
        "total_iterations": len(outcome.trace),
        "prior_rounds": fitted.prior_rounds,
        "resumed": replayed > 0,
        "log_likelihood": fitted.log_likelihood,
        "trace": list(own_trace),
        "starts": outcome.starts,
        "sampled_share": min(1.0, data.fragments.sampled_weight / summary.weight),
        "sampling": outcome.sampling,
        "missing": dict(zip(names, map(_simplify, summary.missing), strict=True)),
        "never_observed": [names[place] for place in np.flatnonzero(summary.is_never_observed)],
        "unknown_values": {name: round(sum(cells.values())) for name, cells in summary.unknown.items()},
        "markers": summary.markers,
        "empty_cases": _simplify(summary.empty_cases),
        "uninformed_rows": fitted.uninformed_rows,
        "unidentified": outcome.unidentified,
    }


def list_versions() -> dict[str, str]:
    """Of this package, and of the libraries that the run has used."""
    used = [name for name in ("numba", "numpy", "pyarrow", "pyspark") if name in sys.modules]
    own = {"bnspark": VERSION, "python": platform.python_version()}
    return own | {name: sys.modules[name].__version__ for name in used}


def _simplify(number: float) -> float:
    return int(number) if number == int(number) else float(number)
