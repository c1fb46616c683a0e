"""Run plans: the likelihoods and posteriors of a block's fragments, under several sets of tables at once.

A *job* is one fragment under one set of tables, and each lane takes one job.
The forward sweep eliminates the variables. The backward sweep undoes each operation in turn, and leaves in its slots
the weighted posterior of their variables. States are drawn, or the best ones found, from the last step to the first.

The forward sweep sums a clique's product psi over its variable x, to give the message m(s) = sum_x psi(x, s). The
backward sweep has P(s | e) by the time it reaches that step, and finds P(x, s | e) = psi(x, s) * P(s | e) / m(s).
These are the two passes of junction tree propagation (Lauritzen and Spiegelhalter, 1988).

No factor's entry is above 1, and neither is the likelihood's derivative by it. So what underflows changes the
likelihood by less than 1e-300, and a likelihood far above that is right. Any other job is swept again in logs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnspark import interrupts
from bnspark.arrays import Codes, Floats, Ints
from bnspark.inference.compiled import at, kernel, part, signed
from bnspark.inference.lanes import LANES, gather, larger, load, load_bases, scatter_add, splat, store
from bnspark.inference.layout import Layout, Words, cell_count
from bnspark.inference.pack import Block
from bnspark.inference.plan import (
    DETAIL,
    FRESH,
    GATHER,
    KIND,
    MULTIPLY,
    SIZE,
    SOURCE,
    SUM,
    TARGET,
    Plan,
    make_plan,
    new_plan,
)
from bnspark.inference.records import HEADER_WORDS
from bnspark.inference.sampling import draw_state

# The modes of a run. In all but COUNT, each case gets a score, which is its log-likelihood except in BEST.
COUNT = 0  # Add up expected counts and log-likelihoods.
SCORE = 1  # Only score the cases.
MARGINALS = 2  # Write the posteriors of some variables.
DRAW = 3  # Draw states from the posterior. This mode and the later ones write states.
COUNT_AND_DRAW = 4  # Draw states, and add up expected counts too.
BEST = 5  # Write the most probable states. The score is their log probability.

_FAINT = 1e-200  # A likelihood below this is found in logs.
_TIE = 1 + 1e-11  # Rounding must not decide between states that are equally probable: the first of them wins.
_SLOTS_A_CALL = 50_000_000  # A fraction of a second of work, after which Python can handle a signal.
_TINY = 1e-290  # Stands in for a divisor of zero, whose dividend is zero too.
_FIRST_ROOM = 1 << 14
_NO_CASES, _NO_SCORES = np.zeros(0, dtype=np.int64), np.zeros(0)


class Request(NamedTuple):
    """What a run is for, and where its results go."""

    mode: int
    column_of: Ints  # [variable]: its first column in `marginals`, or -1
    marginals: Floats  # [case, column]
    states: Codes  # [variable, case]
    chances: Floats  # [variable, case]: uniform random numbers
    is_paired: bool = False  # Each fragment is run under one set of tables, the next in turn, and not under all.

    @staticmethod
    def blank(layout: Layout) -> "Request":
        nowhere = np.full(len(layout.states), -1, dtype=np.int64)
        return Request(COUNT, nowhere, np.zeros((0, 0)), np.zeros((0, 0), dtype=np.int16), np.zeros((0, 0)))


# A shape, its first fragment and first word in the block, and the next job: a fragment of that shape and a set.
_Position = tuple[int, int, int, int, int]


class _Sums(NamedTuple):
    tables: Floats  # [set * span + cell]; each set ends in unit cells
    logs: Floats  # of `tables`, filled in when they are first needed
    has_logs: NDArray[np.bool_]  # [1]
    counts: Floats  # like `tables`
    span: int
    log_likelihood: Floats  # [set]
    rounding: Floats  # [set]: what the additions to `log_likelihood` have lost
    impossible: Floats  # [set]: the weight of fragments that have probability zero


class _Lanes(NamedTuple):
    work: Floats  # [slot * LANES + lane]
    bases: Ints  # [family * LANES + lane]: where the job's observed values point in `tables`
    weights: Floats  # [lane]; zero in a lane without a job
    log_likelihood: Floats  # [lane]
    were_faint: NDArray[np.bool_]  # [1]: whether the last jobs needed logs, so that the next probably do
    case: Ints  # [lane]: at first, the fragment
    table_set: Ints  # [lane]


class Runner:
    """Adds up expected counts and log-likelihoods over blocks, for tables of shape [set, cell]."""

    def __init__(self, layout: Layout, tables: Floats) -> None:
        sets, cells = tables.shape
        span = len(layout.family_of) + int(np.diff(layout.table_start).max())
        padded = np.ones((sets, span))
        padded[:, :cells] = tables
        self._layout = layout
        self._counting = Request.blank(layout)
        self._sums = _Sums(
            tables=padded.ravel(),
            logs=np.empty(sets * span),
            has_logs=np.zeros(1, dtype=bool),
            counts=np.zeros(sets * span),
            span=span,
            log_likelihood=np.zeros(sets),
            rounding=np.zeros(sets),
            impossible=np.zeros(sets),
        )
        self._plan = new_plan(layout, _FIRST_ROOM)
        self._lanes = _Lanes(
            work=_allocate_slots(_FIRST_ROOM),
            bases=np.zeros(len(layout.states) * LANES, dtype=np.int64),
            weights=np.zeros(LANES),
            log_likelihood=np.zeros(LANES),
            were_faint=np.zeros(1, dtype=bool),
            case=np.zeros(LANES, dtype=np.int64),
            table_set=np.zeros(LANES, dtype=np.int64),
        )

    @property
    def counts(self) -> Floats:
        return self._sums.counts.reshape(-1, self._sums.span)[:, : cell_count(self._layout)]

    @property
    def log_likelihood(self) -> Floats:
        """By set: minus infinity where some fragment is impossible."""
        return np.where(self._sums.impossible > 0, -np.inf, self._sums.log_likelihood + self._sums.rounding)

    def run(
        self, block: Block, request: Request | None = None, case_of: Ints = _NO_CASES, scores: Floats = _NO_SCORES
    ) -> None:
        """Count a block or, with a request, add each fragment's score to that of its case."""
        position = (0, 0, 0, 0, 0)
        request = request or self._counting
        while True:
            position = _run(
                self._layout, block, position, self._plan, self._lanes, self._sums, request, case_of, scores
            )
            if position[0] == len(block.sizes):
                return
            interrupts.check()
            _, indexes, slots = self._plan.used
            if indexes > len(self._plan.indexes):
                self._plan = new_plan(self._layout, indexes + indexes // 4)
            if (slots + 1) * LANES > len(self._lanes.work):
                self._lanes = self._lanes._replace(work=_allocate_slots(slots + slots // 4))


def _allocate_slots(slots: int) -> Floats:
    room = np.empty((slots + 2) * LANES)
    bytes_to_skip = -room.ctypes.data % (8 * LANES)
    return room[bytes_to_skip // 8 :]


@kernel
def _run(
    layout: Layout,
    block: Block,
    position: _Position,
    plan: Plan,
    lanes: _Lanes,
    sums: _Sums,
    request: Request,
    case_of: Ints,
    scores: Floats,
) -> _Position:
    """Run from a position, and return the next: the end, a shape that needs more room, or a pause after much work."""
    shape, first, word, fragment, table_set = position
    slots_left = _SLOTS_A_CALL
    while shape < len(block.sizes):
        variables, families = signed(block.words[word]), signed(block.words[word + 1])
        listed = block.words[word + HEADER_WORDS :]
        if fragment == 0 and table_set == 0:  # After a pause within a shape, its plan is still there.
            make_plan(layout, listed[:variables], listed[variables : variables + families], plan)
            if plan.used[1] > len(plan.indexes) or (plan.used[2] + 1) * LANES > len(lanes.work):
                break
            if request.mode == MARGINALS:
                _mark_needed(plan, listed[:variables], request)
        root = plan.message[variables - 1]
        cells = listed[variables + families :]
        size = block.sizes[shape]
        while fragment < size:
            if slots_left < 0:
                return shape, first, word, fragment, table_set
            slots_left -= plan.used[1]
            fragment, table_set = _fill_lanes(
                cells, families, block.weights[first : first + size], fragment, table_set, request, lanes, sums
            )
            _find_likelihoods(plan, root, lanes, sums, request.mode == BEST)
            _score(lanes, sums, case_of[first:], scores)
            if request.mode in (COUNT, MARGINALS, COUNT_AND_DRAW):
                store(lanes.work, root, load(lanes.weights, 0))
                _sweep_backward(plan, lanes, sums.counts, variables, request.mode != MARGINALS)
            if request.mode >= DRAW:
                _choose_states(plan, lanes, listed[:variables], request)
            if request.mode == MARGINALS:
                _write_marginals(plan, lanes, listed[:variables], request)
        shape = shape + 1
        first = first + size
        word = word + HEADER_WORDS + variables + families * (size + 1)
        fragment = table_set = 0
    return shape, first, word, fragment, table_set


@part
def _fill_lanes(
    cells: Words,
    families: int,
    weights: Floats,
    fragment: int,
    table_set: int,
    request: Request,
    lanes: _Lanes,
    sums: _Sums,
) -> tuple[int, int]:
    """Give each lane a job, from (fragment, table_set) on, and return the next. Idle lanes copy the first."""
    for lane in range(LANES):
        if fragment < len(weights):
            lanes.weights[lane] = weights[fragment]
            lanes.case[lane] = fragment
            lanes.table_set[lane] = table_set
            for family in range(families):
                lanes.bases[at(family * LANES + lane)] = table_set * sums.span + cells[at(fragment * families + family)]
            table_set += 1
            if table_set == len(sums.impossible):
                fragment, table_set = fragment + 1, 0
            elif request.is_paired:
                fragment += 1
        else:
            lanes.weights[lane] = 0.0
            for family in range(families):
                lanes.bases[at(family * LANES + lane)] = lanes.bases[at(family * LANES)]
    return fragment, table_set


@part
def _find_likelihoods(plan: Plan, root: int, lanes: _Lanes, sums: _Sums, maximises: bool) -> None:
    """Sweep forward, in logs if need be, and fill in `lanes.log_likelihood` from the last message, at `root`."""
    last = lanes.work[root * LANES :]
    if not lanes.were_faint[0]:
        _sweep_forward(plan, lanes, sums.tables, maximises, False)
        if min(last[0], last[1], last[2], last[3]) >= _FAINT:
            for lane in range(LANES):
                lanes.log_likelihood[lane] = np.log(last[lane]) if lanes.weights[lane] else 0.0
            return
    if not sums.has_logs[0]:
        for cell in range(len(sums.tables)):
            sums.logs[cell] = np.log(sums.tables[cell])
        sums.has_logs[0] = True
    _sweep_forward(plan, lanes, sums.logs, maximises, True)
    store(lanes.log_likelihood, 0, load(last, 0))
    lanes.were_faint[0] = min(last[0], last[1], last[2], last[3]) < np.log(_FAINT)


@part
def _sweep_forward(plan: Plan, lanes: _Lanes, tables: Floats, maximises: bool, in_logs: bool) -> None:
    work = lanes.work
    store(work, 0, splat(0.0 if in_logs else 1.0))
    for operation in plan.operations[: plan.used[0]]:
        target, source, size, detail = operation[TARGET], operation[SOURCE], operation[SIZE], operation[DETAIL]
        # A fresh target reads the ones in slot 0 in place of itself.
        held, step = (0, 0) if operation[FRESH] else (target, 1)
        if operation[KIND] == GATHER:
            bases = load_bases(lanes.bases, source)
            for i in range(size):
                factor = gather(tables, bases, plan.indexes[at(detail + i)])
                store(work, target + i, _multiply(load(work, held + i * step), factor, in_logs))
        elif operation[KIND] == MULTIPLY:
            for i in range(size):
                factor = load(work, source + plan.indexes[at(detail + i)])
                store(work, target + i, _multiply(load(work, held + i * step), factor, in_logs))
        elif in_logs:
            for i in range(size):
                _sum_in_logs(work, target + i, source + i * detail, detail, maximises)
        elif maximises:
            for i in range(size):
                store(work, target + i, _max_slots(work, source + i * detail, detail))
        else:
            for i in range(size):
                store(work, target + i, _sum_slots(work, source + i * detail, detail))


@part
def _multiply(left: Floats, right: Floats, in_logs: bool) -> Floats:
    return left + right if in_logs else left * right


@part
def _sum_in_logs(work: Floats, target: int, first: int, count: int, maximises: bool) -> None:
    """Put the log of a sum of slots in `target`. The slots stop being logs, and keep only their proportions.

    Those are all that the backward sweep and the choice of states need, so neither knows of logs.
    """
    store(work, target, larger(_max_slots(work, first, count), splat(-1e300)))  # Finite, so that zeros stay zeros.
    for lane in range(LANES):
        largest = work[at(target * LANES + lane)]
        total = 0.0
        for place in range(first * LANES + lane, (first + count) * LANES, LANES):
            work[at(place)] = np.exp(work[at(place)] - largest)
            total += work[at(place)]
        work[at(target * LANES + lane)] = largest + np.log(min(total, 1.0) if maximises else total)


@part
def _sum_slots(work: Floats, first: int, count: int) -> Floats:
    total = load(work, first)
    for slot in range(first + 1, first + count):
        total = total + load(work, slot)
    return total  # type: ignore[no-any-return]


@part
def _max_slots(work: Floats, first: int, count: int) -> Floats:
    largest = load(work, first)
    for slot in range(first + 1, first + count):
        largest = larger(largest, load(work, slot))
    return largest  # type: ignore[no-any-return]


@part
def _score(lanes: _Lanes, sums: _Sums, case_of: Ints, scores: Floats) -> None:
    for lane in range(LANES):
        weight = lanes.weights[lane]
        table_set = at(lanes.table_set[lane])
        if weight == 0:
            continue
        log_likelihood = lanes.log_likelihood[lane]
        if len(scores):
            lanes.case[lane] = case_of[at(lanes.case[lane])]
            scores[at(lanes.case[lane])] += log_likelihood
            continue
        if log_likelihood == -np.inf:
            sums.impossible[table_set] += weight
            continue
        # A compensated sum, so that the last small gains of a fit on millions of fragments are not lost in rounding.
        before = sums.log_likelihood[table_set]
        term = weight * log_likelihood
        sums.log_likelihood[table_set] = before + term
        sums.rounding[table_set] += term - (sums.log_likelihood[table_set] - before)


@part
def _sweep_backward(plan: Plan, lanes: _Lanes, counts: Floats, steps: int, is_counting: bool) -> None:
    """Sweep backward. Each factor feeds one operation only, so its posterior may overwrite it."""
    work = lanes.work
    step = steps
    for number in range(plan.used[0] - 1, -1, -1):
        operation = plan.operations[at(number)]
        target, source, size, detail = operation[TARGET], operation[SOURCE], operation[SIZE], operation[DETAIL]
        step -= operation[KIND] == SUM  # Each step ends in its one sum.
        if not (is_counting or _is_needed(plan, step, operation)):
            continue
        if operation[KIND] == GATHER:
            bases = load_bases(lanes.bases, source)
            for i in range(size):
                scatter_add(counts, bases, plan.indexes[at(detail + i)], load(work, target + i))
        elif operation[KIND] == MULTIPLY:
            for slot in range(source, source + plan.indexes[at(detail + size - 1)] + 1):
                store(work, slot, splat(0.0))
            for i in range(size):
                slot = source + plan.indexes[at(detail + i)]
                store(work, slot, load(work, slot) + load(work, target + i))
        elif operation[KIND] == SUM:
            for i in range(size):
                first = source + i * detail
                ratio = load(work, target + i) / larger(_sum_slots(work, first, detail), splat(_TINY))
                for slot in range(first, first + detail):
                    store(work, slot, load(work, slot) * ratio)


@part
def _mark_needed(plan: Plan, variables: Words, request: Request) -> None:
    """Mark the steps that the backward sweep needs: those between the last step and a variable that is asked for."""
    for step, variable in enumerate(variables):
        is_wanted = request.column_of[variable] >= 0
        sender = plan.first_sender[step]
        plan.is_needed[step] = is_wanted
        while sender >= 0:
            plan.is_needed[step] |= plan.is_needed[sender]
            sender = plan.next_sender[sender]


@part
def _is_needed(plan: Plan, step: int, operation: Ints) -> bool:
    leads_to_target = operation[KIND] == SUM
    sender = plan.first_sender[step]
    while operation[KIND] == MULTIPLY and sender >= 0:
        leads_to_target |= plan.is_needed[sender] and plan.message[sender] == operation[SOURCE]
        sender = plan.next_sender[sender]
    return leads_to_target and plan.is_needed[step]  # type: ignore[no-any-return]


@part
def _choose_states(plan: Plan, lanes: _Lanes, variables: Words, request: Request) -> None:
    """Choose each variable's state, from the last step to the first.

    A clique's other variables are eliminated after its own, so their states are already chosen. The clique's slots for
    those states are in proportion to the variable's posterior.
    """
    for lane in range(LANES):
        case = lanes.case[lane]
        for step in range(len(variables) - 1 if lanes.weights[lane] > 0 else -1, -1, -1):
            first = plan.clique[step]
            stride = plan.states[step]
            for other in plan.scope[step, 1 : plan.width[step]]:
                first += stride * request.states[variables[other], case]
                stride *= plan.states[other]
            shares = lanes.work[first * LANES + lane : (first + plan.states[step]) * LANES : LANES]
            if request.mode == BEST:
                chosen = _find_first_largest(shares)
            else:
                chosen = draw_state(shares, request.chances[variables[step], case])
            request.states[variables[step], case] = chosen


@part
def _find_first_largest(shares: Floats) -> int:
    chosen = 0
    for state in range(len(shares)):
        if shares[state] > shares[chosen] * _TIE:
            chosen = state
    return chosen


@part
def _write_marginals(plan: Plan, lanes: _Lanes, variables: Words, request: Request) -> None:
    """Sum each wanted variable's posterior out of the clique of its own step, in which it changes fastest."""
    for step, variable in enumerate(variables):
        for state in range(plan.states[step] if request.column_of[variable] >= 0 else 0):
            total = splat(0.0)
            for slot in range(plan.clique[step] + state, plan.clique[step] + plan.size[step], plan.states[step]):
                total = total + load(lanes.work, slot)
            store(lanes.work, 0, total)
            for lane in range(LANES):
                if lanes.weights[lane] > 0:
                    request.marginals[lanes.case[lane], request.column_of[variable] + state] = lanes.work[lane]
