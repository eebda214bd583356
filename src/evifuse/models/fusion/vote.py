"""The sensors' vote: their masses multiplied, each allowing that its sensor may be wrong.

A sensor of health h that gives the plausibility pl to a class multiplies it by

    h pl + (1 - h) E[pl]

where the mean is over the classes' shares: a wrong sensor says a rare thing only rarely.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.evidence.softmax import softmax
from evifuse.models.fusion import tuning
from evifuse.models.fusion.check import Judgement
from evifuse.models.fusion.pooling import Pool
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.jit import ordered_kernel
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class Vote:
    """`pool` has each sensor's exponent, and `shares` are the classes' in the real rows.

    The mean plausibility is at least `least_mean`. With 1, the rule is Shafer's discounting. The
    exponents of the sensors present are scaled up to a sum of `least_count`, if they fall short.
    """

    pool: Pool
    shares: Floats
    least_mean: float = 0.0
    least_count: float = 1.0
    full_health: float = tuning.FULL_HEALTH
    most_trust: float = tuning.MOST_TRUST

    def __post_init__(self) -> None:
        check_shapes(self, shares="classes")

    @classmethod
    def fit(cls, batch: SensorBatch, y: Ints, shares: Floats, prior: Floats, size: int) -> Self:
        """Fit on samples of `size` real rows, whose classes were drawn by `prior`."""
        logs = cls(Pool(np.ones(len(batch.health)), prior), shares)._logs(batch)
        return cls(Pool.fit(logs, y, len(logs) ** -0.5, np.log(prior), size), shares)

    def __call__(self, batch: SensorBatch) -> Floats:
        """Class probabilities, shape (classes, rows)."""
        return self._probabilities(self.pool.scores(self._logs(batch)), batch.health)

    def judge(self, batch: SensorBatch) -> Judgement:
        """The class probabilities, and how well each report fits the other sensors."""
        logs, fit = self._logs(batch), np.empty(batch.health.shape, np.float32)
        scores = self.pool.scores(logs)
        proba = self._probabilities(scores, batch.health)
        scores -= scores.max(0)
        logs *= -self.pool.weights.astype(np.float32)[:, None, None]
        logs += np.maximum(scores, -60).astype(np.float32)
        _fit_to_others(
            batch.contour, np.exp(np.minimum(logs, 60, out=logs), out=logs), self.shares, fit
        )
        return Judgement(proba, fit)

    def _probabilities(self, scores: Floats, health: Floats) -> Floats:
        # Exponents under 1 allow for sensors that repeat each other, which a lone one does not.
        counted, bias = self.pool.weights @ health, self.pool.bias[:, None]
        gain = np.maximum(self.least_count * health.max(0) / (counted + 1e-2), 1)
        return softmax(((scores - bias) * gain + bias).T).T

    def _logs(self, batch: SensorBatch) -> Singles:
        if batch.contour.shape[:2] != (len(self.pool.weights), len(self.shares)):
            raise ValueError("the vote does not match the sensors and classes")
        factors = np.empty_like(batch.contour)
        trust = np.minimum(batch.health / self.full_health, self.most_trust)
        _discount(batch.contour, trust.astype(np.float32), self.shares, self.least_mean, factors)
        return np.log(factors, out=factors)


@ordered_kernel
def _discount(contour: Singles, trust: Singles, shares: Floats, least: float, out: Singles) -> None:
    sensors, classes, rows = contour.shape
    slope, one = np.empty(rows, np.float32), np.float32(1)
    for s in range(sensors):
        slope.fill(0)
        for k in range(classes):
            share = np.float32(shares[k])
            for r in range(rows):
                slope[r] += share * contour[s, k, r]
        for r in range(rows):
            slope[r] = trust[s, r] / max(slope[r], np.float32(least))
        for k in range(classes):
            for r in range(rows):
                out[s, k, r] = slope[r] * contour[s, k, r] + (one - trust[s, r])


@ordered_kernel
def _fit_to_others(contour: Singles, others: Singles, shares: Floats, out: Singles) -> None:
    """`others` are the class probabilities without each sensor, up to a factor."""
    sensors, classes, rows = contour.shape
    work = np.empty((3, rows), np.float32)
    given, total, alone = work[0], work[1], work[2]
    for s in range(sensors):
        work.fill(0)
        for k in range(classes):
            share, own, rest = np.float32(shares[k]), contour[s, k], others[s, k]
            for r in range(rows):
                given[r] += rest[r] * own[r]
                total[r] += rest[r]
                alone[r] += share * own[r]
        for r in range(rows):
            out[s, r] = given[r] / total[r] / alone[r]
