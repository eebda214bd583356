"""Vectors of eight floats, for the short runs on which the compiler's own vectoriser gives up.

Inside a kernel they take + and *. LLVM splits a vector that is wider than the processor's, so
they run on any machine. Memory is named by its address, and nothing checks bounds. They are for
the products of masses and the tiles that feed them; every other kernel is a plain loop.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, models, overload, register_model

from evifuse.belief._kernels import interpreted

LANES = 8
SQUARE = 4
_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INT = ir.IntType(32)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


register_model(_VectorType)(_VectorModel)
_VECTOR = _VectorType("evifuse_vector")


def _instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *arguments)`, which writes LLVM code, a function for kernels."""

    def decorate(emit: Callable[..., Any]) -> Any:
        if config.DISABLE_JIT and hasattr(interpreted, emit.__name__):
            return getattr(interpreted, emit.__name__)

        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            result = emit(builder, *arguments)
            return context.get_dummy_value() if result is None else result

        def typed(*_: Any) -> Any:
            return signature, generate

        typed.__wrapped__ = emit  # type: ignore[attr-defined]  # Numba reads the parameters there.
        return intrinsic(typed)

    return decorate


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, len(lanes))(lanes))


def _repeat(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, _INT(0))
    return _shuffle(builder, one, one, [0] * LANES)


def _first_lanes(builder: Any, count: Any) -> Any:
    counts = _repeat(builder, count)
    return builder.icmp_signed("<", counts.type(list(range(LANES))), counts)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


@_instruction(types.CPointer(types.float64)(types.intp))
def floats_at(builder: Any, address: Any) -> Any:
    """Adjacent floats at an address. Unlike a slice, it has no stride and no reference count."""
    return builder.inttoptr(address, ir.DoubleType().as_pointer())


@_instruction(types.intp(types.intp))
def opaque(builder: Any, address: Any) -> Any:
    """The same address. Else LLVM counts up each one derived from it, and runs out of registers."""
    kind = ir.FunctionType(address.type, [address.type])
    return builder.asm(kind, "", "=r,0", [address], side_effect=False)


@_instruction(types.void(types.intp))
def prefetch(builder: Any, address: Any) -> None:
    """Ask for an address to be brought into cache. It is only a hint, and safe on any address."""
    pointer = builder.inttoptr(address, ir.IntType(8).as_pointer())
    reading, first_level, data = _INT(0), _INT(3), _INT(1)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, reading, first_level, data)


@_instruction(_VECTOR(types.float64))
def repeat(builder: Any, value: Any) -> Any:
    """One value in every lane."""
    return _repeat(builder, value)


@_instruction(_VECTOR(types.intp, types.intp))
def read(builder: Any, address: Any, count: Any) -> Any:
    """Up to `count` adjacent floats, and zeros in the other lanes."""
    pointer, mask = builder.inttoptr(address, _FLOATS.as_pointer()), _first_lanes(builder, count)
    name = "llvm.masked.load.v8f64.p0"
    return _call(builder, name, _FLOATS, pointer, _INT(1), mask, _FLOATS(None))


@_instruction(types.void(types.intp, _VECTOR))
def write(builder: Any, address: Any, vector: Any) -> None:
    """Store every lane."""
    builder.store(vector, builder.inttoptr(address, _FLOATS.as_pointer()), align=1)


@_instruction(types.uint8(_VECTOR, _VECTOR))
def lanes_below(builder: Any, vector: Any, limit: Any) -> Any:
    """A bit for each lane that is less than the limit's."""
    return builder.bitcast(builder.fcmp_ordered("<", vector, limit), ir.IntType(LANES))


def _transposer(side: int) -> Any:
    @_instruction(types.void(*[types.intp] * 4))
    def transpose(
        builder: Any, origin: Any, origin_step: Any, target: Any, target_step: Any
    ) -> None:
        def lines(address: Any, step: Any) -> list[Any]:
            pointer = ir.VectorType(ir.DoubleType(), side).as_pointer()
            offsets = [builder.mul(step, step.type(line)) for line in range(side)]
            return [builder.inttoptr(builder.add(address, offset), pointer) for offset in offsets]

        def swapped(line: int, bit: int) -> Any:
            """Exchange one bit of each value's line with that bit of its lane."""
            lanes = [side * bool(i & bit) + (i & ~bit | line & bit) for i in range(side)]
            return _shuffle(builder, square[line & ~bit], square[line | bit], lanes)

        square = [builder.load(line, align=1) for line in lines(origin, origin_step)]
        for power in range(side.bit_length() - 1):
            square = [swapped(line, 1 << power) for line in range(side)]
        for vector, line in zip(square, lines(target, target_step), strict=True):
            builder.store(vector, line, align=1)

    return partial(transpose, side=side) if config.DISABLE_JIT else transpose


# Each moves a square of floats from one address to another; steps are the bytes between lines.
transpose_small, transpose_large = _transposer(SQUARE), _transposer(LANES)


def _define(operation: Callable[..., Any], name: str) -> None:
    @_instruction(_VECTOR(_VECTOR, _VECTOR))
    def apply(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, name)(a, b, flags=["contract"])

    overload(operation)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _VECTOR else None)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
