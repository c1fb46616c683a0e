"""`diagnose`: say how the data is missing."""

from dataclasses import replace
from functools import partial
from typing import Any

from typing_extensions import Unpack

from bnspark.api.load import ModelLike, load
from bnspark.errors import InputError
from bnspark.missingness.counts import count_given
from bnspark.missingness.raw_columns import count_raw_columns
from bnspark.missingness.tests import make_diagnosis
from bnspark.options.commands import DiagnoseOptions
from bnspark.options.parsing import parse_options
from bnspark.options.signatures import takes_options
from bnspark.results import Diagnosis
from bnspark.runs.choices import choose_access, choose_modelling, choose_reading
from bnspark.runs.engines import open_engine
from bnspark.runs.resolve import Modelling, resolve
from bnspark.runs.variables import choose_names, find_unfit, make_empty_graph
from bnspark.wording import listing


@takes_options(DiagnoseOptions)
def diagnose(cases: Any = None, network: ModelLike | None = None, **options: Unpack[DiagnoseOptions]) -> Diagnosis:
    """Say how the data is missing: how much, in which patterns, and whether that depends on the other variables.

    It returns what `bnspark diagnose --json` prints.

    Parameters
    ----------
    cases : path or table
        As for `fit`.
    network : path, graph string, dict or Model
        If there is one, it gives the variables, their states and the way to read them.
    """
    chosen = parse_options(DiagnoseOptions, options)
    modelling = choose_modelling(chosen)
    spec = None
    known = None
    if network is not None:
        # All options but --bins go into the network's settings. That one may name a column that the network lacks.
        spec = resolve(load(network), replace(modelling, bins=()), continues=True)
        known = replace(spec.network, settings=spec.settings.model_dump())
        modelling = Modelling(bins=modelling.bins)
    elif chosen.hidden:
        raise InputError("--hidden needs a --network. Leave a column out with --exclude.")
    with open_engine(cases, choose_access(chosen, spec)) as engine:
        names = choose_names(engine.headers, known, chosen)
        unfit = find_unfit(names, engine.headers)
        if len(unfit) == len(names):
            raise InputError(f"no column holds states or numbers: {listing(names)}.")
        variables = make_empty_graph([name for name in names if name not in unfit], known, modelling)
        counted = count_raw_columns(engine, variables, choose_reading(chosen))
        diagnosis = make_diagnosis(counted, partial(count_given, engine, counted.encoding), chosen.false_alarm_rate)
    return {**diagnosis, "left_out": unfit}
