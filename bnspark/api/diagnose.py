"""`diagnose`: say how the data is missing."""

from collections.abc import Collection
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
from bnspark.cases.encode import OTHERS, Reading
from bnspark.cases.survey import MOST_STRAYS, distinct_values
from bnspark.cases.values import UNKNOWN
from bnspark.engine import Engine
from bnspark.errors import InputError, UnknownValueError, listing
from bnspark.network import Network

_MOST_TEXTS, _MOST_NUMBERS = 300, 20  # Distinct values that are taken as states.
_BINS = 5
_ANY = ("any value",)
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
    return found | {
        "left_out": unfit,
        "presence_only": [bare.names[place] for place in sorted(reading.opaque)],
        "markers": gaps.findings.markers,
        "unknown_values": {name: _commonest(values) for name, values in gaps.findings.unknown.items()},
    }


def _commonest(values: dict[str, float]) -> dict[str, int]:
    return {text: round(values[text]) for text in sorted(values, key=lambda text: (text == OTHERS, -values[text]))}


def _counted(engine: Engine, bare: Network, settings: Settings, options: FitOptions) -> tuple[Network, Reading, Gaps]:
    """The first batches usually show what each column holds. Only if later ones differ are the cases read again."""

    def counted(batches: int | None, texts: Collection[str] = ()) -> tuple[Network, Reading, Gaps]:
        network, reading = _with_any_states(engine, bare, settings, options, batches, texts)
        if len(network) * sum(len(each.states) for each in network) > _MOST_COUNTS:
            raise InputError(f"variables x states is over the limit of {_MOST_COUNTS:,}. Use --columns.")
        gaps = count_gaps(engine, reading)
        binned = (network.names[place] for place in reading.forgiven)
        if wordy := [name for name in binned if len(gaps.findings.unknown.get(name, ())) > MOST_STRAYS]:
            return counted(None, [*texts, *wordy])
        return network, reading, gaps

    with suppress(UnknownValueError):
        if options.unknown == "error" and not all(each.states for each in bare):
            return counted(batches=1)
    return counted(batches=None)


def _with_any_states(
    engine: Engine,
    network: Network,
    settings: Settings,
    options: FitOptions,
    batches: int | None,
    texts: Collection[str],
) -> tuple[Network, Reading]:
    """Unlike a fit, this takes a raw table. It bins many numbers, and of many texts notes only which are there.

    A few stray words among many numbers are reported, and taken as missing. `texts` are known to have more.
    """
    reading = reading_for(engine.headers, network, settings, options)
    unlisted = [place for place, each in enumerate(network) if not each.states]
    states: dict[str, tuple[str, ...]] = {}
    binned, opaque = [], []
    for place, found in distinct_values(engine, reading, unlisted, _MOST_TEXTS, batches).items():
        name, vocabulary = network.names[place], reading.vocabularies[place]
        values = [text for text in found if vocabulary.code(text) == UNKNOWN]
        strays = np.isnan(numbers_in(pa.array(values, pa.string()))).sum()
        if len(values) - strays > _MOST_NUMBERS and strays <= MOST_STRAYS and name not in texts:
            binned.append(place)
        elif len(found) > _MOST_TEXTS:
            opaque.append(place)
            states[name] = ()
        else:
            states[name] = vocabulary.states_among(found)
    network = network.with_variables(replace(network[name], states=own or _ANY) for name, own in states.items())
    network = with_bins(engine, network, settings, options, {network.names[place]: _BINS for place in binned})
    inferred = [name for name in settings.inferred if network[name].states != _ANY]
    reading = reading_for(engine.headers, network, settings.model_copy(update={"inferred": inferred}), options)
    return network, replace(reading, opaque=opaque, forgiven=binned)
