"""How kernels reach their arrays: a tile of rows at a time, with the rows innermost.

A loop over a handful of classes does not vectorise, and a loop over rows does. So a kernel copies
a tile of rows into a small scratch array, works there and copies the result out. Only the copies
see the caller's memory order, and one compiled kernel serves every order.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, cast

import numpy as np
from numba import types

from evifuse.belief.kernels.vectors import (
    LANES,
    SQUARE,
    floats_at,
    opaque,
    prefetch,
    read,
    repeat,
    transpose_large,
    transpose_small,
    write,
)
from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.jit import Function, compiled, inlined, kernel


def reads(axes: int, dtype: str = "float64") -> Any:
    """The type of an input array in any memory order."""
    return types.Array(getattr(types, dtype), axes, "A", readonly=True)


def writes(axes: int, dtype: str = "float64") -> Any:
    """The type of an output array in any memory order."""
    return types.Array(getattr(types, dtype), axes, "A")


TABLE, TABLE_OUT = reads(2).copy(layout="C"), writes(2).copy(layout="C")  # (rows, columns)
VALUES = reads(3)  # (sources, columns, rows)
KEPT = reads(2, "boolean")  # (sources, rows), or empty if every source is kept
PLACES = reads(2, "int64").copy(layout="C")  # (sources, 3): address, bytes a column, bytes a row
KEEP_ALL = np.ones((0, 0), dtype=np.bool_)


def kernel_for(*signature: Any) -> Callable[[Function], Function]:
    """Make a kernel that is `compiled` on first use."""

    def decorate(function: Function) -> Function:
        dispatcher = cache(lambda: compiled(function, signature))
        return cast(Function, wraps(function)(lambda *arguments: dispatcher()(*arguments)))

    return decorate


@inlined
def address(array: Floats) -> int:
    """Where an array's first value lies."""
    return int(np.int64(array.ctypes.data))


