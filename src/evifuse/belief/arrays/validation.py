"""Turn a caller's numbers into masses that are known to be good."""

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief.arrays.memory import recycled
from evifuse.belief.errors import name_rows
from evifuse.belief.kernels.row_sums import check
from evifuse.belief.kernels.tallies import ROUNDING
from evifuse.belief.kernels.tiles import TABLE_OUT, writes
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.team import row_kernel

# Wide enough for masses that were computed in single precision.
SUM_TOLERANCE = 1e-5
NEGATIVE_TOLERANCE = 5e-7
MAX_COPIES = 10**9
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
    if not check.run(*table.shape, table, out):
        return out.reshape(values.shape) if copy else values
    out, bad = out if copy else table.copy(), np.empty(len(table), dtype=np.bool_)
    if _mend.run(*table.shape, out, bad):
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


@row_kernel(TABLE_OUT, writes(1, "boolean"))
def _mend(start: int, stop: int, table: Floats, bad: Bools) -> int:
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
