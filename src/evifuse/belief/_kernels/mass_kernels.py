"""Kernels that check masses, average them, or move them from set to set."""

import numpy as np

from evifuse.belief._kernels.signatures import (
    KEPT,
    TABLE,
    TABLE_OUT,
    VALUES,
    kernel_for,
    reads,
    row_kernel,
    writes,
)
from evifuse.belief._kernels.tiles import (
    fill,
    load,
    load_kept,
    normalise,
    scratch,
    store,
    tile_width,
    vector_width,
)
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import inlined

ROUNDING = 1e-14
# Wide enough for masses that were computed in single precision.
SUM_TOLERANCE = 1e-5
NEGATIVE_TOLERANCE = 5e-7


@inlined
def _check_rows(masses: Floats, columns: int, copy: Floats) -> bool:
    doubtful = False
    for row in range(len(masses) // columns):
        total = 0.0
        for column in range(columns):
            at = np.uint64(row * columns + column)
            mass = masses[at]
            total += mass if mass >= 0 else 2.0  # Which puts the row's sum out.
            if len(copy):
                copy[at] = mass
        doubtful |= abs(total - 1) > ROUNDING
    return doubtful


@row_kernel(TABLE, TABLE_OUT)
def check(start: int, stop: int, table: Floats, out: Floats) -> int:
    """Whether any row needs mending or refusing. Copies the rows too, unless `out` is empty."""
    masses, copy = table[start:stop].reshape(-1), out[start:stop].reshape(-1)
    columns = table.shape[1]
    # A short row vectorises only if the compiler knows its length.
    if columns == 3:
        return _check_rows(masses, 3, copy)
    if columns == 4:
        return _check_rows(masses, 4, copy)
    if columns == 5:
        return _check_rows(masses, 5, copy)
    return _check_rows(masses, columns, copy)


@row_kernel(TABLE_OUT, writes(1, "boolean"))
def mend(start: int, stop: int, table: Floats, bad: Bools) -> int:
    """Put rounding errors right in place; mark and count the rows that have anything worse."""
    table, bad = table[start:stop], bad[start:stop]
    for row in range(len(table)):
        lowest = positive = total = 0.0
        for column in range(table.shape[1]):
            mass = table[row, column]
            lowest, positive, total = min(lowest, mass), positive + max(mass, 0.0), total + mass
        if lowest < 0 or abs(total - 1) > ROUNDING:
            for column in range(table.shape[1]):
                table[row, column] = max(table[row, column], 0.0) / positive
        bad[row] = not (abs(total - 1) <= SUM_TOLERANCE and lowest >= -NEGATIVE_TOLERANCE)
    return int(bad.sum())


@kernel_for(reads(2), TABLE_OUT)
def scale_rows(values: Floats, out: Floats) -> bool:
    """Scale each row to sum to 1, and return whether any summed to 0."""
    empty = False
    for row in range(len(out)):
        total = 0.0
        for column in range(out.shape[1]):
            total += values[row, column]
        for column in range(out.shape[1]):
            out[row, column] = values[row, column] / total
        empty |= total == 0
    return empty


@kernel_for(VALUES, KEPT, VALUES, writes(2))
def average(values: Floats, kept: Bools, weights: Floats, out: Floats) -> None:
    """The weighted mean of the sources kept."""
    sources, columns, rows = values.shape
    width = tile_width(values, columns)
    mean, mass = scratch(columns, width), scratch(columns, width)
    given, weight = scratch(1, width), scratch(1, width)[0]
    for start in range(0, rows, width):
        count = min(width, rows - start)
        fill(mean, count, 0.0, 0.0)
        for source in range(sources):
            load(values, source, start, count, mass)
            load_kept(kept, source, start, count, weight)
            if weights.size:
                load(weights, source, start, count, given)
                for row in range(count):
                    weight[row] *= given[0, row]
            for column in range(columns):
                for row in range(count):
                    term = weight[row] * mass[column, row]
                    mean[column, row] += term if weight[row] > 0 else 0.0
        normalise(mean, count, weight)
        store(mean, start, count, out)


@kernel_for(reads(2), reads(1, "int64"), TABLE_OUT)
def regroup(values: Floats, targets: Ints, out: Floats) -> None:
    """Add each column to its target, unless that is -1."""
    for row in range(len(out)):
        for column in range(out.shape[1]):
            out[row, column] = 0.0
    for row in range(len(out)):
        for column in range(len(targets)):
            if targets[column] >= 0:
                out[row, np.uint64(targets[column])] += values[row, column]


@row_kernel(*[reads(1, "int64")] * 4, VALUES, VALUES, VALUES, writes(2))
def transfer(
    begin: int,
    stop: int,
    places: Ints,
    starts: Ints,
    origin: Ints,
    target: Ints,
    values: Floats,
    stay: Floats,
    move: Floats,
    out: Floats,
) -> int:
    """At each step, move a share of each of its origins to the target beside it."""
    steps, same = len(starts) - 1, len(places) == len(out) and places[0] == 0
    width = min(stop - begin, vector_width(len(out), stop - begin))
    tile, stays, moves = scratch(len(out), width), scratch(steps, width), scratch(steps, width)
    given = tile if same else scratch(len(places), width)
    for start in range(begin, stop, max(width, 1)):
        count = min(width, stop - start)
        load(values, 0, start, count, given)
        if not same:
            tile.fill(0.0)
            for column in range(len(places)):
                for row in range(count):
                    tile[places[column], row] += given[column, row]
        if start == begin or move.strides[2]:
            load(stay, 0, start, count, stays)
            load(move, 0, start, count, moves)
        # In place, because a step never moves a set that it has moved mass to.
        for step in range(steps):
            for pair in range(starts[step], starts[step + 1]):
                old, new = np.uint64(origin[pair]), np.uint64(target[pair])
                for row in range(count):
                    tile[new, row] += moves[step, row] * tile[old, row]
                for row in range(count):
                    tile[old, row] *= stays[step, row]
        store(tile, start, count, out)
    return 0
