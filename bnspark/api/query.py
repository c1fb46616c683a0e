"""`query`: ask a model about one case."""

from math import exp, inf, sqrt
from typing import Any

from typing_extensions import Unpack

from bnspark.api.load import ModelLike, load
from bnspark.errors import InputError
from bnspark.graph.separation import are_independent, markov_blanket
from bnspark.network import Network
from bnspark.options.commands import QueryKeywords, QueryOptions
from bnspark.options.parsing import Options, parse_options
from bnspark.options.signatures import takes_options
from bnspark.options.values import Texts
from bnspark.prediction.queries import find_query_engine
from bnspark.prediction.query_intervals import find_uncertainty
from bnspark.results import Answer, JointEntry, Posterior
from bnspark.runs.named_values import read_values
from bnspark.wording import flag

_KINDS = ("joint", "most_probable", "independent_of", "blanket")

ByStates = dict[tuple[str, ...], float]


@takes_options(QueryOptions)
def query(model: ModelLike, target: Texts | None = (), **options: Unpack[QueryKeywords]) -> Answer:
    """Ask a model about one case. It returns what `bnspark query --json` prints.

    `Model.query` gives the posteriors alone, and sooner.

    Parameters
    ----------
    model : path, dict, Model or Result
        A fitted model, or a network with tables.
    """
    chosen = parse_options(QueryOptions, {"target": [] if target is None else target, **options})
    network = load(model)
    _check(chosen)
    given = read_values(network, chosen.given, "--given Y=y", needs_values=not chosen.independent_of)
    if chosen.blanket:
        return {"markov_blanket": {name: markov_blanket(network, name) for name in chosen.target}}
    if chosen.independent_of:
        return {"independent": are_independent(network, chosen.target, chosen.independent_of, given)}
    targets = chosen.target or [name for name in network.names if name not in given]
    if chosen.method == "gibbs" and targets:
        answer = _sample(network, targets, given, chosen)
    else:
        answer = _infer(network, targets, given, chosen)
    if unidentified := network.run.get("unidentified"):
        answer["unidentified"] = unidentified
    return _lead_with_ranges(network, targets, given, answer)


def _lead_with_ranges(network: Network, targets: list[str], given: dict[str, Any], answer: Answer) -> Answer:
    """Where it rests on rows that the cases cannot tell. An interval is widened to hold the range."""
    engine = find_query_engine(network)
    untold, skips = engine.find_untold_targets(targets, given)
    if not untold:
        return answer
    if "posterior" not in answer:
        return {"rests_on": skips, **answer}
    ranges = answer.get("range") or {
        name: {state: [value, value] for state, value in posterior.items()}
        for name, posterior in answer["posterior"].items()
    }
    for name in untold:
        for state, ends in engine.find_range(name, given).items():
            for spans in (ranges, answer.get("interval")):
                if spans:
                    spans[name][state] = [min(*ends, *spans[name][state]), max(*ends, *spans[name][state])]
    return {"range": ranges, "rests_on": skips, **answer}


def _check(options: Options) -> None:
    kinds = [flag(name) for name in _KINDS if options.get(name)]
    if options.method == "gibbs" and kinds != ["--joint"]:
        kinds = [*kinds, "--method gibbs"] if kinds else []
    if len(kinds) > 1:
        raise InputError(f"{kinds[0]} and {kinds[1]} do not go together.")
    if options.most_probable and options.target:
        raise InputError("--most-probable takes no --target.")
    if kinds and not (options.most_probable or options.target):
        raise InputError(f"{kinds[0]} needs a --target.")


def _infer(network: Network, targets: list[str], given: dict[str, Any], options: Options) -> Answer:
    engine = find_query_engine(network)
    answer: Answer = {}
    if options.most_probable:
        answer["most_probable"], answer["probability"] = engine.most_probable(given)
        log_evidence = engine.log_probability(given)
    else:
        answer["posterior"], log_evidence = engine.posteriors(targets, given, is_whole=True)
        if (draws := engine.effective_draws) < inf:
            answer["standard_error"] = {
                name: {state: sqrt(max(0, p * (1 - p)) / draws) for state, p in posterior.items()}
                for name, posterior in answer["posterior"].items()
            }
        if targets:
            answer.update(find_uncertainty(network, given, answer["posterior"], options.seed))
    if options.joint:
        answer["joint"] = _list_joint(targets, engine.joint(targets, given)[0])
    return {**answer, "evidence_probability": exp(log_evidence), "log_evidence_probability": log_evidence}


def _sample(network: Network, targets: list[str], given: dict[str, Any], options: Options) -> Answer:
    groups = [[name] for name in targets]
    if options.joint:
        groups.append(targets)
    means, errors, estimates = find_query_engine(network).sampled(groups, given, options.precision, options.seed)
    answer: Answer = {"posterior": _by_target(targets, means), "standard_error": _by_target(targets, errors)}
    if options.joint:
        answer["joint"] = _list_joint(targets, means[-1], errors[-1])
    return {**answer, "evidence_probability": None, "r_hat": estimates.r_hat, "draws": estimates.draws}


def _by_target(targets: list[str], groups: list[ByStates]) -> dict[str, Posterior]:
    pairs = zip(targets, groups, strict=False)
    return {name: {state: value for (state,), value in group.items()} for name, group in pairs}


def _list_joint(targets: list[str], probabilities: ByStates, errors: ByStates | None = None) -> list[JointEntry]:
    entries = []
    for states, probability in probabilities.items():
        entry: JointEntry = {"states": dict(zip(targets, states, strict=True)), "probability": probability}
        if errors:
            entry["standard_error"] = errors[states]
        entries.append(entry)
    return entries
