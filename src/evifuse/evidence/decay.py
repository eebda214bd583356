"""An exponential that vectorises inside kernels, where the C library's `exp` does not."""

from math import factorial, log

import numpy as np

from evifuse.runtime.jit import inlined

_LN2 = log(2.0)
_TAYLOR = tuple(1.0 / factorial(power) for power in range(11, -1, -1))


@inlined
def decay(x: float) -> float:
    """exp(-x) for x >= 0, with a relative error under 1e-13. Past x = 700 it stays at exp(-700)."""
    x = min(x, 700.0)
    halvings = np.floor(x * (1.0 / _LN2) + 0.5)
    rest = halvings * _LN2 - x
    series = 0.0
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    return series * float(np.int64((1023 - np.int64(halvings)) << 52).view(np.float64))
