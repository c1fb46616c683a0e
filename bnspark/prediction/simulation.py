"""Simulated cases as Arrow tables. Each chunk has its own seed, so any engine gives the same."""

from math import ceil

import numpy as np
import pyarrow as pa

from bnspark.arrays import MISSING
from bnspark.lowering.inference import make_drawer
from bnspark.lowering.lower import lower
from bnspark.metadata import Settings
from bnspark.network import Network

_CHUNK_CELLS = 10_000_000  # A chunk becomes one row group of a Parquet file.
_CHUNK_ROWS = (10_000, 250_000)
_CHUNKS_A_FILE = 2


class Simulation:
    def __init__(self, network: Network, rows: int, missing_rate: float, seed: int) -> None:
        """A variable is blanked where its indicator is drawn as yes, and the indicator has no column."""
        self._indicators = lower(network).indicators
        self._draw = make_drawer(network)
        self._states = {variable.name: variable.states for variable in network}
        indicators = Settings.of(network).indicators
        self._columns = [name for name in network.names if name not in indicators.values()]
        self._rows = rows
        self._missing_rate = missing_rate
        self._seed = seed
        self.chunk_rows = int(np.clip(_CHUNK_CELLS // len(network), *_CHUNK_ROWS))
        self.chunks = ceil(rows / self.chunk_rows)
        self.files = ceil(self.chunks / _CHUNKS_A_FILE)

    def chunk(self, number: int) -> pa.Table:
        """Dictionary columns, with nulls for missing values."""
        rows = min(self.chunk_rows, self._rows - number * self.chunk_rows)
        random = np.random.default_rng([self._seed, number])
        if self._indicators.places:  # Chance must blank the other variables only after the indicators have been read.
            codes = self._draw(rows, 0.0, random)
            self._indicators.withhold(codes)
            codes[random.random(codes.shape) < self._missing_rate] = MISSING
        else:
            codes = self._draw(rows, self._missing_rate, random)
        columns = {}
        for (name, states), column in zip(self._states.items(), codes, strict=True):
            validity = pa.py_buffer(np.packbits(column >= 0, bitorder="little"))
            indexes = pa.Array.from_buffers(pa.int16(), rows, [validity, pa.py_buffer(np.maximum(column, 0))])
            columns[name] = pa.DictionaryArray.from_arrays(indexes, pa.array(states, pa.string()), safe=False)
        return pa.table(columns).select(self._columns)

    def file(self, number: int) -> pa.Table:
        chunks = range(number * _CHUNKS_A_FILE, min(self.chunks, (number + 1) * _CHUNKS_A_FILE))
        return pa.concat_tables(map(self.chunk, chunks))
