"""What run.json says of the cases, of EM and of the software."""

import platform
import sys
from collections.abc import Sequence

import numpy as np

from bnspark.records import FittedSkip, RunRecord
from bnspark.store.provenance import Provenance
from bnspark.training.data import TrainingData
from bnspark.training.fitting import Fit
from bnspark.uncertainty.skips import Tallies, select_cells, without_guesses
from bnspark.version import VERSION


def describe_fit(fitted: Fit, data: TrainingData, replayed: int, known_skips: Sequence[FittedSkip]) -> RunRecord:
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
        "sampled_share": min(1.0, (data.fragments.sampled_weight + outcome.drawn_weight) / summary.weight),
        "sampling": outcome.sampling,
        "missing": dict(zip(names, map(_simplify, summary.missing), strict=True)),
        "never_observed": [names[place] for place in np.flatnonzero(summary.is_never_observed)],
        "unknown_values": {name: round(sum(cells.values())) for name, cells in summary.unknown.items()},
        "markers": summary.markers,
        "empty_cases": _simplify(summary.empty_cases),
        "uninformed_rows": fitted.uninformed_rows,
        "skip_patterns": _join_skips(_find_skips(fitted, data), known_skips),
        "unidentified": outcome.unidentified,
    }


def _join_skips(of_counts: Sequence[FittedSkip], known: Sequence[FittedSkip]) -> list[FittedSkip]:
    """One for each pair. That of the counts wins if it names something untold."""
    by_pair = {(skip["variable"], skip["where"]): skip for skip in (*of_counts, *known)}
    by_pair |= {(skip["variable"], skip["where"]): skip for skip in of_counts if skip["untold"]}
    return list(by_pair.values())


def _find_skips(fitted: Fit, data: TrainingData) -> list[FittedSkip]:
    """In an update, among the old and the new cases together."""
    summary, network = data.summary, fitted.network
    whole = dict(zip(network.names, fitted.space.rows.split(data.observed), strict=True))
    seen = data.earlier_seen + summary.seen_cases
    cases, weight = summary.cases, summary.weight
    if np.any(data.earlier_seen):
        model = fitted.space.network
        old = Provenance.of(model)
        fade = float(np.sum(data.earlier_seen)) / sum(old.cases - old.missing.get(name, 0) for name in model.names)
        cases += fade * old.cases
        weight += fade * old.weight * summary.scale
        # `observed` holds all the old counts, so it takes the guesses among them for values that were seen.
        carried = fade * summary.scale * old.squared_weight / (old.weight or 1)
        for variable in model:
            if variable.counts is not None:
                guesses = variable.counts - without_guesses(model, variable, model.run.get("skip_patterns", []))
                whole[variable.name] = (whole[variable.name] - carried * guesses).clip(0)
    if (seen >= cases).all() or network.wide:
        return []
    seen_weights = dict(zip(network.names, (seen * weight / cases).tolist(), strict=True))
    places = [*np.flatnonzero(seen == 0), *data.split.lowered.indicators.places.values()]
    unread = {network.names[place] for place in places}
    skips = Tallies(network, whole, seen_weights, weight, unread).find_skips()
    return [{**skip, "untold": None} if _is_given(fitted, skip) else skip for skip in skips]


def _is_given(fitted: Fit, skip: FittedSkip) -> bool:
    """Whether the network says what the variable is in the skipped cases, by a fixed table or by zeros."""
    network, prior, rows = fitted.network, fitted.space.prior, fitted.space.rows
    varies = prior.is_learned & (rows.count_flags(prior.is_allowed) > 1)
    own = rows.split(varies)[network.index[skip["variable"]]]
    is_parent = skip["where"] in network[skip["variable"]].parents
    return not (own[select_cells(network, skip)] if is_parent else own).any()


def list_versions() -> dict[str, str]:
    """Of this package, and of the libraries that the run has used."""
    used = [name for name in ("numba", "numpy", "pyarrow", "pyspark") if name in sys.modules]
    own = {"bnspark": VERSION, "python": platform.python_version()}
    return own | {name: sys.modules[name].__version__ for name in used}


def _simplify(number: float) -> float:
    return int(number) if number == int(number) else float(number)
