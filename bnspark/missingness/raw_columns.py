"""Count the gaps of a table that has not been prepared for a fit.

A column of many numbers is binned, and a few stray words among them are taken as missing. Of a column of many texts,
only their presence is noted.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bnspark.cases.bins import numbers_in
from bnspark.cases.encode import Encoding
from bnspark.cases.find_states import MOST_STRAYS, distinct_values
from bnspark.cases.preparation import make_encoding, with_bins, with_groups
from bnspark.cases.specification import ReadSpec, Specification
from bnspark.cases.values import UNKNOWN
from bnspark.engine import Engine
from bnspark.errors import InputError, UnknownValueError
from bnspark.missingness.counts import Gaps, count_gaps
from bnspark.network import Network

# Distinct values that are taken as states.
_MOST_TEXTS = 300
_MOST_NUMBERS = 20

_BINS = 5
_ANY = ("any value",)
_MOST_COUNTS = 40_000_000  # Variables x states.


class CountedColumns(NamedTuple):
    network: Network  # with states for every variable
    encoding: Encoding
    gaps: Gaps


def count_raw_columns(engine: Engine, spec: Specification, reading: ReadSpec) -> CountedColumns:
    """The first batches usually show what each column holds. Only if later ones differ are the cases read again."""
    spec = with_groups(engine, with_bins(engine, spec, reading), reading)
    with suppress(UnknownValueError):
        if spec.settings.unknown == "error" and not all(variable.states for variable in spec.network):
            return _count(engine, spec, reading, batches=1)
    return _count(engine, spec, reading)


def _count(
    engine: Engine, spec: Specification, reading: ReadSpec, batches: int | None = None, texts: Collection[str] = ()
) -> CountedColumns:
    """`texts` are the variables that are known to have more than a few words."""
    stated, binned, presence_only = _choose_states(engine, spec, reading, batches, texts)
    network = stated.network
    if len(network) * sum(len(variable.states) for variable in network) > _MOST_COUNTS:
        raise InputError(f"variables x states is over the limit of {_MOST_COUNTS:,}. Use --columns.")
    encoding = make_encoding(engine.headers, stated, reading)
    columns = [
        replace(own, refuses_unknown=own.refuses_unknown and name not in binned, is_presence_only=name in presence_only)
        for name, own in zip(network.names, encoding.columns, strict=True)
    ]
    encoding = replace(encoding, columns=columns)
    gaps = count_gaps(engine, encoding)
    if wordy := [name for name in binned if len(gaps.summary.unknown.get(name, ())) > MOST_STRAYS]:
        return _count(engine, spec, reading, texts=[*texts, *wordy])
    return CountedColumns(network, encoding, gaps)


def _choose_states(
    engine: Engine, spec: Specification, reading: ReadSpec, batches: int | None, texts: Collection[str]
) -> tuple[Specification, list[str], list[str]]:
    """The specification with states for all; the variables that it has binned; and those that are only present."""
    network = spec.network
    encoding = make_encoding(engine.headers, spec, reading)
    unlisted = [place for place, variable in enumerate(network) if not variable.states]
    states: dict[str, tuple[str, ...]] = {}
    binned = []
    presence_only = []
    for place, found in distinct_values(engine, encoding, unlisted, _MOST_TEXTS, batches).items():
        vocabulary = encoding.columns[place].vocabulary
        name = vocabulary.variable
        values = [text for text in found if vocabulary.code(text) == UNKNOWN]
        has_null_state = vocabulary.null_state is not None
        strays = np.isnan(numbers_in(pa.array(values, pa.string()))).sum()
        if len(values) - strays > _MOST_NUMBERS and strays <= MOST_STRAYS and name not in texts and not has_null_state:
            binned.append(name)
        elif len(found) > _MOST_TEXTS:
            presence_only.append(name)
            states[name] = _ANY
        else:
            states[name] = vocabulary.states_among(found) or _ANY
    network = network.with_variables(replace(network[name], states=own) for name, own in states.items())
    stated = with_bins(engine, replace(spec, network=network, bin_counts=dict.fromkeys(binned, _BINS)), reading)
    inferred = [name for name in spec.settings.inferred if states.get(name) != _ANY]
    null_states = {name: state for name, state in spec.settings.null_states.items() if name not in presence_only}
    return stated.with_settings(inferred=inferred, null_states=null_states), binned, presence_only
