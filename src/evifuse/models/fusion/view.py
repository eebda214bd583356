"""What the fusion centre sees of the sensors, with duplicates merged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class View:
    """A block of rows. The rows are the last axis of every array, which is what vectorises.

    Attributes
    ----------
    contour : ndarray of shape (sensors, classes, rows)
        The plausibility that each sensor's mass gives to each class.
    health : ndarray of shape (sensors, rows)
        Each sensor's own health.
    features : ndarray of shape (features, rows)
        All sensors' readings on a common scale; none in a decision-level model.
    owner : ndarray of shape (features,)
        The sensor of each feature, in ascending order.
    """

    contour: Floats
    health: Floats
    features: Floats
    owner: Ints

    @cached_property
    def inputs(self) -> Floats:
        """A network's inputs: illness, then opinions and features that fade with health.

        A decision-level network takes only the leading ones.
        """
        sensors, classes, rows = self.contour.shape
        inputs = np.empty((sensors * (classes + 1) + len(self.owner), rows), self.contour.dtype)
        opinions = inputs[sensors : sensors * (classes + 1)].reshape(self.contour.shape)
        np.subtract(1, self.health, out=inputs[:sensors])
        np.log(self.contour, out=opinions)
        opinions -= opinions.sum(1, keepdims=True) / classes
        opinions *= 0.5 * self.health[:, None]
        np.multiply(self.features, self.health[self.owner], out=inputs[sensors * (classes + 1) :])
        return inputs

    @property
    def input_owner(self) -> Ints:
        sensors, classes, _ = self.contour.shape
        return np.concatenate([np.arange(sensors), np.arange(sensors).repeat(classes), self.owner])

    def __getitem__(self, rows: slice) -> "View":
        contour, health, features = (
            a[..., rows].copy() for a in (self.contour, self.health, self.features)
        )
        return View(contour, health, features, self.owner)

    def mix(self, rows: Ints) -> "View":
        """New rows in which each sensor comes from another row; `rows` is (sensors, new rows)."""
        return View(
            np.take_along_axis(self.contour, rows[:, None], 2).astype(float),
            np.take_along_axis(self.health, rows, 1).astype(float),
            np.take_along_axis(self.features, rows[self.owner], 1).astype(float),
            self.owner,
        )


@dataclass(frozen=True)
class Twins:
    """`voice[s]` numbers the voice of sensor s. Sensors that duplicate each other share one."""

    voice: Ints

    def __post_init__(self) -> None:
        check_shapes(self, voice="sensors")

    @classmethod
    def find(cls, features: list[Floats], health: Floats, y: Ints) -> Self:
        """Twins agree to 3% of their spread, and their difference says nothing of the class."""
        rows = np.linspace(0, len(y) - 1, min(len(y), 1000)).astype(int)
        features, present, y = [own[:, rows] for own in features], health[:, rows] > 0, y[rows]
        voice, leaders = np.empty(len(features), np.int64), list[int]()
        sizes = np.array([len(own) for own in features])
        first = np.array([own[0] for own in features])
        for s, own in enumerate(features):
            both = present[leaders] & present[s]
            apart = ((first[leaders] - own[0]) ** 2 * both).sum(1)
            shared = both.sum(1)
            near = (sizes[leaders] == len(own)) & (apart <= 1e-3 * shared) & (shared >= 10)
            for v in np.flatnonzero(near):
                if _alike(own[:, both[v]], features[leaders[v]][:, both[v]], y[both[v]]):
                    voice[s] = v
                    break
            else:
                voice[s] = len(leaders)
                leaders.append(s)
        return cls(voice)

    def merge(self, view: View) -> View:
        """Average each set of twins by health."""
        if len(self.voice) != len(view.health):
            raise ValueError(f"expected {len(self.voice)} sensors, got {len(view.health)}")
        if self._all_distinct:
            return view
        contour, health, features = [], [], []
        for v in range(self.voice.max() + 1):
            members = np.flatnonzero(self.voice == v)
            weights = view.health[members, None] + 1e-30
            weights /= weights.sum(0)
            contour.append((weights * view.contour[members]).sum(0))
            health.append(view.health[members].max(0))
            features.append((weights * [view.features[view.owner == s] for s in members]).sum(0))
        owner = np.repeat(np.arange(len(features)), [len(own) for own in features])
        return View(np.array(contour), np.array(health), np.concatenate(features), owner)

    @cached_property
    def _all_distinct(self) -> bool:
        return bool(self.voice.max() + 1 == len(self.voice))


def _alike(a: Floats, b: Floats, y: Ints) -> bool:
    difference = a - b
    scatter = (difference**2).mean()
    if scatter > 1e-3 * min(a.var(1).mean(), 1):
        return False
    between = sum((y == k).mean() * (difference[:, y == k].mean(1) ** 2).mean() for k in set(y))
    return bool(between <= (0.1 + 2 * len(set(y)) / len(y)) * scatter + 1e-12)
