"""Fusion on a finer frame: the typical states of all sensors together.

Each class is a set of states. A sensor's reading gives every state a likelihood, discounted so
that the sensor may be wrong; the sensors are multiplied as in Dempster's rule, and the result is
coarsened to the classes. No fault is simulated. A reading that is plausible alone but fits no state
that the others point to, as a stuck sensor's does, is outvoted.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from evifuse.evidence.clusters import class_clusters
from evifuse.evidence.distances import whitener
from evifuse.models.fusion.drills import Drills
from evifuse.models.fusion.view import View
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes

_STATES, _AXES = 384, 8
_RELIABILITY = 0.85
_TAILS = 4.0  # A likelihood is (_TAILS + squared distance)^-power, much like Student's t.


@dataclass(frozen=True)
class States:
    """`axes` take each sensor's features to a few coordinates in which a state has unit spread."""

    axes: list[Floats]
    centres: Floats
    shares: Floats
    labels: Ints

    def __post_init__(self) -> None:
        sizes = check_shapes(self, centres="coordinates states", shares="states", labels="states")
        if sizes["coordinates"] != sum(map(len, self.axes)) or self.labels.min() < 0:
            raise ValueError("the states do not match the sensors")

    @classmethod
    def fit(cls, drills: Drills, rows: Ints, rng: np.random.Generator) -> Self:
        bank, axes, points = drills.bank, [], []
        for sensor in range(len(bank.health)):
            features = bank.features[bank.owner == sensor, : len(drills.y)][:, rows].astype(float)
            variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(features, ddof=0)))
            axes.append(vectors.T[-_AXES:] / np.sqrt(variances[-_AXES:].sum() + 1e-9))
            points.append(axes[-1] @ features)
        stacked = np.concatenate(points).T
        count = min(_STATES, len(rows) // 4)
        centres, labels, nearest = class_clusters(stacked, drills.y[rows], count, rng)
        cuts = np.cumsum([len(own) for own in axes])[:-1]
        whiteners = [
            whitener(2 * (own.T @ own + 0.1 * np.eye(own.shape[1])) / len(rows))
            for own in np.split(stacked - centres[nearest], cuts, axis=1)
        ]
        return cls(
            [w @ own for w, own in zip(whiteners, axes, strict=True)],
            np.vstack(
                [w @ own for w, own in zip(whiteners, np.split(centres.T, cuts), strict=True)]
            ),
            np.bincount(nearest) / len(rows),
            labels,
        )

    def __call__(self, view: View) -> tuple[Floats, Floats]:
        """Class probabilities (classes, rows), and how well each sensor fits the rest.

        The fit, shape (sensors, rows), is the reading's likelihood given the other sensors over its
        likelihood alone.
        """
        sensors, classes, rows = view.contour.shape
        weights, features, starts = self._packed
        if (sensors, len(view.features)) != (
            len(self.axes),
            features[-1],
        ) or self.labels.max() >= classes:
            raise ValueError("the states do not match the sensors")
        points = np.empty((len(self.centres), rows))
        _project(view.features, weights, features, starts, points)
        proba, fit = np.zeros((classes, rows)), np.empty((sensors, rows))
        _fuse(points, view.health, starts, self.centres, self.shares, self.labels, proba, fit)
        return proba, fit

    @cached_property
    def _packed(self) -> tuple[Floats, Ints, Ints]:
        """All axes in one array, and where each sensor's features and coordinates start."""
        starts, features = np.cumsum([(0, 0), *(own.shape for own in self.axes)], axis=0).T.copy()
        return np.concatenate([own.ravel() for own in self.axes]), features, starts


@kernel
def _project(features: Floats, weights: Floats, first: Ints, starts: Ints, out: Floats) -> None:
    out.fill(0.0)
    at = 0
    for s in range(len(starts) - 1):
        for i in range(starts[s], starts[s + 1]):
            for j in range(first[s], first[s + 1]):
                weight, source, target = weights[at], features[j], out[i]
                for r in range(len(target)):
                    target[r] += weight * source[r]
                at += 1


@kernel
def _fuse(
    points: Floats,
    health: Floats,
    starts: Ints,
    centres: Floats,
    shares: Floats,
    labels: Ints,
    proba: Floats,
    fit: Floats,
) -> None:
    sensors, states = len(health), len(shares)
    likelihoods, work = np.empty((sensors, states)), np.empty((2, states))
    weight, base = work[0], work[1]
    for r in range(points.shape[1]):
        for k in range(states):
            weight[k] = shares[k]
        for s in range(sensors):
            ratio = likelihoods[s]
            base.fill(_TAILS)
            for j in range(starts[s], starts[s + 1]):
                x, centre = points[j, r], centres[j]
                for k in range(states):
                    base[k] += (x - centre[k]) ** 2
            for k in range(states):
                base[k] = 1.0 / base[k]
                ratio[k] = base[k] * base[k]
            for _ in range((starts[s + 1] - starts[s]) // 2):
                for k in range(states):
                    ratio[k] *= base[k]
            alone = total = 0.0
            for k in range(states):
                alone += ratio[k] * shares[k]
                total += weight[k]
            trust, scale, renormalise = _RELIABILITY * health[s, r], 1.0 / alone, 1.0 / total
            for k in range(states):
                ratio[k] *= scale
                weight[k] *= (trust * ratio[k] + 1.0 - trust) * renormalise
        total = 0.0
        for k in range(states):
            total += weight[k]
        for k in range(states):
            proba[np.uint64(labels[k]), r] += weight[k] * (1.0 / total)
        for s in range(sensors):
            trust, ratio = _RELIABILITY * health[s, r], likelihoods[s]
            expected = total = 0.0
            for k in range(states):
                without = weight[k] / (trust * ratio[k] + 1.0 - trust)
                expected += without * ratio[k]
                total += without
            fit[s, r] = expected / total
