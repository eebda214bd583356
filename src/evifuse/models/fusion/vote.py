"""The sensors' vote: their discounted masses multiplied, after each is checked against the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.evidence.calibration import softmax
from evifuse.evidence.decay import decay
from evifuse.models.fusion.pooling import Pool
from evifuse.models.fusion.view import View
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes

_EXPECTED_LIARS = 0.1


@dataclass(frozen=True)
class Vote:
    """`pool` weighs the sensors. `check` turns their fit to the rest into the odds of honesty."""

    pool: Pool
    prior: Floats
    check: Floats

    def __post_init__(self) -> None:
        check_shapes(self, prior="classes", check="fits")

    @classmethod
    def fit(
        cls, view: View, y: Ints, state_fit: Floats | None, lying: Bools, real_rows: int
    ) -> Self:
        """Fit on held-out drills, in which the sensors marked `lying` speak of another row."""
        prior = np.bincount(y, minlength=view.contour.shape[1]).astype(float) + 0.5
        prior /= prior.sum()
        logs = _discounted_logs(view.contour, view.health)
        pool = Pool.fit(logs, y, len(logs) ** -0.5, np.log(prior), real_rows)
        cells = np.flatnonzero(view.health > 0.5)[:: 1 + view.health.size // 30_000]
        fits = cls(pool, prior, np.ones(0))._fits(view, state_fit)
        if not lying.ravel()[cells].any():
            return cls(pool, prior, np.zeros(len(fits)))
        fits = fits.reshape(len(fits), -1)[:, cells]
        odds = np.log([1 - _EXPECTED_LIARS, _EXPECTED_LIARS])
        against = np.stack([fits, 0 * fits], axis=1)
        check = Pool.fit(against, lying.ravel()[cells].astype(np.int64), 0.5, odds, real_rows)
        return cls(pool, prior, check.weights)

    def __call__(self, view: View, state_fit: Floats | None) -> tuple[Floats, Floats]:
        """Class probabilities (classes, rows), and each sensor's agreement (sensors, rows).

        Agreement is the probability that the sensor is honest, over what it was before the check,
        and at most 1. It multiplies the sensor's own health.
        """
        fits = self._fits(view, state_fit)
        ratio = np.exp(self.check @ fits.reshape(len(fits), -1)).reshape(view.health.shape)
        agreement = np.minimum(ratio / (_EXPECTED_LIARS + (1 - _EXPECTED_LIARS) * ratio), 1)
        scores = self.pool.scores(_discounted_logs(view.contour, view.health * agreement))
        return softmax(scores.T).T, agreement

    def _fits(self, view: View, state_fit: Floats | None) -> Floats:
        """The log of how much likelier each report is given the other sensors than alone."""
        if view.contour.shape[:2] != (len(self.pool.weights), len(self.prior)):
            raise ValueError("the vote does not match the sensors and classes")
        logs = _discounted_logs(view.contour, view.health)
        fits = np.empty((1 + (state_fit is not None), *view.health.shape))
        _fit_to_others(
            view.contour, logs, self.pool.scores(logs), self.pool.weights, self.prior, fits[0]
        )
        if state_fit is not None:
            fits[1] = state_fit
        return np.log(fits + 1e-4)


def _discounted_logs(contour: Floats, reliability: Floats) -> Floats:
    """Discounting by r turns a plausibility pl into 1 - r (1 - pl)."""
    logs = contour - 1
    logs *= reliability[:, None]
    logs += 1
    return np.log(logs, out=logs)


@kernel
def _fit_to_others(
    contour: Floats, logs: Floats, scores: Floats, weights: Floats, prior: Floats, out: Floats
) -> None:
    sensors, classes, rows = contour.shape
    work = np.empty((4, rows))
    top, given, total, alone = work[0], work[1], work[2], work[3]
    for s in range(sensors):
        weight = weights[s]
        work.fill(0.0)
        top.fill(-np.inf)
        for k in range(classes):
            for r in range(rows):
                top[r] = max(top[r], scores[k, r] - weight * logs[s, k, r])
        for k in range(classes):
            share = prior[k]
            for r in range(rows):
                others = decay(max(top[r] - scores[k, r] + weight * logs[s, k, r], 0.0))
                given[r] += others * contour[s, k, r]
                total[r] += others
                alone[r] += share * contour[s, k, r]
        for r in range(rows):
            out[s, r] = given[r] / (total[r] * alone[r])
