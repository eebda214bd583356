"""Spare a batch the cost of fetching the same memory from the system for every block."""

from functools import cache

import numpy as np


@cache
def keep_freed_memory() -> None:
    """Free one large array that was never touched, which costs nothing.

    As mallopt(3) describes, glibc keeps up to twice the largest block freed so far, if that was
    under 32 MiB. Page faults otherwise take a fifth of the time on a wide table.
    """
    np.empty(31 << 20, np.uint8)
