"""Large arrays whose memory is used again once they are dropped.

The system clears each fresh page, which takes as long as combining the masses on it. A program
that fuses batch after batch need pay that only once.
"""

import math
import weakref
from collections import deque
from collections.abc import Callable

import numpy as np

from evifuse.belief.kernels.vectors import LANES
from evifuse.runtime.arrays import Floats

MAX_SPARE_BYTES = 2**28
_SMALLEST_BYTES = 2**20

# Each use is one atomic call: a lock could deadlock a finaliser or a forked child.
_spare: deque[Floats] = deque(maxlen=64)


def recycled(*shape: int) -> Floats:
    """As `np.empty`, but on the memory of a dropped array if one is about as large."""
    size = math.prod(shape)
    if not _SMALLEST_BYTES <= 8 * size <= MAX_SPARE_BYTES:
        return np.empty(shape)
    memory = _take(size)
    # Every view keeps alive the array made here, because its base is not an array.
    lease = np.frombuffer(memory.data, count=size)
    # At exit it would be given back while other handlers and threads may still use it.
    weakref.finalize(lease, _give_back, memory).atexit = False
    return lease.reshape(shape)


def _take(size: int) -> Floats:
    """The latest that fits, which may still be in cache."""
    for _ in range(len(_spare)):
        if (memory := _remove(_spare.pop)) is None:
            break
        if size <= len(memory) <= size + size // 4:
            return memory
        _spare.appendleft(memory)
    memory = np.empty(size + LANES)
    to_cache_line = -memory.ctypes.data // 8 % LANES
    return memory[to_cache_line : to_cache_line + size]


def _give_back(memory: Floats) -> None:
    _spare.append(memory)
    while sum(each.nbytes for each in _spare.copy()) > MAX_SPARE_BYTES:
        _remove(_spare.popleft)


def _remove(pop: Callable[[], Floats]) -> Floats | None:
    try:
        return pop()
    except IndexError:  # Another thread came first.
        return None
