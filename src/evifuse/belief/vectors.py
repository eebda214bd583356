"""Two steps on whole machine vectors, which the compiler does not find in a plain loop.

LLVM splits a vector that is wider than the processor's, so these run on any machine.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

SQUARE = 4
LANES = 8


def _four_vectors(builder: Any, address: Any, step: Any, lanes: int) -> list[Any]:
    pointer = ir.VectorType(ir.DoubleType(), lanes).as_pointer()
    offsets = [builder.mul(step, step.type(index)) for index in range(4)]
    return [builder.inttoptr(builder.add(address, offset), pointer) for offset in offsets]


def _transpose(_: Any, source: Any, source_step: Any, target: Any, target_step: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def mix(first: Any, second: Any, *patterns: list[int]) -> list[Any]:
            lanes = ir.VectorType(ir.IntType(32), SQUARE)
            return [builder.shuffle_vector(first, second, lanes(each)) for each in patterns]

        sources = _four_vectors(builder, arguments[0], arguments[1], SQUARE)
        targets = _four_vectors(builder, arguments[2], arguments[3], SQUARE)
        a, b, c, d = (builder.load(pointer, align=1) for pointer in sources)
        even_ab, odd_ab = mix(a, b, [0, 4, 2, 6], [1, 5, 3, 7])
        even_cd, odd_cd = mix(c, d, [0, 4, 2, 6], [1, 5, 3, 7])
        a, c = mix(even_ab, even_cd, [0, 1, 4, 5], [2, 3, 6, 7])
        b, d = mix(odd_ab, odd_cd, [0, 1, 4, 5], [2, 3, 6, 7])
        for vector, pointer in zip((a, b, c, d), targets, strict=True):
            builder.store(vector, pointer, align=1)
        return context.get_dummy_value()

    return types.void(*[types.intp] * 4), generate


def _butterfly(_: Any, address: Any, step: Any, sign: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = _four_vectors(builder, arguments[0], arguments[1], LANES)
        vectors = [builder.load(pointer, align=1) for pointer in pointers]
        signs = vectors[0].type(None)
        for lane in range(LANES):
            signs = builder.insert_element(signs, arguments[2], ir.IntType(32)(lane))
        for without, within in [(0, 1), (2, 3), (0, 2), (1, 3)]:
            term = builder.fmul(signs, vectors[within], flags=["contract"])
            vectors[without] = builder.fadd(vectors[without], term, flags=["contract"])
        for vector, pointer in zip(vectors[:3], pointers, strict=False):
            builder.store(vector, pointer, align=1)
        return context.get_dummy_value()

    return types.void(types.intp, types.intp, types.float64), generate


# Transpose 4 x 4 floats from one address to another; each comes with its bytes from line to line.
transpose = cast(Callable[[int, int, int, int], None], intrinsic(_transpose))

# Two levels of a zeta (sign 1) or Moebius (-1) transform, on four vectors `step` bytes apart.
butterfly = cast(Callable[[int, int, float], None], intrinsic(_butterfly))
