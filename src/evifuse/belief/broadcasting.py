"""Batches of shape (..., columns): broadcasting them, and working through their rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evifuse.belief.cost import check_size
from evifuse.runtime.arrays import Floats
from evifuse.runtime.threads import run_blocks

_BLOCK_VALUES = 2**17  # A block's temporaries stay in cache.


def batch_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape to which these broadcast. NumPy takes microseconds even when idle."""
    distinct = set(shapes) - {()}
    if len(distinct) < 2:
        return distinct.pop() if distinct else ()
    try:
        return np.broadcast_shapes(*distinct)
    except ValueError:
        listed = " and ".join(map(str, sorted(distinct)))
        raise ValueError(f"the batch shapes {listed} do not broadcast together") from None


def spread(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Return a view of the array, broadcast to a shape that it is known to fit."""
    if array.shape == shape:
        return array
    if not array.ndim:
        return np.ndarray(shape, array.dtype, array, strides=(0,) * len(shape))
    return array.reshape(shape) if array.size == math.prod(shape) else np.broadcast_to(array, shape)


def flagged_by_rows(
    work: Callable[..., object],
    values: Floats,
    *,
    each: tuple[int, ...] = (),
    dtype: type = np.float64,
) -> tuple[NDArray[Any], bool]:
    """Call `work(values, out)` on blocks of rows; `out` has shape `each` for each row.

    Also tells whether any call returned true.
    """
    shape = values.shape[:-1]
    rows, width = math.prod(shape), math.prod(each)
    if width > values.shape[-1]:
        check_size(rows, width)
    table = values.reshape(rows, values.shape[-1])
    out: NDArray[Any] = np.empty((rows, *each), dtype)
    block = max(8, _BLOCK_VALUES // max(width, values.shape[-1]))
    flags = run_blocks(lambda at: work(table[at], out[at]), rows, block)
    return out.reshape((*shape, *each))[()], any(flags)


def by_rows(work: Callable[..., object], values: Floats, **options: Any) -> NDArray[Any]:
    """`flagged_by_rows`, for work that has nothing to report."""
    return flagged_by_rows(work, values, **options)[0]


def weighted_sums(values: Floats, table: Floats) -> Floats:
    """`values @ table`, for a table with one row for each column."""

    def work(block: Floats, out: Floats) -> None:
        np.matmul(block, table, out)

    return by_rows(work, values, each=table.shape[1:])
