"""Masses times a table with a few columns, on which BLAS spends most of its time packing."""

import numpy as np
from numba import types

from evifuse.belief.kernels.tiles import address, kernel_for, reads, writes
from evifuse.belief.kernels.vectors import LANES, floats_at, lane_sum, prefetch, read, repeat, write
from evifuse.runtime.arrays import Floats


def multiply(values: Floats, table: Floats, out: Floats, *, normalise: bool = False) -> bool:
    """Write `values @ table` to a contiguous `out`.

    With `normalise`, scale each row to sum to 1, and return whether any summed to 0.
    """
    if table.shape[1] <= (LANES if normalise else 2 * LANES):
        return _multiply(values, np.ascontiguousarray(table), normalise, out)
    np.matmul(values, table, out)
    return normalise and scale_rows(out, out)


@kernel_for(reads(2).copy(layout="C"), writes(2).copy(layout="C"))
def scale_rows(values: Floats, out: Floats) -> bool:
    """Scale each row to sum to 1, and return whether any summed to 0."""
    (rows, width), empty = out.shape, False
    for row in range(rows):
        first, target, sums = (
            address(values) + 8 * row * width,
            address(out) + 8 * row * width,
            repeat(0.0),
        )
        for left in range(0, width, LANES):
            sums = sums + read(first + 8 * left, width - left)
        total = lane_sum(sums)
        for left in range(0, width, LANES):
            write(
                target + 8 * left,
                width - left,
                read(first + 8 * left, width - left) / repeat(total),
            )
        empty |= total == 0
    return empty


@kernel_for(reads(2), reads(2).copy(layout="C"), types.boolean, writes(2).copy(layout="C"))
def _multiply(values: Floats, table: Floats, normalise: bool, out: Floats) -> bool:
    """A vector of results for each of four rows at once; the last row is repeated if need be."""
    (rows, width), (by_row, by_column) = out.shape, values.strides
    first, results, last, empty = address(values), address(out), rows - 1, False
    for start in range(0, rows, 4):
        four = start, min(start + 1, last), min(start + 2, last), min(start + 3, last)
        for left in range(0, width, LANES):
            a = b = c = d = repeat(0.0)
            for column in range(len(table)):
                line = read(address(table) + 8 * (width * column + left), width - left)
                place = first + column * by_column
                prefetch(first + (start + 16) * by_row + 4 * column * by_column)
                a = a + line * repeat(floats_at(place + four[0] * by_row)[0])
                b = b + line * repeat(floats_at(place + four[1] * by_row)[0])
                c = c + line * repeat(floats_at(place + four[2] * by_row)[0])
                d = d + line * repeat(floats_at(place + four[3] * by_row)[0])
            if normalise:
                w, x, y, z = lane_sum(a), lane_sum(b), lane_sum(c), lane_sum(d)
                a, b, c, d = a / repeat(w), b / repeat(x), c / repeat(y), d / repeat(z)
                empty |= min(w, x, y, z) == 0
            write(results + 8 * (width * four[0] + left), width - left, a)
            write(results + 8 * (width * four[1] + left), width - left, b)
            write(results + 8 * (width * four[2] + left), width - left, c)
            write(results + 8 * (width * four[3] + left), width - left, d)
    return empty
