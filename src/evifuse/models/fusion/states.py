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
from evifuse.models.fusion.check import Judgement
from evifuse.models.fusion.clusters import class_clusters
from evifuse.models.fusion.layers import as_layer, forward
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.jit import inlined, ordered_kernel
from evifuse.runtime.lanes import LANES, Lanes, load, repeat, store
from evifuse.runtime.lazy import cached_property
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
        return self._fuse(batch, np.empty((0, 0), np.float32))

    def judge(self, batch: SensorBatch) -> Judgement:
        """The class probabilities, and how well each reading fits the other sensors."""
        fit = np.empty(batch.health.shape, np.float32)
        return Judgement(self._fuse(batch, fit), fit)

    def _fuse(self, batch: SensorBatch, fit: Singles) -> Floats:
        sensors, classes, rows = batch.contour.shape
        if sensors != len(self.axes) or self.labels.max() >= classes:
            raise ValueError("the states do not match the sensors")
        parts = zip(self.axes, _by_sensor(batch), strict=True)
        points = np.concatenate([forward([axes], features) for axes, features in parts])
        trust = np.multiply(batch.health, self.reliability, dtype=np.float32)
        proba = np.zeros((classes, rows), np.float32)
        _fuse(points, trust, self._packed, self.labels, float(self.tails), proba, fit)
        return proba.astype(float)

    @cached_property
    def _packed(self) -> tuple[Ints, Singles, Singles]:
        """Where each sensor's coordinates start, and an even number of centres and shares."""
        starts, spare = np.cumsum([0, *map(len, self.axes)]), (0, len(self.shares) % 2)
        return starts, np.pad(self.centres, ((0, 0), spare)), np.pad(self.shares, spare)


def _by_sensor(batch: SensorBatch) -> list[Singles]:
    if not len(batch.owner):
        return list(batch.opinions.reshape(batch.contour.shape))
    starts = np.searchsorted(batch.owner, np.arange(len(batch.health) + 1)).tolist()
    return [batch.features[a:b] for a, b in pairwise(starts)]


@ordered_kernel
def _fuse(
    points: Singles,
    trust: Singles,
    packed: tuple[Ints, Singles, Singles],
    labels: Ints,
    tails: float,
    proba: Singles,
    fit: Singles,
) -> None:
    """`fit` may be empty. The states are in the order of their classes."""
    starts, centres, shares = packed
    sensors, states = len(trust), len(shares)
    kept = states if len(fit) else 0  # Only a judge looks at a sensor's likelihoods again.
    likelihoods = np.empty(((sensors - 1) * kept + states, LANES), np.float32)
    weights, scales = np.empty((states, LANES), np.float32), np.empty((sensors, LANES), np.float32)
    for r in range(0, points.shape[1], LANES):
        for k in range(states):
            store(weights, k, 0, repeat(shares[k]))
        total = repeat(1)
        for s in range(sensors):
            own, start, stop = likelihoods[s * kept :], starts[s], starts[s + 1]
            scale = 1 / _likelihoods(points, r, start, stop, centres, shares, tails, own)
            store(scales, s, 0, scale)
            believed = load(trust, s, r)
            total = _multiply(weights, own, believed * scale / total, (1 - believed) / total)
        share = repeat(0)
        for k in range(len(labels)):
            share = share + load(weights, k, 0)
            if k + 1 == len(labels) or labels[k + 1] != labels[k]:
                store(proba, labels[k], r, share / total)
                share = repeat(0)
        for s in range(len(fit)):
            own = likelihoods[s * kept :]
            store(fit, s, r, _fit(weights, own, load(trust, s, r), load(scales, s, 0)))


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
) -> Lanes:
    """Fill `out` with each state's likelihood for one sensor, and return their weighted mean."""
    mean, least = repeat(1e-30), 1e-5 * (stop - start > 1)
    for k in range(np.uint64(0), np.uint64(len(shares)), np.uint64(2)):
        n = k + np.uint64(1)
        a = b = repeat(tails)
        for j in range(np.uint64(start), np.uint64(stop)):
            x = load(points, j, r)
            d, e = x - centres[j, k], x - centres[j, n]
            a, b = a + d * d, b + e * e
        both = tails / (a * b)  # Division is the cost, so two states share one.
        a, b = both * b + least, both * a + least
        p, q = a * a, b * b
        for _ in range((stop - start) // 2):
            p, q = p * a, q * b
        store(out, k, 0, p)
        store(out, n, 0, q)
        mean = mean + (p * shares[k] + q * shares[n])
    return mean


@inlined
def _multiply(weights: Singles, likelihoods: Singles, slope: Lanes, least: Lanes) -> Lanes:
    """Multiply the weights by one sensor's discounted likelihoods, and return their sum."""
    total = repeat(0)
    for k in range(len(weights)):
        # The floor keeps weights out of the subnormal range, where arithmetic crawls.
        weight = load(weights, k, 0) * (slope * load(likelihoods, k, 0) + least) + 1e-30
        store(weights, k, 0, weight)
        total = total + weight
    return total


@inlined
def _fit(weights: Singles, likelihoods: Singles, trust: Lanes, scale: Lanes) -> Lanes:
    """One sensor's mean likelihood under the weights, once its own factor is divided out."""
    slope, least, expected, rest = trust * scale, 1 - trust, repeat(0), repeat(0)
    for k in range(len(weights)):
        own = load(likelihoods, k, 0)
        without = load(weights, k, 0) / (slope * own + least)
        expected, rest = expected + without * own, rest + without
    return expected * scale / rest
