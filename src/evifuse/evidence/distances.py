"""Distances from a sensor's readings to each class (DSET-E's Eq. 9).

Every measure returns shape (classes, rows) and uses only the columns that a row has.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from evifuse.evidence.gaps import squared_mahalanobis
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.options import check_choice, check_count
from evifuse.runtime.shapes import check_shapes

# The order p of each distance's norm. Mahalanobis is Euclidean once the class is whitened.
ORDERS = {"euclidean": 2.0, "mahalanobis": 2.0, "chebyshev": np.inf, "manhattan": 1.0}


@dataclass(frozen=True)
class MinkowskiToMean:
    """A p-norm of the offset from each class's mean, in a unit for each class and column."""

    order: float
    centres: Floats
    units: Floats

    def __post_init__(self) -> None:
        check_choice("order", self.order, ORDERS.values())
        check_shapes(self, centres="classes columns", units="classes columns")

    def __call__(self, readings: Floats) -> Floats:
        if readings.shape[1] != self.centres.shape[1]:
            raise ValueError(f"expected {self.centres.shape[1]} readings, got {readings.shape[1]}")
        distances = np.empty((len(self.centres), len(readings)))
        _minkowski(
            np.ascontiguousarray(readings.T), self.centres, self.units, self.order, distances
        )
        return distances


@dataclass(frozen=True)
class MahalanobisToMean:
    """The distance to each class's mean under its own covariance, held as that of `X / unit`."""

    centres: Floats
    unit: Floats
    precisions: Floats

    def __post_init__(self) -> None:
        check_shapes(
            self, centres="classes columns", unit="columns", precisions="classes columns columns"
        )

    def __call__(self, readings: Floats) -> Floats:
        scaled = np.ascontiguousarray(readings) / self.unit
        squared = [
            squared_mahalanobis(scaled - centre, precision)
            for centre, precision in zip(self.centres / self.unit, self.precisions, strict=True)
        ]
        return np.sqrt(squared)


@dataclass(frozen=True)
class NearestRows:
    """The mean distance to the `count` nearest training rows of each class.

    `covariances`, of `X / unit`, make it a Mahalanobis distance.
    """

    order: float
    count: int
    rows: Floats
    labels: Ints
    unit: Floats
    covariances: Floats | None

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.count)
        check_shapes(self, rows="rows columns", labels="rows", unit="columns")

    def __call__(self, readings: Floats) -> Floats:
        distances = np.zeros((self.labels.max() + 1, len(readings)))
        patterns, which = np.unique(~np.isnan(readings), axis=0, return_inverse=True)
        for index, present in enumerate(patterns):
            if not present.any():
                continue
            rows = np.flatnonzero(which == index)
            points = (readings[rows] / self.unit)[:, present]
            searches = self._complete_searches if present.all() else self._searches(present)
            for k, (whitening, tree) in enumerate(searches):
                ranks = np.arange(1, min(self.count, tree.n) + 1)
                distances[k, rows] = np.mean(
                    tree.query(points @ whitening, ranks, p=self.order)[0], 1
                )
        return distances

    @cached_property
    def _complete_searches(self) -> list[tuple[Floats, Any]]:
        return self._searches(np.ones(len(self.unit), bool))

    def _searches(self, present: Bools) -> list[tuple[Floats, Any]]:
        points, searches = (self.rows / self.unit)[:, present], []
        for k in range(self.labels.max() + 1):
            whitening = np.eye(points.shape[1])
            if self.covariances is not None:
                covariance = self.covariances[k][np.ix_(present, present)]
                whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T.astype(float)
            searches.append((whitening, KDTree(points[self.labels == k] @ whitening)))
        return searches


@kernel
def _minkowski(columns: Floats, centres: Floats, units: Floats, order: float, out: Floats) -> None:
    width, rows = columns.shape
    squares, largest = order == 2.0 and width > 1, order > 2.0
    for k in range(len(centres)):
        total = out[k]
        total[:] = 0.0
        for j in range(width):
            centre, scale, column = centres[k, j], 1.0 / units[k, j], columns[j]
            for r in range(rows):
                z = abs(column[r] - centre) * scale
                z = min(z, 1e150) if z == z else 0.0
                total[r] = max(total[r], z) if largest else total[r] + (z * z if squares else z)
        if squares:
            for r in range(rows):
                total[r] = np.sqrt(total[r])
