"""The number of a table's row, from its parents' state codes."""

from collections.abc import Sequence
from math import prod


def find_strides(sizes: Sequence[int]) -> list[int]:
    """How far one step along each axis moves, with the last axis changing fastest: row = sum of code x stride.

    `np.ravel_multi_index` is slow for one row at a time, and limits the axes, which parents of one state can pass.
    """
    strides = []
    stride = prod(sizes)
    for size in sizes:
        stride //= size
        strides.append(stride)
    return strides
