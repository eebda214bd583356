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
from evifuse.runtime.jit import inlined, kernel
from evifuse.runtime.lazy import cached_property
from evifuse.runtime.shapes import check_shapes

# The order p of each distance's norm. Mahalanobis is Euclidean once the class is whitened.
ORDERS = {"euclidean": 2.0, "mahalanobis": 2.0, "chebyshev": np.inf, "manhattan": 1.0}
TILE = 224  # Rows that a kernel takes at a time. A power of two would alias in the cache.
_FAR = 1e150  # Its square is finite.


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
        columns = np.ascontiguousarray(readings.T)
        _by_tile(columns, self.centres, self.by_class, self.order, distances)
        if self.scales.shape[1] > 1 and len(gappy := np.flatnonzero(np.isnan(distances[0]))):
            for k, whitening in enumerate(self.by_class):
                offsets = np.ascontiguousarray(readings[gappy] - self.centres[:, k])
                distances[k, gappy] = np.sqrt(squared_mahalanobis(offsets, whitening.T @ whitening))
        return distances

    @cached_property
    def by_class(self) -> Floats:
        """The scales in the order in which kernels read them, shape (classes, columns, terms)."""
        return self.scales.transpose(2, 0, 1).copy()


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
def _by_tile(columns: Floats, centres: Floats, scales: Floats, order: float, out: Floats) -> None:
    for start in range(0, columns.shape[1], TILE):
        tile = columns[:, start : start + TILE].copy()
        distances = np.empty((len(out), tile.shape[1]))
        to_means(tile, centres, scales, order, distances)
        for k in range(len(out)):
            line = out[k, start:]
            for r in range(tile.shape[1]):
                line[r] = distances[k, r]


@kernel
def to_means(columns: Floats, centres: Floats, scales: Floats, order: float, out: Floats) -> None:
    """`ToMean` on a tile of readings, shape (columns, rows), with its scales `by_class`.

    A partial gap in a whitened row gives NaN.
    """
    width, rows = columns.shape
    if scales.shape[2] > 1:
        _whitened(columns, centres, scales, out)
        return
    squares, largest = order == 2.0 and width > 1, order > 2.0
    out.fill(0.0)
    for j in range(width):
        for k in range(len(out)):
            centre, scale = centres[j, k], scales[k, j, 0]
            for r in range(rows):
                z = abs(columns[j, r] - centre) * scale
                if largest:  # Bounded last, or the compiler makes a slow conditional store.
                    out[k, r] = min(z if z > out[k, r] else out[k, r], _FAR)
                else:
                    z = min(z if z > 0.0 else 0.0, _FAR)  # A gap adds nothing.
                    out[k, r] += z * z if squares else z
    if squares:
        for k in range(len(out)):
            for r in range(rows):
                out[k, r] = np.sqrt(out[k, r])


@kernel
def _whitened(columns: Floats, centres: Floats, scales: Floats, out: Floats) -> None:
    """The triangular matrix is taken three lines at a time, which is quicker than BLAS here."""
    width, rows = columns.shape
    blocks = (width + 2) // 3
    offsets, lines = np.zeros((3 * blocks, rows)), np.zeros((3, 3 * blocks))
    left, right = lines.reshape(3, blocks, 3), offsets.reshape(blocks, 3, rows)
    z, present = np.empty((3, rows)), np.zeros(rows, np.int64)
    for j in range(width):
        for r in range(rows):
            present[r] += columns[j, r] == columns[j, r]
    out.fill(0.0)
    for k in range(len(out)):
        for j in range(width):
            centre = centres[j, k]
            for r in range(rows):
                offsets[j, r] = columns[j, r] - centre
        for block in range(blocks):
            top = 3 * block
            for j in range(3):
                for i in range(min(top + 3, width)):
                    lines[j, i] = scales[k, top + j, i] if top + j < width else 0.0
            _multiply(left, right, block + 1, z)
            for r in range(rows):
                out[k, r] += z[0, r] ** 2 + z[1, r] ** 2 + z[2, r] ** 2
        for r in range(rows):
            out[k, r] = np.sqrt(out[k, r] if present[r] else 0.0)


@inlined
def _multiply(left: Floats, right: Floats, blocks: int, out: Floats) -> None:
    """The sum of left[:, i] @ right[i] for i < blocks. A 3 by 3 block fits in the registers."""
    out.fill(0.0)
    for i in range(blocks):
        a0, a1, a2 = left[0, i, 0], left[0, i, 1], left[0, i, 2]
        b0, b1, b2 = left[1, i, 0], left[1, i, 1], left[1, i, 2]
        c0, c1, c2 = left[2, i, 0], left[2, i, 1], left[2, i, 2]
        for r in range(out.shape[1]):
            x, y, z = right[i, 0, r], right[i, 1, r], right[i, 2, r]
            out[0, r] += a0 * x + a1 * y + a2 * z
            out[1, r] += b0 * x + b1 * y + b2 * z
            out[2, r] += c0 * x + c1 * y + c2 * z
