"""Kernels that read probabilities and measures from masses, and bound costs on their sets."""

import math

import numpy as np
from numba import types
from numpy.typing import NDArray

from evifuse.belief._kernels.signatures import TABLE, TABLE_OUT, kernel_for, reads, writes
from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.jit import inlined

_HALF_ROOT = int(np.float64(0.5**0.5).view(np.int64))
_SERIES = tuple(2 / math.log(2) / odd for odd in range(19, 0, -2))


@kernel_for(reads(2), types.float64, TABLE_OUT)
def add_frame(values: Floats, parts: float, out: Floats) -> None:
    """Add one of so many equal parts of the frame's mass to each class."""
    classes = out.shape[1]
    for row in range(len(out)):
        share = values[row, classes] / parts
        for i in range(classes):
            out[row, i] = values[row, i] + share


@kernel_for(TABLE, reads(1).copy(layout="C"), TABLE_OUT)
def halve(values: Floats, weights: Floats, out: Floats) -> None:
    """The upper half of the sets holds the last class. Sum it, fold it down, and go on."""
    sums = np.empty(len(weights))
    for row in range(len(out)):
        for column in range(len(weights)):
            sums[column] = values[row, column] * weights[column]
        for bit in range(out.shape[1] - 1, -1, -1):
            upper, total = sums[1 << bit :], 0.0
            for column in range(1 << bit):
                total += upper[column]
                sums[column] += upper[column]
            out[row, bit] = total


@kernel_for(reads(2, "uint8"), reads(2), TABLE_OUT)
def class_sums(packed: NDArray[np.uint8], values: Floats, out: Floats) -> None:
    """For each class, the sum of the values of the sets, in `Layout.packed`, that hold it."""
    out[:] = 0.0
    for row in range(len(out)):
        for column in range(len(packed)):
            for byte in range(packed.shape[1] if values[row, column] else 0):
                held = packed[column, byte]
                for bit in range(min(8, out.shape[1] - 8 * byte) if held else 0):
                    out[row, 8 * byte + bit] += (held >> bit & 1) * values[row, column]


@kernel_for(reads(2, "uint8"), reads(2), reads(2), TABLE_OUT)
def set_sums(packed: NDArray[np.uint8], masses: Floats, by_class: Floats, out: Floats) -> None:
    """For each set, the sum of its classes' values, or 0 if it has no mass."""
    for row in range(len(out)):
        for column in range(len(packed)):
            total = 0.0
            for byte in range(packed.shape[1] if masses[row, column] else 0):
                held = packed[column, byte]
                for bit in range(min(8, by_class.shape[1] - 8 * byte) if held else 0):
                    total += (held >> bit & 1) * by_class[row, 8 * byte + bit]
            out[row, column] = total


@inlined
def _log2(x: float) -> float:
    """For x = 2^n r with r near 1, it is n + 2 artanh((r - 1) / (r + 1)) / ln 2; finite at 0.

    The C library's logarithm does not vectorise.
    """
    bits = np.float64(x).view(np.int64) & 2**63 - 1
    power = (bits - _HALF_ROOT) >> 52
    rest = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (rest - 1) / (rest + 1)
    series, square = 0.0, ratio * ratio
    for factor in _SERIES:
        series = series * square + factor
    return float(np.int32(power) + ratio * series)


@kernel_for(TABLE, TABLE, reads(1).copy(layout="C"), writes(1))
def surprise(masses: Floats, chances: Floats, bits: Floats, out: Floats) -> None:
    """Sum mass (bits - log2 chance) along each row."""
    logs = np.empty(chances.shape)
    flat_logs, flat_chances = logs.reshape(-1), chances.reshape(-1)
    for at in range(len(flat_logs)):
        flat_logs[at] = _log2(flat_chances[at])
    for row in range(len(out)):
        total = 0.0
        for column in range(len(bits)):
            total += masses[row, column] * (bits[column] - logs[row, column])
        out[row] = total


@kernel_for(reads(2, "boolean"), TABLE, *[TABLE_OUT] * 2)
def bound(members: Bools, costs: Floats, least: Floats, most: Floats) -> None:
    """Lower `least` and raise `most` to each act's costs within each set."""
    for column in range(len(members)):
        for x in range(len(costs)):
            for act in range(costs.shape[1] if members[column, x] else 0):
                least[column, act] = min(least[column, act], costs[x, act])
                most[column, act] = max(most[column, act], costs[x, act])
