"""Kernels that sum each row of a contiguous table, at the speed at which memory gives it."""

from evifuse.belief.kernels.tallies import (
    NOWHERE,
    Sink,
    Tally,
    is_doubtful,
    join,
    join_eight,
    nothing,
    take,
)
from evifuse.belief.kernels.tiles import TABLE, TABLE_OUT, address, reads, writes
from evifuse.belief.kernels.vectors import (
    AHEAD_BYTES,
    LANES,
    floats_at,
    lane_sum,
    least,
    opaque,
    prefetch,
    read,
    repeat,
    write,
)
from evifuse.runtime.arrays import Floats
from evifuse.runtime.jit import inlined, kernel
from evifuse.runtime.team import row_kernel

_LONG_ROW = 128
_CHUNK_VALUES = 2**10


@inlined
def _one_row(first: int, columns: int, weights: int, sink: Sink) -> Tally:
    """A row's sums in every lane. A caller that needs no weighted sum gives `first` twice."""
    a, b, pairs = nothing(), nothing(), 8 * (columns & -2 * LANES)
    for at in range(0, pairs, 128):
        prefetch(first + at + AHEAD_BYTES)
        prefetch(first + at + AHEAD_BYTES + 64)
        a = take(a, first + at, LANES, read(weights + at, LANES), sink)
        b = take(b, first + at + 64, LANES, read(weights + at + 64, LANES), sink)
    for at in range(pairs, 8 * columns, 64):
        count = columns - at // 8
        a = take(a, first + at, count, read(weights + at, count), sink)
    return repeat(lane_sum(a[0] + b[0])), repeat(lane_sum(a[1] + b[1])), least(a[2], b[2])


@inlined
def _eight_rows(first: int, columns: int, weights: int, sink: Sink) -> Tally:
    """As `_one_row`, with a row in each lane."""
    a = b = c = d = e = f = g = h = nothing()
    step = 8 * columns
    for column in range(0, columns, LANES):
        # The processor's own prefetcher loses track of eight short runs.
        ahead = opaque(first + AHEAD_BYTES + LANES * step + 64 * column)
        for line in range(LANES):
            prefetch(ahead + 64 * line)
        at, count = opaque(first + 8 * column), columns - column
        factors = read(weights + 8 * column, count)
        a = take(a, at, count, factors, sink)
        b = take(b, at + step, count, factors, sink)
        c = take(c, at + 2 * step, count, factors, sink)
        d = take(d, at + 3 * step, count, factors, sink)
        e = take(e, at + 4 * step, count, factors, sink)
        f = take(f, at + 5 * step, count, factors, sink)
        g = take(g, at + 6 * step, count, factors, sink)
        h = take(h, at + 7 * step, count, factors, sink)
    return join_eight(a, b, c, d, e, f, g, h)


@inlined
def _eight_rows_of_four(first: int, sink: Sink) -> Tally:
    """Two rows fit in a vector, which halves the work."""
    for line in range(4):
        prefetch(first + AHEAD_BYTES + 64 * line)
    a = take(nothing(), first, LANES, repeat(0.0), sink)
    b = take(nothing(), first + 64, LANES, repeat(0.0), sink)
    c = take(nothing(), first + 128, LANES, repeat(0.0), sink)
    d = take(nothing(), first + 192, LANES, repeat(0.0), sink)
    return join(join(a, b), join(c, d))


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
            doubtful |= is_doubtful(_eight_rows_of_four(first + step * row, sink))
    else:
        for row in range(0, together, LANES):
            doubtful |= is_doubtful(_eight_rows(first + step * row, columns, first, sink))
    for row in range(together, rows):
        doubtful |= is_doubtful(_one_row(first + step * row, columns, first, sink))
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
    columns, sink = table.shape[1], (address(out) - address(table) if out.size else 0, 1.0)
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
        found |= is_doubtful(tally)
        row += count
    return found
