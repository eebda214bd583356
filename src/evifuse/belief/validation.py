"""Turn a caller's numbers into masses that are known to be good."""

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief._kernels import mass_kernels
from evifuse.belief._kernels.mass_kernels import NEGATIVE_TOLERANCE
from evifuse.belief.errors import name_rows
from evifuse.runtime.arrays import Floats, Ints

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
    out = np.empty(table.shape) if copy else _NO_COPY
    if not mass_kernels.check.run(*table.shape, table, out):
        return out.reshape(values.shape) if copy else values
    out, bad = out if copy else table.copy(), np.empty(len(table), dtype=np.bool_)
    if mass_kernels.mend.run(*table.shape, out, bad):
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


def checked_shares(numbers: ArrayLike, name: str, columns: int | None = None) -> Floats:
    """Return numbers from 0 to 1: one for each row, or `columns` along a last axis."""
    shares = as_floats(numbers, name) if columns is None else with_columns(numbers, name, columns)
    if shares.ndim:
        low, high = shares.min(initial=0), shares.max(initial=0)
    else:  # Reductions take microseconds.
        low = high = shares.item()
    if not (low >= 0 and high <= 1):
        first = np.flatnonzero(~((shares >= 0) & (shares <= 1)))[:1]
        place = name_rows(first // (columns or 1), shares.shape[: -1 if columns else None])
        raise ValueError(f"{name} must lie from 0 to 1, but is {shares.flat[first[0]]}{place}")
    return shares


def with_columns(numbers: ArrayLike, name: str, columns: int, each: str = "class") -> Floats:
    """Return an array whose last axis has the right length."""
    values = as_floats(numbers, name)
    if values.shape[-1:] != (columns,):
        raise ValueError(
            f"{name} have shape {values.shape}, but the last axis needs {columns} values: one for "
            f"each {each}"
        )
    return values
