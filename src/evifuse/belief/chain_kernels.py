"""Dempster's rule on dense masses by conditioning: one row at a time, and with no subtraction.

Combining f with m gives the sum of m(A) times f conditioned on A. Conditioning on a set goes on
from its superset, over ever fewer subsets, so a whole chain of nested focal sets costs O(2^c).
"""

import numpy as np
from numba import types

from evifuse.belief.pointers import floats_at
from evifuse.belief.singleton_kernels import HEADROOM
from evifuse.belief.tiles import KEPT, VALUES, address, kernel_for, writes
from evifuse.belief.vectors import LANES
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import inlined


@inlined
def _find_focal(values: Floats, source: int, row: int, focal: Ints) -> int:
    """List the sets with mass, supersets first, and count them; -1 if they do not fit."""
    by_source, by_column, by_row = values.strides
    first = address(values) + source * by_source + row * by_row
    count = 0
    for end in range(values.shape[1], 0, -LANES):
        if by_column == 8 and end >= LANES:
            total = 0.0
            for lane in range(LANES):
                total += floats_at(first)[end - LANES + lane]
            if total == 0:
                continue
        for subset in range(end - 1, max(end - LANES, 0) - 1, -1):
            focal[count] = subset
            count += floats_at(first + subset * by_column)[0] != 0
            if count == len(focal):
                return -1
    return count


@inlined
def _drop_class(given: Floats, within: int, bit: int, share: float, out: Floats) -> None:
    """Take one class out of every set, leaving subsets of `within`; add a share of it to `out`."""
    masses, sums = floats_at(address(given)), floats_at(address(out))
    subset = within
    while True:
        masses[subset] += masses[subset + bit]
        sums[subset] += share * masses[subset]
        if not subset:
            break
        subset = (subset - 1) & within


@kernel_for(VALUES, KEPT, types.int64, writes(2), writes(2), writes(1, "boolean"))
def dempster(
    values: Floats, kept: Bools, most: int, out: Floats, totals: Floats, pending: Bools
) -> None:
    """Do the pending rows in which no source has more than `most` focal sets, and unmark them.

    `out` and `totals` are those of `dense_kernels.dempster`.
    """
    sources, columns, rows = values.shape
    frame = columns - 1
    fused, given, after = np.empty(columns), np.empty(columns), np.empty(columns)
    focal = np.empty(most + 1, dtype=np.int64)
    for row in range(rows):
        if not pending[row]:
            continue
        count, begun = 0, False
        for source in range(sources):
            if kept.size and not kept[source, row]:
                continue
            count = _find_focal(values, source, row, focal)
            if count < 0:
                break
            if not begun:
                begun = True
                fused.fill(0.0)
                for at in range(count):
                    fused[focal[at]] = HEADROOM * values[source, focal[at], row]
                continue
            ignorance = values[source, frame, row]
            for subset in range(columns):
                after[subset] = ignorance * fused[subset]
            within = 0
            for at in range(int(ignorance != 0), count):
                wanted = focal[at]
                if wanted & ~within or not within:
                    within = frame
                    for subset in range(columns):
                        given[subset] = fused[subset]
                while within != wanted:
                    bit = (within ^ wanted) & -(within ^ wanted)
                    within ^= bit
                    share = values[source, wanted, row] if within == wanted else 0.0
                    _drop_class(given, within, bit, share, after)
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
