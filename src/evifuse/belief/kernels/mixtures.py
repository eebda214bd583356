"""Kernels that scale and add masses as they lie, at the speed at which memory gives them.

Checking the masses on the way takes no longer, so each kernel counts the parts that are in doubt.
"""

from typing import Any

import numpy as np

from evifuse.belief.kernels.row_sums import any_doubtful, chunk_rows
from evifuse.belief.kernels.tallies import NOWHERE, Tally, is_doubtful, join_eight, nothing, take
from evifuse.belief.kernels.tiles import PLACES, TABLE, TABLE_OUT, address, reads
from evifuse.belief.kernels.vectors import LANES, floats_at, opaque, prefetch, read, repeat, write
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import inlined
from evifuse.runtime.team import row_kernel

_AHEAD_BYTES = 768  # For each of eight streams.


@row_kernel(TABLE, reads(1), TABLE_OUT)
def discount(start: int, stop: int, table: Floats, kept: Floats, out: Floats) -> int:
    """Keep a share of each row, and give the last column the rest."""
    columns, doubts, to_out = table.shape[1], 0, address(out) - address(table)
    step, alike = 8 * columns, kept.strides[0] == 0
    for chunk in range(start, stop, chunk_rows(columns)):
        rows, first = min(chunk_rows(columns), stop - chunk), address(table) + step * chunk
        if alike:
            doubts += any_doubtful(first, rows, columns, (to_out, kept[0]))
            share = kept[0]
            for row in range(rows):
                _give_rest(first + step * row + step - 8, share, to_out)
            continue
        doubts += any_doubtful(first, rows, columns, NOWHERE)
        for row in range(rows):
            share, place = kept[np.uint64(chunk + row)], first + step * row
            for column in range(0, columns, LANES):
                at, count = place + 8 * column, columns - column
                write(at + to_out, count, repeat(share) * read(at, count))
            _give_rest(place + step - 8, share, to_out)
    return doubts


@inlined
def _give_rest(place: int, share: float, to_out: int) -> None:
    # The `max` stops the compiler from making it (m + 1) - share, which would lose a tiny m.
    floats_at(place + to_out)[0] = share * floats_at(place)[0] + max(1 - share, 0.0)


@inlined
def _pull(tally: Tally, total: Any, source: Any, at: int, count: int) -> tuple[Tally, Any]:
    """Add a vector of a source, given by its address and weight, to its tally and to the total."""
    first, weight = source
    prefetch(first + at + _AHEAD_BYTES)
    masses = read(first + at, count)
    return take(tally, first + at, count, masses, NOWHERE), total + weight * masses


@inlined
def _source(places: Ints, source: int) -> tuple[int, Any]:
    """Past the last source, it is read again with no weight."""
    return places[min(source, len(places) - 1), 0], repeat(1.0 * (source < len(places)))


@row_kernel(PLACES, TABLE_OUT)
def mean(start: int, stop: int, places: Ints, out: Floats) -> int:
    """The mean of sources with adjacent columns and equal steps from row to row.

    They go eight at a time, so that few sums are stored.
    """
    columns, by_row, doubts = out.shape[1], places[0, 2], 0
    for chunk in range(start, stop, chunk_rows(columns)):
        for group in range(0, len(places), 8):
            s, t = _source(places, group), _source(places, group + 1)
            u, v = _source(places, group + 2), _source(places, group + 3)
            w, x = _source(places, group + 4), _source(places, group + 5)
            y, z = _source(places, group + 6), _source(places, group + 7)
            share = repeat(1 / len(places) if group + 8 >= len(places) else 1.0)
            for row in range(chunk, min(chunk + chunk_rows(columns), stop)):
                a = b = c = d = e = f = g = h = nothing()
                for column in range(0, columns, LANES):
                    at, count = opaque(row * by_row + 8 * column), columns - column
                    target = address(out) + 8 * (row * columns + column)
                    total = read(target, count) if group else repeat(0.0)
                    a, total = _pull(a, total, s, at, count)
                    b, total = _pull(b, total, t, at, count)
                    c, total = _pull(c, total, u, at, count)
                    d, total = _pull(d, total, v, at, count)
                    e, total = _pull(e, total, w, at, count)
                    f, total = _pull(f, total, x, at, count)
                    g, total = _pull(g, total, y, at, count)
                    h, total = _pull(h, total, z, at, count)
                    write(target, count, share * total)
                doubts += is_doubtful(join_eight(a, b, c, d, e, f, g, h))
    return doubts
