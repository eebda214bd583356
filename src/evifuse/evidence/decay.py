"""An exponential that vectorises inside kernels, where the C library's `exp` does not."""

from math import factorial, log

import numpy as np

from evifuse.runtime.jit import inlined

_LN2 = log(2.0)
_TAYLOR = tuple(1.0 / factorial(power) for power in range(12))


@inlined
def decay(x: float) -> float:
    """exp(-x) for x >= 0, with a relative error under 1e-13. Past x = 700 it stays at exp(-700)."""
    x = min(float(x), 700.0)
    halvings = np.rint(x * (1.0 / _LN2))
    rest = halvings * _LN2 - x
    # Estrin's scheme: unlike Horner's, its steps need not wait for each other.
    fourth = (rest * rest) * (rest * rest)
    series: float = _cubic(rest, 0) + fourth * (_cubic(rest, 4) + fourth * _cubic(rest, 8))
    # A float from 2**52 up ends in its integer's bits. AVX2 has no conversion to 64-bit integers.
    exponent = np.float64(2.0**52 + 1023 - halvings).view(np.int64)
    return series * float(np.int64(exponent << 52).view(np.float64))


@inlined
def _cubic(x: float, first: int) -> float:
    """Four terms of the series, divided by x**first."""
    low = _TAYLOR[first] + _TAYLOR[first + 1] * x
    return low + x * x * (_TAYLOR[first + 2] + _TAYLOR[first + 3] * x)
