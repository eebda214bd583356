"""Typical states of each class."""

import numpy as np
from scipy.sparse import csr_array

from evifuse.runtime.arrays import Floats, Ints


def class_clusters(
    points: Floats, y: Ints, count: int, rng: np.random.Generator
) -> tuple[Floats, Ints, Ints]:
    """About `count` k-means centres, shared among the classes by size, at least one each.

    Returns the centres, the class of each, and each point's centre. A few rounds from random points
    are enough, and unlike scikit-learn's k-means they start no threads of their own.
    """
    centres, labels, nearest = [], list[int](), np.empty(len(y), np.int64)
    for k in np.unique(y):
        own = points[y == k]
        size = min(max(1, round(count * len(own) / len(y))), len(own))
        means = own[rng.choice(len(own), size, replace=False)]
        for _ in range(5):
            found = ((means**2).sum(1) - own @ (2 * means.T)).argmin(1)
            found = (np.cumsum(np.bincount(found) > 0) - 1)[found]
            members = csr_array((np.ones(len(own)), found, np.arange(len(own) + 1))).T
            means = members @ own / np.bincount(found)[:, None]
        nearest[y == k] = len(labels) + found
        centres.append(means)
        labels += [k] * len(means)
    return np.concatenate(centres), np.array(labels), nearest
