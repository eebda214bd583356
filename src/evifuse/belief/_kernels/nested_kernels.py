"""Dempster's rule on dense masses by conditioning: one row at a time, and with no subtraction.

Combining f with m gives the sum of m(A) times f conditioned on A. Conditioning on a set goes on
from a superset, over ever fewer subsets. So a whole chain of nested focal sets costs O(2^c), and
all the sets together O(3^c).
"""

import numpy as np
from numba import types

from evifuse.belief._kernels.signatures import KEPT, PLACES, row_kernel, writes
from evifuse.belief._kernels.singleton_kernels import HEADROOM
from evifuse.belief._kernels.tiles import address
from evifuse.belief._kernels.vectors import LANES, floats_at, lanes_below, read, repeat
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import inlined


@inlined
def _find_focal(first: int, by_column: int, columns: int, focal: Ints, shares: Floats) -> int:
    """List the sets with mass, supersets first, and count them; -1 if they do not fit."""
    count = 0
    for end in range(columns, 0, -LANES):
        base = max(end - LANES, 0)
        if by_column == 8 and not lanes_below(repeat(0.0), read(first + 8 * base, end)):
            continue
        for subset in range(end - 1, base - 1, -1):
            focal[count], shares[count] = subset, floats_at(first + subset * by_column)[0]
            count += shares[count] > 0
            if count == len(focal):
                return -1
    return count


@inlined
def _drop_class(given: int, narrower: int, within: int, bit: int, share: float, out: int) -> None:
    """Take one class out of every set, leaving subsets of `within`; add a share of it to `out`.

    `given`, `narrower` and `out` are the addresses of dense masses.
    """
    before, masses, sums = floats_at(given), floats_at(narrower), floats_at(out)
    subset = within
    while True:
        mass = before[subset] + before[subset + bit]
        masses[subset] = mass
        sums[subset] += share * mass
        if not subset:
            break
        subset = (subset - 1) & within


@inlined
def _highest_bit(mask: int) -> int:
    while mask & (mask - 1):
        mask &= mask - 1
    return mask


@row_kernel(PLACES, KEPT, types.int64, types.int64, writes(2), writes(2), writes(1, "boolean"))
def dempster(
    start: int,
    stop: int,
    places: Ints,
    kept: Bools,
    columns: int,
    most: int,
    out: Floats,
    totals: Floats,
    pending: Bools,
) -> int:
    """Do the pending rows in which no source has more than `most` focal sets, and unmark them.

    `out` and `totals` are those of `dense_kernels.multiply`. Returns how many rows still pend.
    """
    frame = columns - 1
    # Level d holds the fused mass given the set path[d], which lacks d classes.
    levels = np.empty((int(np.log2(columns) + 1.5), columns + LANES))
    path, after = np.full(len(levels), frame), np.empty(columns)
    fused, by_level = levels[0, :columns], levels.strides[0]
    fused_at, after_at = address(fused), address(after)
    focal, shares = np.empty(most + 1, dtype=np.int64), np.empty(most + 1)
    for row in range(start, stop):
        if not pending[row]:
            continue
        count, begun = 0, False
        for source in range(len(places)):
            if kept.size and not kept[source, row]:
                continue
            first, by_column, by_row = places[source]
            count = _find_focal(first + row * by_row, by_column, columns, focal, shares)
            if count < 0:
                break
            if not begun:
                begun = True
                fused.fill(0.0)
                for at in range(count):
                    fused[focal[at]] = HEADROOM * shares[at]
                continue
            ignorance = shares[0] if focal[0] == frame else 0.0
            for subset in range(columns):
                after[subset] = ignorance * fused[subset]
            depth = 0
            for at in range(int(ignorance != 0), count):
                wanted = focal[at]
                while wanted & ~path[depth]:
                    depth -= 1
                while path[depth] != wanted:
                    given, bit = fused_at + depth * by_level, _highest_bit(path[depth] ^ wanted)
                    depth += 1
                    path[depth] = within = path[depth - 1] ^ bit
                    share = shares[at] if within == wanted else 0.0
                    _drop_class(given, given + by_level, within, bit, share, after_at)
            for subset in range(columns):
                fused[subset] = after[subset]
        if count < 0:
            continue
        if not begun:
            fused.fill(0.0)
            fused[frame] = HEADROOM
        totals[0, row], fused[0] = fused[0], 0.0
        total = 0.0
        for subset in range(columns):
            total += fused[subset]
        totals[1, row], pending[row] = total, False
        if total == 0:
            total = fused[frame] = 1.0
        for subset in range(columns):
            fused[subset] /= total
        for subset in range(len(out)):
            out[subset, row] = fused[subset]
    return int(pending[start:stop].sum())
