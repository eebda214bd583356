"""Readings on a common scale: each column is mapped to roughly a standard normal."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from evifuse.models.fusion import tuning
from evifuse.runtime.arrays import Floats, Singles
from evifuse.runtime.jit import ordered_kernel
from evifuse.runtime.shapes import check_shapes

_REACH = 50.0  # The scores stop this far beyond the training range.


@dataclass(frozen=True)
class NormalScores:
    """A piecewise linear map through each column's quantiles.

    Past the training range it keeps the slope of the tail, so a reading just outside a sharp edge
    scores as far out as one well outside a long tail. A constant column scores 0.
    """

    knots: Floats
    scores: Floats

    def __post_init__(self) -> None:
        if check_shapes(self, knots="columns knots", scores="columns knots")["knots"] < 2:
            raise ValueError("normal scores need two knots or more")

    @classmethod
    def fit(cls, X: Floats) -> Self:
        levels = np.r_[0, 0.01, np.linspace(0.04, 0.96, tuning.KNOTS), 0.99, 1]
        knots, scores = np.zeros((2, X.shape[1], len(levels) + 2))
        for j, column in enumerate(np.sort(X.T)):
            column = column[: np.searchsorted(column, np.nan)]
            if not len(column) or column[0] == column[-1]:
                continue
            x = np.unique(column[np.rint(levels * (len(column) - 1)).astype(int)])
            ranks = np.searchsorted(column, x) + np.searchsorted(column, x, "right")
            z = ndtri(ranks / (2 * len(column)))
            tail = min(2, len(x) - 1)
            below = x[0] - _REACH * (x[tail] - x[0]) / (z[tail] - z[0])
            above = x[-1] + _REACH * (x[-1] - x[-1 - tail]) / (z[-1] - z[-1 - tail])
            knots[j], scores[j] = above, z[-1] + _REACH
            knots[j, : len(x) + 1], scores[j, : len(x) + 1] = [below, *x], [z[0] - _REACH, *z]
        return cls(knots, scores)

    def __call__(self, columns: Floats) -> Singles:
        """Map readings of shape (columns, rows); a gap stays a gap."""
        if len(columns) != len(self.knots):
            raise ValueError(f"expected {len(self.knots)} readings, got {len(columns)}")
        out = np.empty(columns.shape, np.float32)
        _interpolate(columns, self.knots, self.scores, out)
        return out


@ordered_kernel
def _interpolate(columns: Floats, knots: Floats, scores: Floats, out: Singles) -> None:
    # A sum of ramps vectorises, which a search for the right segment does not.
    last, shifted = knots.shape[1] - 1, np.empty(columns.shape[1], np.float32)
    for j in range(len(columns)):
        x, z, own = columns[j], out[j], knots[j]
        # Single precision holds only what is left of a reading once its offset and unit are gone.
        middle, unit = own[last // 3], 1.0 / max(own[last] - own[0], 1e-300)
        start = np.float32(scores[j, 0])
        for r in range(len(x)):
            shifted[r] = (x[r] - middle) * unit
            z[r] = start if x[r] == x[r] else np.float32(np.nan)
        for k in range(0, last, 4):
            a, b = (
                _ramp(own, scores[j], k, middle, unit),
                _ramp(own, scores[j], k + 1, middle, unit),
            )
            c = _ramp(own, scores[j], k + 2, middle, unit)
            d = _ramp(own, scores[j], k + 3, middle, unit)
            for r in range(len(x)):
                u = shifted[r]
                z[r] = z[r] + _rise(u, a) + _rise(u, b) + _rise(u, c) + _rise(u, d)


@ordered_kernel
def _ramp(knots: Floats, scores: Floats, k: int, middle: float, unit: float) -> tuple[float, ...]:
    """The low end, the high end and the slope of segment `k`, which is flat if there is none."""
    a, b = min(k, len(knots) - 1), min(k + 1, len(knots) - 1)
    low, high = np.float32((knots[a] - middle) * unit), np.float32((knots[b] - middle) * unit)
    slope = (scores[b] - scores[a]) / (high - low) if high - low > 1e-35 else 0.0
    return low, high, np.float32(slope)  # type: ignore[return-value]


@ordered_kernel
def _rise(x: float, ramp: tuple[float, ...]) -> float:
    low, high, slope = ramp
    x = x if x > low else low
    return slope * ((x if x < high else high) - low)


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
