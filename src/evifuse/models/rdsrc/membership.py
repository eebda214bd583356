"""RDSRC's evidence: fuzzy memberships of each column, averaged into one mass."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from evifuse.belief import Frame, Mass
from evifuse.evidence.decay import decay
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.checks import check_choice, check_positive
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes

SHAPES = ("triangular", "gaussian")
_TILE = 224


@dataclass(frozen=True)
class Memberships:
    """A membership function for each class and column, and a weight for each column.

    With z = |x - centre| / width, a triangle is max(0, 1 - z) and a Gaussian is exp(-falloff z^2).
    A column's memberships go on their singletons. A sum above 1 is normalised, and what a smaller
    sum leaves goes to the frame.
    """

    shape: str
    centres: Floats
    widths: Floats
    weights: Floats
    falloff: float = 2.0  # A width of two standard deviations then gives the paper's Eq. 7.

    def __post_init__(self) -> None:
        check_choice("membership", self.shape, SHAPES)
        check_positive("falloff", self.falloff, most=1e6)
        check_shapes(self, centres="classes columns", widths="classes columns", weights="columns")

    def select(self, columns: Ints | list[int]) -> Self:
        return replace(
            self,
            centres=self.centres.take(columns, axis=1),
            widths=self.widths.take(columns, axis=1),
            weights=self.weights.take(columns),
        )

    def average(self, readings: Floats) -> tuple[Floats, Floats]:
        """The weighted average of the present columns' masses (Eq. 16), and their total weight.

        The masses have shape (rows, classes + 1), with the whole frame last.
        """
        if readings.shape[1] != len(self.weights):
            raise ValueError(f"expected {len(self.weights)} readings, got {readings.shape[1]}")
        masses = np.empty((len(self.centres) + 1, len(readings)))
        return masses.T, self._fill(masses, readings, np.arange(len(self.weights)))

    def rows_right(self, X: Floats, y: Ints, spreads: Floats) -> Ints:
        """How many rows `average` gets right with the widths multiplied by each spread."""
        right, X = np.zeros(len(spreads), np.int64), np.ascontiguousarray(X)
        widths = spreads[:, None, None] * self.widths
        _count_right(X, y, self.centres, widths, self.weights, self._curve, right)
        return right

    def report(self, readings: Floats, frame: Frame) -> tuple[Mass, Floats]:
        """The average mass, and as health the share of the columns' weight that is present."""
        masses, weight = self.average(readings)
        return Mass.from_singletons(frame, masses, check=False), self._health(weight)

    @property
    def _curve(self) -> tuple[bool, float]:
        return self.shape == "gaussian", float(self.falloff)

    def _health(self, weight: Floats) -> Floats:
        health: Floats = np.minimum(weight / (self.weights.sum() or 1.0), 1.0)
        return health

    def _fill(self, masses: Floats, X: Floats, columns: Ints) -> Floats:
        """Put the average of these `columns` of `X` in `masses`, and return its weight."""
        weight = np.empty(len(X))
        X = np.ascontiguousarray(X)
        _average(X, columns, self.centres, self.widths, self.weights, self._curve, masses, weight)
        return weight


def report_all(
    parts: Sequence[Memberships], sensors: Iterable[list[int]], X: Floats, frame: Frame
) -> tuple[Mass, Floats]:
    """Each part's `report` on its own columns of `X`, shape (rows, sensors), with no copies."""
    X, health = np.ascontiguousarray(X), np.empty((len(parts), len(X)))
    masses = np.empty((len(parts), len(frame) + 1, len(X)))
    columns = np.arange(X.shape[1])
    for s, (part, own) in enumerate(zip(parts, sensors, strict=True)):
        # The kernel checks no bounds, and a model file could hold anything.
        if part.centres.shape != (len(frame), len(own)):
            raise ValueError(f"expected memberships of shape {(len(frame), len(own))}")
        health[s] = part._health(part._fill(masses[s], X, columns.take(own)))
    return Mass.from_singletons(frame, masses.transpose(2, 0, 1), check=False), health.T


@kernel
def _count_right(
    X: Floats,
    y: Ints,
    centres: Floats,
    widths: Floats,
    weights: Floats,
    curve: tuple[bool, float],
    right: Ints,
) -> None:
    columns, choice = np.arange(X.shape[1]), np.empty(len(X), np.int64)
    masses, top = np.empty((len(centres) + 1, len(X))), np.empty(len(X))
    for trial in range(len(widths)):
        _average(X, columns, centres, widths[trial], weights, curve, masses, top)
        top.fill(-1.0)
        for k in range(len(centres)):
            for r in range(len(X)):
                choice[r] = k if masses[k, r] > top[r] else choice[r]
                top[r] = max(top[r], masses[k, r])
        for r in range(len(X)):
            right[trial] += choice[r] == y[r]


@kernel
def _average(
    X: Floats,
    columns: Ints,
    centres: Floats,
    widths: Floats,
    weights: Floats,
    curve: tuple[bool, float],
    masses: Floats,
    present: Floats,
) -> None:
    # Rows are innermost, a tile at a time, because loops over a few classes do not vectorise.
    classes = centres.shape[0]
    gaussian, falloff = curve
    steepnesses = 1.0 / widths  # Inside the loop, the compiler would divide every reading again.
    x, total, share = np.empty(_TILE), np.zeros(_TILE), np.empty(_TILE)
    weight, degree = np.empty(_TILE), np.empty((classes, _TILE))
    summed = np.empty((classes + 1, _TILE))
    for start in range(0, X.shape[0], _TILE):
        tile = X[start : start + _TILE]
        rows = len(tile)
        summed[:] = 0.0
        weight[:] = 0.0
        for j in range(len(columns)):
            column, column_weight = np.uint64(columns[j]), weights[j]
            if column_weight == 0.0:
                continue
            for r in range(rows):
                x[r] = tile[r, column]
            for k in range(classes):
                centre, steepness = centres[k, j], steepnesses[k, j]
                for r in range(rows):
                    z = abs(x[r] - centre) * steepness
                    height = decay(falloff * z * z) if gaussian else 1.0 - z
                    degree[k, r] = height if height > 0.0 else 0.0  # Zero for a gap too.
                    total[r] += degree[k, r]
            for r in range(rows):
                own, filled = column_weight if x[r] == x[r] else 0.0, total[r]
                weight[r] += own
                summed[classes, r] += own * max(1.0 - filled, 0.0)
                share[r], total[r] = own / max(filled, 1.0), 0.0
            for k in range(classes):
                for r in range(rows):
                    summed[k, r] += share[r] * degree[k, r]
        for k in range(classes + 1):
            out, ignorance = masses[k, start : start + rows], 1.0 * (k == classes)
            for r in range(rows):
                out[r] = summed[k, r] / weight[r] if weight[r] > 0.0 else ignorance
        for r in range(rows):
            present[start + r] = weight[r]
