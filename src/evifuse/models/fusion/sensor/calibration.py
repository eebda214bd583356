"""From any class scores to a calibrated mass."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.belief import Frame, Mass
from evifuse.evidence.softmax import fit_sharpness, softmax
from evifuse.models.fusion import tuning
from evifuse.runtime.arrays import Bools, Floats, Ints, Singles
from evifuse.runtime.checks import check_positive
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes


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
        """Fit on held-out scores of shape (known classes, rows)."""
        scores, y = scores.T[known[y]].astype(float), (np.cumsum(known) - 1)[y[known[y]]]
        if not len(y):
            return cls(known, 1.0, np.ones(known.sum()), 0.9)
        sharpness = fit_sharpness(scores, y)
        posterior = softmax(scores, sharpness)
        shares = posterior.mean(0) + 1e-9
        logits, present = (sharpness * scores.T).astype(np.float32), np.ones(len(y), bool)
        masses = cls(known, sharpness, shares, 1.0)._masses(logits, present)
        plausibility = masses[:-1] + masses[-1]
        own, expected = plausibility[y, np.arange(len(y))], shares @ plausibility
        # So many rows cannot show that a sensor errs less often than once among them.
        tried = [r for r in tuning.RELIABILITIES if r <= max(1 - 1 / len(y), 0.99)]
        fits = [np.log((r * own + 1 - r) / (r * expected + 1 - r)).sum() for r in tried]
        return cls(known, sharpness, shares, tried[np.argmax(fits)])

    def mass(self, logits: Singles, speaks: Bools, frame: Frame) -> Mass:
        """The mass of each row, from scores that are already multiplied by `sharpness`."""
        masses = self._masses(logits, speaks)
        if len(self.shares) == len(frame):
            return Mass.from_singletons(frame, masses.T, check=False)
        if len(self.shares) < 2:
            return Mass.vacuous(frame, len(speaks))
        labels = np.fromiter(frame, object)
        sets = [frozenset([label, *labels[~self.known]]) for label in labels[self.known]]
        return Mass.from_dict(frame, dict(zip([*sets, frame], masses, strict=True)))

    def _masses(self, logits: Singles, speaks: Bools) -> Floats:
        if logits.shape != (len(self.shares), len(speaks)):
            raise ValueError(f"expected scores for {len(self.shares)} classes, got {len(logits)}")
        likelihoods = np.subtract(logits, logits.max(0), order="C")
        np.exp(np.maximum(likelihoods, -60, out=likelihoods), out=likelihoods)
        masses = np.empty((len(self.shares) + 1, len(speaks)))
        _masses(likelihoods, speaks, self.shares, float(self.reliability), masses)
        return masses


@kernel
def _masses(likelihoods: Singles, speaks: Bools, shares: Floats, kept: float, out: Floats) -> None:
    classes, rows = likelihoods.shape
    least, total = np.full(rows, np.inf), np.zeros(rows)
    for k in range(classes):
        rarity = 1.0 / shares[k]
        for r in range(rows):
            out[k, r] = rarity * likelihoods[k, r]
            least[r] = min(least[r], out[k, r])
            total[r] += out[k, r]
    for r in range(rows):
        total[r] = kept / (total[r] - (classes - 1) * least[r]) if speaks[r] else 0.0
        out[classes, r] = 1.0 - kept + least[r] * total[r] if speaks[r] else 1.0
    for k in range(classes):
        for r in range(rows):
            out[k, r] = (out[k, r] - least[r]) * total[r]
