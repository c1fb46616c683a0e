"""Arithmetic on four fragments at once.

Fragments of one shape need the same steps on different numbers, so the runner holds each number as a vector with one
lane a fragment. numba does not vectorise loops this short by itself; these intrinsics name the vector type, and LLVM
lowers it to whatever the processor has. A *slot* is `LANES` neighbouring numbers of a work array.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 4

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = LanesType()


def _instruction(result: Any, arity: int = 2) -> Callable[[Callable[..., Any]], Any]:
    """Make an intrinsic from `emit(builder, *arguments)`, which gets arrays as pointers and integers as 64-bit."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def lower(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                return context.cast(builder, value, kind, types.int64) if isinstance(kind, types.Integer) else value

            value = emit(builder, *map(lower, signature.args, values))
            return context.get_dummy_value() if value is None else value

        typers = {
            1: lambda _, a: (result(a), generate),
            2: lambda _, a, b: (result(a, b), generate),
            3: lambda _, a, b, c: (result(a, b, c), generate),
            4: lambda _, a, b, c, d: (result(a, b, c, d), generate),
        }
        typers[arity].__name__ = emit.__name__
        return intrinsic(typers[arity])

    return define


def _slot(builder: Any, work: Any, slot: Any) -> Any:
    return builder.bitcast(builder.gep(work, [builder.mul(slot, _INT64(LANES))]), _VECTOR.as_pointer())


def _cell(builder: Any, cells: Any, bases: Any, offset: Any, lane: int) -> Any:
    return builder.gep(builder.gep(cells, [builder.extract_value(bases, lane)]), [offset])


def _vector(builder: Any, numbers: list[Any]) -> Any:
    vector = _VECTOR(ir.Undefined)
    for lane, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, _INT32(lane))
    return vector


@_instruction(_LANES, 1)
def splat(builder: Any, number: Any) -> Any:
    """The same number in every lane."""
    return _vector(builder, [number] * LANES)


@_instruction(_LANES)
def load(builder: Any, work: Any, slot: Any) -> Any:
    return builder.load(_slot(builder, work, slot), align=8)


@_instruction(types.void, 3)
def store(builder: Any, work: Any, slot: Any, value: Any) -> None:
    builder.store(value, _slot(builder, work, slot), align=8)


@_instruction(types.UniTuple(types.int64, LANES))
def load_bases(builder: Any, bases: Any, slot: Any) -> Any:
    """One slot of an int64 array, as the tuple that `gather` and `scatter_add` take."""
    first = builder.gep(bases, [builder.mul(slot, _INT64(LANES))])
    return builder.load(builder.bitcast(first, ir.ArrayType(_INT64, LANES).as_pointer()))


@_instruction(_LANES, 3)
def gather(builder: Any, cells: Any, bases: Any, offset: Any) -> Any:
    """`cells[bases[lane] + offset]` in each lane."""
    return _vector(builder, [builder.load(_cell(builder, cells, bases, offset, lane)) for lane in range(LANES)])


@_instruction(types.void, 4)
def scatter_add(builder: Any, cells: Any, bases: Any, offset: Any, value: Any) -> None:
    """`cells[bases[lane] + offset] += value[lane]`, lane by lane, since lanes may share a cell."""
    for lane in range(LANES):
        cell = _cell(builder, cells, bases, offset, lane)
        builder.store(builder.fadd(builder.load(cell), builder.extract_element(value, _INT32(lane))), cell)


@_instruction(_LANES)
def larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _define_operator(symbol: Any, name: str) -> None:
    apply = _instruction(_LANES)(lambda builder, left, right: getattr(builder, name)(left, right))

    def choose(left, right):  # type: ignore[no-untyped-def]  # numba wants the signature of the lambda below
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None

    overload(symbol, jit_options={"forceinline": True})(choose)


_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
