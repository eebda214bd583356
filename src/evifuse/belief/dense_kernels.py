"""The conjunctive rule on every subset, as a product of commonalities: O(c 2^c) a source."""

import numpy as np

from evifuse.belief.singleton_kernels import HEADROOM
from evifuse.belief.tiles import (
    KEPT,
    VALUES,
    fill,
    kernel_for,
    load_source,
    scratch,
    store,
    tile_width,
    writes,
)
from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.jit import kernel

# Moebius inversion subtracts. A mass this far below its commonality has lost five digits or more.
_CANCELLED = 1e-5


@kernel
def add_supersets(tile: Floats, count: int, sign: float) -> None:
    """Turn masses into commonalities in place, or back again with a sign of -1."""
    bit = 1
    while bit < len(tile):
        for base in range(0, len(tile), 2 * bit):
            for subset in range(base, base + bit):
                without, within = tile[subset], tile[subset + bit]
                for row in range(count):
                    without[row] += sign * within[row]
        bit *= 2


@kernel_for(VALUES, KEPT, writes(2), writes(1, "boolean"))
def surviving(values: Floats, kept: Bools, out: Floats, cancelled: Bools) -> None:
    """Write the unnormalised masses on non-empty sets, times `HEADROOM`.

    Marks the rows in which a mass lost digits. No non-empty set's commonality exceeds the total
    that survives, so beside that total the error is mere rounding, however great the conflict.
    """
    sources, columns, rows = values.shape
    width = tile_width(values, columns)
    product, mass = scratch(columns, width), scratch(columns, width)
    spare = np.empty(width)
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fill(product, count, HEADROOM, HEADROOM)
        for source in range(sources):
            load_source(values, kept, source, start, count, mass, spare)
            add_supersets(mass, count, 1.0)
            for subset in range(columns):
                for row in range(count):
                    product[subset, row] *= mass[subset, row]
        for subset in range(columns):
            for row in range(count):
                mass[subset, row] = product[subset, row]
        add_supersets(mass, count, -1.0)
        for row in range(count):
            mass[0, row] = 0.0
        for subset in range(1, columns):
            for row in range(count):
                if mass[subset, row] < _CANCELLED * product[subset, row]:
                    cancelled[start + row] = True
                    mass[subset, row] = max(mass[subset, row], 0.0)
        store(mass, start, count, out)
