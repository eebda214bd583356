"""Fusion on a finer frame: the typical states of all sensors together.

Each class is a set of states. A sensor's reading gives every state a likelihood, discounted so
that the sensor may be wrong; the sensors are multiplied as in Dempster's rule, and the result is
coarsened to the classes. No fault is simulated. A reading that is plausible alone but fits no state
that the others point to, as a swapped sensor's does, is outvoted.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from evifuse.evidence.statistics import whitener
from evifuse.models.fusion import tuning
from evifuse.models.fusion.clusters import class_clusters
from evifuse.models.fusion.layers import as_layer, forward
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.jit import inlined, kernel
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class States:
    """`axes` take each sensor's features to a few coordinates in which a state has unit spread.

    A decision-level model has no features, and takes the sensors' opinions instead. A likelihood
    is (tails + squared distance)^-(2 + coordinates // 2).
    """

    axes: list[Singles]
    centres: Singles
    shares: Singles
    labels: Ints
    reliability: float = tuning.STATE_RELIABILITY
    tails: float = tuning.STATE_TAILS

    def __post_init__(self) -> None:
        sizes = check_shapes(self, centres="coordinates states", shares="states", labels="states")
        if sizes["coordinates"] != sum(map(len, self.axes)) or self.labels.min() < 0:
            raise ValueError("the states do not match the sensors")

    @classmethod
    def fit(cls, batch: SensorBatch, y: Ints, prior: Floats, rng: np.random.Generator) -> Self:
        axes, points = [], []
        for features in _by_sensor(batch):
            variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(features, ddof=0)))
            kept = max(min(tuning.STATE_AXES, (variances > 1e-6 * variances[-1]).sum()), 1)
            axes.append(vectors.T[-kept:] / np.sqrt(variances[-kept:].sum() + 1e-9))
            points.append(axes[-1] @ features)
        stacked, count = np.concatenate(points).T, min(tuning.JOINT_STATES, len(y) // 4)
        centres, labels, nearest = class_clusters(stacked, y, count, rng, least=4)
        cuts = np.cumsum([len(own) for own in axes])[:-1]
        whiteners = [
            whitener(2 * (own.T @ own + 0.1 * np.eye(own.shape[1])) / len(y))
            for own in np.split(stacked - centres[nearest], cuts, axis=1)
        ]
        whitened = [w @ own for w, own in zip(whiteners, np.split(centres.T, cuts), strict=True)]
        shares = np.bincount(nearest) / np.bincount(y)[labels] * prior[labels]
        return cls(
            [as_layer(w @ own) for w, own in zip(whiteners, axes, strict=True)],
            np.concatenate(whitened, dtype=np.float32),
            (shares / shares.sum()).astype(np.float32),
            labels,
        )

    def __call__(self, batch: SensorBatch) -> Floats:
        """Class probabilities, shape (classes, rows)."""
        proba = np.zeros(batch.contour.shape[1:])
        self._fuse(batch, proba, np.empty((0, 0)))
        return proba

    def fit_to_others(self, batch: SensorBatch) -> Floats:
        """Each reading's likelihood given the other sensors, over its likelihood alone."""
        fit = np.empty(batch.health.shape)
        self._fuse(batch, np.empty((0, 0)), fit)
        return fit

    def _fuse(self, batch: SensorBatch, proba: Floats, fit: Floats) -> None:
        if len(batch.health) != len(self.axes) or self.labels.max() >= batch.contour.shape[1]:
            raise ValueError("the states do not match the sensors")
        parts = zip(self.axes, _by_sensor(batch), strict=True)
        points = np.concatenate([forward([axes], features) for axes, features in parts])
        trust = (self.reliability * batch.health).astype(np.float32)
        starts = np.cumsum([0, *map(len, self.axes)])
        ends = np.searchsorted(self.labels, np.arange(len(proba) + 1))
        # Empty states fill the last vector, which would else be run one state at a time.
        padded = len(self.shares) + -len(self.shares) % 64
        centres, shares = np.zeros((starts[-1], padded), np.float32), np.zeros(padded, np.float32)
        centres[:, : len(self.shares)], shares[: len(self.shares)] = self.centres, self.shares
        _fuse(points, trust, starts, centres, shares, ends, self.tails, proba, fit)


def _by_sensor(batch: SensorBatch) -> list[Singles]:
    if not len(batch.owner):
        return list(batch.opinions.reshape(batch.contour.shape))
    starts = np.searchsorted(batch.owner, np.arange(len(batch.health) + 1)).tolist()
    return [batch.features[a:b] for a, b in pairwise(starts)]


@kernel
def _fuse(
    points: Singles,
    trust: Singles,
    starts: Ints,
    centres: Singles,
    shares: Singles,
    ends: Ints,
    tails: float,
    proba: Floats,
    fit: Floats,
) -> None:
    """The states are in the order of their classes, which `ends` marks."""
    sensors, states, single = len(trust), len(shares), np.float32
    ratios, weight = np.empty((sensors, states), single), np.empty(states, single)
    scales = np.empty(sensors, single)
    for r in range(points.shape[1]):
        for s in range(sensors):
            own = ratios[s]
            alone = _likelihoods(points, r, starts[s], starts[s + 1], centres, shares, tails, own)
            scales[s] = single(1) / alone
        for k in range(states):
            weight[k] = shares[k]
        total = single(1)
        for s in range(sensors):
            own, renormalise, total = ratios[s], single(1) / total, single(0)
            slope, least = (
                trust[s, r] * scales[s] * renormalise,
                (single(1) - trust[s, r]) * renormalise,
            )
            for k in range(states):
                # The floor keeps weights out of the subnormal range, where arithmetic crawls.
                weight[k] = weight[k] * (slope * own[k] + least) + single(1e-30)
                total += weight[k]
        for label in range(len(proba)):
            share = single(0)
            for k in range(np.uint64(ends[label]), np.uint64(ends[label + 1])):
                share += weight[k]
            proba[label, r] = share / total
        for s in range(len(fit)):
            own, expected, rest = ratios[s], single(0), single(0)
            slope, least = trust[s, r] * scales[s], single(1) - trust[s, r]
            for k in range(states):
                without = weight[k] / (slope * own[k] + least)
                expected += without * own[k]
                rest += without
            fit[s, r] = expected * scales[s] / rest


@inlined
def _likelihoods(
    points: Singles,
    r: int,
    start: int,
    stop: int,
    centres: Singles,
    shares: Singles,
    tails: float,
    out: Singles,
) -> float:
    """Fill `out` with each state's likelihood for one sensor, and return their weighted mean."""
    single, j, halves = np.float32, start, (stop - start) // 2
    one, mean, scale = single(1), single(0), single(tails)
    if stop - start == 1:  # The commonest sensor takes a single pass.
        a = points[j, r]
        for k in range(len(out)):
            base = scale / (scale + (a - centres[j, k]) * (a - centres[j, k]))
            out[k] = base * base
            mean += out[k] * shares[k]
        return mean + single(1e-30)  # type: ignore[return-value]
    for k in range(len(out)):
        out[k] = scale
    while j + 4 <= stop:  # Four coordinates a pass, since memory traffic is the cost.
        a, b, c, d = points[j, r], points[j + 1, r], points[j + 2, r], points[j + 3, r]
        for k in range(len(out)):
            e, f = a - centres[j, k], b - centres[j + 1, k]
            g, h = c - centres[j + 2, k], d - centres[j + 3, k]
            out[k] += e * e + f * f + g * g + h * h
        j += 4
    for rest in range(j, stop):
        a = points[rest, r]
        for k in range(len(out)):
            out[k] += (a - centres[rest, k]) * (a - centres[rest, k])
    for k in range(len(out)):
        base = scale / out[k] + single(1e-5)
        square = base * base
        odd, rest_of_power = base if halves & 1 else one, square if halves & 2 else one
        out[k] = square * odd * (square * square if halves & 4 else rest_of_power)
        mean += out[k] * shares[k]
    return mean + single(1e-30)  # type: ignore[return-value]
