"""Which columns to keep, given their APDI."""

import numpy as np

from evifuse.evidence.statistics import ClassMoments
from evifuse.runtime.arrays import Bools, Floats, Ints

_ROUNDING = 1e-12


def select_above_mean(scores: Floats) -> Bools:
    selected: Bools = scores >= scores.mean() - _ROUNDING
    return selected


def select_distinct(scores: Floats, moments: ClassMoments, X: Floats, y: Ints) -> Bools:
    """Of Algorithm 1's columns, pick the best while its discounted score is half the mean."""
    # Two good sensors correlate through the class alone, so only what is left of them counts.
    # A column that is constant within classes has nothing left, and is compared whole.
    centres = np.where(moments.squares.any(0), moments.centres, moments.overall_mean)
    present = ~np.isnan(X)
    residuals = np.where(present, (X - centres[y]) / moments.overall_sd, 0.0)
    squares, shared = residuals**2, present.astype(float)
    selected, novelty = np.zeros(len(scores), bool), 1.0 * select_above_mean(scores)
    while True:
        merit = np.where(novelty > 1e-6, scores * novelty, -1.0)
        best = int(merit.argmax())
        if merit[best] < scores.mean() / 2:
            return selected
        selected[best], novelty[best] = True, 0.0
        variances = (squares[:, best] @ shared) * (shared[:, best] @ squares)
        explained = (residuals[:, best] @ residuals) ** 2 / np.maximum(variances, 1e-300)
        novelty = np.minimum(novelty, 1 - explained)
