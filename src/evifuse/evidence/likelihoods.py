"""From any class scores to a calibrated mass."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.belief import Frame, Mass
from evifuse.evidence.calibration import fit_sharpness
from evifuse.evidence.decay import decay
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.options import check_positive
from evifuse.runtime.shapes import check_shapes

# No sensor is ever fully reliable, so none can veto a class.
_RELIABILITIES = (0.99, 0.97, 0.9, 0.8, 0.6, 0.3)


@dataclass(frozen=True)
class Calibration:
    """Turns a sensor's scores for the classes that it knows into a mass.

    The likelihood of a class is exp(sharpness * score) over its usual share, so that the classes'
    frequencies are not counted once for every sensor. The mass has plausibilities in proportion to
    the likelihoods: what all classes share goes to the frame. It is discounted by `reliability`,
    and then deconditioned: every set also holds the classes that the sensor does not know.
    """

    known: Bools
    sharpness: float
    shares: Floats
    reliability: float

    def __post_init__(self) -> None:
        check_positive("reliability", self.reliability, most=1)
        check_shapes(self, known="classes")
        if check_shapes(self, shares="known")["known"] != np.count_nonzero(self.known):
            raise ValueError("a calibration needs a share for each class that it knows")

    @classmethod
    def fit(cls, scores: Floats, y: Ints, known: Bools) -> Self:
        """Fit on held-out scores of shape (rows, known classes)."""
        scores, y = scores[known[y]], (np.cumsum(known) - 1)[y[known[y]]]
        flat = np.ones(known.sum())
        if not len(y):
            return cls(known, 1.0, flat, 0.9)
        sharpness = fit_sharpness(scores, y)
        posterior = cls(known, sharpness, flat, 1.0)._plausibilities(scores)
        shares = (posterior / posterior.sum(0)).mean(1) + 1e-9
        plausibility = cls(known, sharpness, shares, 1.0)._plausibilities(scores)
        own, expected = plausibility[y, np.arange(len(y))], shares @ plausibility
        fits = [np.log((r * own + 1 - r) / (r * expected + 1 - r)).sum() for r in _RELIABILITIES]
        return cls(known, sharpness, shares, _RELIABILITIES[np.argmax(fits)])

    def mass(self, scores: Floats, present: Bools, frame: Frame) -> Mass:
        masses = self._masses(scores, present)
        if len(self.shares) == len(frame):
            return Mass.from_singletons(frame, masses.T, check=False)
        if len(self.shares) < 2:
            return Mass.vacuous(frame, len(scores))
        labels = np.fromiter(frame, object)
        sets = [frozenset([label, *labels[~self.known]]) for label in labels[self.known]]
        return Mass.from_dict(frame, dict(zip([*sets, frame], masses, strict=True)))

    def _plausibilities(self, scores: Floats) -> Floats:
        masses = self._masses(scores, np.ones(len(scores), bool))
        plausibilities: Floats = masses[:-1] + masses[-1]
        return plausibilities

    def _masses(self, scores: Floats, present: Bools) -> Floats:
        if scores.shape != (len(present), len(self.shares)):
            raise ValueError(f"expected scores for {len(self.shares)} classes, got {scores.shape}")
        masses = np.empty((len(self.shares) + 1, len(scores)))
        by_class = np.ascontiguousarray(scores.T)
        _masses(by_class, present, self.sharpness, self.shares, self.reliability, masses)
        return masses


@kernel
def _masses(
    scores: Floats, present: Bools, sharpness: float, shares: Floats, kept: float, out: Floats
) -> None:
    classes, rows = scores.shape
    top, least, total = np.full(rows, -np.inf), np.full(rows, np.inf), np.zeros(rows)
    for k in range(classes):
        for r in range(rows):
            top[r] = max(top[r], scores[k, r])
    for k in range(classes):
        rarity = 1.0 / shares[k]
        for r in range(rows):
            out[k, r] = rarity * decay(sharpness * (top[r] - scores[k, r]))
            least[r] = min(least[r], out[k, r])
            total[r] += out[k, r]
    for r in range(rows):
        total[r] = kept / (total[r] - (classes - 1) * least[r]) if present[r] else 0.0
        out[classes, r] = 1.0 - kept + least[r] * total[r] if present[r] else 1.0
    for k in range(classes):
        for r in range(rows):
            out[k, r] = (out[k, r] - least[r]) * total[r]
