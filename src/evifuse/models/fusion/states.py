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
from evifuse.runtime.jit import inlined, kernel
from evifuse.runtime.shapes import check_shapes

_STATES, _AXES = 384, 8
_RELIABILITY = 0.85
# A likelihood is (_TAILS + squared distance)^-(2 + axes // 2), much like Student's t.
_TAILS = 4.0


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
    ratios, weight = np.empty((sensors, states)), np.empty(states)
    ends = np.zeros(len(proba) + 1, np.uint64)  # The states are in the order of their classes.
    for k in range(states):
        ends[labels[k] + 1 :] = k + 1
    for r in range(points.shape[1]):
        for k in range(states):
            weight[k] = shares[k]
        total = 1.0
        for s in range(sensors):
            ratio, trust = ratios[s], _RELIABILITY * health[s, r]
            alone = _likelihoods(points, r, starts[s], starts[s + 1], centres, shares, ratio)
            scale, renormalise, total = 1.0 / alone, 1.0 / total, 0.0
            for k in range(states):
                ratio[k] *= scale
                weight[k] *= (trust * ratio[k] + 1.0 - trust) * renormalise
                total += weight[k]
        for label in range(len(proba)):
            share = 0.0
            for k in range(ends[label], ends[label + 1]):
                share += weight[k]
            proba[label, r] = share / total
        for s in range(sensors):
            ratio, trust, expected, rest = ratios[s], _RELIABILITY * health[s, r], 0.0, 0.0
            for k in range(states):
                without = weight[k] / (trust * ratio[k] + 1.0 - trust)
                expected += without * ratio[k]
                rest += without
            fit[s, r] = expected / rest


@inlined
def _likelihoods(
    points: Floats, r: int, start: int, stop: int, centres: Floats, shares: Floats, out: Floats
) -> float:
    """Fill `out` with each state's likelihood for one sensor, and return their weighted mean."""
    j, halves = start, (stop - start) // 2
    for k in range(len(out)):
        out[k] = _TAILS
    while j + 4 <= stop:  # Four coordinates a pass, since memory traffic is the cost.
        a, b, c, d = points[j, r], points[j + 1, r], points[j + 2, r], points[j + 3, r]
        for k in range(len(out)):
            out[k] += (
                (a - centres[j, k]) ** 2
                + (b - centres[j + 1, k]) ** 2
                + (c - centres[j + 2, k]) ** 2
                + (d - centres[j + 3, k]) ** 2
            )
        j += 4
    for rest in range(j, stop):
        a = points[rest, r]
        for k in range(len(out)):
            out[k] += (a - centres[rest, k]) ** 2
    mean = 0.0
    for k in range(len(out)):
        base = 1.0 / out[k]
        square = base * base
        odd, rest_of_power = base if halves & 1 else 1.0, square if halves & 2 else 1.0
        out[k] = square * odd * (square * square if halves & 4 else rest_of_power)
        mean += out[k] * shares[k]
    return mean
