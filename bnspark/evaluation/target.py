"""How well a model predicts one variable from the others."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from bnspark.arrays import Floats, Ints
from bnspark.cases.encode import CaseBatch
from bnspark.entries import Sums, make_tag, sparse_entries, total_entries, vector_entries
from bnspark.prediction.averaging import BatchInference, find_likeliest
from bnspark.results import TargetScores

_CONFUSION = make_tag("confusion")  # index: [true state, predicted state]
_CALIBRATION = make_tag("calibration")  # index: [cases or confidence or right ones, bin]
_RANKING = make_tag("ranking")  # index: [state, step of its log odds, whether it is the true one]

_CALIBRATION_BINS = 10
_LEAST_PROBABILITY = 1e-15  # The log-loss raises smaller probabilities to this.
_MOST_STATES_FOR_AUC = 50

# For the AUC, cases are tallied by their log odds, in this many steps on each side of zero.
_ODDS_STEPS = 1 << 15
_MOST_LOG_ODDS = 32.0
_KEYS_A_STATE = 8 * _ODDS_STEPS


def tally_target(inference: BatchInference, cases: CaseBatch, target: str) -> Iterator[pa.RecordBatch]:
    """Entries for the cases in which the target has a value."""
    truth = cases.codes[inference.network.index[target]]
    scores, posterior = inference.posterior(cases.codes, target, is_whole=False)
    is_predicted = (truth >= 0) & (scores > -np.inf)
    yield total_entries({"unpredicted": cases.weights[(truth >= 0) & ~is_predicted].sum()})
    yield from _tally(truth[is_predicted].astype(np.int64), posterior[is_predicted], cases.weights[is_predicted])


def read_target_scores(sums: Sums, states: Sequence[str], scale: float) -> TargetScores:
    cells, weights = sums.sparse(_CONFUSION)
    unpredicted = sums.total("unpredicted")  # A case whose other values are impossible counts as a wrong prediction.
    total = weights.sum() + unpredicted
    if not total:
        return {"accuracy": None, "log_loss": None, "auc": None, "confusion": None, "calibration": None}
    truths, predictions = np.unravel_index(cells, (len(states), len(states)))
    always_listed = states if len(states) <= _MOST_STATES_FOR_AUC else ()  # A large matrix leaves out its zeros.
    confusion = {state: dict.fromkeys(always_listed, 0.0) for state in states}
    for truth, prediction, weight in zip(truths, predictions, weights.tolist(), strict=True):
        confusion[states[truth]][states[prediction]] = scale * weight
    by_bin = sums.by_index(_CALIBRATION, 3 * _CALIBRATION_BINS).reshape(3, -1).T.tolist()
    return {
        "accuracy": float(weights[truths == predictions].sum() / total),
        "log_loss": float((sums.total("log-loss") - unpredicted * np.log(_LEAST_PROBABILITY)) / total),
        "auc": _find_auc(sums),
        "confusion": confusion,
        "calibration": [
            {"cases": scale * cases, "confidence": confidence / cases, "accuracy": right / cases}
            for cases, confidence, right in by_bin
            if cases
        ],
    }


def _tally(truth: Ints, posterior: Floats, weights: Floats) -> Iterator[pa.RecordBatch]:
    states = posterior.shape[1]
    predicted = find_likeliest(posterior)
    yield sparse_entries(_CONFUSION, truth * states + predicted, weights)

    true_probability = posterior[np.arange(len(truth)), truth].clip(_LEAST_PROBABILITY)
    yield total_entries({"log-loss": -(weights * np.log(true_probability)).sum()})

    confidence = posterior.max(axis=1)
    bins = np.minimum((confidence * _CALIBRATION_BINS + 1e-9).astype(int), _CALIBRATION_BINS - 1)
    by_bin = [np.bincount(bins, weights * amount, _CALIBRATION_BINS) for amount in (1, confidence, predicted == truth)]
    yield vector_entries(_CALIBRATION, np.concatenate(by_bin, dtype=np.float64))

    if states <= _MOST_STATES_FOR_AUC:
        with np.errstate(divide="ignore"):
            log_odds = np.log(posterior) - np.log1p(-posterior.clip(max=1))
        log_odds = log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
        steps = np.rint((log_odds / _MOST_LOG_ODDS + 1) * _ODDS_STEPS).astype(np.int64)
        for state in range(states):
            yield sparse_entries(_RANKING, state * _KEYS_A_STATE + 2 * steps[:, state] + (truth == state), weights)


def _find_auc(sums: Sums) -> float | None:
    """The mean, over the states, of the chance that a case of that state outranks a case of another. Ties count half.

    AUC = sum over steps s of positives(s) x (negatives below s + negatives(s) / 2) / (all positives x all negatives)
    """
    keys, weights = sums.sparse(_RANKING)
    states, places = np.divmod(keys, _KEYS_A_STATE)
    areas = []
    for state in np.unique(states):
        is_state = states == state
        negatives, positives = np.bincount(places[is_state], weights[is_state], _KEYS_A_STATE).reshape(-1, 2).T
        if negatives.any() and positives.any():
            outranked = np.cumsum(negatives) - negatives / 2
            areas.append((positives * outranked).sum() / positives.sum() / negatives.sum())
    return float(np.mean(areas)) if areas else None
