"""Sums of masses times logarithms. The C library's logarithm does not vectorise; this one does."""

import math

import numpy as np

from evifuse.belief.kernels.row_sums import add_rows, chunk_rows
from evifuse.belief.kernels.tiles import TABLE, address, reads, writes
from evifuse.runtime.arrays import Floats
from evifuse.runtime.jit import inlined
from evifuse.runtime.team import row_kernel

_HALF_ROOT = int(np.float64(0.5**0.5).view(np.int64))
_SERIES = tuple(2 / math.log(2) / odd for odd in range(19, 0, -2))


@inlined
def log2(x: float) -> float:
    """For x = 2^n r with r near 1, it is n + 2 artanh((r - 1) / (r + 1)) / ln 2; finite at 0."""
    bits = np.float64(x).view(np.int64) & 2**63 - 1
    power = (bits - _HALF_ROOT) >> 52
    rest = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (rest - 1) / (rest + 1)
    series, square = 0.0, ratio * ratio
    for factor in _SERIES:
        series = series * square + factor
    return float(np.int32(power) + ratio * series)


@row_kernel(TABLE, TABLE, reads(1).copy(layout="C"), writes(1).copy(layout="C"))
def surprise(
    start: int, stop: int, masses: Floats, chances: Floats, bits: Floats, out: Floats
) -> int:
    """Sum mass (bits - log2 chance) along each row; count those with mass in the first column."""
    columns, found = len(bits), 0
    together = max(1, min(chunk_rows(columns), stop - start))
    extra, terms = np.empty(together * columns), np.empty(together * columns)
    for row in range(together):
        for column in range(columns):
            extra[row * columns + column] = bits[column]
    for first in range(start, stop, together):
        last = min(first + together, stop)
        mass, chance = masses[first:last].reshape(-1), chances[first:last].reshape(-1)
        for at in range(len(mass)):
            terms[at] = mass[at] * (extra[at] - log2(chance[at]))
        add_rows(address(terms), last - first, columns, address(out) + 8 * first)
        for at in range(0, len(mass), columns):
            found += mass[at] != 0
    terms[0] = 0.0  # Numba frees an array after its last use by name.
    return found
