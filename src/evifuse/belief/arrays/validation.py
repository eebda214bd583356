"""Turn a caller's numbers into masses that are known to be good."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief.arrays.memory import recycled
from evifuse.belief.errors import name_rows
from evifuse.belief.kernels.tiles import address, kernel_for, reads, writes
from evifuse.belief.kernels.vectors import (
    AHEAD_BYTES,
    LANES,
    lanes_below,
    pair_sums,
    prefetch,
    read,
    repeat,
    write,
)
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import inlined
from evifuse.runtime.threads import run_blocks

# Wide enough for masses that were computed in single precision.
SUM_TOLERANCE = 1e-5
NEGATIVE_TOLERANCE = 5e-7
MAX_COPIES = 10**9
_ROUNDING = 1e-14
_BLOCK_VALUES = 2**19
_NO_COPY = np.empty((0, 0))


def as_floats(numbers: ArrayLike, name: str) -> Floats:
    """Return a float64 array, without a copy if it is one already."""
    try:
        return np.asarray(numbers, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None


def checked_masses(values: Floats, *, copy: bool = True) -> Floats:
    """Return masses of shape (..., columns), mending rounding errors and refusing anything worse.

    Without `copy`, the array itself is returned unless it needs mending. It is never written to.
    """
    table = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
    out = recycled(*table.shape) if copy else _NO_COPY
    block = LANES * max(1, _BLOCK_VALUES // LANES // table.shape[1])
    if not any(run_blocks(lambda rows: _scan(table[rows], out[rows]), len(table), block)):
        return out.reshape(values.shape) if copy else values
    out, bad = out if copy else table.copy(), np.empty(len(table), dtype=np.bool_)
    run_blocks(lambda rows: _mend(out[rows], bad[rows]), len(table), block)
    if len(rows := np.flatnonzero(bad)):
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


@inlined
def _row_sums(first: int, last: int, columns: int) -> Any:
    """The sums of eight rows from the address `first`; the `last` is repeated if need be."""
    a = b = c = d = e = f = g = h = repeat(0.0)
    step = 8 * columns
    for at in range(0, step, 8 * LANES):
        count = columns - (at >> 3)
        a = a + read(at + first, count)
        b = b + read(at + min(first + step, last), count)
        c = c + read(at + min(first + 2 * step, last), count)
        d = d + read(at + min(first + 3 * step, last), count)
        e = e + read(at + min(first + 4 * step, last), count)
        f = f + read(at + min(first + 5 * step, last), count)
        g = g + read(at + min(first + 6 * step, last), count)
        h = h + read(at + min(first + 7 * step, last), count)
    low = pair_sums(pair_sums(a, b), pair_sums(c, d))
    return pair_sums(low, pair_sums(pair_sums(e, f), pair_sums(g, h)))


@kernel_for(reads(2).copy(layout="C"), writes(2).copy(layout="C"))
def _scan(table: Floats, out: Floats) -> bool:
    """Whether any row needs mending or refusing. Copies the rows too, unless `out` is empty."""
    rows, columns = table.shape
    source, target, step = address(table), address(out) if out.size else 0, 8 * columns
    zero, doubts = repeat(0.0), 0
    for start in range(0, rows, LANES):
        first, last = start * step, (rows - 1) * step
        for at in range(first, min(first + LANES * step, last + step), 8 * LANES):
            prefetch(source + at + AHEAD_BYTES)
            count = (last + step - at) >> 3
            masses = read(source + at, count)
            doubts |= lanes_below(masses, zero)
            if target:
                prefetch(target + at + AHEAD_BYTES)
                write(target + at, count, masses)
        if columns == 4 and start + LANES <= rows:  # Two rows to a vector, which halves the work.
            place = source + first
            a, b = read(place, LANES), read(place + 64, LANES)
            c, d = read(place + 128, LANES), read(place + 192, LANES)
            totals = pair_sums(pair_sums(a, b), pair_sums(c, d))
        else:
            totals = _row_sums(source + first, source + last, columns)
        near = lanes_below(totals, repeat(1 + _ROUNDING)) & lanes_below(
            repeat(1 - _ROUNDING), totals
        )
        doubts |= near != 2**LANES - 1
    return doubts != 0


@kernel_for(writes(2).copy(layout="C"), writes(1, "boolean"))
def _mend(table: Floats, bad: Bools) -> None:
    """Put rounding errors right in place, and mark the rows that have anything worse."""
    for row in range(len(table)):
        lowest = positive = total = 0.0
        for column in range(table.shape[1]):
            mass = table[row, column]
            lowest, positive, total = min(lowest, mass), positive + max(mass, 0.0), total + mass
        if lowest < 0 or abs(total - 1) > _ROUNDING:
            for column in range(table.shape[1]):
                table[row, column] = max(table[row, column], 0.0) / positive
        bad[row] = not (abs(total - 1) <= SUM_TOLERANCE and lowest >= -NEGATIVE_TOLERANCE)
