"""`diagnose`: say how the data is missing."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bnspark.analysis.gaps import Gaps, count_gaps, count_given
from bnspark.analysis.missingness import diagnosis
from bnspark.api.engines import engine_for
from bnspark.api.load import ModelLike, load
from bnspark.api.options import DiagnoseOptions, FitOptions, checked
from bnspark.api.reading import origin_of, reading_for, with_bins
from bnspark.api.settings import Settings, bin_counts, settle
from bnspark.api.variables import names_in_use, unfit_among, unjoined
from bnspark.cases.bins import numbers_in
from bnspark.cases.encode import Reading
from bnspark.cases.survey import distinct_values
from bnspark.cases.values import UNKNOWN
from bnspark.engine import Engine
from bnspark.errors import InputError, UnknownValueError, listing
from bnspark.network import Network

_MOST_TEXTS, _MOST_NUMBERS = 300, 20  # Distinct values that are taken as states.
_BINS = 5
_MOST_COUNTS = 40_000_000  # Variables x states.


def diagnose(cases: Any = None, network: ModelLike | None = None, **options: Any) -> dict[str, Any]:
    """What `bnspark diagnose --json` prints. The keywords are its options, with underscores for hyphens.

    A network, if there is one, gives the variables, their states and the way to read them.
    """
    chosen = checked(DiagnoseOptions, options)
    given, of_fit, settings = None, chosen.for_fit(), Settings()
    if network is not None:
        given, settings, _ = settle(load(network), of_fit, inherits_weights=True)
        given = replace(given, settings=settings.model_dump())
        of_fit = FitOptions(**of_fit.model_dump(exclude={"hidden", "missing", "column", "map", "cuts"}))
    elif chosen.hidden:
        raise InputError("--hidden needs a --network. Leave a column out with --exclude.")
    with engine_for(cases, origin_of(given, settings, of_fit), of_fit) as engine:
        names = names_in_use(engine.headers, given, chosen)
        unfit = unfit_among(names, engine.headers)
        if len(unfit) == len(names):
            raise InputError(f"no column holds states or numbers: {listing(names)}.")
        bare, settings = unjoined([name for name in names if name not in unfit], given, of_fit)
        bare = with_bins(engine, bare, settings, of_fit, bin_counts(bare, settings, of_fit))
        bare, reading, gaps = _counted(engine, bare, settings, of_fit)
        found = diagnosis(bare, gaps, partial(count_given, engine, reading), chosen.false_alarm_rate)
    return found | {"left_out": unfit, "presence_only": [bare.names[place] for place in reading.opaque]}


def _counted(engine: Engine, bare: Network, settings: Settings, options: FitOptions) -> tuple[Network, Reading, Gaps]:
    """The first batches usually hold all states. Only if another turns up are all the cases read for them."""

    def counted(batches: int | None) -> tuple[Network, Reading, Gaps]:
        network, opaque = _with_any_states(engine, bare, settings, options, batches)
        if len(network) * sum(len(each.states) for each in network) > _MOST_COUNTS:
            raise InputError(f"variables x states is over the limit of {_MOST_COUNTS:,}. Use --columns.")
        reading = replace(reading_for(engine.headers, network, settings, options), opaque=opaque)
        return network, reading, count_gaps(engine, reading)

    with suppress(UnknownValueError):
        if options.unknown == "error" and not all(each.states for each in bare):
            return counted(batches=1)
    return counted(batches=None)


def _with_any_states(
    engine: Engine, network: Network, settings: Settings, options: FitOptions, batches: int | None
) -> tuple[Network, list[int]]:
    """Unlike a fit, this takes a raw table. It bins many numbers, and of many texts notes only which are there."""
    reading, changed, bins, opaque = reading_for(engine.headers, network, settings, options), [], {}, []
    for place, texts in distinct_values(engine, reading, _MOST_TEXTS, batches).items():
        variable, vocabulary = network.variables[place], reading.vocabularies[place]
        values = [text for text in texts if vocabulary.code(text) == UNKNOWN]
        if len(values) > _MOST_NUMBERS and np.isfinite(numbers_in(pa.array(values))).all():
            bins[variable.name] = _BINS
            continue
        opaque += [place] if len(texts) > _MOST_TEXTS else []
        states = () if place in opaque else vocabulary.states_among(texts)
        changed.append(replace(variable, states=states or ("any value",)))
    return with_bins(engine, network.with_variables(changed), settings, options, bins), opaque
