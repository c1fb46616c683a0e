"""How well one model fits cases. All figures come from sums, so those of folds add up."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

import numpy as np
import pyarrow as pa

from bnspark.cases.summary import find_weight_scale, summarise
from bnspark.engine import Engine, Job
from bnspark.entries import Sums, total_entries
from bnspark.evaluation.target import read_target_scores, tally_target
from bnspark.network import Network
from bnspark.prediction.averaging import BatchInference, ModelSpec
from bnspark.records import Criteria
from bnspark.results import ModelScores
from bnspark.sources.batches import sliced


def sum_scores(engine: Engine, model: ModelSpec, target: str | None) -> Sums:
    encoding = model.encoding
    task = partial(_score_partition, model, target)
    sums = engine.scan(Job("score", "Scoring the cases"), encoding.selection, task, encoding.expected)
    if sums.total("cases") or not encoding.weighting.fold:  # Where partitions are tiny, a fold may be empty.
        summarise(sums, encoding, engine.headers)  # For the errors that it raises.
    return sums


def read_scores(folds: Sequence[Sums], network: Network, parameters: int, target: str | None) -> ModelScores:
    sums = Sums(pa.concat_tables(fold.table for fold in folds))
    totals = sums.totals()
    scale = find_weight_scale(totals["weight"], totals["squared weight"])
    log_likelihood = None if totals.get("impossible") else scale * totals.get("log-likelihood", 0)
    scores = cast(ModelScores, find_criteria(log_likelihood, parameters, scale * totals["weight"]))
    scores["cases"] = totals["cases"]
    scores["impossible_cases"] = scale * totals.get("impossible", 0)
    if target is None:
        return scores
    return {**scores, **read_target_scores(sums, network[target].states, scale)}


def find_criteria(log_likelihood: float | None, parameters: int, cases: float) -> Criteria:
    """BIC (Schwarz, 1978) and AIC (Akaike, 1974), on the scale of the log-likelihood."""
    if log_likelihood is None:
        return {"log_likelihood": None, "bic": None, "aic": None, "parameters": parameters}
    bic = log_likelihood - parameters * float(np.log(cases)) / 2
    return {"log_likelihood": log_likelihood, "bic": bic, "aic": log_likelihood - parameters, "parameters": parameters}


def _score_partition(
    model: ModelSpec, target: str | None, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    inference = BatchInference(model)
    for batch in sliced(batches, 1 if target is None else len(model.network[target].states)):
        cases = inference.encode(batch)
        logs = inference.log_likelihoods(cases.codes)
        is_possible = logs > -np.inf
        log_likelihood = (cases.weights * logs)[is_possible].sum()
        yield total_entries({"log-likelihood": log_likelihood, "impossible": cases.weights[~is_possible].sum()})
        if target is not None:
            yield from tally_target(inference, cases, target)
    yield from inference.encoder.entries()
