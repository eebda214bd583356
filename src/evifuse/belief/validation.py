"""Turn a caller's numbers into masses that are known to be good."""

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief.errors import name_rows
from evifuse.belief.memory import recycled
from evifuse.belief.pointers import AHEAD_BYTES, prefetch
from evifuse.belief.tiles import address, kernel_for, load_at, reads, scratch, writes
from evifuse.belief.vectors import LANES, lane_sum, lanes_below, read, repeat, write
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.threads import run_blocks

# Wide enough for masses that were computed in single precision.
SUM_TOLERANCE = 1e-5
NEGATIVE_TOLERANCE = 5e-7
MAX_COPIES = 10**9
_ROUNDING = 1e-14
_BLOCK_VALUES = 2**20
_TILE_VALUES = 2**10
_SHORT_ROW = 16


def as_floats(numbers: ArrayLike, name: str) -> Floats:
    """Return a float64 array, without a copy if it is one already."""
    try:
        return np.asarray(numbers, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None


def checked_copy(values: Floats) -> Floats:
    """Copy masses of shape (..., columns), mending rounding errors and refusing anything worse."""
    table = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
    out = recycled(*table.shape)
    bad = np.zeros(len(table), dtype=np.bool_)
    block = LANES * max(1, _BLOCK_VALUES // LANES // table.shape[1])
    faults = run_blocks(lambda rows: _copy(table[rows], out[rows], bad[rows]), len(table), block)
    if any(faults):
        rows = np.flatnonzero(bad)
        others = f" ({len(rows):,} rows are invalid)" if len(rows) > 1 else ""
        place = name_rows(rows[:1], values.shape[:-1])
        raise ValueError(f"the masses{place} {_fault(table[rows[0]])}{others}")
    return out.reshape(values.shape)


def checked_copies(copies: ArrayLike) -> Ints:
    """Return numbers of copies as int64."""
    counts = np.asarray(copies)
    if counts.dtype.kind not in "iu":
        raise ValueError(f"copies must be integers, not {counts.dtype.name}")
    counts = counts.astype(np.int64, copy=False)
    if counts.view(np.uint64).max(initial=0) > MAX_COPIES:  # Negatives wrap round to huge.
        rows = np.flatnonzero((counts < 0) | (counts > MAX_COPIES))[:1]
        raise ValueError(
            f"copies must lie from 0 to {MAX_COPIES:,}, but is "
            f"{counts.flat[rows[0]]}{name_rows(rows, counts.shape)}"
        )
    return counts


def _fault(row: Floats) -> str:
    if np.isnan(row).any():
        return "hold NaN; for no evidence, put all the mass on the whole frame"
    if row.min() < -NEGATIVE_TOLERANCE:
        return f"hold the negative value {row.min():g}"
    return f"sum to {sum(row.tolist()):.8g}, not 1"


@kernel_for(reads(2).copy(layout="C"), writes(2).copy(layout="C"), writes(1, "boolean"))
def _copy(table: Floats, out: Floats, bad: Bools) -> int:
    rows, columns = table.shape
    width = LANES * max(1, _TILE_VALUES // LANES // columns)
    short = columns < _SHORT_ROW  # Short rows are summed side by side, and long ones one by one.
    tile, totals = scratch(columns if short else 0, width), np.empty(width)
    first, copy, faults = address(table), address(out), 0
    for start in range(0, rows, width):
        count = min(width, rows - start)
        source, target = first + 8 * start * columns, copy + 8 * start * columns
        doubts = 0
        for at in range(0, count * columns, LANES):
            prefetch(source + 8 * at + AHEAD_BYTES)
            prefetch(target + 8 * at + AHEAD_BYTES)
            masses = read(source + 8 * at, count * columns - at)
            write(target + 8 * at, count * columns - at, masses)
            doubts |= lanes_below(masses, repeat(0.0))
        if short:
            load_at(source, 8, 8 * columns, columns, count, tile)
            for row in range(count):
                totals[row] = tile[0, row]
            for column in range(1, columns):
                for row in range(count):
                    totals[row] += tile[column, row]
        else:
            for row in range(count):
                sums = repeat(0.0)
                for column in range(0, columns, LANES):
                    sums = sums + read(source + 8 * (row * columns + column), columns - column)
                totals[row] = lane_sum(sums)
        for row in range(count):
            doubts += not abs(totals[row] - 1) <= _ROUNDING
        for row in range(start, start + count if doubts else start):
            bad[row] = not _mend(out[row], totals[row - start])
            faults += bad[row]
    return faults


@kernel
def _mend(masses: Floats, total: float) -> bool:
    """Put rounding errors right in place; False if there is anything worse."""
    lowest, positive = 0.0, 0.0
    for column in range(len(masses)):
        lowest = min(lowest, masses[column])
        positive += max(masses[column], 0.0)
    if lowest < 0 or abs(total - 1) > _ROUNDING:
        for column in range(len(masses)):
            masses[column] = max(masses[column], 0.0) / positive
    return abs(total - 1) <= SUM_TOLERANCE and lowest >= -NEGATIVE_TOLERANCE
