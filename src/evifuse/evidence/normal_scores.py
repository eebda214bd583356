"""Readings on a common scale: each column is mapped to roughly a standard normal."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from evifuse.runtime.arrays import Floats
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes

_LEVELS = np.r_[0, 0.01, np.linspace(0.04, 0.96, 14), 0.99, 1]
_REACH = 50.0


@dataclass(frozen=True)
class NormalScores:
    """A piecewise linear map through each column's quantiles.

    Past the training range it keeps the slope of the tail, so a reading just outside a sharp edge
    scores as far out as one well outside a long tail. A constant column scores 0.
    """

    knots: Floats
    scores: Floats

    def __post_init__(self) -> None:
        check_shapes(self, knots="columns knots", scores="columns knots")

    @classmethod
    def fit(cls, X: Floats) -> Self:
        knots, scores = np.zeros((2, X.shape[1], len(_LEVELS) + 2))
        for j, column in enumerate(np.sort(X.T)):
            column = column[: np.searchsorted(column, np.nan)]
            if not len(column) or column[0] == column[-1]:
                continue
            x = np.unique(column[np.rint(_LEVELS * (len(column) - 1)).astype(int)])
            ranks = np.searchsorted(column, x) + np.searchsorted(column, x, "right")
            z = ndtri(ranks / (2 * len(column)))
            tail = min(2, len(x) - 1)
            below = x[0] - _REACH * (x[tail] - x[0]) / (z[tail] - z[0])
            above = x[-1] + _REACH * (x[-1] - x[-1 - tail]) / (z[-1] - z[-1 - tail])
            knots[j], scores[j] = above, z[-1] + _REACH
            knots[j, : len(x) + 1], scores[j, : len(x) + 1] = [below, *x], [z[0] - _REACH, *z]
        return cls(knots, scores)

    def __call__(self, columns: Floats) -> Floats:
        """Map readings of shape (columns, rows); a gap stays a gap."""
        if len(columns) != len(self.knots):
            raise ValueError(f"expected {len(self.knots)} readings, got {len(columns)}")
        out = np.empty(columns.shape)
        _interpolate(columns, self.knots, self.scores, out)
        return out


@kernel
def _interpolate(columns: Floats, knots: Floats, scores: Floats, out: Floats) -> None:
    # A sum of ramps vectorises, which a search for the right segment does not.
    for j in range(len(columns)):
        x, z = columns[j], out[j]
        for r in range(len(x)):
            z[r] = scores[j, 0] if x[r] == x[r] else np.nan
        for k in range(knots.shape[1] - 1):
            low, high = knots[j, k], knots[j, k + 1]
            if high > low:
                slope = (scores[j, k + 1] - scores[j, k]) / (high - low)
                for r in range(len(x)):
                    z[r] += slope * (min(max(x[r], low), high) - low)
