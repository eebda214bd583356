"""What the sensors showed in training, beyond which one of them is suspect."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.shapes import check_shapes
from evifuse.signals.features import BAND, MEAN, ROUGHNESS, SPREAD
from evifuse.signals.windows import Windows

# The symptoms, which follow those that the windows find. To be turned is no fault.
NOISY, OFF_SCALE, DRIFTING, TURNED = range(3, 7)
# A feature's limits test a level, the roughness, the spread, or the way that a vector points.
_LEVEL, ROUGH, _QUIET, _WAY = range(4)
_TAIL = 0.002  # So much of training may itself have been faulty.
_LEVEL_MARGIN = 0.25  # Of the range of a channel's means.
_ROUGH_MARGIN, _QUIET_MARGIN = 1.3, 0.4  # Factors on the most roughness and the least spread.
# A vector whose least size is this part of its greatest measures a field, such as gravity.
_STEADY = 0.4
# A sensor may move e^1.2 times more or less than the rest suggest, or as in 99% of training.
_LEAST_LEEWAY, _MOVEMENT_TAIL = 1.2, 0.01
_LEAST_PEERS = 3  # Of two sensors that disagree, neither can be blamed.


@dataclass(frozen=True)
class Movement:
    """Sensors on one body or machine stir together, so a wrong gain shows even within range.

    A sensor's activity is the log of its channels' spreads, which `weights` add up. In its own
    standard deviations, it should lie near the median of all the `sensors`.
    """

    sensors: Ints
    features: Ints
    weights: Floats
    mean: Floats
    scale: Floats
    leeway: Floats

    def __post_init__(self) -> None:
        by_sensor = dict.fromkeys(("sensors", "mean", "scale"), "peers")
        check_shapes(self, **by_sensor, features="all", weights="all peers", leeway="ends peers")

    @classmethod
    def fit(cls, windows: Windows, features: Floats) -> Self | None:
        channel, scale, statistic = windows.features.T
        fast = np.isin(channel, channel[statistic == BAND])
        chosen = np.flatnonzero(fast & (scale == 1) & (statistic == SPREAD))
        sensors = np.unique(windows.owner[chosen])
        weights = (windows.owner[chosen, None] == sensors).astype(float)
        activity = _activity(features[:, chosen], weights)
        activity = activity[np.isfinite(activity).all(1)]
        if len(sensors) < _LEAST_PEERS or len(activity) * _MOVEMENT_TAIL < 1:
            return None
        mean, sd = activity.mean(0), activity.std(0) + 1e-9
        excess = _excess(activity, mean, sd)
        low, high = np.quantile(excess, [_MOVEMENT_TAIL, 1 - _MOVEMENT_TAIL], axis=0)
        leeway = np.array([np.minimum(low, -_LEAST_LEEWAY), np.maximum(high, _LEAST_LEEWAY)])
        return cls(sensors, chosen, weights, mean, sd, leeway)

    def __call__(self, features: Floats) -> Bools:
        """Which of its `sensors` are out of step, shape (rows, sensors)."""
        excess = _excess(_activity(features[:, self.features], self.weights), self.mean, self.scale)
        enough = np.isfinite(excess).sum(1, keepdims=True) >= _LEAST_PEERS
        return np.asarray(enough & ((excess < self.leeway[0]) | (excess > self.leeway[1])))


@dataclass(frozen=True)
class Limits:
    """Each of `features` should lie between `low` and `high`, by one of four `tests`.

    A sensor is noisy if half its channels are too rough. It is off scale if any level is out, or if
    half its channels are too quiet. Otherwise it may be out of step with the rest, or only turned.
    """

    features: Ints
    sensor: Ints
    tests: Ints
    low: Floats
    high: Floats
    movement: Movement | None

    def __post_init__(self) -> None:
        check_shapes(self, **dict.fromkeys(("features", "sensor", "tests", "low", "high"), "all"))

    @classmethod
    def fit(cls, windows: Windows, features: Floats, across: bool) -> Self:
        """With `across`, sensors are also compared with each other."""
        channel, scale, statistic = windows.features.T
        watched = (scale == 1) & ~windows.habits.is_state[windows.columns[channel, 0]]
        watched &= np.isin(statistic, (MEAN, ROUGHNESS, SPREAD)) & np.isfinite(features).any(0)
        chosen = np.flatnonzero(watched)
        least, most = np.nanquantile(features[:, chosen], [_TAIL, 1 - _TAIL], axis=0).reshape(2, -1)
        sensor, margin = windows.owner[chosen], _LEVEL_MARGIN * (most - least)
        level, rough = statistic[chosen] == MEAN, statistic[chosen] == ROUGHNESS
        is_size = np.diff(windows.columns[channel[chosen]]).any(1)
        fields = sensor[level & is_size & (least > _STEADY * most)]
        way = level & ~is_size & np.isin(sensor, fields)
        return cls(
            chosen,
            sensor,
            np.select([way, level, rough], [_WAY, _LEVEL, ROUGH], _QUIET),
            np.select([level, rough], [least - margin, 0], _QUIET_MARGIN * least),
            np.select([level, rough], [most + margin, _ROUGH_MARGIN * most], np.inf),
            Movement.fit(windows, features) if across else None,
        )

    def of_sensor(self, sensor: int, first: int) -> Self:
        """The limits of one sensor alone, whose features begin at `first`."""
        own = self.sensor == sensor
        kept = self.tests[own], self.low[own], self.high[own]
        return type(self)(self.features[own] - first, self.sensor[own] * 0, *kept, None)

    def __call__(self, features: Floats, sensors: int) -> Ints:
        """Each sensor's symptom or 0, shape (rows, sensors)."""
        values = features[:, self.features]
        outside = ((values < self.low) | (values > self.high)).astype(np.float32)
        cell = self.tests * sensors + self.sensor
        cells = (cell[:, None] == np.arange(4 * sensors)).astype(np.float32)
        shares = (outside @ cells / np.maximum(cells.sum(0), 1)).reshape(-1, 4, sensors)
        level, rough, quiet, way = shares.transpose(1, 0, 2)
        apart = np.zeros(level.shape, bool)
        if self.movement:
            apart[:, self.movement.sensors] = self.movement(features)
        found = [rough >= 0.5, (level > 0) | (quiet >= 0.5), apart, way > 0]
        return np.select(found, [NOISY, OFF_SCALE, DRIFTING, TURNED])


def _activity(spreads: Floats, weights: Floats) -> Floats:
    """NaN for a sensor that lacks a channel or does not move at all."""
    total = np.nan_to_num(spreads) @ weights
    return np.log(np.where((np.isnan(spreads) @ weights == 0) & (total > 0), total, np.nan))


def _excess(activity: Floats, mean: Floats, scale: Floats) -> Floats:
    standard = (activity - mean) / scale
    ordered, count = np.sort(standard), np.isfinite(standard).sum(1, keepdims=True)
    middle = np.take_along_axis(ordered, np.hstack([(count - 1) // 2, count // 2]), 1)
    return np.asarray((standard - middle.mean(1, keepdims=True)) * scale)
