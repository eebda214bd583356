"""How kernels reach their arrays: a tile of rows at a time, with the rows innermost.

A loop over a handful of classes does not vectorise, and a loop over rows does. So a kernel copies
a tile of rows into a small scratch array, works there and copies the result out. Only the copies
see the caller's memory order, and one compiled kernel serves every order.
"""

import numpy as np
from numba import types

from evifuse.belief._kernels.signatures import TABLE_OUT, VALUES, kernel_for, writes
from evifuse.belief._kernels.vectors import (
    LANES,
    SQUARE,
    floats_at,
    opaque,
    prefetch,
    transpose_large,
    transpose_small,
)
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import inlined, kernel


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
    origin: int, origin_step: int, target: int, target_step: int, lines: int, run: int, ahead: int
) -> None:
    """Transpose `lines` runs of floats, square by square, and prefetch `ahead` bytes further on.

    Where a side is no multiple of the square's, the last square overlaps the one before.
    """
    if min(lines, run) >= LANES:
        for top in range(0, lines, LANES):
            for left in range(0, run, LANES):
                line, at = min(top, lines - LANES), min(left, run - LANES)
                corner = opaque(origin + line * origin_step + 8 * at)
                if ahead:
                    for below in range(LANES):
                        prefetch(corner + ahead + below * origin_step)
                place = opaque(target + at * target_step + 8 * line)
                transpose_large(corner, origin_step, place, target_step)
        return
    for top in range(0, lines, SQUARE):
        for left in range(0, run, SQUARE):
            line, at = min(top, lines - SQUARE), min(left, run - SQUARE)
            corner = origin + line * origin_step + 8 * at
            prefetch(corner + ahead)
            prefetch(corner + ahead + 2 * origin_step)
            transpose_small(corner, origin_step, target + at * target_step + 8 * line, target_step)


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
    leave_out(kept, source, start, count, tile, spare)


@inlined
def leave_out(
    kept: Bools, source: int, start: int, count: int, tile: Floats, spare: Floats
) -> None:
    """Put all the mass on the frame in the rows that do not keep this source."""
    if kept.size:
        load_kept(kept, source, start, count, spare)
        for column in range(len(tile)):
            mass = 1.0 if column == len(tile) - 1 else 0.0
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
    empty = False
    for row in range(count):
        total[row] = 0.0
    for column in range(len(tile)):
        for row in range(count):
            total[row] += tile[column, row]
    for column in range(len(tile)):
        for row in range(count):
            tile[column, row] /= total[row]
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


@inlined
def discount_to(
    shares: Floats, source: int, start: int, count: int, tile: Floats, spare: Floats, neutral: int
) -> None:
    """Keep the source's share of each row, unless `shares` is empty; `neutral` gets the rest."""
    if shares.size:
        for row in range(count):
            spare[row] = shares[source, start + row]
        for column in range(len(tile)):
            for row in range(count):
                tile[column, row] = spare[row] * tile[column, row] if spare[row] > 0 else 0.0
        # Stored first, or reassociation could add a tiny mass to 1 and lose it.
        for row in range(count):
            spare[row] = 1 - spare[row]
        for row in range(count):
            tile[neutral, row] += spare[row]


@kernel_for(VALUES, types.int64, writes(2, "int64"))
def locate(values: Floats, done: int, places: Ints) -> int:
    """A kernel learns an address several times as quickly as `ndarray.ctypes` does."""
    by_source, by_column, by_row = values.strides
    for source in range(len(values)):
        place = places[done + source]
        place[0], place[1], place[2] = address(values) + source * by_source, by_column, by_row
    return done + len(values)


@kernel_for(VALUES, TABLE_OUT)
def load_all(values: Floats, tile: Floats) -> None:
    """Copy every row of a lone source into a tile."""
    load(values, 0, 0, tile.shape[1], tile)
