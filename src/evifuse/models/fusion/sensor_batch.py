"""What the later stages see of the sensors."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evifuse.models.assessment import Reports
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.jit import ordered_kernel
from evifuse.runtime.lazy import cached_property


@dataclass(frozen=True)
class SensorBatch:
    """A block of rows. The rows are the last axis of every array, which is what vectorises.

    Attributes
    ----------
    contour : ndarray of shape (sensors, classes, rows)
        The plausibility that each sensor's mass gives to each class.
    health : ndarray of shape (sensors, rows)
    features : ndarray of shape (features, rows)
        All sensors' readings on a common scale; none in a decision-level model.
    filled : ndarray of shape (sensors, rows)
        How far each sensor's features rest on filled gaps, from 0 to 1.
    owner : ndarray of shape (features,)
        The sensor of each feature, in ascending order.
    """

    contour: Singles
    health: Floats
    features: Singles
    filled: Singles
    owner: Ints

    @classmethod
    def of(cls, reports: Reports, owner: Ints, least_plausibility: float) -> Self:
        rows, sensors = reports.health.shape
        contour = np.empty((sensors, len(reports.masses.frame), rows), np.float32)
        plausibilities = reports.masses.class_plausibilities().transpose(1, 2, 0)
        np.maximum(plausibilities, least_plausibility, out=contour)
        health = np.ascontiguousarray(reports.health.T)
        if not len(owner):
            features, filled = (np.zeros((n, rows), np.float32) for n in (0, sensors))
            return cls(contour, health, features, filled, owner)
        if reports.features is None or reports.features.shape[1] != len(owner) + sensors:
            raise ValueError(
                "a joint model needs the sensors' readings, not only their masses; fit it with "
                "joint=False (--decision-level)"
            )
        if owner.max() >= sensors:
            raise ValueError("the features do not match the sensors")
        given = np.asarray(reports.features.T, np.float32)
        ends = np.bincount(owner, minlength=sensors).cumsum() + np.arange(sensors)
        return cls(contour, health, given[np.arange(len(owner)) + owner], given[ends], owner)

    def with_health(self, health: Floats) -> Self:
        changed = replace(self, health=health)
        if "opinions" in vars(self):
            vars(changed)["opinions"] = self.opinions
        return changed

    def conflict(self, choice: Ints) -> Floats:
        """How strongly the healthy sensors, on average, prefer another class to each row's choice.

        Dempster's K nears 1 as soon as sensors are many, so it would say nothing here.
        """
        chosen = np.take_along_axis(self.contour, choice[None, None], 1)[:, 0]
        dissent = (self.health * (1 - chosen / self.contour.max(1))).sum(0)
        conflict: Floats = dissent / np.maximum(self.health.sum(0), 1)
        return conflict

    @cached_property
    def opinions(self) -> Singles:
        """Half the log plausibilities, about their mean, shape (sensors x classes, rows)."""
        logs: Singles = np.log(self.contour)
        _centre(logs)
        return logs.reshape(-1, logs.shape[2])

    @property
    def width(self) -> int:
        """How many `inputs` there are."""
        sensors, classes, _ = self.contour.shape
        return int(sensors * (classes + 1) + len(self.owner))

    def inputs(self, width: int) -> Singles:
        """The first `width` of: illness, then opinions and features that fade with health."""
        sensors, classes, rows = self.contour.shape
        cut = sensors * (classes + 1)
        if width not in (cut, cut + len(self.owner)):
            raise ValueError("the perceptron does not match the sensors")
        inputs, health = np.empty((width, rows), np.float32), self.health.astype(np.float32)
        np.subtract(1, health, out=inputs[:sensors])
        _fade(self.opinions, np.arange(sensors).repeat(classes), health, inputs[sensors:cut])
        _fade(self.features, self.owner, health, inputs[cut:])
        return inputs

    def take(self, rows: Ints) -> Self:
        parts = (self.contour, self.health, self.features, self.filled)
        return type(self)(*(part.take(rows, axis=-1) for part in parts), self.owner)  # type: ignore[arg-type, call-arg]

    def mix(self, rows: Ints) -> Self:
        """New rows in which each sensor comes from another row; `rows` is (sensors, new rows)."""
        features = [self.features[self.owner == s].take(own, axis=1) for s, own in enumerate(rows)]
        return type(self)(
            np.array(
                [part.take(own, axis=1) for part, own in zip(self.contour, rows, strict=True)]
            ),
            np.take_along_axis(self.health, rows, 1),
            np.concatenate(features),
            np.take_along_axis(self.filled, rows, 1),
            self.owner,
        )


@ordered_kernel
def _centre(logs: Singles) -> None:
    sensors, classes, rows = logs.shape
    total, half, each = np.empty(rows, np.float32), np.float32(0.5), np.float32(1 / classes)
    for s in range(sensors):
        total.fill(0)
        for k in range(classes):
            for r in range(rows):
                total[r] += logs[s, k, r]
        for k in range(classes):
            for r in range(rows):
                logs[s, k, r] = half * (logs[s, k, r] - each * total[r])


@ordered_kernel
def _fade(values: Singles, owner: Ints, health: Singles, out: Singles) -> None:
    for j in range(len(out)):
        given, own, faded = values[j], health[owner[j]], out[j]
        for r in range(len(own)):
            faded[r] = given[r] * own[r]
