"""Sixteen single-precision rows as one value, for kernels whose sums should stay in registers.

The compiler vectorises only an innermost loop, so a sum over columns or states would pass through
memory at every term. Lanes take +, -, * and / with each other and with numbers. LLVM splits them to
fit any processor, and no lane depends on another, so a row rounds alike in every batch.

Each function's body says what it does, and is what runs under NUMBA_DISABLE_JIT.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from evifuse.runtime.arrays import Singles

LANES = 16
Lanes = Any
Index = int | np.integer[Any]
_VECTOR, _INT = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


def load(matrix: Singles, line: Index, start: int) -> Lanes:
    """The values of one line from `start` on, and zeros past its end."""
    values = matrix[line, start : start + LANES]
    return np.pad(values, (0, LANES - len(values)))


def store(matrix: Singles, line: Index, start: int, lanes: Lanes) -> None:
    """Write to one line from `start` on, and no further than its end."""
    matrix[line, start : start + LANES] = lanes[: matrix.shape[1] - start]


def repeat(value: Any) -> Lanes:
    return np.full(LANES, value, np.float32)


def larger(a: Lanes, b: Any) -> Lanes:
    """In each lane `a` if it is larger, and else `b`, which so replaces a NaN."""
    return np.where(a > b, a, b)


def smaller(a: Lanes, b: Any) -> Lanes:
    """In each lane `a` if it is smaller, and else `b`."""
    return np.where(a < b, a, b)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


register_model(_LanesType)(_LanesModel)
_LANES = _LanesType("evifuse_lanes")


def _spread(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INT(0))
    return builder.shuffle_vector(one, one, ir.VectorType(_INT, LANES)(None))


def _as_lanes(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        own if kind == _LANES else _spread(builder, context.cast(builder, own, kind, types.float32))
        for own, kind in zip(values, signature.args, strict=True)
    ]


def _define_pairwise(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_as_lanes(context, builder, signature, values))

    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(function, *kinds)(lower)


def _choose(comparison: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _access(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Load, or store if there are lanes to. Only a line's end takes the slower, masked way."""
    matrix, stored = context.make_array(signature.args[0])(context, builder, values[0]), values[3:]
    line, start = (context.cast(builder, values[n], signature.args[n], types.intp) for n in (1, 2))
    length = builder.extract_value(matrix.shape, 1)
    first = builder.gep(matrix.data, [builder.add(builder.mul(line, length), start)])
    pointer, left = builder.bitcast(first, _VECTOR.as_pointer()), builder.sub(length, start)
    with builder.goto_entry_block():
        result = builder.alloca(_VECTOR)
    with builder.if_else(builder.icmp_signed(">=", left, left.type(LANES)), True) as (whole, end):
        with whole:
            if stored:
                builder.store(*stored, pointer, align=4)
            else:
                builder.store(builder.load(pointer, align=4, typ=_VECTOR), result)
        with end:
            lefts = _spread(builder, builder.trunc(left, _INT))
            place = [pointer, _INT(4), builder.icmp_signed(">", lefts, lefts.type([*range(LANES)]))]
            if stored:
                _call(builder, "store", ir.VoidType(), [*stored, *place])
            else:
                builder.store(_call(builder, "load", _VECTOR, [*place, _VECTOR(None)]), result)
    return context.get_dummy_value() if stored else builder.load(result)


def _call(builder: Any, access: str, result: Any, arguments: list[Any]) -> Any:
    name = f"llvm.masked.{access}.v{LANES}f32.p0"
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(
        builder.module.globals.get(name) or ir.Function(builder.module, kind, name), arguments
    )


def _is_matrix(kind: Any) -> bool:
    return bool((kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C"))


_PLACE = types.Array, types.Integer, types.Integer
type_callable(load)(lambda _: lambda matrix, line, start: _LANES if _is_matrix(matrix) else None)
type_callable(store)(
    lambda _: lambda matrix, line, start, lanes: types.none if _is_matrix(matrix) else None
)
type_callable(repeat)(lambda _: lambda value: _LANES)
lower_builtin(load, *_PLACE)(_access)
lower_builtin(store, *_PLACE, _LanesType)(_access)
lower_builtin(repeat, types.Number)(lambda *call: _as_lanes(*call)[0])
_define_pairwise(larger, partial(_choose, ">"))
_define_pairwise(smaller, partial(_choose, "<"))
for _operation, _emit in [
    (operator.add, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
]:
    _define_pairwise(_operation, partial(_emit, flags=["contract"]))
