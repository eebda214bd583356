"""How good each sensor is alone, and which sensors fail on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evifuse.evaluation.damage import without
from evifuse.evaluation.trials import Trial
from evifuse.io.dataset import Dataset
from evifuse.runtime.arrays import Bools, Floats
from evifuse.runtime.threads import run_each

_MOST_ROWS = 3000


@dataclass(frozen=True)
class Redundancy:
    """What a fitted method makes of held-out rows when it hears one sensor only.

    Attributes
    ----------
    sensors : list of str
    accuracy : ndarray of shape (n_sensors,)
        Over the rows in which the sensor is present; NaN if there are none.
    shared_errors : ndarray of shape (n_sensors, n_sensors)
        The correlation of two sensors' errors, over the rows that have both. It is 1 for copies,
        0 for independent sensors, and NaN if either is always right or always wrong.
    """

    sensors: list[str]
    accuracy: Floats
    shared_errors: Floats

    @property
    def closest_pair(self) -> tuple[str, str, float] | None:
        """The two sensors whose errors are most alike, and their correlation."""
        pairs = np.where(np.tri(len(self.sensors), dtype=bool), np.nan, self.shared_errors)
        if np.isnan(pairs).all():
            return None
        one, other = np.unravel_index(np.nanargmax(pairs), pairs.shape)
        return self.sensors[one], self.sensors[other], float(pairs[one, other])


def study_redundancy(trials: Sequence[Trial], data: Dataset, sensors: list[str]) -> Redundancy:
    """Classify evenly spaced held-out rows of each trial from each of `sensors` alone."""
    classes, step = np.unique(data.labels), -(-len(data.labels) // _MOST_ROWS)
    parts = [(trial, data.take(trial.test[::step])) for trial in trials]

    def alone(sensor: str) -> tuple[Bools, Bools]:
        right, present = [], []
        for trial, rows in parts:
            proba = trial.proba(without(rows, data.sensors.keys() - {sensor}))
            right.append(classes[proba.argmax(1)] == rows.labels)
            own = rows.readings[data.sensors[sensor]]
            present.append(np.any([column.is_not_null().to_numpy() for column in own], axis=0))
        return np.concatenate(right), np.concatenate(present)

    right, present = np.array(run_each(alone, sensors), float).swapaxes(0, 1)
    right *= present
    with np.errstate(invalid="ignore", divide="ignore"):
        together = present @ present.T
        mean = right @ present.T / together  # Of sensor i, on the rows that also have sensor j.
        variance = mean * (1 - mean)
        covariance = right @ right.T / together - mean * mean.T
        scale = np.sqrt(variance * variance.T)
        return Redundancy(sensors, mean.diagonal(), np.where(scale > 0, covariance / scale, np.nan))
