"""Kernels for masses on every subset, through zeta and Moebius transforms: O(c 2^c) a source."""

import numpy as np
from numba import types

from evifuse.belief._kernels.signatures import PLACES, reads, row_kernel, writes
from evifuse.belief._kernels.singleton_kernels import HEADROOM
from evifuse.belief._kernels.tiles import (
    address,
    discount_to,
    load_at,
    normalise,
    store,
    vector_tile,
)
from evifuse.belief._kernels.vectors import LANES, lanes_below, prefetch, read, repeat, write
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import inlined, kernel

# Moebius inversion subtracts. A mass this far below its commonality has lost five digits or more.
CANCELLED = 1e-5
DEMPSTER, CONJUNCTIVE, DISJUNCTIVE = range(3)


@kernel
def _sweep(tile: Floats, sign: float, supersets: bool) -> None:
    """`sweep` for a tile that is a whole number of vectors wide; two classes a pass."""
    # Walking backwards takes each set to its complement, and subsets to supersets.
    first = address(tile) + (0 if supersets else 8 * (tile.size - LANES))
    step = 8 if supersets else -8
    run, signs = tile.shape[1], repeat(sign)
    while 4 * run <= tile.size:
        for base in range(0, tile.size, 4 * run):
            for at in range(base, base + run, LANES):
                place, gap = first + at * step, run * step
                both = read(place + 3 * gap, LANES)
                high = read(place + 2 * gap, LANES) + signs * both
                low = read(place + gap, LANES)
                write(place, read(place, LANES) + signs * low + signs * high)
                write(place + gap, low + signs * both)
                write(place + 2 * gap, high)
        run *= 4
    for at in range(0, run if run < tile.size else 0, LANES):
        place = first + at * step
        write(place, read(place, LANES) + signs * read(place + run * step, LANES))


@kernel
def sweep(tile: Floats, sign: float, supersets: bool) -> None:
    """Add `sign` times each set's supersets, or subsets, to it, in a contiguous (2**c, rows)."""
    run = tile.shape[1]
    if run % LANES == 0 and run:
        _sweep(tile, sign, supersets)
        return
    flat = tile.reshape(-1)
    while 0 < run < len(flat):
        changed, other = (0, run) if supersets else (run, 0)
        for base in range(0, len(flat), 2 * run):
            for at in range(base, base + run):
                flat[np.uint64(at + changed)] += sign * flat[np.uint64(at + other)]
        run *= 2


@row_kernel(PLACES, reads(2), types.int64, types.int64, writes(2), writes(2), writes(1, "boolean"))
def multiply(
    begin: int,
    stop: int,
    places: Ints,
    shares: Floats,
    columns: int,
    rule: int,
    out: Floats,
    totals: Floats,
    pending: Bools,
) -> int:
    """A product of commonalities or implicabilities, for the tiles that have a pending row.

    The rows in which a mass lost digits are left pending, and counted. For `DEMPSTER`, `totals`
    gets the mass that clashes and the mass that survives, times `HEADROOM`. No non-empty set's
    commonality exceeds the latter, so beside it the error is mere rounding, however great the
    conflict. With an empty `out`, only the conflict is worked out.
    """
    product, mass = vector_tile(columns, stop - begin), vector_tile(columns, stop - begin)
    products, masses, tile_bytes = address(product), address(mass), 8 * mass.size
    width, supersets, left = mass.shape[1], rule != DISJUNCTIVE, 0
    spare, scale = np.empty(width), HEADROOM if rule == DEMPSTER else 1.0
    first_checked = 1 if rule == DEMPSTER and out.size else 0  # The empty set's mass is dropped.
    for start in range(begin, stop, width):
        count = min(width, stop - start)
        marks = pending[start : start + count]
        if not marks.any():
            continue
        if not len(places):
            product.fill(scale)
            mass.fill(scale)
        for source in range(len(places)):
            first, by_column, by_row = places[source]
            load_at(first + start * by_row, by_column, by_row, columns, count, mass)
            discount_to(shares, source, start, count, mass, spare, columns - 1 if supersets else 0)
            _sweep(mass, 1.0, supersets)
            for at in range(0, tile_bytes, 8 * LANES):
                before = read(products + at, LANES) if source else repeat(scale)
                after = before * read(masses + at, LANES)
                write(products + at, after)
                if source == len(places) - 1:
                    write(masses + at, after)
                    prefetch(address(out) + start * out.strides[1] + at)
        _sweep(mass, -1.0, supersets)
        left += _mark_cancelled(mass, product, first_checked, marks)
        if rule == DEMPSTER:
            clashing, surviving = totals[0, start:], totals[1, start:]
            for row in range(count):
                clashing[row] = mass[0, row]
                mass[0, row] = 0.0
            if out.size:
                normalise(mass, count, spare)
            for row in range(count):
                surviving[row] = spare[row] if out.size else HEADROOM - clashing[row]
        if out.size:
            store(mass, start, count, out)
    return left


@inlined
def _mark_cancelled(mass: Floats, product: Floats, first: int, marks: Bools) -> int:
    """Mark and count the rows in which a set, from the `first`, lost digits; clear negatives."""
    marks[:] = False
    lost = 0
    for at in range(first * mass.strides[0], 8 * mass.size, 8 * LANES):
        limit = repeat(CANCELLED) * read(address(product) + at, LANES)
        lost |= lanes_below(read(address(mass) + at, LANES), limit)
    for subset in range(first, len(mass) if lost else 0):
        for row in range(len(marks)):
            if mass[subset, row] < CANCELLED * product[subset, row]:
                marks[row] = True
                mass[subset, row] = max(mass[subset, row], 0.0)
    return int(marks.sum()) if lost else 0
