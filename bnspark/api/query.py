"""`query`: ask a model about one case."""

from math import exp
from typing import Any

from bnspark.analysis.independence import are_independent, markov_blanket
from bnspark.analysis.uncertain import uncertainty
from bnspark.api.load import ModelLike, load
from bnspark.api.options import QueryOptions, checked, flag
from bnspark.api.settings import named_values
from bnspark.errors import InputError
from bnspark.model import Model

_KINDS = ("joint", "most_probable", "independent_of", "blanket")


def query(model: ModelLike, target: Any = (), **options: Any) -> dict[str, Any]:
    """What `bnspark query --json` prints. The keywords are its options, with underscores for hyphens.

    Without a target, the posteriors are those of all variables that are not given.
    """
    chosen, network = checked(QueryOptions, {"target": [] if target is None else target, **options}), load(model)
    kinds = [flag(name) for name in _KINDS if getattr(chosen, name)]
    if len(kinds) > 1 or (chosen.method == "gibbs" and kinds not in ([], ["--joint"])):
        raise InputError(f"{' and '.join([*kinds, '--method gibbs'][:2])} do not go together.")
    if kinds and bool(chosen.target) == chosen.most_probable:
        raise InputError(f"{kinds[0]} " + ("takes no --target." if chosen.target else "needs a --target."))
    given = named_values(network, chosen.given, "--given Y=y", needs_values=not chosen.independent_of)
    if chosen.blanket:
        return {"markov_blanket": {name: markov_blanket(network, name) for name in chosen.target}}
    if chosen.independent_of:
        return {"independent": are_independent(network, chosen.target, chosen.independent_of, given)}
    targets = chosen.target or [name for name in network.names if name not in given]
    answer = (_sampled if chosen.method == "gibbs" and targets else _exact)(network, targets, given, chosen)
    return answer | ({"unidentified": names} if (names := network.run.get("unidentified")) else {})


def _exact(network: Model, targets: list[str], given: dict[str, Any], options: QueryOptions) -> dict[str, Any]:
    asker, answer = network.asker, dict[str, Any]()
    if options.most_probable:
        answer["most_probable"], answer["probability"] = asker.most_probable(given)
        score = asker.log_probability(given)
    else:
        answer["posterior"], score = asker.posteriors(targets, given, is_whole=True)
        if targets:
            answer |= uncertainty(network, asker, given, answer["posterior"], options.seed)
    if options.joint:
        answer["joint"] = _listed(targets, probability=asker.joint(targets, given)[0])
    return answer | {"evidence_probability": exp(score), "log_evidence_probability": score}


def _sampled(network: Model, targets: list[str], given: dict[str, Any], options: QueryOptions) -> dict[str, Any]:
    groups = [[name] for name in targets] + [targets] * options.joint
    means, errors, found = network.asker.sampled(groups, given, options.precision, options.seed)
    answer: dict[str, Any] = {
        key: {name: {state: p for (state,), p in each.items()} for name, each in zip(targets, values, strict=False)}
        for key, values in (("posterior", means), ("standard_error", errors))
    }
    if options.joint:
        answer["joint"] = _listed(targets, probability=means[-1], standard_error=errors[-1])
    return answer | {"evidence_probability": None, "r_hat": found.r_hat, "draws": found.draws}


def _listed(targets: list[str], **figures: dict[tuple[str, ...], float]) -> list[dict[str, Any]]:
    return [
        {"states": dict(zip(targets, states, strict=True))} | {name: each[states] for name, each in figures.items()}
        for states in figures["probability"]
    ]
