"""Turn a shape into the operations that eliminate its variables. Planning sees no probability.

Step `s` multiplies the families and messages that hold the shape's variable `s` into a *clique*, and sums that variable
out to make its *message*. Factors live in slots of a work array; in a clique, variable `s` changes fastest.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspark.arrays import Ints
from bnspark.inference.compiled import at, part
from bnspark.inference.layout import Layout, Words

# With i over an operation's size, and index = plan.indexes[DETAIL + i]:
GATHER = 0  # work[TARGET + i] *= tables[the cell of family SOURCE + index]
MULTIPLY = 1  # work[TARGET + i] *= work[SOURCE + index]
SUM = 2  # work[TARGET + i] = the sum of the DETAIL slots from SOURCE + i * DETAIL on
KIND, TARGET, SOURCE, SIZE, DETAIL, FRESH = range(6)  # FRESH: the target holds nothing yet, and counts as ones

_WIDEST = 32  # A clique within the cell limit has fewer variables, leaving aside those of one state.
_NONE = -1


class Plan(NamedTuple):
    operations: Ints  # [operation, field]
    indexes: NDArray[np.uint32]
    used: Ints  # [3]: operations, indexes and slots. If the last two pass their room, the plan must be remade.
    factors: Ints  # [1]: how many the clique being planned has taken
    # Scratch space, by step:
    step_of: Ints  # [network variable]: its step, or _NONE
    states: Ints
    scope: Ints  # [step, place]: the clique's variables, as steps, fastest first
    width: Ints  # how many they are
    clique: Ints  # the clique's first slot
    size: Ints  # its slots
    message: Ints  # the message's first slot
    first_sender: Ints  # a step whose message this step takes; `next_sender` links the others
    next_sender: Ints
    is_needed: NDArray[np.bool_]  # for the runner
    listed_for: Ints  # the last step whose scope took this one
    stride: Ints  # the stride of this step's variable in the factor being indexed; zero between uses
    family_scope: Ints  # [place]: one family's variables, as steps


def new_plan(layout: Layout, indexes: int) -> Plan:
    variables = len(layout.states)
    return Plan(
        operations=np.empty((5 * variables, 6), dtype=np.int64),  # Two a family, and three a step.
        indexes=np.empty(indexes, dtype=np.uint32),
        used=np.zeros(3, dtype=np.int64),
        factors=np.zeros(1, dtype=np.int64),
        step_of=np.full(variables, _NONE, dtype=np.int64),
        states=np.empty(variables, dtype=np.int64),
        scope=np.empty((variables, _WIDEST), dtype=np.int64),
        width=np.empty(variables, dtype=np.int64),
        clique=np.empty(variables, dtype=np.int64),
        size=np.empty(variables, dtype=np.int64),
        message=np.empty(variables, dtype=np.int64),
        first_sender=np.empty(variables, dtype=np.int64),
        next_sender=np.empty(variables, dtype=np.int64),
        is_needed=np.empty(variables, dtype=np.bool_),
        listed_for=np.empty(variables, dtype=np.int64),
        stride=np.zeros(variables, dtype=np.int64),
        family_scope=np.empty(_WIDEST, dtype=np.int64),
    )


@part
def make_plan(layout: Layout, variables: Words, families: Words, plan: Plan) -> None:
    """Plan one shape. Its last message is the fragment's likelihood."""
    plan.used[:] = 0
    for step, variable in enumerate(variables):
        states = layout.states[variable]
        plan.step_of[variable] = step
        plan.states[step] = states
        plan.first_sender[step] = plan.listed_for[step] = _NONE
    first = 0
    for step in range(len(variables)):
        end, size = _find_scope(layout, families, first, step, step == len(variables) - 1, plan)
        clique = _take_slots(plan, size)
        plan.clique[step] = clique
        plan.size[step] = size
        plan.factors[0] = 0
        _plan_families(layout, families, first, end, step, clique, size, plan)
        _plan_messages(step, clique, plan)
        plan.message[step] = _take_slots(plan, size // plan.states[step])
        _add(plan, SUM, plan.message[step], clique, size // plan.states[step], plan.states[step], True)
        if step < len(variables) - 1:
            _send(step, len(variables), plan)
        first = end
    for variable in variables:
        plan.step_of[variable] = _NONE


@part
def _find_scope(layout: Layout, families: Words, first: int, step: int, is_last: bool, plan: Plan) -> tuple[int, int]:
    """List the clique's variables. Return where the step's families end, and the clique's size."""
    plan.scope[step, 0] = step
    plan.width[step] = 1
    plan.listed_for[step] = step
    end = first
    while end < len(families) and (is_last or _holds(layout, families[end], step, plan)):
        for place in range(layout.member_start[families[end]], layout.member_start[families[end] + 1]):
            _include(plan, step, plan.step_of[at(layout.member[at(place)])])
        end += 1
    sender = plan.first_sender[step]
    while sender != _NONE:
        for place in range(1, plan.width[at(sender)]):
            _include(plan, step, plan.scope[at(sender), place])
        sender = plan.next_sender[at(sender)]
    size = 1
    for place in range(plan.width[step]):
        size *= plan.states[at(plan.scope[step, place])]
    return end, size


@part
def _holds(layout: Layout, family: int, step: int, plan: Plan) -> bool:
    holds = False
    for place in range(layout.member_start[family], layout.member_start[family + 1]):
        holds |= plan.step_of[at(layout.member[at(place)])] == step
    return holds


@part
def _include(plan: Plan, step: int, other: int) -> None:
    if other != _NONE and plan.listed_for[at(other)] != step and plan.states[at(other)] > 1:
        plan.listed_for[at(other)] = step
        plan.scope[step, at(plan.width[step])] = other
        plan.width[step] += 1


@part
def _plan_families(
    layout: Layout, families: Words, first: int, end: int, step: int, clique: int, size: int, plan: Plan
) -> None:
    """Multiply a step's families into its clique.

    Reading tables costs several times more than reading slots. So a family smaller than the clique is read into slots
    of its own first, and all those that hold the step's variable alone share theirs.
    """
    shared = _NONE
    scope = plan.scope[step, : plan.width[step]]
    for family in range(first, end):
        width, cells = _mark_family(layout, families[family], plan)
        factor_scope = plan.family_scope[:width]
        if cells == size:
            _add_to_clique(plan, GATHER, clique, family, scope)
        elif cells == plan.states[step] and plan.stride[step]:
            is_first = shared == _NONE
            shared = _take_slots(plan, cells) if is_first else shared
            _add_indexed(plan, GATHER, shared, family, scope[:1], is_first)
        else:
            slots = _take_slots(plan, cells)
            _add_indexed(plan, GATHER, slots, family, factor_scope, True)
            _add_factor(plan, clique, scope, slots, factor_scope)
        for other in factor_scope:
            plan.stride[at(other)] = 0
    if shared != _NONE:
        _add_factor(plan, clique, scope, shared, scope[:1])


@part
def _mark_family(layout: Layout, family: int, plan: Plan) -> tuple[int, int]:
    """Put a family's missing variables in `family_scope` and their strides in `stride`. Return their width and size."""
    width = 0
    cells = 1
    for place in range(layout.member_start[family], layout.member_start[family + 1]):
        step = plan.step_of[at(layout.member[at(place)])]
        if step != _NONE and plan.states[at(step)] > 1:
            stride = layout.stride[at(place)]
            plan.family_scope[at(width)] = step
            plan.stride[at(step)] = stride
            width += 1
            cells *= plan.states[at(step)]
    return width, cells


@part
def _plan_messages(step: int, clique: int, plan: Plan) -> None:
    scope = plan.scope[step, : plan.width[step]]
    sender = plan.first_sender[step]
    while sender != _NONE:
        _add_factor(plan, clique, scope, plan.message[at(sender)], plan.scope[sender, 1 : plan.width[sender]])
        sender = plan.next_sender[at(sender)]
    if plan.factors[0] == 0:  # Only a variable of one state can be left without a factor. Slot 0 always holds ones.
        _add_factor(plan, clique, scope, 0, scope[:0])


@part
def _send(step: int, steps: int, plan: Plan) -> None:
    """Send a message to the first step that eliminates one of its variables, or else to the last step."""
    receiver = steps - 1
    for place in range(1, plan.width[step]):
        receiver = min(receiver, plan.scope[step, place])
    plan.next_sender[step] = plan.first_sender[receiver]
    plan.first_sender[receiver] = step


@part
def _add_factor(plan: Plan, clique: int, scope: Ints, slots: int, factor_scope: Ints) -> None:
    """Multiply the factor in `slots`, whose variables are `factor_scope`, fastest first, into a clique."""
    stride = 1
    for other in factor_scope:
        plan.stride[at(other)] = stride
        stride *= plan.states[at(other)]
    _add_to_clique(plan, MULTIPLY, clique, slots, scope)
    for other in factor_scope:
        plan.stride[at(other)] = 0


@part
def _add_to_clique(plan: Plan, kind: int, clique: int, source: int, scope: Ints) -> None:
    _add_indexed(plan, kind, clique, source, scope, plan.factors[0] == 0)
    plan.factors[0] += 1


@part
def _add_indexed(plan: Plan, kind: int, target: int, source: int, scope: Ints, fresh: bool) -> None:
    """Add an operation. Its index holds the offset of each combination of `scope`."""
    start = plan.used[1]
    size = 1
    if start < len(plan.indexes):
        plan.indexes[at(start)] = 0
    for other in scope:
        stride = plan.stride[at(other)]
        grown = size * plan.states[at(other)]
        if start + grown <= len(plan.indexes):
            place = start
            while place < start + grown - size:
                plan.indexes[at(place + size)] = plan.indexes[at(place)] + stride
                place += 1
        size = grown
    plan.used[1] += size
    _add(plan, kind, target, source, size, start, fresh)


@part
def _add(plan: Plan, kind: int, target: int, source: int, size: int, detail: int, fresh: bool) -> None:
    operation = plan.operations[at(plan.used[0])]
    operation[KIND], operation[TARGET], operation[SOURCE] = kind, target, source
    operation[SIZE], operation[DETAIL], operation[FRESH] = size, detail, fresh
    plan.used[0] += 1


@part
def _take_slots(plan: Plan, count: int) -> int:
    plan.used[2] += count
    return plan.used[2] - count + 1  # type: ignore[no-any-return]
