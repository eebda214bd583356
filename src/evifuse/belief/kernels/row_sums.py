"""Kernels that sum each row of a contiguous table, at the speed at which memory gives it.

A sum across one vector is slow, so short rows go eight at a time and share that step.
"""

from typing import Any

import numpy as np

from evifuse.belief.kernels.tiles import TABLE, TABLE_OUT, address, reads, writes
from evifuse.belief.kernels.vectors import (
    AHEAD_BYTES,
    LANES,
    floats_at,
    lane_sum,
    lanes_below,
    least,
    opaque,
    pair_sums,
    prefetch,
    read,
    repeat,
    write,
)
from evifuse.runtime.arrays import Floats
from evifuse.runtime.jit import inlined, kernel
from evifuse.runtime.team import row_kernel

# How many bytes further on the rows are written, or 0 for nowhere; and whether they are added.
Sink = tuple[int, bool]
NOWHERE = 0, False
Tally = tuple[Any, Any, Any]  # Vectors of sums, weighted sums and least values.
ROUNDING = 1e-14
_LONG_ROW = 128
_CHUNK_VALUES = 2**10


@inlined
def _take(tally: Tally, place: int, count: int, factors: Any, sink: Sink) -> Tally:
    """Read up to a vector of masses, pass them to the sink, and add them to the tally."""
    masses, (sums, weighted, lowest), (away, adds) = read(place, count), tally, sink
    if adds:
        write(place + away, count, masses + read(place + away, count))
    elif away:
        write(place + away, count, masses)
    return sums + masses, weighted + factors * masses, least(masses, lowest)


@inlined
def _nothing() -> Tally:
    return repeat(-0.0), repeat(0.0), repeat(np.inf)


@inlined
def _join(first: Tally, second: Tally) -> Tally:
    """Halve the lanes that each tally's sums take up, and put them side by side."""
    sums, weighted = pair_sums(first[0], second[0]), pair_sums(first[1], second[1])
    return sums, weighted, least(first[2], second[2])


@inlined
def _one_row(first: int, columns: int, weights: int, sink: Sink) -> Tally:
    """A row's sums in every lane.

    The compiler drops what a caller does not use, so one with no `weights` may give any address.
    """
    a, b, pairs = _nothing(), _nothing(), 8 * (columns & -2 * LANES)
    for at in range(0, pairs, 128):
        prefetch(first + at + AHEAD_BYTES)
        prefetch(first + at + AHEAD_BYTES + 64)
        a = _take(a, first + at, LANES, read(weights + at, LANES), sink)
        b = _take(b, first + at + 64, LANES, read(weights + at + 64, LANES), sink)
    for at in range(pairs, 8 * columns, 64):
        count = columns - at // 8
        a = _take(a, first + at, count, read(weights + at, count), sink)
    return repeat(lane_sum(a[0] + b[0])), repeat(lane_sum(a[1] + b[1])), least(a[2], b[2])


@inlined
def _eight_rows(first: int, columns: int, weights: int, sink: Sink) -> Tally:
    """As `_one_row`, with a row in each lane."""
    a = b = c = d = e = f = g = h = _nothing()
    step = 8 * columns
    for column in range(0, columns, LANES):
        # The processor's own prefetcher loses track of eight short runs.
        ahead = opaque(first + AHEAD_BYTES + LANES * step + 64 * column)
        for line in range(LANES):
            prefetch(ahead + 64 * line)
        at, count = opaque(first + 8 * column), columns - column
        factors = read(weights + 8 * column, count)
        a = _take(a, at, count, factors, sink)
        b = _take(b, at + step, count, factors, sink)
        c = _take(c, at + 2 * step, count, factors, sink)
        d = _take(d, at + 3 * step, count, factors, sink)
        e = _take(e, at + 4 * step, count, factors, sink)
        f = _take(f, at + 5 * step, count, factors, sink)
        g = _take(g, at + 6 * step, count, factors, sink)
        h = _take(h, at + 7 * step, count, factors, sink)
    return _join(_join(_join(a, b), _join(c, d)), _join(_join(e, f), _join(g, h)))


