"""An Arrow column as its distinct values and an index for each cell, so that only the distinct values are matched."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bnspark.arrays import MISSING, Codes, Floats, Ints
from bnspark.errors import InputError
from bnspark.inference.compiled import at, kernel
from bnspark.wording import quoted

_NARROW_RANGE = 256  # Integers in so narrow a range index it directly, which is faster than hashing them.
_PLAINER = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}


class Indexed(NamedTuple):
    values: pa.Array  # may hold values that no cell has
    indexes: pa.Int32Array  # null where the cell is
    base: int = 0  # the index of the first value

    def texts(self, column: str) -> list[str]:
        """The values as text; null and NaN become empty text, and whole floats lose their point."""
        values = self.values
        try:
            texts = values.cast(pa.string()).to_pylist()
        except (pa.ArrowInvalid, UnicodeDecodeError):
            raise InputError(f"column {quoted(column)} holds bytes that are not UTF-8 text.") from None
        if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
            return [_format_number(number, text) for number, text in zip(values.to_pylist(), texts, strict=True)]
        return [text or "" for text in texts]

    def frequencies(self) -> Ints:
        """How many cells hold each value."""
        indexes = self.indexes.drop_null().to_numpy() - self.base
        return np.bincount(indexes, minlength=len(self.values))

    def weigh(self, weights: Floats) -> Floats:
        """The weight of the cells that hold each value."""
        if self.indexes.null_count:
            weights = weights[self.indexes.is_valid().to_numpy(zero_copy_only=False)]
        indexes = self.indexes.drop_null().to_numpy() - self.base
        return np.bincount(indexes, weights, len(self.values)).astype(np.float64)

    def count(self, value: int) -> int:
        """How many cells hold the value at this place."""
        if not self.indexes.null_count:  # NumPy compares faster.
            return int(np.count_nonzero(self.indexes.to_numpy() == value + self.base))
        return int(pc.equal(self.indexes, pa.scalar(value + self.base, pa.int32())).true_count)

    def look_up(self, code_of_value: Codes, codes: Codes) -> None:
        """Fill `codes` with each cell's code."""
        validity, data = self.indexes.buffers()
        start = self.indexes.offset
        indexes = _view_read_only(data, np.int32)[start : start + len(codes)]
        bits = _view_read_only(validity if self.indexes.null_count else b"", np.uint8)
        _look_up(indexes, self.base, bits, start, np.append(code_of_value, np.int16(MISSING)), codes)


def indexed(column: pa.Array) -> Indexed:
    if column.null_count == len(column):
        return Indexed(pa.array([], pa.string()), pa.nulls(len(column), pa.int32()))
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        least, most = (int(extreme.as_py()) for extreme in pc.min_max(column).values())
        if most - least < _NARROW_RANGE and abs(most) < 2**30:
            values = pa.array(range(least, most + 1)).cast(column.type)
            return Indexed(values, column.cast(pa.int32(), safe=False), least)
    column = widened(column)
    encoded = column.dictionary_encode() if not pa.types.is_dictionary(column.type) else column
    return Indexed(widened(encoded.dictionary), encoded.indices.cast(pa.int32()))


def widened(column: pa.Array) -> pa.Array:
    """The same values, in a type that all of Arrow's functions take."""
    datatype = column.type
    if pa.types.is_float16(datatype):
        return pa.array(_tabulate_half_floats()).take(column.view(pa.uint16()))
    if pa.types.is_decimal(datatype) and datatype.bit_width < 128:
        return column.cast(pa.decimal128(datatype.precision, datatype.scale))
    return column.cast(_PLAINER[str(datatype)]) if str(datatype) in _PLAINER else column


@cache
def _tabulate_half_floats() -> NDArray[np.float64]:
    """By its bits, the number that each 16-bit float was written for: 0.1, and not 0.09998."""
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(invalid="ignore"):
        return np.where(halves == np.floor(halves), halves, halves.astype(str).astype(np.float64))


def _format_number(number: float | None, text: str) -> str:
    if number is None or number != number:
        return ""
    return str(int(number)) if abs(number) < 1e30 and number == int(number) else text


def _view_read_only(buffer: pa.Buffer | bytes, dtype: type[np.generic]) -> NDArray[Any]:
    array = np.frombuffer(buffer, dtype=dtype, count=len(buffer) // np.dtype(dtype).itemsize)
    array.flags.writeable = False  # One compiled signature serves all buffers.
    return array


@kernel
def _look_up(
    indexes: NDArray[np.int32], base: int, validity: NDArray[np.uint8], first_bit: int, code_of: Codes, codes: Codes
) -> None:
    """`code_of` ends in a spare entry, where the arbitrary indexes under null cells are sent."""
    spare = at(len(code_of) - 1)
    if len(validity) == 0:
        for cell in range(len(codes)):
            codes[cell] = code_of[min(at(indexes[cell] - base), spare)]
        return
    for cell in range(len(codes)):
        bit = first_bit + cell
        null_mask = ((validity[at(bit >> 3)] >> (bit & 7)) & 1) - 1  # All ones, which is MISSING, for a null cell.
        codes[cell] = code_of[min(at(indexes[cell] - base), spare)] | null_mask
