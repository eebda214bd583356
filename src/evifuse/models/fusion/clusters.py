"""Typical states of each class."""

import numpy as np
from scipy.sparse import csr_array

from evifuse.runtime.arrays import Floats, Ints


def class_clusters(
    points: Floats, y: Ints, count: int, rng: np.random.Generator, least: int = 1
) -> tuple[Floats, Ints, Ints]:
    """About `count` k-means centres, shared among the classes by size, at least `least` each.

    Returns the centres, the class of each, and each point's centre. A few rounds are enough, and
    unlike scikit-learn's k-means they start no threads of their own.
    """
    centres, labels, nearest = [], list[int](), np.empty(len(y), np.int64)
    for k in np.unique(y):
        own = points[y == k]
        size = min(max(least, round(count * len(own) / len(y))), len(own))
        means = _seeds(own, size, rng)
        for _ in range(5):
            found = _distances(own, means).argmin(1)
            found = (np.cumsum(np.bincount(found) > 0) - 1)[found]
            members = csr_array((np.ones(len(own)), found, np.arange(len(own) + 1))).T
            means = members @ own / np.bincount(found)[:, None]
        nearest[y == k] = len(labels) + found
        centres.append(means)
        labels += [k] * len(means)
    return np.concatenate(centres), np.array(labels), nearest


def _seeds(points: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Half at random, and half by their squared distance from those, which finds rare states."""
    first = points[rng.choice(len(points), (count + 1) // 2, replace=False)]
    far = np.maximum(_distances(points, first).min(1) + (points**2).sum(1), 0) + 1e-12
    second = rng.choice(len(points), count // 2, replace=False, p=far / far.sum())
    return np.concatenate([first, points[second]])


def _distances(points: Floats, means: Floats) -> Floats:
    """Squared distances, less each point's own squared length."""
    distances: Floats = (means**2).sum(1) - points @ (2 * means.T)
    return distances
