"""Masses times a table with a few columns, on which BLAS spends most of its time packing."""

import numpy as np
from numba import types

from evifuse.belief.kernels.tiles import TABLE, TABLE_OUT, address, reads
from evifuse.belief.kernels.vectors import LANES, floats_at, lane_sum, prefetch, read, repeat, write
from evifuse.runtime.arrays import Floats
from evifuse.runtime.team import row_kernel


def is_narrow(table: Floats, *, normalise: bool = False) -> bool:
    """Whether `multiply` does without BLAS, and so finds its own threads."""
    return bool(table.shape[1] <= (LANES if normalise else 2 * LANES))


def multiply(values: Floats, table: Floats, out: Floats, *, normalise: bool = False) -> bool:
    """Write `values @ table` to a contiguous `out`.

    With `normalise`, scale each row to sum to 1, and return whether any summed to 0.
    """
    if is_narrow(table, normalise=normalise):
        table = np.ascontiguousarray(table)
        return _multiply.run(len(out), 4 * len(table), values, table, normalise, out) > 0
    np.matmul(values, table, out)
    return normalise and scale_rows(out, out)


def scale_rows(values: Floats, out: Floats) -> bool:
    """Scale each row to sum to 1, and return whether any summed to 0."""
    return _scale_rows.run(len(out), 8 + out.shape[1], np.ascontiguousarray(values), out) > 0


@row_kernel(TABLE, TABLE_OUT)
def _scale_rows(start: int, stop: int, values: Floats, out: Floats) -> int:
    width, empty = out.shape[1], False
    for row in range(start, stop):
        first, target = address(values) + 8 * row * width, address(out) + 8 * row * width
        sums = repeat(0.0)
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


@row_kernel(reads(2), TABLE, types.boolean, TABLE_OUT)
def _multiply(
    begin: int, stop: int, values: Floats, table: Floats, normalise: bool, out: Floats
) -> int:
    """A vector of results for each of four rows at once; the last row is repeated if need be."""
    width, (by_row, by_column) = out.shape[1], values.strides
    first, results, last, empty = address(values), address(out), stop - 1, False
    for start in range(begin, stop, 4):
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
