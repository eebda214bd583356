"""Missing readings under a Gaussian model."""

import numpy as np

from evifuse.runtime.arrays import Floats
from evifuse.runtime.jit import kernel


def squared_mahalanobis(offsets: Floats, precision: Floats) -> Floats:
    """Each row's squared Mahalanobis length over the columns that it has.

    The gaps in `offsets` are overwritten with their conditional means, at which the length over
    all columns equals the length over the present ones.
    """
    if offsets.shape[1:] * 2 != precision.shape:
        raise ValueError(f"expected {len(precision)} readings, got {offsets.shape[1]}")
    _fill_with_conditional_means(offsets, precision)
    squared: Floats = np.maximum(np.einsum("ij,ij->i", offsets @ precision, offsets), 0.0)
    return squared


@kernel
def _fill_with_conditional_means(offsets: Floats, precision: Floats) -> None:
    width = offsets.shape[1]
    gaps, system = np.empty(width, np.int64), np.empty((width, width + 1))
    for row in offsets:
        n = 0
        for j in range(width):
            if row[j] != row[j]:
                row[j] = 0.0
                gaps[n] = j
                n += 1
        if n == width:
            continue
        # Solve P[gaps, gaps] x = -P[gaps, :] row. P is positive definite, so no pivoting.
        for a in range(n):
            for b in range(n):
                system[a, b] = precision[gaps[a], gaps[b]]
            pull = 0.0
            for j in range(width):
                pull -= precision[gaps[a], j] * row[j]
            system[a, n] = pull
        for a in range(n):
            for b in range(a + 1, n):
                factor = system[b, a] / system[a, a]
                for j in range(a, n + 1):
                    system[b, j] -= factor * system[a, j]
        for a in range(n - 1, -1, -1):
            for b in range(a + 1, n):
                system[a, n] -= system[a, b] * row[gaps[b]]
            row[gaps[a]] = system[a, n] / system[a, a]
