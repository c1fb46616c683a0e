"""`structure`: learn the graph from cases, and then its tables."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.analysis.equivalence import compelled
from bnspark.api.attempt import Attempt
from bnspark.api.fit import fit_and_publish
from bnspark.api.load import file_of, load
from bnspark.api.options import StructureOptions, checked, flag
from bnspark.api.reading import reading_for, with_states
from bnspark.api.refits import refit
from bnspark.api.settings import Settings
from bnspark.api.variables import listed, names_in_use, unfit_among, unjoined
from bnspark.cases.bins import numbers_in
from bnspark.errors import InputError, quoted
from bnspark.model import Result
from bnspark.network import Arc, Network
from bnspark.search.knowledge import knowledge_of
from bnspark.search.learner import Found, Learner

log = logging.getLogger(__name__)

_MANY_NUMBERS = 20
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
        names, of_fit = sorted(names_in_use(attempt.engine.headers, start, chosen)), chosen.for_fit()
        for name in unfit_among(names, attempt.engine.headers):
            raise InputError(f"column {quoted(name)} cannot hold states. Pass --exclude {name}.")
        bare, settings = unjoined(names, start, of_fit)
        knowledge = knowledge_of(
            bare, _arcs(bare, chosen.require), _arcs(bare, chosen.forbid), _tiers(bare, chosen), chosen.max_parents
        )
        bare = with_states(attempt.engine, bare, settings, of_fit)
        for each in (each for each in bare if len(each.states) > _MANY_NUMBERS and not each.bounds):
            if np.isfinite(numbers_in(pa.array(each.states))).all():
                log.warning(
                    "%s has %d numbers as states. If they measure, use --bins.", quoted(each.name), len(each.states)
                )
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
    for name in (name for name in options.unused if getattr(options, name)):
        raise InputError(f"{flag(name)} needs a known graph. Learn the graph first, and then fit it.")
    if (options.method == "tan") != (options.target is not None):
        raise InputError("--method tan and --target go together.")
    knowledge = (
        name for name in ("require", "forbid", "tier", "max_parents") if getattr(options, name) not in (None, [])
    )
    for name in knowledge if options.method != "order" else ():
        raise InputError(f"{flag(name)} does not apply to --method {options.method}.")


def _tiers(network: Network, options: StructureOptions) -> list[list[str]]:
    return [listed([tier] if isinstance(tier, str) else tier, network.names) for tier in options.tier]


def _arcs(network: Network, given: Sequence[Any]) -> list[Arc]:
    pairs = (_arc(network, each) if isinstance(each, str) else each for each in given)
    return [(network[parent].name, network[child].name) for parent, child in pairs]


def _arc(network: Network, text: str) -> Arc:
    """Names may hold the marks too, so the cut that leaves two variables wins."""
    cuts = [(text[: mark.start()].strip(), text[mark.end() :].strip()) for mark in re.finditer(":|->", text)]
    if not cuts:
        raise InputError(f"{quoted(text)} is not of the form PARENT:CHILD.")
    return max(cuts, key=lambda pair: sum(name in network.index for name in pair))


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
