"""Send Python a few integers for each case, in place of all its values.

Handing a cell to Arrow costs Spark more than comparing it with the values that its column is expected to hold. So each
cell becomes its place in that list, several places share an integer, and Python turns them back into dictionary
columns. A value that was not expected raises an error, and the scan is done again without packing.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql.types import BooleanType, DataType, IntegralType, StringType

from bnspark.errors import UnexpectedValueError
from bnspark.sources.batches import coalesced, positional

_MOST_COLUMNS = 100  # Past this Spark gives up whole-stage code generation, and packing no longer pays.
_MOST_VALUES = 30
_WORD_BITS = 63
_METHOD_VALUES = 40  # The JVM never compiles a method of over 8,000 bytes, and a comparison takes about 70.
_ROWS = 100_000


class _Field(NamedTuple):
    column: int  # in what Spark sends
    values: pa.Array | None = None  # null, then the expected ones; None for a column that is sent as it is
    shift: int = 0


class Packing:
    """For columns named c0, c1 and so on. `expressions` select what is sent; they hold none of the users' text."""

    def __init__(self, types: Sequence[DataType], expected: Sequence[Sequence[str]]) -> None:
        self._fields: list[_Field] = []
        sent: list[str | list[tuple[str, int]]] = []  # A column as it is, or terms with their numbers of comparisons.
        terms: list[tuple[str, int]] = []
        word = -1
        shift = _WORD_BITS  # As if a word were full, so that the first packed column starts one.
        for place, datatype in enumerate(types):
            literals = _make_literals(datatype, expected[place]) if place < len(expected) else {}
            if not 0 < len(literals) <= _MOST_VALUES or len(types) > _MOST_COLUMNS:
                self._fields.append(_Field(len(sent)))
                sent.append(f"c{place}")
                continue
            bits = (len(literals) + 1).bit_length()
            if shift + bits > _WORD_BITS:
                word = len(sent)
                shift = 0
                terms = []
                sent.append(terms)
            cases = (f"WHEN c{place} = {literal} THEN {code << shift}L" for code, literal in enumerate(literals, 1))
            other = (len(literals) + 1) << shift
            terms.append((f"CASE WHEN c{place} IS NULL THEN 0L {' '.join(cases)} ELSE {other}L END", len(literals)))
            self._fields.append(_Field(word, pa.array([None, *literals.values()]), shift))
            shift += bits
        expressions = [column if isinstance(column, str) else _join_terms(column) for column in sent]
        self.expressions = [f"{expression} AS s{place}" for place, expression in enumerate(expressions)]

    def unpack(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in coalesced(batches, _ROWS if len(self._fields) <= _MOST_COLUMNS else 0):
            yield positional(
                [_unpack_column(batch.column(field.column), field) for field in self._fields], batch.num_rows
            )


def _join_terms(terms: list[tuple[str, int]]) -> str:
    """Join terms by bitwise or, in groups that are each written twice, as `x & x`.

    Spark compiles a subexpression that occurs twice as a method of its own, which keeps all methods small.
    """
    size = max(1, _METHOD_VALUES // max(comparisons for _, comparisons in terms))
    groups = (" | ".join(term for term, _ in terms[first : first + size]) for first in range(0, len(terms), size))
    return " | ".join(f"(({group}) & ({group}))" for group in groups)


def _unpack_column(sent: pa.Array, field: _Field) -> pa.Array:
    if field.values is None:
        return sent
    mask = np.int32((1 << len(field.values).bit_length()) - 1)
    codes = (sent.to_numpy() >> field.shift).astype(np.int32) & mask
    if codes.max() == len(field.values):
        raise UnexpectedValueError("a packed column held a value that was not expected")
    return pa.DictionaryArray.from_arrays(codes, field.values, safe=False)


def _make_literals(datatype: DataType, texts: Sequence[str]) -> dict[str, object]:
    """Map SQL literals to the values of this type that the texts stand for."""
    if datatype == StringType():
        return {f"CAST(X'{text.encode().hex()}' AS STRING)": text for text in texts}
    if isinstance(datatype, IntegralType):
        return {f"{int(text)}L": int(text) for text in texts if re.fullmatch("-?[0-9]{1,18}", text)}
    return {"true": True, "false": False} if datatype == BooleanType() and texts else {}