@inlined
def _eight_rows_of_four(first: int, sink: Sink) -> Tally:
    """Two rows fit in a vector, which halves the work."""
    for line in range(4):
        prefetch(first + AHEAD_BYTES + 64 * line)
    a = _take(_nothing(), first, LANES, repeat(0.0), sink)
    b = _take(_nothing(), first + 64, LANES, repeat(0.0), sink)
    c = _take(_nothing(), first + 128, LANES, repeat(0.0), sink)
    d = _take(_nothing(), first + 192, LANES, repeat(0.0), sink)
    return _join(_join(a, b), _join(c, d))


@inlined
def _is_doubtful(tally: Tally) -> bool:
    sums, _, lowest = tally
    near = lanes_below(sums, repeat(1 + ROUNDING)) & lanes_below(repeat(1 - ROUNDING), sums)
    return bool((near != 2**LANES - 1) | (lanes_below(lowest, repeat(0.0)) != 0))


@inlined
def _in_eights(rows: int, columns: int) -> int:
    """How many of these rows go eight at a time."""
    return rows // LANES * LANES if columns < _LONG_ROW else 0


@kernel
def any_doubtful(first: int, rows: int, columns: int, sink: Sink) -> bool:
    """Whether any of the rows at an address needs mending or refusing; they go to the sink too."""
    doubtful, step, together = False, 8 * columns, _in_eights(rows, columns)
    if columns == 4:
        for row in range(0, together, LANES):
            doubtful |= _is_doubtful(_eight_rows_of_four(first + step * row, sink))
    else:
        for row in range(0, together, LANES):
            doubtful |= _is_doubtful(_eight_rows(first + step * row, columns, first, sink))
    for row in range(together, rows):
        doubtful |= _is_doubtful(_one_row(first + step * row, columns, first, sink))
    return doubtful


@kernel
def add_rows(first: int, rows: int, columns: int, target: int) -> None:
    """Write the sum of each of the rows at an address."""
    step, together = 8 * columns, _in_eights(rows, columns)
    for row in range(0, together, LANES):
        write(target + 8 * row, LANES, _eight_rows(first + step * row, columns, first, NOWHERE)[0])
    for row in range(together, rows):
        write(target + 8 * row, 1, _one_row(first + step * row, columns, first, NOWHERE)[0])


@inlined
def chunk_rows(columns: int) -> int:
    """Rows to check at a time, so that they are still in the nearest cache when they are used."""
    return max(1, _CHUNK_VALUES // columns // LANES) * LANES if columns < _LONG_ROW else 1


@row_kernel(TABLE, TABLE_OUT)
def check(start: int, stop: int, table: Floats, out: Floats) -> int:
    """Count the blocks with doubtful rows. Copies the rows too, unless `out` is empty."""
    columns, sink = table.shape[1], (address(out) - address(table) if out.size else 0, False)
    return any_doubtful(address(table) + 8 * columns * start, stop - start, columns, sink)


@row_kernel(TABLE, reads(1).copy(layout="C"), writes(1).copy(layout="C"))
def weigh(start: int, stop: int, table: Floats, weights: Floats, out: Floats) -> int:
    """Write `table @ weights`. Counts the blocks with doubtful rows or mass in the first column."""
    columns, factors, found = table.shape[1], address(weights), False
    row, step, middle = start, 8 * columns, start + _in_eights(stop - start, columns)
    while row < stop:
        first, count = address(table) + step * row, LANES if row < middle else 1
        if row < middle:
            tally = _eight_rows(first, columns, factors, NOWHERE)
            for each in range(LANES):
                found |= floats_at(first + step * each)[0] != 0
        else:
            tally = _one_row(first, columns, factors, NOWHERE)
            found |= floats_at(first)[0] != 0
        write(address(out) + 8 * row, count, tally[1])
        found |= _is_doubtful(tally)
        row += count
    return found
