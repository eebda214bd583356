"""Which condition a row is in, from untouched to mostly wrong, judged by its sensors' health."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from evifuse.evidence.softmax import softmax
from evifuse.models.fusion import tuning
from evifuse.models.fusion.samples import MOSTLY_WRONG
from evifuse.models.fusion.sensor.health import BROKEN
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes

SIGNS = 10


def signs_of(health: Floats, odds: Floats) -> Floats:
    """A row's signs, shape (SIGNS, rows), from each sensor's own health and its odds of honesty."""
    signs = np.zeros((SIGNS, health.shape[1]))
    _signs(health, odds, signs)
    return signs


@dataclass(frozen=True)
class Gate:
    """A multinomial logistic regression of the condition on the signs."""

    weights: Floats

    def __post_init__(self) -> None:
        check_shapes(self, weights="conditions signs")

    @classmethod
    def fit(cls, signs: Floats, condition: Ints) -> Self:
        """It has a row of weights for each condition that occurs, in order."""
        conditions = np.unique(condition)
        target, shape = condition == conditions[:, None], (len(conditions), SIGNS)

        def loss(weights: Floats) -> tuple[float, Floats]:
            proba = cls(weights.reshape(shape))(signs)
            value = weights @ weights / 2 - np.log(proba[target]).sum()
            return value / len(condition), (((proba - target) @ signs.T).ravel() + weights) / len(
                condition
            )

        best = minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", tol=1e-5)
        weights = best.x.reshape(shape)
        weights[conditions == MOSTLY_WRONG, 0] += np.log(tuning.HEAVY_IN_USE)
        return cls(weights)

    def __call__(self, signs: Floats) -> Floats:
        """The probability of each condition, shape (conditions, rows)."""
        return softmax((self.weights @ signs).T).T


@kernel
def _signs(health: Floats, odds: Floats, out: Floats) -> None:
    one, any_lost, lost, any_absent, absent = out[0], out[1], out[2], out[3], out[4]
    ill, worst_ill, fit, misfit, worst_fit = out[5], out[6], out[7], out[8], out[9]
    sensors, rows = health.shape
    for s in range(sensors):
        for r in range(rows):
            own = health[s, r]
            illness, honesty = (1 - own) * (own > BROKEN), min(max(odds[s, r], -3.0), 3.0) * own
            lost[r] += own <= BROKEN
            absent[r] += own == 0
            ill[r] += illness
            fit[r] += honesty
            misfit[r] += min(honesty, 0.0)
            worst_ill[r], worst_fit[r] = max(worst_ill[r], illness), min(worst_fit[r], honesty)
    for r in range(rows):
        each = 1 / max(sensors - lost[r], 1.0)
        one[r], any_lost[r], any_absent[r] = 1.0, lost[r] > 0, absent[r] > 0
        lost[r], absent[r] = lost[r] / sensors, absent[r] / sensors
        ill[r], fit[r], misfit[r] = 4 * ill[r] * each, fit[r] * each, misfit[r] * each
