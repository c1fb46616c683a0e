"""Simulated cases as Arrow tables. Each chunk has its own seed, so any engine gives the same."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from bnspark.inference.layout import MISSING, layout_of, tables_of
from bnspark.inference.sampling import cumulative_rows, draw
from bnspark.network import Network

_CHUNK_CELLS = 10_000_000  # One row group.
_CHUNK_ROWS = (10_000, 250_000)
_CHUNKS_A_FILE = 2


class Simulation:
    def __init__(
        self, network: Network, rows: int, missing_rate: float, seed: int, indicators: Mapping[str, str]
    ) -> None:
        """A variable is blanked where its indicator is drawn as yes, and the indicator has no column."""
        self._layout = layout_of(network)
        self._cumulative = cumulative_rows(self._layout, tables_of(network))
        self._states = {variable.name: variable.states for variable in network}
        self._indicators = {network.index[name]: network.index[own] for name, own in indicators.items()}
        self._columns = [name for name in network.names if name not in indicators.values()]
        self._rows, self._missing_rate, self._seed = rows, missing_rate, seed
        self.chunk_rows = int(np.clip(_CHUNK_CELLS // len(network), *_CHUNK_ROWS))
        self.chunks = -(-rows // self.chunk_rows)
        self.files = -(-self.chunks // _CHUNKS_A_FILE)

    def chunk(self, number: int) -> pa.Table:
        """Dictionary columns, with nulls for missing values."""
        rows = min(self.chunk_rows, self._rows - number * self.chunk_rows)
        random = np.random.default_rng([self._seed, number])
        codes = draw(self._layout, self._cumulative, rows, 0.0 if self._indicators else self._missing_rate, random)
        if self._indicators:  # Chance must blank the other variables only after the indicators have been read.
            is_blank = random.random(codes.shape) < self._missing_rate
            for variable, indicator in self._indicators.items():
                is_blank[variable] |= codes[indicator] == 1
            codes[is_blank] = MISSING
        columns = {}
        for (name, states), column in zip(self._states.items(), codes, strict=True):
            validity = pa.py_buffer(np.packbits(column >= 0, bitorder="little"))
            indexes = pa.Array.from_buffers(pa.int16(), rows, [validity, pa.py_buffer(np.maximum(column, 0))])
            columns[name] = pa.DictionaryArray.from_arrays(indexes, pa.array(states, pa.string()), safe=False)
        return pa.table(columns).select(self._columns)

    def file(self, number: int) -> pa.Table:
        chunks = range(number * _CHUNKS_A_FILE, min(self.chunks, (number + 1) * _CHUNKS_A_FILE))
        return pa.concat_tables(map(self.chunk, chunks))
