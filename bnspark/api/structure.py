"""`structure`: learn the graph from cases, and then its tables."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from typing_extensions import Unpack

from bnspark.api.load import load, network_file_of
from bnspark.cases.bins import numbers_in
from bnspark.cases.preparation import make_encoding, with_states
from bnspark.cases.specification import ReadSpec, Specification
from bnspark.errors import InputError
from bnspark.formats.graph import write_graph
from bnspark.metadata import Settings
from bnspark.missingness.counts import count_gaps
from bnspark.missingness.skipped_pairs import find_untold_cells
from bnspark.model import Result
from bnspark.network import Network
from bnspark.options.commands import StructureOptions
from bnspark.options.parsing import Options, find_unlisted, parse_options
from bnspark.options.signatures import takes_options
from bnspark.records import Preparation
from bnspark.runs.arcs import describe_arcs, describe_shares, read_arcs
from bnspark.runs.choices import choose_access, choose_guards, choose_modelling, make_trainer
from bnspark.runs.command import Command, open_output
from bnspark.runs.engines import gather_paths
from bnspark.runs.fresh_fit import fit_and_publish
from bnspark.runs.named_values import read_names
from bnspark.runs.ordinary import Wishes, explain_no_variables, prepare_columns
from bnspark.runs.run import Run, run_once
from bnspark.runs.variables import choose_names, describe_unfit, find_named, make_empty_graph
from bnspark.search.bootstrap import bootstrap
from bnspark.search.knowledge import Knowledge, knowledge_of
from bnspark.search.learner import GraphSearch
from bnspark.search.structural_em import learn_graph
from bnspark.store.stamps import Stamper
from bnspark.wording import flag, quoted

log = logging.getLogger(__name__)

_MANY_NUMBERS = 20
_KNOWLEDGE = ("require", "forbid", "tier", "max_parents", "by")


@takes_options(StructureOptions)
def structure(cases: Any = None, **options: Unpack[StructureOptions]) -> Result:
    """Search for the graph that scores best on the cases, and fit its tables. An arc is not a cause.

    Numbers are binned and rare codes grouped, and identifiers, free text and dates are left out. The result's
    `run["prepared"]` lists what was done.

    Parameters
    ----------
    cases : path or table
        As for `fit`.
    """
    cases = gather_paths(cases)
    with open_output(cases, options) as output:
        given_start = options.get("start")
        start = None if given_start is None else load(given_start)
        output.refuse_to_replace(network_file_of(given_start))
        chosen = parse_options(StructureOptions, {**options, "start": write_graph(start) if start else None})
        _check(chosen)
        command = Command(
            cases=cases,
            network=start,
            settings=Settings(),
            options=chosen,
            access=choose_access(chosen, Specification(start, Settings()) if start else None),
            guards=choose_guards(chosen),
            overwrite=chosen.overwrite,
        )
        return run_once(command, output, Stamper(), partial(_search_and_fit, start, chosen))


def _search_and_fit(start: Network | None, options: Options, run: Run) -> Result:
    trainer = make_trainer(run.engine, options)
    spec = _choose_variables(run, start, options, trainer.reading)
    knowledge = _read_knowledge(spec.network, options)
    variables = spec.network
    _warn_of_measurements(variables)
    search = GraphSearch(
        engine=run.engine,
        encoding=make_encoding(run.engine.headers, spec, trainer.reading),
        variables=variables,
        knowledge=knowledge,
        method=options.method,
        target=None if options.target is None else variables.index[variables[options.target].name],
        kind=options.score,
        ess=options.ess or 1.0,
        kicks=options.restarts,
        seed=options.seed,
    )
    found = learn_graph(search, _with_arcs_of(start, variables) if start else None)
    record = run.output.record
    if found.has_gaps:
        record["skip_patterns"] = find_untold_cells(variables, count_gaps(run.engine, search.encoding))
    shares = None
    if options.bootstrap:
        found, shares = bootstrap(search, found, options.bootstrap)
        record["bootstrap"] = describe_shares(shares)
    run.output.clock.lap("search")
    record.update({"score": found.score, "score_name": options.score, "rounds": found.rounds})
    record["arcs"] = describe_arcs(found, shares)
    return fit_and_publish(run, trainer, spec.with_network(found.graph), options.intervals)


def _check(options: Options) -> None:
    for name in find_unlisted(StructureOptions):
        if options.get(name):
            raise InputError(f"{flag(name)} needs a known graph. Learn the graph first, and then fit it.")
    if (options.method == "tan") != (options.target is not None):
        raise InputError("--method tan and --target go together.")
    knowledge = [name for name in _KNOWLEDGE if options.get(name) not in (None, [])]
    if knowledge and options.method != "order":
        raise InputError(f"{flag(knowledge[0])} does not apply to --method {options.method}.")


def _choose_variables(run: Run, start: Network | None, options: Options, reading: ReadSpec) -> Specification:
    """With their states. The record lists what was done to columns unasked."""
    headers = run.engine.headers
    names = sorted(choose_names(headers, start, options))  # So the order of the columns changes nothing.
    named = find_named(names, start, options)
    unfit = describe_unfit(names, headers)
    if wanted := sorted(named.intersection(unfit)):
        raise InputError(f"column {quoted(wanted[0])} cannot hold states. Pass {flag('exclude', wanted[0])}.")
    if len(unfit) == len(names):
        raise explain_no_variables(unfit)
    spec = make_empty_graph([name for name in names if name not in unfit], start, choose_modelling(options))
    _read_knowledge(spec.network, options)  # It refuses contradictions before any case is read.
    as_is = [spec.network[name].name for name in read_names(options.as_is, names)]
    spec, prepared = prepare_columns(run.engine, spec, reading, Wishes(named, as_is))
    prepared += [Preparation(column=name, action="left out", detail=what) for name, what in unfit.items()]
    run.output.record["prepared"] = prepared
    return with_states(run.engine, replace(spec, segment=None), reading)  # The search adds the segment's arcs.


def _read_knowledge(variables: Network, options: Options) -> Knowledge:
    tiers = [read_names([tier] if isinstance(tier, str) else tier, variables.names) for tier in options.tier]
    required, forbidden = read_arcs(variables, options.require), read_arcs(variables, options.forbid)
    most = options.max_parents
    if options.by is not None:
        required += [(options.by, name) for name in variables.names if name != options.by]
        most = None if most is None else most + 1
    return knowledge_of(variables, required, forbidden, tiers, most)


def _warn_of_measurements(variables: Network) -> None:
    for variable in variables:
        states = variable.states
        if len(states) > _MANY_NUMBERS and not variable.bounds and np.isfinite(numbers_in(pa.array(states))).all():
            log.warning("%s has %d numbers as states. If they measure, use --bins.", quoted(variable.name), len(states))


def _with_arcs_of(start: Network, variables: Network) -> Network:
    """The variables in use, with the arcs that the starting graph has among them."""
    return variables.with_variables(
        replace(variable, parents=tuple(name for name in start[variable.name].parents if name in variables.index))
        for variable in variables
        if variable.name in start.index
    )
