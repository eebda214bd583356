"""Sums between sets and classes, from `Layout.packed`, that skip the sets with no mass.

A batch shares its focal sets, so on a large frame each row may use only a few of them.
"""

import numpy as np
from numpy.typing import NDArray

from evifuse.belief.kernels.tiles import TABLE, TABLE_OUT, address, kernel_for, reads, writes
from evifuse.belief.kernels.vectors import LANES, lane_sum, read, repeat, write
from evifuse.runtime.arrays import Floats

# Line b holds the eight bits of the byte b, as one vector.
BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], 1, None, "little").astype(np.float64)
_PACKED = reads(2, "uint8")


@kernel_for(_PACKED, TABLE, reads(2), TABLE_OUT)
def class_sums(packed: NDArray[np.uint8], bits: Floats, values: Floats, out: Floats) -> None:
    """For each class, the sum of the values of the sets that hold it."""
    out[:] = 0.0
    for row in range(len(out)):
        for column in range(len(packed)):
            value = values[row, column]
            for byte in range(packed.shape[1] if value else 0):
                place, count = address(out[row]) + 8 * LANES * byte, out.shape[1] - LANES * byte
                held = read(address(bits) + 8 * LANES * packed[column, byte], LANES)
                write(place, count, read(place, count) + held * repeat(value))


@kernel_for(_PACKED, TABLE, reads(2), TABLE, writes(2))
def set_sums(
    packed: NDArray[np.uint8], bits: Floats, masses: Floats, by_class: Floats, out: Floats
) -> None:
    """For each set, the sum of its classes' values, or 0 if it has no mass."""
    for row in range(len(out)):
        first = address(by_class[row])
        for column in range(len(packed)):
            sums = repeat(0.0)
            for byte in range(packed.shape[1] if masses[row, column] else 0):
                held = read(address(bits) + 8 * LANES * packed[column, byte], LANES)
                sums = sums + held * read(
                    first + 8 * LANES * byte, by_class.shape[1] - LANES * byte
                )
            out[row, column] = lane_sum(sums)
