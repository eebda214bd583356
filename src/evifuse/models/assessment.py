"""What passes from the sensors to a model's later stages, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evifuse.belief import Mass
from evifuse.evidence.softmax import most_probable
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.lazy import cached_property


class SensorReport(NamedTuple):
    """One sensor's share of `Reports`."""

    mass: Mass  # (rows,)
    health: Floats  # (rows,)
    features: NDArray[Any] | None = None  # (features, rows)


@dataclass(frozen=True)
class Reports:
    """Each sensor's mass and its own health, both of shape (rows, sensors).

    A health of 0 means that the sensor is absent from the row. `features`, shape (rows, features),
    are the readings on a common scale, which only a joint model needs.
    """

    masses: Mass
    health: Floats
    features: Floats | None = None

    @staticmethod
    def of(sensors: Sequence[SensorReport]) -> "Reports":
        masses, health, features = zip(*sensors, strict=True)
        stacked = None if features[0] is None else np.concatenate(features).T
        return Reports(Mass.stack(masses, axis=1), np.array(health).T, stacked)


@dataclass(frozen=True)
class Assessment:
    """A model's verdict on each row.

    Attributes
    ----------
    classes : ndarray of shape (classes,)
    proba : ndarray of shape (rows, classes)
        The decision stage's probabilities.
    mass : Mass of shape (rows,)
        The fused evidence. For the default model it is `proba`, discounted by the share of the
        evidence that is lacking. For the others it is what the decision stage was given.
    conflict : ndarray of shape (rows,)
        From 0 to 1. For DSET and RDSRC it is Dempster's K among the sensors. For the default model
        it is how strongly the healthy sensors, on average, prefer another class to the chosen one.
    health : ndarray of shape (rows, sensors)
        How far each sensor was trusted, from 0 (absent) to 1.
    unlike : ndarray of shape (rows,)
        Whether the readings are unlike those of every class.
    """

    classes: NDArray[Any]
    proba: Floats
    mass: Mass
    conflict: Floats
    health: Floats
    unlike: Bools

    @staticmethod
    def concatenate(parts: Sequence["Assessment"]) -> "Assessment":
        if len(parts) == 1:
            return parts[0]
        return Assessment(
            parts[0].classes,
            np.concatenate([part.proba for part in parts]),
            Mass.concatenate([part.mass for part in parts]),
            np.concatenate([part.conflict for part in parts]),
            np.concatenate([part.health for part in parts]),
            np.concatenate([part.unlike for part in parts]),
        )

    @cached_property
    def choice(self) -> Ints:
        """The index of the most probable class."""
        return most_probable(self.proba)

    @cached_property
    def decided(self) -> Bools:
        """Whether the row has the evidence for a class."""
        decided: Bools = self.health.any(1) & ~self.unlike
        return decided

    @property
    def reason(self) -> NDArray[Any]:
        """Why each row is undecided, or None."""
        reasons = np.array([None, "no usable sensor", "unlike every class"], object)
        return reasons[np.where(self.decided, 0, 1 + self.unlike)]

    @property
    def label(self) -> NDArray[Any]:
        """The most probable class, even of an undecided row."""
        return self.classes[self.choice]

    @property
    def confidence(self) -> Floats:
        return self._of_choice(self.proba)

    @property
    def belief(self) -> Floats:
        """The belief that `mass` gives the chosen class."""
        return self._of_choice(self.mass.class_beliefs())

    @property
    def plausibility(self) -> Floats:
        """The plausibility that `mass` gives the chosen class."""
        return self._of_choice(self.mass.class_plausibilities())

    def _of_choice(self, by_class: Floats) -> Floats:
        # One flat index is several times faster than a pair. The rows are usually innermost.
        rows = len(by_class)
        return by_class.T.ravel().take(self.choice * rows + np.arange(rows))
