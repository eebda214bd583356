"""Each sensor is checked against the rest."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evifuse.models.fusion import tuning
from evifuse.models.fusion.pooling import Pool
from evifuse.runtime.arrays import Bools, Floats, Ints, Singles
from evifuse.runtime.shapes import check_shapes


class Judgement(NamedTuple):
    """What a member that can also check the sensors makes of a batch."""

    proba: Floats  # (classes, rows)
    fit: Singles  # (sensors, rows): how much likelier each report is given the others than alone.


def log_fits(judgements: Iterable[Judgement]) -> Floats:
    """Shape (judges, sensors, rows)."""
    return np.log(np.array([own.fit for own in judgements]) + 1e-4).astype(float)


@dataclass(frozen=True)
class Check:
    """`weights` turn the judges' `log_fits` into the log odds of honesty, beyond the prior."""

    weights: Floats
    expected_liars: float = tuning.EXPECTED_LIARS

    def __post_init__(self) -> None:
        check_shapes(self, weights="judges")

    @classmethod
    def fit(cls, fits: Floats, health: Floats, swapped: Bools, size: int) -> Self:
        """Fit on held-out samples of `size` rows, where `swapped` sensors tell of another row."""
        cells = np.flatnonzero(health > tuning.TRUSTED)[
            :: 1 + health.size // (2 * tuning.POOL_ROWS)
        ]
        lying: Ints = swapped.ravel()[cells].astype(np.int64)
        if not lying.any():
            return cls(np.zeros(len(fits)))
        fits = fits.reshape(len(fits), -1)[:, cells]
        odds = np.log([1 - tuning.EXPECTED_LIARS, tuning.EXPECTED_LIARS])
        return cls(Pool.fit(np.stack([fits, 0 * fits], axis=1), lying, 0.5, odds, size).weights)

    def __call__(self, fits: Floats) -> tuple[Floats, Floats]:
        """Each sensor's log odds, and its agreement, which multiplies its own health.

        Agreement is the probability that the sensor is honest, over what it was before the check,
        and at most 1.
        """
        odds = (self.weights @ fits.reshape(len(fits), -1)).reshape(fits.shape[1:])
        ratio = np.exp(np.minimum(odds, 0), dtype=np.float32).astype(float)
        return odds, ratio / (self.expected_liars + (1 - self.expected_liars) * ratio)
