"""Principal axes of a sensor's normal scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evifuse.runtime.arrays import Floats


def principal_axes(z: NDArray[Any], count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The largest second moments of `z`, shape (columns, rows), and an axis in a row for each.

    A wide sensor is first projected on a random subspace that has been turned towards those axes,
    so the time is linear in its columns.
    """
    basis = None
    if len(z) > 2 * count or len(z) > z.shape[1]:
        basis = z @ rng.standard_normal((z.shape[1], min(count + 16, *z.shape)), np.float32)
        basis = np.linalg.qr(z @ (z.T @ np.linalg.qr(basis)[0]))[0]
        z = basis.T @ z
    z = z.astype(float)
    moments, vectors = np.linalg.eigh(z @ z.T / z.shape[1])
    axes = vectors if basis is None else basis @ vectors
    return np.maximum(moments[::-1][:count], 0), axes.T[::-1][:count].copy()
