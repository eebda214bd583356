"""What passes from the sensors to a model's later stages, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evifuse.belief import Mass
from evifuse.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Reports:
    """Each sensor's mass and its own health, both of shape (rows, sensors).

    A health of 0 means that the sensor is absent from the row.
    """

    masses: Mass
    health: Floats


@dataclass(frozen=True)
class Assessment:
    """A model's verdict on each row.

    Attributes
    ----------
    classes : ndarray of shape (classes,)
    proba : ndarray of shape (rows, classes)
        The decision stage's probabilities.
    mass : Mass of shape (rows,)
        The fused evidence, before the decision stage.
    conflict : ndarray of shape (rows,)
        The mass that the sensors' conjunction puts on the empty set.
    """

    classes: NDArray[Any]
    proba: Floats
    mass: Mass
    conflict: Floats

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            parts[0].classes,
            np.concatenate([part.proba for part in parts]),
            Mass.concatenate([part.mass for part in parts]),
            np.concatenate([part.conflict for part in parts]),
        )

    @cached_property
    def choice(self) -> Ints:
        """The index of the most probable class."""
        choice: Ints = self.proba.argmax(1)
        return choice

    @property
    def label(self) -> NDArray[Any]:
        return self.classes[self.choice]

    @property
    def confidence(self) -> Floats:
        return self._of_choice(self.proba)

    @property
    def belief(self) -> Floats:
        """Belief in the chosen class before the decision stage, which may have overruled it."""
        return self._of_choice(self.mass.class_beliefs())

    @property
    def plausibility(self) -> Floats:
        """Plausibility of the chosen class before the decision stage."""
        return self._of_choice(self.mass.class_plausibilities())

    def _of_choice(self, by_class: Floats) -> Floats:
        return by_class[np.arange(len(by_class)), self.choice]
