"""`structure`: learn the graph from cases, and then its tables."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from bnspark.analysis.equivalence import compelled
from bnspark.api.attempt import Attempt
from bnspark.api.fit import fit_and_publish
from bnspark.api.load import file_of, load
from bnspark.api.options import StructureOptions, checked, flag
from bnspark.api.reading import reading_for, with_states
from bnspark.api.refits import refit
from bnspark.api.settings import Settings, settle
from bnspark.cases.columns import kind_of
from bnspark.cases.values import Names
from bnspark.engine import Header
from bnspark.errors import InputError, quoted, suggestion
from bnspark.model import Result
from bnspark.network import Network, Variable
from bnspark.search.knowledge import Arc, knowledge_of
from bnspark.search.learner import Found, Learner

MAX_VARIABLES = 2_000

_ROUND_TOLERANCE = 1e-2  # Of the fits that missing values are drawn from.


def structure(cases: Any = None, **options: Any) -> Result:
    """Search for the graph that scores best on the cases, and fit its tables. An arc is not a cause.

    The keywords are the options of `bnspark structure`, with underscores for hyphens.
    """
    with Attempt(cases, options) as attempt:
        start = load(options["start"]) if options.get("start") is not None else None
        attempt.output.refuse_to_replace(file_of(options.get("start")))
        chosen = checked(StructureOptions, options | {"start": start and _as_text(start)})
        _check(chosen)
        if done := attempt.start(start, Settings(), chosen):
            return done
        # The variables go by name, so that the order of the columns changes nothing.
        names, of_fit = sorted(_names(attempt.engine.headers, start, chosen)), chosen.for_fit()
        known = (start[name] if start and name in start.index else Variable(name) for name in names)
        bare = Network(tuple(Variable(v.name, v.states, label=v.label, bounds=v.bounds) for v in known))
        bare, settings, _ = settle(replace(bare, settings=_inherited(start)), of_fit, inherits_weights=True)
        knowledge = knowledge_of(
            bare, _arcs(bare, chosen.require), _arcs(bare, chosen.forbid), _tiers(bare, chosen), chosen.max_parents
        )
        bare = with_states(attempt.engine, bare, settings, of_fit)
        of_fit = of_fit.model_copy(update={"bins": [], "cuts": [], "restarts": None})
        rough = of_fit.model_copy(update={"tol": _ROUND_TOLERANCE, "restarts": 1})
        smoothed = settings.model_copy(update={"estimate": "smoothed"})
        learner = Learner(
            engine=attempt.engine,
            reading=reading_for(attempt.engine.headers, bare, settings, of_fit),
            variables=bare,
            knowledge=knowledge,
            fit=lambda graph: refit(attempt.engine, graph, smoothed, rough, [], None),
            method=chosen.method,
            target=None if chosen.target is None else bare.index[bare[chosen.target].name],
            kind=chosen.score,
            ess=chosen.ess or 1.0,
            restarts=chosen.restarts,
            seed=chosen.seed,
        )
        found, shares = learner.learn(start and _on(bare, start)), None
        if chosen.bootstrap:
            found, shares = learner.bootstrap(found, chosen.bootstrap)
        attempt.clock.lap("search")
        attempt.output.record |= _record(found, shares, chosen)
        return fit_and_publish(attempt, found.graph, settings, of_fit, [])


def _check(options: StructureOptions) -> None:
    for name in (name for name in ("hidden", "fixed", "learn", "prior_strength") if getattr(options, name)):
        raise InputError(f"{flag(name)} needs a known graph. Learn the graph first, and then fit it.")
    if (options.method == "tan") != (options.target is not None):
        raise InputError("--method tan and --target go together.")
    knowledge = (
        name for name in ("require", "forbid", "tier", "max_parents") if getattr(options, name) not in (None, [])
    )
    for name in knowledge if options.method != "order" else ():
        raise InputError(f"{flag(name)} does not apply to --method {options.method}.")


def _names(headers: Sequence[Header], start: Network | None, options: StructureOptions) -> list[str]:
    given = start.settings if start else {}
    weights = [getattr(options, kind) or given.get(kind) for kind in ("frequency_weight", "sampling_weight")]
    is_weight = Names([name for name in (*weights, *(header.weight for header in headers)) if name]).fitting
    columns: dict[str, pa.DataType] = {}
    for header in headers:  # A later file may spell a column in another case.
        known = {"", *(name.casefold() for name in columns)}
        columns |= {name: kind for name, kind in header.columns if name.casefold() not in known and not is_weight(name)}
    started = [name for name in start.names if name not in start.settings.get("hidden", ())] if start else None
    names, excluded = _listed(options.columns, columns) or started or list(columns), _listed(options.exclude, columns)
    for name in (name for name in excluded if name not in names):
        raise InputError(f"--exclude names {quoted(name)}, which is not a column in use.{suggestion(name, names)}")
    names = [name for name in dict.fromkeys(names) if name not in excluded]
    for name in filter(is_weight, names):
        raise InputError(f"{quoted(name)} is the weight, and cannot also be a variable.")
    for name in (name for name in _listed(options.columns, columns) if not options.column):
        if not Names(list(columns)).fitting(name):
            raise InputError(f"--columns names {quoted(name)}, which is not a column.{suggestion(name, columns)}")
    for name in (name for name in names if name in columns and not kind_of(columns[name])):
        raise InputError(f"column {quoted(name)} cannot hold states. Pass --exclude {name}.")
    if not 0 < len(names) <= MAX_VARIABLES:
        raise InputError(
            f"the graph would have {len(names):,} variables; the limit is {MAX_VARIABLES:,}. Use --columns."
        )
    return names


def _listed(given: Sequence[str], known: Collection[str]) -> list[str]:
    """Each is a name, or names with commas between."""
    return [name for text in given for name in ([text] if text in known else map(str.strip, text.split(",")))]


def _tiers(network: Network, options: StructureOptions) -> list[list[str]]:
    return [_listed([tier] if isinstance(tier, str) else tier, network.names) for tier in options.tier]


def _arcs(network: Network, given: Sequence[Any]) -> list[Arc]:
    pairs = (_arc(network, each) if isinstance(each, str) else each for each in given)
    return [(network[parent].name, network[child].name) for parent, child in pairs]


def _arc(network: Network, text: str) -> Arc:
    """Names may hold the marks too, so the cut that leaves two variables wins."""
    cuts = [(text[: mark.start()].strip(), text[mark.end() :].strip()) for mark in re.finditer(":|->", text)]
    if not cuts:
        raise InputError(f"{quoted(text)} is not of the form PARENT:CHILD.")
    return max(cuts, key=lambda pair: sum(name in network.index for name in pair))


def _inherited(start: Network | None) -> dict[str, Any]:
    """How a starting model reads its cases."""
    return {key: value for key, value in (start.settings if start else {}).items() if key not in ("hidden", "fixed")}


def _on(variables: Network, start: Network) -> Network:
    """The starting graph's arcs among the variables in use."""
    shared = (each for each in variables if each.name in start.index)
    return variables.with_variables(
        replace(each, parents=tuple(p for p in start[each.name].parents if p in variables.index)) for each in shared
    )


def _as_text(network: Network) -> str:
    return "".join(f"[{each.name}{'|' * bool(each.parents)}{':'.join(each.parents)}]" for each in network)


def _record(found: Found, shares: dict[Arc, float] | None, options: StructureOptions) -> dict[str, Any]:
    arcs = [
        {"from": arc[0], "to": arc[1], "strength": found.strengths[arc], "direction_decided": is_decided}
        for arc, is_decided in compelled(found.graph).items()
    ]
    record: dict[str, Any] = {"score": found.score, "score_name": options.score, "rounds": found.rounds}
    if shares is not None:
        joined = {arc: share + shares.get(arc[::-1], 0) for arc, share in shares.items()}
        each = {arc: {"confidence": joined[arc], "direction": shares[arc] / joined[arc]} for arc in sorted(shares)}
        record["bootstrap"] = [{"from": arc[0], "to": arc[1], **figures} for arc, figures in each.items()]
        arcs = [arc | each[arc["from"], arc["to"]] for arc in arcs]  # type: ignore[index]
    return record | {"arcs": sorted(arcs, key=lambda arc: -arc["strength"])}  # type: ignore[operator]
