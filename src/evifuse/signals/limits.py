"""The levels and the roughness that a sensor showed in training, beyond which it is suspect."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.shapes import check_shapes
from evifuse.signals.features import MEAN, ROUGHNESS, SPREAD
from evifuse.signals.windows import Windows

_TAIL = 0.002  # So much of training may itself have been faulty.
_LEVEL_MARGIN = 0.25  # Of the range of a channel's means.
_ROUGH_MARGIN, _QUIET_MARGIN = 1.3, 0.4  # Factors on the most roughness and the least spread.


@dataclass(frozen=True)
class Limits:
    """Each of `features` lies between `low` and `high`, or its `sensor` is noisy or off scale.

    A sensor is off scale if any level is out. For the other `tests`, half its channels must be.
    """

    features: Ints
    sensor: Ints
    tests: Ints
    low: Floats
    high: Floats

    def __post_init__(self) -> None:
        check_shapes(self, **dict.fromkeys(("features", "sensor", "tests", "low", "high"), "all"))

    @classmethod
    def fit(cls, windows: Windows, features: Floats) -> Self:
        channel, scale, statistic = windows.features.T
        watched = (scale == 1) & ~windows.habits.is_state[windows.columns[channel, 0]]
        watched &= np.isin(statistic, (MEAN, ROUGHNESS, SPREAD)) & np.isfinite(features).any(0)
        chosen = np.flatnonzero(watched)
        least, most = np.nanquantile(features[:, chosen], [_TAIL, 1 - _TAIL], axis=0).reshape(2, -1)
        tests, margin = statistic[chosen], _LEVEL_MARGIN * (most - least)
        low = np.select([tests == MEAN, tests == SPREAD], [least - margin, _QUIET_MARGIN * least])
        high = np.select(
            [tests == MEAN, tests == ROUGHNESS], [most + margin, _ROUGH_MARGIN * most], np.inf
        )
        return cls(chosen, windows.owner[chosen], tests, low, high)

    def __call__(self, features: Floats, sensors: int) -> tuple[Bools, Bools]:
        """Which sensors are noisy, and which off scale, each of shape (rows, sensors)."""
        values = features[:, self.features]
        outside = ((values < self.low) | (values > self.high)).astype(np.float32)

        def share(test: int) -> Floats:
            own = (self.sensor[:, None] == np.arange(sensors)) & (self.tests == test)[:, None]
            return np.asarray(outside @ own.astype(np.float32) / np.maximum(own.sum(0), 1))

        return share(ROUGHNESS) >= 0.5, (share(MEAN) > 0) | (share(SPREAD) >= 0.5)
