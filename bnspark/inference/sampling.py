"""Draw cases from a network, parents first."""

from collections.abc import Callable, Mapping
from types import MappingProxyType

import numpy as np

from bnspark.arrays import MISSING, Codes, Floats, Ints
from bnspark.inference.compiled import at, fill, kernel, part
from bnspark.inference.layout import Layout


def cumulative_rows(layout: Layout, tables: Floats) -> Floats:
    """Running sums along each table row. Each row reaches exactly 1 at its last possible state."""
    sums = [
        table.reshape(-1, states).cumsum(axis=1)
        for table, states in zip(np.split(tables, layout.table_start[1:-1]), layout.states, strict=True)
    ]
    return np.concatenate([(running / running[:, -1:]).ravel() for running in sums])


def draw(
    layout: Layout,
    cumulative: Floats,
    cases: int,
    missing_rate: float,
    random: np.random.Generator,
    without_table: Mapping[int, Callable[[Codes], Floats]] = MappingProxyType({}),
) -> Codes:
    """Draw cases, then blank each cell with the given chance. The rate does not change the values drawn.

    For some variables, `without_table` has the function that gives each case's distribution from its parents.
    """
    codes = np.empty((len(layout.states), cases), dtype=np.int16)
    rows = np.empty(cases, dtype=np.int64)
    for variable in layout.parents_first.tolist():
        chances = random.random(cases)
        if variable in without_table:
            running = without_table[variable](codes).cumsum(axis=1)
            codes[variable] = (running[:, :-1] <= chances[:, None] * running[:, -1:]).sum(axis=1)
        else:
            _draw_variable(layout, cumulative, variable, chances, rows, codes)
    if missing_rate:
        for column in codes:
            column |= (random.random(cases, dtype=np.float32) < missing_rate) * np.int16(MISSING)
    return codes


@kernel
def _draw_variable(
    layout: Layout, cumulative: Floats, variable: int, chances: Floats, rows: Ints, codes: Codes
) -> None:
    rows[:] = layout.table_start[variable]
    for place in range(layout.member_start[variable], layout.member_start[variable + 1] - 1):
        parent = codes[layout.member[place]]
        stride = layout.stride[place]
        for case in range(len(rows)):
            rows[case] += parent[case] * stride
    for case in range(len(rows)):
        state = 0
        span = layout.states[variable]
        while span > 1:  # A binary search without a branch on the chance.
            half = span >> 1
            state += half * (cumulative[at(rows[case] + state + half - 1)] <= chances[case])
            span -= half
        codes[variable, case] = state


@kernel
def draw_in_turn(
    layout: Layout, tables: Floats, cell_of: Ints, waiting: Ints, chances: Floats, shares: Floats, states: Codes
) -> None:
    """Draw a fragment's variables, parents first, each given the families in which it is the last to be drawn.

    `cell_of` has the cell of each of its families, and -1 for other families. `waiting` has the number of its
    variables in each family. `chances` are negative for other variables, and all states start as zeros.
    """
    for variable in layout.parents_first:
        if chances[variable, 0] < 0:
            continue
        families = layout.link[layout.link_start[variable] : layout.link_start[variable + 1]]
        state_shares = shares[: layout.states[variable]]
        for chain in range(states.shape[1]):
            fill(state_shares, 1.0)
            for family in families:
                if cell_of[family] >= 0 and waiting[family] == 1:
                    _weigh(layout, tables[cell_of[family] :], family, variable, states[:, chain], state_shares)
            states[variable, chain] = draw_state(state_shares, chances[variable, chain])
        for family in families:
            waiting[family] -= 1


@part
def _weigh(layout: Layout, cells: Floats, family: int, variable: int, states: Codes, shares: Floats) -> None:
    first = step = 0
    for place in range(layout.member_start[family], layout.member_start[family + 1]):
        first += states[layout.member[place]] * layout.stride[place]
        step += layout.stride[place] * (layout.member[place] == variable)
    largest = 1e-300
    for state in range(len(shares)):
        shares[state] *= cells[first + state * step]
        largest = max(largest, shares[state])
    for state in range(len(shares)):
        shares[state] /= largest


@part
def draw_state(shares: Floats, chance: float) -> int:
    """Choose a state in proportion to `shares`, given a uniform random number."""
    left = 0.0
    chosen = 0
    for share in shares:
        left += share * chance
    for state in range(len(shares)):
        if left >= 0 and shares[state] > 0:  # Rounding never lands on an impossible state.
            chosen = state
        left -= shares[state]
    return chosen
