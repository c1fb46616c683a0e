"""Choose among models that were scored on the same cases."""

from collections.abc import Sequence

import numpy as np

from bnspark.arrays import Floats
from bnspark.results import Evaluation, ModelScores

CONVENTION = (
    "Higher is better. BIC = log-likelihood - parameters x log(cases) / 2, and AIC = log-likelihood - parameters."
)
_UNLIKE = "the models read different columns, bins or weights, so their likelihoods are of different things."
_TRAINED = (
    "{} was learned from these cases, where a posterior would reward overfitting. "
    "Compare by BIC, with --folds, or on other cases."
)
_IMPOSSIBLE = "every model that the prior allows holds some case impossible."


def compare_models(
    models: Sequence[ModelScores], log_priors: Floats, are_comparable: bool, trained: Sequence[str]
) -> Evaluation:
    """Each model's posterior is its prior times its likelihood. `trained` are those that have seen these cases."""
    likelihoods = [model["log_likelihood"] for model in models]
    log_joints = log_priors + [-np.inf if own is None else own for own in likelihoods]
    total = np.logaddexp.reduce(log_joints)
    obstacle = None
    if not are_comparable:
        obstacle = _UNLIKE
    elif trained:
        obstacle = _TRAINED.format(trained[0])
    elif total == -np.inf:
        obstacle = _IMPOSSIBLE
    posteriors = [None if obstacle else float(np.exp(own - total)) for own in log_joints]
    evaluation: Evaluation = {
        "models": [{**model, "posterior": own} for model, own in zip(models, posteriors, strict=True)],
        "ml": None if obstacle else find_highest(likelihoods),
        "map": find_highest(posteriors),
        "best_bic": find_highest([model["bic"] for model in models]) if are_comparable else None,
        "convention": CONVENTION,
    }
    if obstacle:
        evaluation["no_posterior"] = obstacle
    return evaluation


def find_highest(scores: Sequence[float | None]) -> int | None:
    """The place of the first of the highest, among the scores that are known."""
    known = {place: score for place, score in enumerate(scores) if score is not None}
    return max(known, key=known.__getitem__, default=None)
