"""Distances from a sensor's readings to each class (DSET-E's Eq. 9).

Every measure returns shape (classes, rows) and uses only the columns that a row has.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from evifuse.evidence.statistics import whitener
from evifuse.models.dset.mahalanobis import squared_mahalanobis
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.checks import check_choice, check_count
from evifuse.runtime.jit import kernel
from evifuse.runtime.lazy import cached_property
from evifuse.runtime.shapes import check_shapes

# The order p of each distance's norm. Mahalanobis is Euclidean once the class is whitened.
ORDERS = {"euclidean": 2.0, "mahalanobis": 2.0, "chebyshev": np.inf, "manhattan": 1.0}


@dataclass(frozen=True)
class ToMean:
    """A p-norm of the offset from each class's mean.

    `scales[j, 0, k]` is the inverse of column j's unit in class k. Where its middle axis is longer
    than 1, `scales[:, :, k]` is instead the lower-triangular matrix that whitens class k.
    """

    order: float
    centres: Floats
    scales: Floats

    def __post_init__(self) -> None:
        check_choice("order", self.order, ORDERS.values())
        sizes = check_shapes(self, centres="columns classes", scales="columns terms classes")
        if sizes["terms"] not in (1, sizes["columns"]):
            raise ValueError("a distance's scales are neither units nor a square matrix")

    def __call__(self, readings: Floats) -> Floats:
        if readings.shape[1] != len(self.centres):
            raise ValueError(f"expected {len(self.centres)} readings, got {readings.shape[1]}")
        distances = np.empty((self.centres.shape[1], len(readings)))
        to_means(np.ascontiguousarray(readings.T), self.centres, self.scales, self.order, distances)
        if self.scales.shape[1] > 1 and len(gappy := np.flatnonzero(np.isnan(distances[0]))):
            for k, whitening in enumerate(np.moveaxis(self.scales, 2, 0)):
                offsets = np.ascontiguousarray(readings[gappy] - self.centres[:, k])
                distances[k, gappy] = np.sqrt(squared_mahalanobis(offsets, whitening.T @ whitening))
        return distances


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
                whitening = whitener(self.covariances[k][np.ix_(present, present)]).T
            searches.append((whitening, KDTree(points[self.labels == k] @ whitening)))
        return searches


@kernel
def to_means(columns: Floats, centres: Floats, scales: Floats, order: float, out: Floats) -> None:
    """`ToMean` on readings of shape (columns, rows). A partial gap in a whitened row gives NaN."""
    width, rows = columns.shape
    if scales.shape[1] > 1 and width > 1:
        _whitened(columns, centres, scales, out)
        return
    squares, largest = order == 2.0 and width > 1, order > 2.0
    for k in range(len(out)):
        for r in range(rows):
            out[k, r] = 0.0
        for j in range(width):
            centre, scale = centres[j, k], scales[j, 0, k]
            for r in range(rows):
                z = abs(columns[j, r] - centre) * scale
                z, old = min(z, 1e150) if z == z else 0.0, out[k, r]
                out[k, r] = (z if z > old else old) if largest else old + (z * z if squares else z)
        if squares:
            for r in range(rows):
                out[k, r] = np.sqrt(out[k, r])


@kernel
def _whitened(columns: Floats, centres: Floats, scales: Floats, out: Floats) -> None:
    width, rows = columns.shape
    tile = min(rows, 240)
    offsets, sums = np.empty((width, tile)), np.empty((3, tile))
    z, total, present = sums[0], sums[1], sums[2]
    for start in range(0, rows, max(tile, 1)):
        count = min(tile, rows - start)
        for k in range(len(out)):
            for r in range(count):
                total[r] = present[r] = 0.0
            for j in range(width):
                centre, column, own = centres[j, k], columns[j, start:], scales[j, j, k]
                for r in range(count):
                    offsets[j, r] = column[r] - centre
                    present[r] += column[r] == column[r]
                    z[r] = own * offsets[j, r]
                for i in range(0, j - 3, 4):  # Four terms at once save most stores.
                    a, b = scales[j, i, k], scales[j, i + 1, k]
                    c, d = scales[j, i + 2, k], scales[j, i + 3, k]
                    four = offsets[i : i + 4]
                    for r in range(count):
                        z[r] += a * four[0, r] + b * four[1, r] + c * four[2, r] + d * four[3, r]
                for i in range(j - j % 4, j):
                    scale = scales[j, i, k]
                    for r in range(count):
                        z[r] += scale * offsets[i, r]
                for r in range(count):
                    total[r] += z[r] * z[r]
            distance = out[k, start:]
            for r in range(count):
                distance[r] = np.sqrt(total[r]) if present[r] > 0.0 else 0.0
