"""How kernels are declared: each is compiled on first use, for one signature only."""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, cast

import numpy as np
from numba import types

from evifuse.belief._kernels.vectors import LANES
from evifuse.runtime.jit import Function, compiled
from evifuse.runtime.threads import run_blocks

_BLOCK_COST = 2**20  # About half a millisecond, beside which handing a block to a thread is cheap.


def reads(axes: int, dtype: str = "float64") -> Any:
    """The type of an input array in any memory order."""
    return types.Array(getattr(types, dtype), axes, "A", readonly=True)


def writes(axes: int, dtype: str = "float64") -> Any:
    """The type of an output array in any memory order."""
    return types.Array(getattr(types, dtype), axes, "A")


TABLE, TABLE_OUT = reads(2).copy(layout="C"), writes(2).copy(layout="C")  # (rows, columns)
VALUES = reads(3)  # (sources, columns, rows)
KEPT = reads(2, "boolean")  # (sources, rows), or empty if every source is kept
PLACES = reads(2, "int64").copy(layout="C")  # (sources, 3): address, bytes a column, bytes a row
KEEP_ALL = np.ones((0, 0), dtype=np.bool_)
INDICES = reads(1, "int64").copy(layout="C")


def kernel_for(*signature: Any) -> Callable[[Function], Function]:
    """Make a kernel that is `compiled` on first use."""

    def decorate(function: Function) -> Function:
        dispatcher = cache(lambda: compiled(function, signature))
        return cast(Function, wraps(function)(lambda *arguments: dispatcher()(*arguments)))

    return decorate


class RowKernel:
    """A kernel `function(start, stop, *arguments)` that works on those rows and returns a count."""

    def __init__(self, function: Callable[..., int], signature: tuple[Any, ...]) -> None:
        self._kernel = kernel_for(types.int64, types.int64, *signature)(function)

    def run(self, rows: int, cost: int, *arguments: Any) -> int:
        """Do all rows on all threads, and sum the counts. A row costs as much as `cost` reads."""
        block = max(1, _BLOCK_COST // max(cost, 1) // LANES) * LANES
        return sum(run_blocks(lambda at: self._kernel(at.start, at.stop, *arguments), rows, block))


def row_kernel(*signature: Any) -> Callable[[Callable[..., int]], RowKernel]:
    """Make a `RowKernel`, given the types of its arguments after `start` and `stop`."""
    return lambda function: RowKernel(function, signature)
