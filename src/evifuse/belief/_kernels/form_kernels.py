"""The kernel between dense masses and their linear forms, at O(c 2^c) a row."""

from numba import types

from evifuse.belief._kernels.dense_kernels import sweep
from evifuse.belief._kernels.signatures import VALUES, row_kernel, writes
from evifuse.belief._kernels.tiles import load, scratch, store, vector_width
from evifuse.belief._kernels.vectors import LANES
from evifuse.runtime.arrays import Floats
from evifuse.runtime.jit import inlined

COMMONALITY, IMPLICABILITY, BELIEF, PLAUSIBILITY = range(4)


@inlined
def _plausibilities(tile: Floats) -> None:
    """Adding a class to a set of earlier ones gains the masses that hold it and miss those.

    Nothing is subtracted. Bel(frame) - Bel(not A) would lose a small plausibility.
    """
    half, width = len(tile) // 2, tile.shape[1]
    while half:
        without, holding = tile[:half].reshape(-1), tile[half : 2 * half].reshape(-1)
        for at in range(len(without)):
            without[at] += holding[at]
        sweep(tile[half : 2 * half], 1.0, False)
        _complement(tile[half : 2 * half])
        half //= 2
    tile[0] = 0.0
    flat, done = tile.reshape(-1), width
    while done < len(flat):
        gains = flat[done:]
        for at in range(done):
            gains[at] += flat[at]
        done *= 2


@inlined
def _complement(tile: Floats) -> None:
    """Give each set the values of its complement."""
    for subset in range(len(tile) // 2):
        low, high = tile[subset], tile[len(tile) - 1 - subset]
        for row in range(len(low)):
            low[row], high[row] = high[row], low[row]


@row_kernel(VALUES, types.int64, types.boolean, types.float64, writes(2))
def convert(
    begin: int, stop: int, values: Floats, form: int, back: bool, noise: float, out: Floats
) -> int:
    """Go to a form, or `back` from it; results no larger than `noise` then become 0.

    Counts the beliefs or plausibilities that give the empty set anything but 0.
    """
    columns, rows, odd = values.shape[1], stop - begin, 0
    width = 1 if rows < LANES else vector_width(columns, rows)
    tile, empty = scratch(columns, width), scratch(1, width)[0]
    flat = tile.reshape(-1)
    flat.fill(0.0)
    for start in range(begin, stop, width):
        count = min(width, stop - start)
        load(values, 0, start, count, tile)
        for row in range(count if form >= BELIEF else 0):
            odd += back and tile[0, row] != 0
            empty[row] = 1 - tile[columns - 1, row] if back else 0.0
            tile[0, row] = 0.0
        if form != PLAUSIBILITY:
            sweep(tile, -1.0 if back else 1.0, form == COMMONALITY)
        elif back:  # 1 - Pl(not A) is an implicability, and the 1 reaches only the empty set.
            _complement(tile)
            for at in range(len(flat)):
                flat[at] = -flat[at]
            sweep(tile, -1.0, False)
        else:
            _plausibilities(tile)
        for row in range(count if form >= BELIEF else 0):
            tile[0, row] = empty[row]
        for at in range(len(flat) if noise else 0):
            flat[at] = 0.0 if abs(flat[at]) <= noise else flat[at]
        store(tile, start, count, out)
    return odd
