"""Telling an event from a fault, where sensors are off scale the way a class lies.

Such a sensor is a witness: it calls itself broken, but its mass names the class. For each class,

    odds of an event = witness_odds ^ (witnesses - other broken sensors - 1) * plausibility

where the plausibility is what the healthy sensors leave that class, beside their favourite.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.models.fusion import tuning
from evifuse.models.fusion.sensor.health import BROKEN
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class Events:
    """`possible` marks the classes that have a stronger form.

    `weights`, at most 1, say how much each sensor counts against an event if it is plainly broken.
    """

    possible: Bools
    weights: Floats
    witness_odds: float = tuning.WITNESS_ODDS
    event_odds: float = tuning.EVENT_ODDS
    doubt_odds: float = tuning.DOUBT_ODDS
    most_trust: float = tuning.MOST_TRUST
    witness_ratios: tuple[float, float] = tuning.WITNESS_RATIOS

    def __post_init__(self) -> None:
        check_shapes(self, possible="classes", weights="sensors")

    @classmethod
    def fit(cls, prior: Floats, information: Floats) -> Self:
        weights = np.minimum(information / (information.mean() + 1e-12), 1)
        return cls(prior < tuning.BASELINE_SHARE, weights)

    def __call__(self, batch: SensorBatch) -> tuple[Floats, Bools]:
        """The health, restored to the witnesses of an event, and the classes that are feared.

        A class is feared, shape (classes, rows), if it has witnesses that nothing rules out.
        """
        broken = (batch.health > 0) & (batch.health <= BROKEN)
        feared = np.zeros(batch.contour.shape[1:], bool)
        if not self.possible.any() or not len(rows := np.flatnonzero(broken.any(0))):
            return batch.health, feared
        contour, broken = batch.contour.take(rows, axis=2), broken[:, rows]
        others = (contour.sum(1, keepdims=True, dtype=float) - contour) / (len(feared) - 1)
        least, full = np.reciprocal(self.witness_ratios)
        names = np.clip((least - others / contour) / (least - full), 0, 1)
        names *= 2 * contour > contour.max(1, keepdims=True)
        witness = names * broken[:, None] * self.possible[:, None]
        against = (self.weights[:, None] * broken)[:, None] * (witness == 0)
        trust = self.most_trust * batch.health[:, None, rows]
        logs = np.log(1 - trust * (1 - contour / contour.max(1, keepdims=True))).sum(0)
        count = witness.sum(0) - against.sum(0) - 1
        odds = np.exp(np.minimum(count * np.log(self.witness_odds) + logs - logs.max(0), 50))
        odds *= witness.any(0)
        feared[:, rows] = odds > self.doubt_odds
        # If most sensors that name the class are on scale, it has its usual strength.
        stronger = witness.sum(0) >= (names * trust).sum(0)
        believed = (odds > self.event_odds) & (odds == odds.max(0)) & stronger
        health = batch.health.copy()
        health[:, rows] = np.where(((witness > 0) & believed).any(1), 1, health[:, rows])
        return health, feared
