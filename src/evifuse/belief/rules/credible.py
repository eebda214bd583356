"""Murphy's rule with weights that the sources earn from one another."""

import numpy as np

from evifuse.belief.decisions.measures import deng_entropy
from evifuse.belief.frame import Frame
from evifuse.belief.mass import Mass
from evifuse.belief.rules.averaging import murphy
from evifuse.belief.rules.distance import support
from evifuse.belief.rules.sources import Fused, Sources
from evifuse.runtime.arrays import Floats

# Support is 1 - distance, so sources that share nothing have a rounding error of it.
_NO_SUPPORT = 1e-13


def deng(sources: Sources, weights: Floats | None = None) -> Fused:
    """Weigh each source by its support: its summed similarity to the others."""
    return murphy(sources, _supported(sources, weights))


def yuan(sources: Sources, weights: Floats | None = None) -> Fused:
    """Weigh each source by its support times its Deng entropy."""
    frame = Frame(range(sources.layout.classes))
    entropy = [deng_entropy(Mass(frame, layout, values.mT)) for layout, values in sources.parts]
    return murphy(sources, _scaled(_supported(sources, weights), np.concatenate(entropy)))


def _supported(sources: Sources, weights: Floats | None) -> Floats:
    given = np.ones((sources.count, sources.rows)) if weights is None else weights
    similarity = support(sources)
    similarity[similarity < _NO_SUPPORT * sources.count] = 0
    return _scaled(given * sources.kept if sources.kept.size else given, similarity)


def _scaled(weights: Floats, factor: Floats) -> Floats:
    """Multiply, but not in a row that would be left with no weight at all."""
    scaled = np.where(weights > 0, weights * factor, 0)
    return np.where(scaled.any(axis=0), scaled, weights)
