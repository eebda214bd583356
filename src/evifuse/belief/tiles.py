"""How kernels reach their arrays: a few hundred rows at a time, with the rows innermost.

A loop over a handful of classes does not vectorise, and a loop over rows does. So a kernel copies
a tile of rows into a small scratch array, works there and copies the result out. Only the copies
see the caller's memory order, and one compiled kernel serves every order.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, cast

import numpy as np
from numba import types

from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.jit import Function, inlined, kernel


def reads(axes: int, dtype: str = "float64") -> Any:
    """The type of an input array in any memory order."""
    return types.Array(getattr(types, dtype), axes, "A", readonly=True)


def writes(axes: int, dtype: str = "float64") -> Any:
    """The type of an output array in any memory order."""
    return types.Array(getattr(types, dtype), axes, "A")


VALUES = reads(3)  # (sources, columns, rows)
KEPT = reads(2, "boolean")  # (sources, rows), or empty if every source is kept
KEEP_ALL = np.ones((0, 0), dtype=np.bool_)


def kernel_for(*signature: Any) -> Callable[[Function], Function]:
    """Compile a kernel on first use, and once only: Numba would do so for each memory order."""

    def decorate(function: Function) -> Function:
        @cache
        def compiled() -> Any:
            dispatcher: Any = kernel(function)
            dispatcher.compile(signature)
            dispatcher.disable_compile()
            return dispatcher

        return cast(Function, wraps(function)(lambda *arguments: compiled()(*arguments)))

    return decorate


@inlined
def tile_width(columns: int, rows: int) -> int:
    """Rows per tile: few enough to stay in cache, and no power of two, which would alias."""
    return max(1, min(rows, 224, 2**15 // columns))


@kernel
def load(values: Floats, start: int, count: int, tile: Floats) -> None:
    """Copy `count` rows of a (columns, rows) array into a tile."""
    part = values[:, start : start + count]
    if part.strides[1] == part.itemsize:
        for column in range(len(part)):
            adjacent = np.ascontiguousarray(part[column])
            for row in range(count):
                tile[column, row] = adjacent[row]
    else:
        for column in range(len(part)):
            for row in range(count):
                tile[column, row] = part[column, row]


@kernel
def load_source(
    values: Floats, kept: Bools, source: int, start: int, count: int, tile: Floats
) -> None:
    """Load one source, with ignorance in the rows that leave it out."""
    load(values[source], start, count, tile)
    if kept.size:
        keep = kept[source, start : start + count]
        for row in range(count):
            if not keep[row]:
                for column in range(len(tile)):
                    tile[column, row] = 0.0
                tile[-1, row] = 1.0


@kernel
def store(tile: Floats, start: int, count: int, out: Floats) -> None:
    """Copy `count` rows of a tile into a (columns, rows) array."""
    part = out[:, start : start + count]
    if part.strides[1] == part.itemsize:
        for column in range(len(tile)):
            adjacent = np.ascontiguousarray(part[column])
            for row in range(count):
                adjacent[row] = tile[column, row]
    else:
        for column in range(len(tile)):
            for row in range(count):
                part[column, row] = tile[column, row]


@kernel
def normalise(tile: Floats, count: int, total: Floats) -> None:
    """Divide each row by its sum, which is left in `total`; a row of zeros becomes ignorance."""
    last = len(tile) - 1
    for row in range(count):
        total[row] = tile[last, row]
    for column in range(last):
        for row in range(count):
            total[row] += tile[column, row]
    for column in range(last + 1):
        ignorance = 1.0 if column == last else 0.0
        for row in range(count):
            tile[column, row] = tile[column, row] / total[row] if total[row] > 0 else ignorance


@inlined
def fill(tile: Floats, count: int, sets: float, frame: float) -> None:
    """Set the frame's column to one value and all other columns to another."""
    for column in range(len(tile)):
        value = frame if column == len(tile) - 1 else sets
        for row in range(count):
            tile[column, row] = value
