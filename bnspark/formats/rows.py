"""Tables given row by row, each under its parents' states, as in BIF, DSC and early XMLBIF."""

from collections.abc import Sequence

import numpy as np

from bnspark.arrays import Floats
from bnspark.errors import InputError
from bnspark.formats.reading import Family, read_matrix, shape, state_codes
from bnspark.formats.strides import find_strides
from bnspark.forms import make_noisy_max_table
from bnspark.wording import counted, listing, quoted


class KeyedRows:
    """Collects a table's rows in any order."""

    def __init__(self, family: Family, *, by_number: bool = False) -> None:
        self._family = family
        self._codes = [
            {str(code): code for code in range(len(parent.states))} if by_number else state_codes(parent)
            for parent in family[:-1]
        ]
        self._strides = find_strides([len(parent.states) for parent in family[:-1]])
        self._given: dict[int, Sequence[str]] = {}
        self._default: Sequence[str] | None = None

    def add(self, states: Sequence[str] | None, words: Sequence[str], line: int | None = None) -> None:
        """Add the row for the parents' states, or with None the default row."""
        needed = len(self._family[-1].states)
        try:
            if len(words) != needed:
                raise InputError(f"has {counted(len(words), 'number')} for {counted(needed, 'state')}.")
            if states is None:
                self._default = words
            elif self._given.setdefault(self._find_row(states), words) is not words:
                raise InputError("repeats the parent states of an earlier one.")
        except InputError as error:
            raise InputError(f"the row on line {line} {error}" if line else f"a row {error}") from None

    def table(self, rest: Floats | None = None) -> Floats | None:
        """The table. Rows that were not added come from `rest`, or else from the default row."""
        rows, columns = shape(self._family)
        if rest is None and self._default is not None:
            rest = read_matrix(self._default, 1, columns)
        if rest is None and len(self._given) < rows:
            if not self._given:
                return None
            raise self._explain_absent(next(row for row in range(rows) if row not in self._given))
        table = np.empty((rows, columns))
        table[:] = 0 if rest is None else rest
        words = [word for row in self._given.values() for word in row]
        table[list(self._given)] = read_matrix(words, len(self._given), columns)
        return table

    def noisy_max(self) -> Floats:
        """The table of a noisy-MAX whose first states mean "absent".

        The rows added are the leak, with every parent absent, and those with just one parent present.
        Each of those is that parent's own effect, without the leak.
        """
        leak = self._read_row(0)
        no_effect = np.eye(1, leak.size)
        effects = []
        for parent, stride in zip(self._family[-2::-1], self._strides[::-1], strict=True):
            present = [self._read_row(code * stride) for code in range(1, len(parent.states))]
            effects.append(np.vstack([no_effect, *present]))
        return make_noisy_max_table(np.vstack([leak, *effects[::-1]]), [len(codes) for codes in self._codes])

    def _read_row(self, row: int) -> Floats:
        if row not in self._given:
            raise self._explain_absent(row)
        return read_matrix(self._given[row], 1, len(self._family[-1].states))

    def _find_row(self, states: Sequence[str]) -> int:
        if len(states) != len(self._codes):
            raise InputError(f"names {counted(len(states), 'state')} for {counted(len(self._codes), 'parent')}.")
        row = 0
        for parent, codes, stride, state in zip(self._family, self._codes, self._strides, states, strict=False):
            if state not in codes:
                raise InputError(f"names {quoted(state)}, but {quoted(parent.name)} has {listing(codes)}.")
            row += codes[state] * stride
        return row

    def _explain_absent(self, row: int) -> InputError:
        given = []
        for parent, stride in zip(self._family[:-1], self._strides, strict=True):
            code, row = divmod(row, stride)
            given.append(f"{parent.name}={parent.states[code]}")
        return InputError(f"there is no row for {listing(given)}.")
