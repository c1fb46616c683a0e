"""Where a value becomes a state: one encoder for each column. Queries use the same ones."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnspark.arrays import MISSING, Codes, Floats
from bnspark.cases.bins import OUTSIDE, bins_of
from bnspark.cases.dictionaries import Indexed, indexed, widened
from bnspark.cases.values import ALWAYS_MISSING, UNKNOWN, Vocabulary
from bnspark.sources.types import kind_of

MOST_UNKNOWN_TALLIED = 100  # Distinct values, for each variable and partition.
OTHERS = ""  # The tally of the values past that; empty text itself is always missing.


@dataclass(frozen=True)
class Column:
    """How one variable is read."""

    variable: int  # its place in the network
    name: str  # of the column
    vocabulary: Vocabulary
    refuses_unknown: bool = True  # Otherwise a value that fits no state is missing.
    is_presence_only: bool = False  # The variable has one state, which any value fits.
    null_code: int = MISSING  # the state that a missing value is
    fields: tuple[str, ...] = ()  # where the column is a struct, the way to the field that holds the values

    def make_encoder(self) -> "StateEncoder":
        if self.is_presence_only:
            return PresenceEncoder(self)
        return StateEncoder(self) if self.vocabulary.bounds is None else BinEncoder(self)


class StateEncoder:
    """Matches values to states by name, and tallies those that it takes as missing or cannot match."""

    def __init__(self, column: Column) -> None:
        self.column = column
        self.unknown: Counter[str] = Counter()
        self.markers: Counter[str] = Counter()  # the default ones
        self.kinds: set[str] = set()  # of the types that held values
        self._last: tuple[pa.Array, list[str], Codes] | None = None

    def encode(self, values: pa.Array, codes: Codes) -> None:
        """Fill `codes` with each value's state, or MISSING, or UNKNOWN."""
        column = indexed(values)
        texts, code_of_value = self._match(column)
        column.look_up(code_of_value, codes)
        if self.column.null_code != MISSING:
            codes[codes == MISSING] = self.column.null_code
        if any(texts):
            self.kinds.add(str(kind_of(values.type)))
        for place in np.flatnonzero(code_of_value == MISSING).tolist():
            marker = texts[place].strip()
            if marker in self.column.vocabulary.default_markers and (cells := column.count(place)):
                self.markers[marker] += cells
        if (code_of_value == UNKNOWN).any():
            frequencies = column.frequencies()
            for place in np.flatnonzero((code_of_value == UNKNOWN) & (frequencies > 0)).tolist():
                has_room = texts[place] in self.unknown or len(self.unknown) < MOST_UNKNOWN_TALLIED
                self.unknown[texts[place] if has_room else OTHERS] += int(frequencies[place])

    def encode_one(self, text: str) -> int:
        codes = np.empty(1, dtype=np.int16)
        self.encode(pa.array([text]), codes)
        return int(codes[0])

    def _match(self, column: Indexed) -> tuple[list[str], Codes]:
        """The texts and codes of a column's distinct values. Batches of one row group share them."""
        if self._last is None or not self._last[0].equals(column.values):
            texts = column.texts(self.column.name)
            self._last = column.values, texts, np.array(list(map(self.column.vocabulary.code, texts)), dtype=np.int16)
        return self._last[1:]


class BinEncoder(StateEncoder):
    """Puts numbers in their bins. Whatever else the column holds is matched by name."""

    numbers: Floats  # [cell] of the last batch: NaN where it holds none

    def encode(self, values: pa.Array, codes: Codes) -> None:
        vocabulary = self.column.vocabulary
        self.numbers = vocabulary.numbers(values)
        codes[:] = bins_of(self.numbers, vocabulary.bounds or ())
        is_left = codes == OUTSIDE
        left = values.filter(pa.array(is_left))
        left_codes = codes[is_left]
        super().encode(left.dictionary_decode() if pa.types.is_dictionary(left.type) else left, left_codes)
        codes[is_left] = left_codes


class PresenceEncoder(StateEncoder):
    """Notes only whether there is a value."""

    def encode(self, values: pa.Array, codes: Codes) -> None:
        texts = pc.utf8_trim_whitespace(widened(values).cast(pa.string())).fill_null("")
        is_missing = pc.is_in(texts, pa.array([*self.column.vocabulary.markers, *ALWAYS_MISSING]))
        codes[:] = np.where(is_missing.to_numpy(zero_copy_only=False), MISSING, 0)
