"""Kernels that scale and add masses as they lie, at the speed at which memory gives them.

With `checks`, each also returns how many chunks of its input need mending or refusing.
"""

from numba import types

from evifuse.belief.kernels.row_sums import NOWHERE, any_doubtful, chunk_rows
from evifuse.belief.kernels.tiles import PLACES, TABLE, TABLE_OUT, address, reads
from evifuse.belief.kernels.vectors import LANES, in_lane, read, repeat, write
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.team import row_kernel


@row_kernel(TABLE, reads(1), types.boolean, TABLE_OUT)
def discount(start: int, stop: int, table: Floats, kept: Floats, checks: bool, out: Floats) -> int:
    """Keep a share of each row, and give the last column the rest."""
    columns, doubts, to_out = table.shape[1], 0, address(out) - address(table)
    last = (columns - 1) // LANES * LANES
    for chunk in range(start, stop, chunk_rows(columns)):
        rows, first = min(chunk_rows(columns), stop - chunk), address(table) + 8 * columns * chunk
        doubts += checks and any_doubtful(first, rows, columns, NOWHERE)
        for row in range(rows):
            share, place = kept[chunk + row], first + 8 * columns * row
            for at in range(place, place + 8 * last, 8 * LANES):
                write(at + to_out, LANES, repeat(share) * read(at, LANES))
            at, rest = place + 8 * last, in_lane(columns - 1 - last, 1 - share)
            write(at + to_out, columns - last, repeat(share) * read(at, columns - last) + rest)
    return doubts


@row_kernel(PLACES, TABLE_OUT)
def mean(start: int, stop: int, places: Ints, out: Floats) -> int:
    """The mean of sources that each lie as `out` does. Checking them costs no more time."""
    columns, doubts, share = out.shape[1], 0, repeat(1 / len(places))
    for chunk in range(start, stop, chunk_rows(columns)):
        rows, offset = min(chunk_rows(columns), stop - chunk), 8 * columns * chunk
        target = address(out) + offset
        for source in range(len(places)):
            first = places[source, 0] + offset
            doubts += any_doubtful(first, rows, columns, (target - first, source > 0))
        for at in range(0, rows * columns, LANES):
            count = rows * columns - at
            write(target + 8 * at, count, share * read(target + 8 * at, count))
    return doubts
