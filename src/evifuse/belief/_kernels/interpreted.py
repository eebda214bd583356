"""What each instruction of `vectors` means, in NumPy. `NUMBA_DISABLE_JIT=1` runs these."""

import ctypes
from typing import Any

import numpy as np

from evifuse.runtime.arrays import Floats

_LANES = 8


def _view(address: int, count: int) -> Floats:
    return np.asarray((ctypes.c_double * int(count)).from_address(int(address)))


def floats_at(address: int) -> Any:
    """Adjacent floats at an address."""
    return ctypes.cast(int(address), ctypes.POINTER(ctypes.c_double))


def opaque(address: int) -> int:
    """The same address."""
    return address


def prefetch(address: int) -> None:
    """A hint, which changes no result."""


def repeat(value: float) -> Floats:
    """One value in every lane."""
    return np.full(_LANES, value)


def read(address: int, count: int) -> Floats:
    """Up to `count` adjacent floats, and zeros in the other lanes."""
    vector = np.zeros(_LANES)
    vector[:count] = _view(address, min(count, _LANES))
    return vector


def write(address: int, vector: Floats) -> None:
    """Store every lane."""
    _view(address, _LANES)[:] = vector


def lanes_below(vector: Floats, limit: Floats) -> int:
    """A bit for each lane that is less than the limit's."""
    return int(np.packbits(vector < limit, bitorder="little")[0])


def transpose(origin: int, origin_step: int, target: int, target_step: int, side: int) -> None:
    """Move a square of floats, turning its lines into lanes."""
    square = np.array([_view(origin + line * origin_step, side) for line in range(side)])
    for line in range(side):
        _view(target + line * target_step, side)[:] = square[:, line]
