"""Kernels for masses on any focal sets, which follow a plan of where each product goes."""

import math

import numpy as np
from numba import types

from evifuse.belief._kernels.signatures import (
    INDICES,
    KEPT,
    PLACES,
    TABLE,
    TABLE_OUT,
    VALUES,
    kernel_for,
    reads,
    row_kernel,
    writes,
)
from evifuse.belief._kernels.tiles import address, load_source, scratch, store, vector_width
from evifuse.belief._kernels.vectors import LANES, floats_at, read, write
from evifuse.runtime.arrays import Bools, Floats, Ints

_PLAN = (reads(1, "int64"),) * 3
_PROBED_ROWS = 16


@kernel_for(TABLE, VALUES, KEPT, *_PLAN, TABLE_OUT)
def multiply(
    fused: Floats, values: Floats, kept: Bools, starts: Ints, left: Ints, target: Ints, out: Floats
) -> None:
    """One step of a fold: add each product of `fused` and a lone source to its target."""
    _, columns, rows = values.shape
    mass = np.empty((columns, rows))
    load_source(values, kept, 0, 0, rows, mass, np.empty(rows))
    for right in range(columns):
        for pair in range(starts[right], starts[right + 1]):
            column, product = fused[left[pair]], out[target[pair]]
            for row in range(rows):
                product[row] += column[row] * mass[right, row]


@kernel_for(reads(2), reads(2, "int64"), VALUES, KEPT, *_PLAN, writes(2), writes(2, "int64"))
def multiply_unbounded(
    digits: Floats,
    powers: Ints,
    values: Floats,
    kept: Bools,
    starts: Ints,
    left: Ints,
    target: Ints,
    out_digits: Floats,
    out_powers: Ints,
) -> None:
    """One step on masses written as digits * 2**powers, each of shape (rows, columns)."""
    _, columns, rows = values.shape
    mass = np.empty((columns, rows))
    load_source(values, kept, 0, 0, rows, mass, np.empty(rows))
    for row in range(rows):
        for right in range(columns):
            if mass[right, row] == 0:
                continue
            factor, shift = math.frexp(mass[right, row])
            for pair in range(starts[right], starts[right + 1]):
                term = digits[row, left[pair]] * factor
                if term == 0:
                    continue
                power = powers[row, left[pair]] + shift
                total, held = out_digits[row, target[pair]], out_powers[row, target[pair]]
                if power > held:
                    total, held, term, power = term, power, total, held
                out_digits[row, target[pair]] = total + math.ldexp(
                    term, int(max(power - held, -2000))
                )
                out_powers[row, target[pair]] = held
        for column in range(out_digits.shape[1]):
            out_digits[row, column], shift = math.frexp(out_digits[row, column])
            out_powers[row, column] += shift


@row_kernel(PLACES, reads(2), reads(2, "int64"), INDICES, INDICES, INDICES, types.int64, writes(2))
def walk(
    begin: int,
    stop: int,
    places: Ints,
    shares: Floats,
    spans: Ints,
    columns: Ints,
    targets: Ints,
    ends: Ints,
    lines: int,
    out: Floats,
) -> int:
    """Follow `walks.Steps` through the sources, and give each last state's mass to its end."""
    sources, rows = len(places), stop - begin
    width = vector_width(lines, rows, 2**13)
    before, after, mass = scratch(lines, width), scratch(lines, width), scratch(1, width)[0]
    mass.fill(0.0)  # Lanes past the last row are worked on and ignored.
    for start in range(begin, stop, width):
        count = min(width, stop - start)
        before[0] = 1.0
        for source in range(sources):
            first, sets = spans[source, 0], spans[source, 1]
            offset, states = spans[source, 2], spans[source, 3]
            after[: spans[source + 1, 3] if source + 1 < sources else len(ends)].fill(0.0)
            for j in range(sets + (shares.size > 0)):
                if j == sets:
                    for row in range(count):
                        mass[row] = 1 - shares[source, start + row]
                else:
                    origin, by_column, by_row = places[source]
                    origin += start * by_row + columns[first + j] * by_column
                    for row in range(count):
                        mass[row] = floats_at(origin + row * by_row)[0]
                    for row in range(count if shares.size else 0):
                        share = shares[source, start + row]
                        mass[row] = share * mass[row] if share > 0 else 0.0
                for lane in range(0, 8 * count, 8 * LANES):
                    factor = read(address(mass) + lane, LANES)
                    old, new = address(before) + lane, address(after) + lane
                    for state in range(states):
                        place = new + 8 * width * targets[np.uint64(offset + j * states + state)]
                        term = read(old + 8 * width * state, LANES) * factor
                        write(place, read(place, LANES) + term)
            before, after = after, before
        after[: len(out)].fill(0.0)
        for state in range(len(ends)):
            target = ends[state]
            for row in range(count):
                after[target, row] += before[state, row]
        store(after[: len(out)], start, count, out)
    return 0


@kernel_for(VALUES, types.int64, writes(1, "int64"))
def list_used(values: Floats, source: int, columns: Ints) -> int:
    """List and count the columns on which a source has mass, reading no more rows than needed."""
    unseen, left = np.arange(len(columns)), len(columns)
    for start in range(0, values.shape[2], _PROBED_ROWS):
        rows, before, left = values[source, :, start : start + _PROBED_ROWS], left, 0
        for column in unseen[:before]:
            seen = False
            for row in range(rows.shape[1]):
                seen |= rows[column, row] != 0
            unseen[left] = column
            left += not seen
    count = skipped = 0
    for column in range(len(columns)):
        if skipped < left and unseen[skipped] == column:
            skipped += 1
        else:
            columns[count] = column
            count += 1
    return count


@kernel_for(TABLE_OUT, INDICES, INDICES, types.float64)
def sweep_pairs(tile: Floats, smaller: Ints, larger: Ints, sign: float) -> None:
    """Sums read supersets before they change, and differences after; hence the two orders."""
    for step in range(len(smaller)):
        pair = step if sign > 0 else len(smaller) - 1 - step
        subset, superset = smaller[pair], larger[pair]
        for row in range(tile.shape[1]):
            tile[subset, row] += sign * tile[superset, row]