@inlined
def tile_width(values: Floats, lines: int) -> int:
    """Rows per tile of `lines` lines: few enough to stay in cache.

    Adjacent rows stream best in long runs (no power of two, which would alias in the cache).
    Otherwise every source revisits the same memory, which must still be near.
    """
    longest = 224 if values.strides[2] == values.itemsize else 64 if lines < 32 else 32
    return int(max(1, min(values.shape[2], longest, 2**15 // max(lines, 1))))


@kernel
def scratch(lines: int, width: int) -> Floats:
    """An uninitialised tile that starts on a cache line, so that no vector straddles two."""
    memory = np.empty(lines * width + LANES)
    skip = -np.int64(memory.ctypes.data // 8) % LANES
    return memory[skip : skip + lines * width].reshape(lines, width)


@inlined
def vector_width(lines: int, rows: int, most_values: int = 2**11) -> int:
    """Rows per tile, a whole number of vectors, for a kernel that passes over it many times."""
    return max(1, min(most_values // lines, rows + LANES - 1, 64) // LANES) * LANES


@inlined
def vector_tile(lines: int, rows: int) -> Floats:
    """Zeros of `vector_width`. Lanes past the last row are worked on and ignored."""
    tile = scratch(lines, vector_width(lines, rows))
    tile.fill(0.0)
    return tile


@kernel
def _flip(
    source: int, source_step: int, target: int, target_step: int, lines: int, run: int, ahead: int
) -> None:
    """Transpose `lines` runs of floats, square by square, and prefetch `ahead` bytes further on.

    Where a side is no multiple of the square's, the last square overlaps the one before.
    """
    if min(lines, run) >= LANES:
        for top in range(0, lines, LANES):
            for left in range(0, run, LANES):
                line, at = min(top, lines - LANES), min(left, run - LANES)
                corner = opaque(source + line * source_step + 8 * at)
                if ahead:
                    for below in range(LANES):
                        prefetch(corner + ahead + below * source_step)
                place = opaque(target + at * target_step + 8 * line)
                transpose_large(corner, source_step, place, target_step)
        return
    for top in range(0, lines, SQUARE):
        for left in range(0, run, SQUARE):
            line, at = min(top, lines - SQUARE), min(left, run - SQUARE)
            corner = source + line * source_step + 8 * at
            prefetch(corner + ahead)
            prefetch(corner + ahead + 2 * source_step)
            transpose_small(corner, source_step, target + at * target_step + 8 * line, target_step)


@inlined
def load_at(
    first: int, by_column: int, by_row: int, columns: int, count: int, tile: Floats
) -> None:
    """Copy `count` rows from an address into a tile, and prefetch the next as many.

    The processor's own prefetcher loses track of so many short runs.
    """
    if by_row == 8:
        for column in range(columns):
            line = first + column * by_column
            for row in range(0, count, LANES):
                prefetch(line + (count + row) * by_row)
            for row in range(count):
                tile[column, row] = floats_at(line)[row]
    elif by_column == 8 and min(count, columns) >= SQUARE:
        _flip(first, by_row, address(tile), tile.strides[0], count, columns, count * by_row)
    else:
        for row in range(count):
            prefetch(first + (count + row) * by_row)
        for column in range(columns):
            for row in range(count):
                tile[column, row] = floats_at(first + column * by_column + row * by_row)[0]


@inlined
def load(values: Floats, source: int, start: int, count: int, tile: Floats) -> None:
    """Copy `count` rows of one source into a tile."""
    by_source, by_column, by_row = values.strides
    first = address(values) + source * by_source + start * by_row
    load_at(first, by_column, by_row, values.shape[1], count, tile)


@inlined
def load_kept(kept: Bools, source: int, start: int, count: int, present: Floats) -> None:
    """Write 1 for each row that keeps this source, and 0 for the others."""
    if kept.size:
        for row in range(count):
            present[row] = kept[np.uint64(source), np.uint64(start + row)]
    else:
        for row in range(count):
            present[row] = 1.0


@inlined
def load_source(
    values: Floats, kept: Bools, source: int, start: int, count: int, tile: Floats, spare: Floats
) -> None:
    """Load one source, with ignorance in the rows that leave it out."""
    load(values, source, start, count, tile)
    leave_out(kept, source, start, count, tile, spare, len(tile) - 1)


@inlined
def leave_out(
    kept: Bools, source: int, start: int, count: int, tile: Floats, spare: Floats, neutral: int
) -> None:
    """Put all the mass on the column `neutral` in the rows that do not keep this source."""
    if kept.size:
        load_kept(kept, source, start, count, spare)
        for column in range(len(tile)):
            mass = 1.0 if column == neutral else 0.0
            for row in range(count):
                if spare[row] == 0:
                    tile[column, row] = mass


@kernel
def store(tile: Floats, start: int, count: int, out: Floats) -> None:
    """Copy `count` rows of a tile into a (columns, rows) array."""
    by_column, by_row = out.strides
    first = address(out) + start * by_row
    if by_row == out.itemsize:
        for column in range(len(tile)):
            line = floats_at(first + column * by_column)
            for row in range(count):
                line[row] = tile[column, row]
    elif by_column == out.itemsize and min(count, len(tile)) >= SQUARE:
        _flip(address(tile), tile.strides[0], first, by_row, len(tile), count, 0)
    else:
        for row in range(count):
            for column in range(len(tile)):
                out[column, start + row] = tile[column, row]


@kernel
def normalise(tile: Floats, count: int, total: Floats) -> None:
    """Divide each row by its sum, which is left in `total`; a row of zeros becomes ignorance."""
    line, empty = tile.strides[0], False
    for row in range(0, count, LANES):
        first, lanes, sums = address(tile) + 8 * row, count - row, repeat(0.0)
        for column in range(len(tile)):
            sums = sums + read(first + column * line, lanes)
        for column in range(len(tile)):
            write(first + column * line, lanes, read(first + column * line, lanes) / sums)
        write(address(total) + 8 * row, lanes, sums)
    for row in range(count):
        empty |= not total[row] > 0
    for row in range(count if empty else 0):
        if not total[row] > 0:
            for column in range(len(tile)):
                tile[column, row] = column == len(tile) - 1


@inlined
def fill(tile: Floats, count: int, sets: float, frame: float) -> None:
    """Set the frame's column to one value and all other columns to another."""
    for column in range(len(tile)):
        value = frame if column == len(tile) - 1 else sets
        for row in range(count):
            tile[column, row] = value
