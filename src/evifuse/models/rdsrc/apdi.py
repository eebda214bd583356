"""The average pairwise discordance index of each column, and the columns to keep by it."""

import numpy as np
from scipy.special import ndtr

from evifuse.evidence.statistics import ClassMoments
from evifuse.runtime.arrays import Bools, Floats, Ints

_ROUNDING = 1e-12


def concordance(gap: Floats, narrow: Floats, wide: Floats) -> Floats:
    """The height at which two Gaussian memberships cross (Eq. 9), from their gap and s.d."""
    return np.exp(-0.5 * (gap / (narrow + wide)) ** 2)


def jaccard(gap: Floats, narrow: Floats, wide: Floats) -> Floats:
    """The area under both of two Gaussian memberships over the area under either (Eq. 10).

    The curves cross twice. The wide one is the lower between the crossings, the narrow one outside.
    """
    near = ndtr(-gap / (wide + narrow))
    far = ndtr(-np.divide(gap, wide - narrow, out=np.full_like(gap, np.inf), where=wide > narrow))
    both: Floats = narrow * (near + far) + wide * (near - far)
    return both / (narrow + wide - both)


OVERLAPS = {"concordance": concordance, "jaccard": jaccard}


def apdi(moments: ClassMoments, overlap: str = "concordance") -> Floats:
    """One minus the mean overlap of all pairs of classes (Eq. 20), for each column."""
    centres, spreads = moments.centres, moments.spreads
    total = np.zeros(centres.shape[1])
    for k in range(1, len(centres)):
        narrow, wide = np.minimum(spreads[:k], spreads[k]), np.maximum(spreads[:k], spreads[k])
        total += OVERLAPS[overlap](np.abs(centres[:k] - centres[k]), narrow, wide).sum(0)
    pairs = len(centres) * (len(centres) - 1) / 2
    return np.where(moments.varies, np.maximum(1 - total / pairs, 0.0), 0.0)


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
