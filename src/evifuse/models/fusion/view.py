"""What the fusion centre sees of the sensors, with duplicates merged."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from evifuse.models.assessment import Reports
from evifuse.models.sampling import row_keys, sample_rows
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.shapes import check_shapes

# A node could claim certainty, which no mass made here has.
_LEAST_PLAUSIBILITY = 0.005
_UNLIKE_HEALTH = 0.15
_LEAST_SHARED_ROWS = 10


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

    @classmethod
    def of(cls, reports: Reports, owner: Ints) -> Self:
        rows, sensors = reports.health.shape
        features = np.empty((rows, 0)) if reports.features is None else reports.features
        if features.shape[1] != len(owner):
            raise ValueError(
                "a joint model needs the sensors' readings, not only their masses; fit it with "
                "joint=False (--decision-level)"
            )
        if owner.max(initial=0) >= sensors:
            raise ValueError("the features do not match the sensors")
        contour = reports.masses.class_plausibilities().transpose(1, 2, 0)
        return cls(
            np.maximum(contour, _LEAST_PLAUSIBILITY, order="C"),
            np.ascontiguousarray(reports.health.T),
            np.ascontiguousarray(features.T),
            owner,
        )

    def conflict(self, choice: Ints) -> Floats:
        """How strongly the healthy sensors, on average, prefer another class to each row's choice.

        Dempster's K nears 1 as soon as sensors are many, so it would say nothing here.
        """
        chosen = np.take_along_axis(self.contour, choice[None, None], 1)[:, 0]
        dissent = (self.health * (1 - chosen / self.contour.max(1))).sum(0)
        conflict: Floats = dissent / np.maximum(self.health.sum(0), 1)
        return conflict

    def unlike(self) -> Bools:
        """Whether hardly any of the sensors present knows readings like these."""
        unlike: Bools = self.health.sum(0) < _UNLIKE_HEALTH * (self.health > 0).sum(0)
        return unlike

    def without(self, sensor: int) -> Self:
        health = self.health.copy()
        health[sensor] = 0
        return replace(self, health=health)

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
    def find(cls, readings: list[Floats], features: list[Floats], health: Floats, y: Ints) -> Self:
        """Twins have like features, or the same readings wherever both have one.

        Each sensor's readings are (rows, columns) and its features (features, rows).
        """
        rows = sample_rows(y, row_keys(0, 0, len(y)), np.bincount(y), 1000)
        features, present, y = [own[:, rows] for own in features], health[:, rows] > 0, y[rows]
        readings = [own[rows].T for own in readings]
        voice, leaders = np.empty(len(features), np.int64), list[int]()
        sizes = np.array([len(own) for own in features])
        # The first feature and reading rule out most pairs, for all leaders at once.
        first, first_read = (np.array([own[0] for own in part]) for part in (features, readings))
        for s, own in enumerate(features):
            both = present[leaders] & present[s]
            shared = both.sum(1)
            near = ((first[leaders] - own[0]) ** 2 * both).sum(1) <= 1e-3 * shared
            near |= ~(abs(first_read[leaders] - first_read[s]) > 0).any(1)
            near &= (sizes[leaders] == len(own)) & (shared >= _LEAST_SHARED_ROWS)
            for v in np.flatnonzero(near):
                ours, theirs = own[:, both[v]], features[leaders[v]][:, both[v]]
                if _alike(ours, theirs, y[both[v]]) or (
                    _copies(readings[s], readings[leaders[v]]) and _aligned(ours, theirs)
                ):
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


def _copies(a: Floats, b: Floats) -> bool:
    """Whether readings are equal but for their gaps, which are enough to set the features apart."""
    return a.shape == b.shape and not (abs(a - b) > 0).any()


def _aligned(a: Floats, b: Floats) -> bool:
    """Whether features mean the same, so that they can be averaged. Components may change sign."""
    return bool(((a - b) ** 2).mean() < 0.5 * a.var(1).mean())


def _alike(a: Floats, b: Floats, y: Ints) -> bool:
    """Whether features agree to 3% of their spread, and the rest says nothing of the class."""
    difference = a - b
    scatter = (difference**2).mean()
    if scatter >= 1e-3 * min(a.var(1).mean(), 1):
        return False
    between = sum((y == k).mean() * (difference[:, y == k].mean(1) ** 2).mean() for k in set(y))
    return bool(between <= (0.1 + 2 * len(set(y)) / len(y)) * scatter + 1e-12)
