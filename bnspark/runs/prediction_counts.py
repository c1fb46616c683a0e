"""What `predict` has counted over all partitions, and what it says of that."""

import logging
from collections.abc import Iterator

import numpy as np

from bnspark.entries import COUNT, Sums
from bnspark.network import Network
from bnspark.prediction.columns import Prediction
from bnspark.reporting.text import percent, printable
from bnspark.results import MovedShare, PredictionCounts
from bnspark.wording import counted, listing

log = logging.getLogger(__name__)

_FEWEST_SEEN = 20  # Fewer values have no shares to speak of.
_NOTICEABLE = 0.01


def report_counts(asked: Prediction, sums: Sums) -> PredictionCounts:
    counts: PredictionCounts = {"cases": round(sums.total("rows")), "impossible_cases": round(sums.total("impossible"))}
    if any(model.untold for model in asked.models):
        counts["untold_cases"] = round(sums.total("untold"))
    if untold := counts.get("untold_cases"):
        log.warning(
            "In %s of %s, the answer rests on what the model's cases cannot tell.%s",
            f"{untold:,}",
            counted(counts["cases"], "row"),
            " Such cells stay missing." if asked.impute else "",
        )
    moves = sorted(_find_moves(asked.models[0].network, sums), key=lambda move: -move["distance"])
    if moves:
        counts["moved_shares"] = moves
        log.log(
            logging.WARNING if moves[0]["distance"] >= _NOTICEABLE else logging.INFO,
            "Filling with the likeliest values moved the share of %s. For estimates, use --draws 20.",
            printable(listing(map(_write_move, moves), 5)),
        )
    return counts


def _find_moves(network: Network, sums: Sums) -> Iterator[MovedShare]:
    width = max(len(variable.states) for variable in network)
    tallies = sums.by_index(COUNT, len(network) * 2 * width).reshape(len(network), 2, width)
    for variable, (seen, filled) in zip(network, tallies, strict=True):
        if seen.sum() >= _FEWEST_SEEN and filled.any():
            before = seen / seen.sum()
            after = (seen + filled) / (seen + filled).sum()
            moves = np.abs(after - before).round(12)
            most = min(np.flatnonzero(moves == moves.max()), key=lambda state: before[state] or 1)
            yield {
                "variable": variable.name,
                "distance": float(moves.sum() / 2),
                "state": variable.states[most],
                "before": float(before[most]),
                "after": float(after[most]),
            }


def _write_move(move: MovedShare) -> str:
    return f"{move['variable']}={move['state']} from {percent(move['before'])} to {percent(move['after'])}"
