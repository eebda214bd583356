"""Rules that start from a weighted mean of the sources."""

import numpy as np

from evifuse.belief._kernels import mass_kernels
from evifuse.belief.engines.comparing import distance_sums, support
from evifuse.belief.engines.sources import Fused, Sources
from evifuse.belief.rules.dempster import power
from evifuse.belief.sums import entropy
from evifuse.runtime.arrays import Floats

EQUAL = np.ones((0, 0))
# Support is 1 - distance, so sources that share nothing have a rounding error of it.
_NO_SUPPORT = 1e-13


def average(sources: Sources, weights: Floats = EQUAL) -> Fused:
    """The mean under weights of shape (sources, rows), renormalised over the sources kept."""
    out = sources.room_for(sources.layout)
    sources.run(
        lambda values, kept, rows: mass_kernels.average(
            values, kept, weights[:, None, rows], out[:, rows]
        )
    )
    return Fused(sources.layout, out)


def murphy(sources: Sources, weights: Floats = EQUAL) -> Fused:
    """Dempster's rule on as many copies of the mean as there are sources."""
    mean = average(sources, weights)
    return power(mean.layout, mean.values, sources.kept_counts())


def credibility(sources: Sources) -> Fused:
    """The mean under weights 1 - d_i / sum(d), where d_i is source i's distance to all others.

    A lone source, or identical ones, would give 0 / 0, and get equal weights.
    """
    distances = distance_sums(sources)
    total = distances.sum(axis=0)
    total[total == 0] = 1
    return average(sources, np.subtract(total, distances, out=distances))


def deng(sources: Sources, weights: Floats | None = None) -> Fused:
    """Weigh each source by its support: its summed similarity to the others."""
    return murphy(sources, _supported(sources, weights))


def yuan(sources: Sources, weights: Floats | None = None) -> Fused:
    """Weigh each source by its support times its Deng entropy."""
    bits = [entropy(layout, values.mT) for layout, values in sources.parts]
    return murphy(sources, _scaled(_supported(sources, weights), np.concatenate(bits)))


def _supported(sources: Sources, weights: Floats | None) -> Floats:
    given = np.ones((sources.count, sources.rows)) if weights is None else weights
    similarity = support(sources)
    similarity[similarity < _NO_SUPPORT * sources.count] = 0
    return _scaled(given * sources.kept if sources.kept.size else given, similarity)


def _scaled(weights: Floats, factor: Floats) -> Floats:
    """Multiply, but not in a row that would be left with no weight at all."""
    scaled = np.where(weights > 0, weights * factor, 0)
    return np.where(scaled.any(axis=0), scaled, weights)
