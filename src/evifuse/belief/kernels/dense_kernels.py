"""Kernels for masses on every subset, through zeta and Moebius transforms: O(c 2^c) a source."""

import numpy as np
from numba import types

from evifuse.belief.kernels.singleton_kernels import HEADROOM
from evifuse.belief.kernels.tiles import (
    KEPT,
    PLACES,
    VALUES,
    address,
    kernel_for,
    leave_out,
    load,
    load_at,
    normalise,
    reads,
    scratch,
    store,
    writes,
)
from evifuse.belief.kernels.vectors import LANES, lanes_below, prefetch, read, repeat, write
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import inlined, kernel

# Moebius inversion subtracts. A mass this far below its commonality has lost five digits or more.
CANCELLED = 1e-5
_TILE_VALUES = 2**11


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
                write(place, LANES, read(place, LANES) + signs * low + signs * high)
                write(place + gap, LANES, low + signs * both)
                write(place + 2 * gap, LANES, high)
        run *= 4
    for at in range(0, run if run < tile.size else 0, LANES):
        place = first + at * step
        write(place, LANES, read(place, LANES) + signs * read(place + run * step, LANES))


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


@inlined
def _tile(columns: int, rows: int) -> Floats:
    """Zeros, a whole number of vectors wide. Lanes past the last row are worked on and ignored."""
    vectors = max(1, min(_TILE_VALUES // columns, rows + LANES - 1, 64) // LANES)
    tile = scratch(columns, vectors * LANES)
    tile.fill(0.0)
    return tile


@kernel_for(PLACES, KEPT, types.int64, writes(2), writes(2), writes(1, "boolean"))
def dempster(
    places: Ints, kept: Bools, columns: int, out: Floats, totals: Floats, cancelled: Bools
) -> None:
    """Dempster's rule as a product of commonalities; marks the rows in which a mass lost digits.

    `totals` gets the mass that clashes and the mass that survives, times `HEADROOM`. No non-empty
    set's commonality exceeds the latter, so beside it the error is mere rounding, however great
    the conflict. With an empty `out`, only the conflict is worked out.
    """
    rows = len(cancelled)
    product, mass = _tile(columns, rows), _tile(columns, rows)
    products, masses, tile_bytes = address(product), address(mass), 8 * mass.size
    width = mass.shape[1]
    spare = np.empty(width)
    first_checked = 1 if out.size else 0  # The empty set matters only to the conflict.
    for start in range(0, rows, width):
        count = min(width, rows - start)
        if not len(places):
            product.fill(HEADROOM)
            mass.fill(HEADROOM)
        for source in range(len(places)):
            first, by_column, by_row = places[source]
            load_at(first + start * by_row, by_column, by_row, columns, count, mass)
            leave_out(kept, source, start, count, mass, spare)
            _sweep(mass, 1.0, True)
            for at in range(0, tile_bytes, 8 * LANES):
                before = read(products + at, LANES) if source else repeat(HEADROOM)
                after = before * read(masses + at, LANES)
                write(products + at, LANES, after)
                if source == len(places) - 1:
                    write(masses + at, LANES, after)
                    prefetch(address(out) + start * out.strides[1] + at)
        _sweep(mass, -1.0, True)
        for row in range(count):
            cancelled[start + row] = False
        lost = 0
        for at in range(8 * width * first_checked, tile_bytes, 8 * LANES):
            limit = repeat(CANCELLED) * read(products + at, LANES)
            lost |= lanes_below(read(masses + at, LANES), limit)
        for subset in range(first_checked, columns if lost else 0):
            for row in range(count):
                if mass[subset, row] < CANCELLED * product[subset, row]:
                    cancelled[start + row] = True
                    mass[subset, row] = max(mass[subset, row], 0.0)
        for row in range(count):
            totals[0, start + row] = mass[0, row]
            mass[0, row] = 0.0
        if out.size:
            normalise(mass, count, spare)
            store(mass, start, count, out)
        for row in range(count):
            totals[1, start + row] = spare[row] if out.size else HEADROOM - totals[0, start + row]


@kernel_for(VALUES, VALUES, reads(1), reads(1), writes(1))
def jousselme(a: Floats, b: Floats, sizes: Floats, weights: Floats, out: Floats) -> None:
    """Jousselme's distance with no matrix, from the subset sums x of d and y of |A| d(A).

    Here d = a - b. As |A & B| = |A| + |B| - |A | B|, only unions matter, and
    d' D d / 2 = sum of weights(S) x(S) y(S) + d({})^2 - (sum of d)^2 / 2.
    """
    _, columns, rows = a.shape
    gaps, sized = _tile(columns, rows), _tile(columns, rows)
    width = gaps.shape[1]
    square = np.empty(width)
    for start in range(0, rows, width):
        count = min(width, rows - start)
        load(a, 0, start, count, gaps)
        load(b, 0, start, count, sized)
        for subset in range(columns):
            size = sizes[subset]
            for row in range(width):
                gaps[subset, row] -= sized[subset, row]
                sized[subset, row] = size * gaps[subset, row]
        _sweep(gaps, 1.0, False)
        _sweep(sized, 1.0, False)
        for row in range(width):
            square[row] = gaps[0, row] ** 2 - gaps[columns - 1, row] ** 2 / 2
        for subset in range(1, columns):
            weight = weights[subset]
            for row in range(width):
                square[row] += weight * gaps[subset, row] * sized[subset, row]
        for row in range(width):
            square[row] = np.sqrt(min(max(square[row], 0.0), 1.0))
        for row in range(count):
            out[start + row] = square[row]
