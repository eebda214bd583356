"""How well a column tells classes apart: RDSRC's average pairwise discordance index."""

import numpy as np
from scipy.special import ndtr

from evifuse.evidence.statistics import ClassMoments
from evifuse.runtime.arrays import Floats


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
