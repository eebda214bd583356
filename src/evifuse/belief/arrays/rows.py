"""Work on each row of a batch of shape (..., columns): in blocks, on all threads, within a size."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evifuse.belief.arrays.memory import recycled
from evifuse.belief.arrays.validation import as_floats
from evifuse.belief.errors import TooLargeError, name_rows
from evifuse.belief.kernels.products import is_narrow, multiply
from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.threads import run_blocks

MAX_VALUES = 2**28
_BLOCK_VALUES = 2**17  # A block's temporaries stay in cache.


def flagged_by_rows(
    work: Callable[..., object],
    values: Floats,
    *others: NDArray[Any],
    each: tuple[int, ...] = (),
    dtype: type = np.float64,
    whole: bool = False,
) -> tuple[NDArray[Any], bool]:
    """Call `work(values, *others, out)` on blocks of rows; `out` has shape `each` for each row.

    `others` have the batch shape of `values`, and one more axis. Work that is all `RowKernel`s
    finds its own threads, and takes the rows `whole`. Also tells whether any call returned true.
    """
    shape = values.shape[:-1]
    rows, width = math.prod(shape), math.prod(each)
    if width > values.shape[-1]:
        check_size(rows, width)
    arrays = [array.reshape(rows, array.shape[-1]) for array in (values, *others)]
    out: NDArray[Any] = (
        recycled(rows, *each) if dtype is np.float64 else np.empty((rows, *each), dtype)
    )
    if whole:
        flags = [work(*arrays, out)]
    else:
        block = max(8, _BLOCK_VALUES // max(width, values.shape[-1]))
        flags = run_blocks(lambda at: work(*(array[at] for array in arrays), out[at]), rows, block)
    return out.reshape((*shape, *each))[()], any(flags)


def by_rows(
    work: Callable[..., object], values: Floats, *others: NDArray[Any], **options: Any
) -> NDArray[Any]:
    """`flagged_by_rows`, for work that has nothing to report."""
    return flagged_by_rows(work, values, *others, **options)[0]


def weighted_sums(values: Floats, table: Floats) -> Floats:
    """`values @ table`, for a table with one row for each column."""
    return by_rows(
        lambda block, out: multiply(block, table, out),
        values,
        each=table.shape[1:],
        whole=is_narrow(table),
    )


def check_size(rows: int, columns: int) -> None:
    """Refuse a result that would not fit in memory."""
    if rows * columns > MAX_VALUES:
        raise TooLargeError(
            f"the result needs {columns:,} values or more for each of {rows:,} rows, and the limit "
            f"is {MAX_VALUES:,} in all; work on fewer rows at a time"
        )


def require(valid: Bools | np.bool_, problem: str, error: type[ValueError] = ValueError) -> None:
    """Raise unless every row is valid. The rows at fault are named at the `{}` of `problem`."""
    if not valid.all():
        raise error(problem.format(name_rows(np.flatnonzero(~valid), valid.shape)))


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
