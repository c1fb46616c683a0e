"""How well one model fits cases, and predicts a target in them. All figures come from sums, so folds add up."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.analysis.mixture import Applied, Member, likeliest
from bnspark.cases.batches import sliced
from bnspark.cases.findings import judge
from bnspark.engine import Engine, Sums, Tag, amounts, sparse_amounts, tallies
from bnspark.network import Floats, Network

_CALIBRATION_BINS = 10
_LEAST = 1e-15  # Of a probability in the log-loss.
_MOST_STATES_FOR_AUC = 50
# For the AUC, cases are tallied by their log odds, in this many steps on each side of zero.
_ODDS_STEPS, _MOST_LOG_ODDS = 1 << 15, 32.0


def score(engine: Engine, member: Member, target: str | None) -> Sums:
    reading = member.reading
    sums = engine.scan("Scoring the cases", reading.selection, partial(_score, member, target), reading.usual)
    if sums.total("cases") or not reading.fold:  # Where partitions are tiny, a fold may be empty.
        judge(sums, reading, engine.headers)
    return sums


def free_parameters(network: Network, fixed: Sequence[str]) -> int:
    shapes = (network.shape(variable) for variable in network if variable.name not in fixed)
    return sum(rows * (states - 1) for rows, states in shapes)


def criteria(log_likelihood: float | None, parameters: int, cases: float) -> dict[str, Any]:
    """Higher is better in all three."""
    penalties = {"log_likelihood": 0.0, "bic": parameters * float(np.log(cases)) / 2, "aic": parameters}
    found = {name: None if log_likelihood is None else log_likelihood - each for name, each in penalties.items()}
    return found | {"parameters": parameters}


def figures(folds: Sequence[Sums], network: Network, parameters: int, target: str | None) -> dict[str, Any]:
    sums = Sums(pa.concat_tables(each.table for each in folds))
    totals = sums.totals()
    scale = totals["weight"] / totals["squared weight"]
    log_likelihood = None if totals.get("impossible") else scale * totals.get("log-likelihood", 0)
    found = criteria(log_likelihood, parameters, scale * totals["weight"])
    found |= {"cases": totals["cases"], "impossible_cases": scale * totals.get("impossible", 0)}
    return found if target is None else found | _of_target(sums, network[target].states, totals, scale)


def _score(member: Member, target: str | None, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    applied = Applied(member)
    for batch in sliced(batches, 1 if target is None else len(member.network[target].states)):
        applied.take(batch)
        logs, weights = applied.log_likelihoods(), applied.weights
        is_possible = logs > -np.inf
        totals = {"log-likelihood": (weights * logs)[is_possible].sum(), "impossible": weights[~is_possible].sum()}
        yield tallies(Tag.TOTAL, {(0, name): total for name, total in totals.items()})
        if target is not None:
            truth, (others, posterior) = applied.codes[applied.network.index[target]], applied.posterior(target, False)
            counts = (truth >= 0) & (others > -np.inf)
            yield tallies(Tag.TOTAL, {(0, "unpredicted"): weights[(truth >= 0) & ~counts].sum()})
            yield from _tally_target(truth[counts].astype(np.int64), posterior[counts], weights[counts])
    yield from applied.encoder.entries()


def _tally_target(truth: Any, posterior: Floats, weights: Floats) -> Iterator[pa.RecordBatch]:
    states, confidence = posterior.shape[1], posterior.max(axis=1)
    predicted = likeliest(posterior)
    yield sparse_amounts(Tag.CONFUSION, truth * states + predicted, weights)
    of_truth = posterior[np.arange(len(truth)), truth].clip(_LEAST)
    yield tallies(Tag.TOTAL, {(0, "log-loss"): -(weights * np.log(of_truth)).sum()})
    bins = np.minimum((confidence * _CALIBRATION_BINS + 1e-9).astype(int), _CALIBRATION_BINS - 1)
    by_bin = (np.bincount(bins, weights * each, _CALIBRATION_BINS) for each in (1, confidence, predicted == truth))
    yield amounts(Tag.CALIBRATION, np.concatenate(list(by_bin)))
    if states > _MOST_STATES_FOR_AUC:
        return
    with np.errstate(divide="ignore"):
        odds = (np.log(posterior) - np.log1p(-posterior.clip(max=1))).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    steps = np.rint((odds / _MOST_LOG_ODDS + 1) * _ODDS_STEPS).astype(np.int64)
    for state in range(states):
        yield sparse_amounts(Tag.RANKING, (state * 4 * _ODDS_STEPS + steps[:, state]) * 2 + (truth == state), weights)


def _of_target(sums: Sums, states: Sequence[str], totals: dict[str, float], scale: float) -> dict[str, Any]:
    cells, weights = sums.sparse(Tag.CONFUSION)
    # A case whose other values are impossible has no prediction, which counts as a wrong one.
    if not (total := weights.sum() + totals.get("unpredicted", 0)):
        return dict.fromkeys(["accuracy", "log_loss", "auc", "confusion", "calibration"])
    confusion = {state: dict.fromkeys(states if len(states) <= _MOST_STATES_FOR_AUC else (), 0.0) for state in states}
    for cell, weight in zip(cells.tolist(), weights.tolist(), strict=True):
        confusion[states[cell // len(states)]][states[cell % len(states)]] = scale * weight
    by_bin = sums.by_index(Tag.CALIBRATION, 3 * _CALIBRATION_BINS).reshape(3, -1).T.tolist()
    return {
        "accuracy": float(weights[cells // len(states) == cells % len(states)].sum() / total),
        "log_loss": float((totals["log-loss"] - totals["unpredicted"] * np.log(_LEAST)) / total),
        "auc": _auc(sums),
        "confusion": confusion,
        "calibration": [
            {"cases": scale * cases, "confidence": confidence / cases, "accuracy": right / cases}
            for cases, confidence, right in by_bin
            if cases
        ],
    }


def _auc(sums: Sums) -> float | None:
    """The mean, over the states, of the chance that a case of that state outranks another. Ties count half."""
    keys, weights = sums.sparse(Tag.RANKING)
    areas = []
    for state in np.unique(keys // (8 * _ODDS_STEPS)):
        own = keys // (8 * _ODDS_STEPS) == state
        others, these = np.bincount(keys[own] % (8 * _ODDS_STEPS), weights[own], 8 * _ODDS_STEPS).reshape(-1, 2).T
        if others.any() and these.any():
            areas.append((these * (np.cumsum(others) - others / 2)).sum() / these.sum() / others.sum())
    return float(np.mean(areas)) if areas else None
