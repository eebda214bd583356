"""Two machine-level operations that Numba lacks."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

AHEAD_BYTES = 2048  # How far ahead a kernel that streams through memory prefetches.


def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(types.intp), generate


def _prefetch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [byte, flag, flag, flag])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [byte], kind)
        read, second_level, data = flag(0), flag(2), flag(1)
        builder.call(hint, [builder.inttoptr(arguments[0], byte), read, second_level, data])
        return context.get_dummy_value()

    return types.void(types.intp), generate


# Adjacent floats at an address. Unlike a slice, it has a known stride and no reference count.
floats_at = cast(Callable[[int], Any], intrinsic(_pointer))

# Ask for an address to be brought into cache. It is only a hint, and safe on any address.
prefetch = cast(Callable[[int], None], intrinsic(_prefetch))
