"""`fit`: learn a network's tables from cases."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

from typing_extensions import Unpack

from bnspark.api.load import ModelLike, load, network_file_of
from bnspark.cases.specification import Specification
from bnspark.errors import InputError
from bnspark.evaluation.comparison import find_highest
from bnspark.evaluation.selection import compare_sizes
from bnspark.model import Model, Result
from bnspark.options.commands import FitOptions
from bnspark.options.parsing import PRIOR_OPTIONS, Options, parse_options
from bnspark.options.signatures import takes_options
from bnspark.runs.choices import choose_access, choose_guards, choose_modelling, make_trainer
from bnspark.runs.command import Command, open_output
from bnspark.runs.engines import gather_paths
from bnspark.runs.fresh_fit import fit_and_publish
from bnspark.runs.preview import preview
from bnspark.runs.resolve import Sizes, resolve, resolve_sizes
from bnspark.runs.run import Run, run_once
from bnspark.store.stamps import Stamper
from bnspark.wording import flag, quoted

log = logging.getLogger(__name__)


@takes_options(FitOptions)
def fit(network: ModelLike, cases: Any = None, **options: Unpack[FitOptions]) -> Result:
    """Learn the network's tables (CPTs) from the cases, by exact EM where values are missing.

    Bad input raises `InputError`, and a safety check `RefusedError`. A fit that reaches `max_iter` returns normally,
    with `result.converged` false.

    Parameters
    ----------
    network : path, graph string, dict or Model
        Anything that `load` takes, such as "[A][B|A]".
    cases : path or table
        A file, folder or glob, or a list of them; a Spark DataFrame; or a table of pandas, Polars, DuckDB or Arrow,
        which needs no JVM.
    """
    cases = gather_paths(cases)
    with open_output(cases, options) as output:
        chosen = parse_options(FitOptions, options)
        loaded = load(network)
        modelling = replace(choose_modelling(chosen), is_refitted=True)
        sizes = resolve_sizes(loaded, modelling)
        spec = sizes.smallest if sizes else resolve(loaded, modelling)
        _check(spec, chosen)
        output.refuse_to_replace(network_file_of(network))
        command = Command(
            cases=cases,
            network=spec.network,
            settings=spec.settings,
            options=chosen,
            access=choose_access(chosen, spec),
            guards=choose_guards(chosen),
            overwrite=chosen.overwrite,
            is_dry_run=chosen.dry_run,
        )
        work = partial(_preview, spec, chosen) if chosen.dry_run else partial(_fit, spec, sizes, chosen)
        return run_once(command, output, Stamper(), work)


def _fit(spec: Specification, sizes: Sizes | None, options: Options, run: Run) -> Result:
    trainer = make_trainer(run.engine, options, options.restarts)
    if sizes:
        records = compare_sizes(trainer, sizes.hidden, sizes.specs)
        run.output.record["sizes"] = records
        best = records[find_highest([record["bic"] for record in records]) or 0]
        spec = sizes.specs[best["states"]]
    return fit_and_publish(run, trainer, spec, options.intervals)


def _preview(spec: Specification, options: Options, run: Run) -> Result:
    spec, data = run.read(make_trainer(run.engine, options), spec)
    record = preview(run.engine, spec.network, data)
    record["seconds"] = run.output.clock.seconds()
    return Result(Model.of(spec.network), record)


def _check(spec: Specification, options: Options) -> None:
    """Refuse what can be refused before any case is read."""
    priors = [flag(name) for name in PRIOR_OPTIONS if options.get(name) is not None]
    if priors and spec.settings.estimate == "ml":
        log.warning("%s has no effect under --estimate ml.", priors[0])
    for variable in spec.network:
        if variable.table is not None or variable.terms is not None:
            continue
        if variable.name in (*spec.settings.indicators.values(), spec.segment):
            continue
        if options.init == "network":
            raise InputError(f"--init network needs a table for {quoted(variable.name)}. Add one, or use --init auto.")
        if variable.prior is None and options.prior_strength is not None:
            raise InputError(f"--prior-strength needs a table or a prior for {quoted(variable.name)}. Add one.")
