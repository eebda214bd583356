"""Class statistics that merge: those of two sets of rows add up to those of their union."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.lazy import cached_property
from evifuse.runtime.shapes import check_shapes
from evifuse.runtime.threads import run_blocks

# The least spread within a class, as a share of the column's spread over all classes.
_LEAST_SPREAD = 1e-6


@dataclass(frozen=True)
class ClassMoments:
    """Count, mean and sum of squared deviations of each class and column, over present readings."""

    count: Floats
    mean: Floats
    squares: Floats
    low: Floats
    high: Floats

    def __post_init__(self) -> None:
        table = "classes columns"
        check_shapes(self, count=table, mean=table, squares=table, low="columns", high="columns")

    @classmethod
    def of(cls, X: Floats, y: Ints, n_classes: int) -> "ClassMoments":
        def of_block(rows: slice) -> ClassMoments:
            count, mean, squares = np.zeros((3, n_classes, X.shape[1]))
            low, high = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
            _accumulate(np.ascontiguousarray(X[rows]), y[rows], count, mean, squares, low, high)
            return cls(count, mean, squares, low, high)

        first, *rest = run_blocks(of_block, len(X), 32_768)
        return sum(rest, first)

    @classmethod
    def of_columns(cls, X: Floats) -> "ClassMoments":
        """The moments of all rows as one class."""
        return cls.of(X, np.zeros(len(X), np.int64), 1)

    def __add__(self, other: Self) -> Self:
        count, mean, step, weight = _merge(self.count, self.mean, other.count, other.mean)
        squares = self.squares + other.squares + weight * step**2
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return type(self)(count, mean, squares, low, high)

    def select(self, columns: Ints) -> Self:
        fields = (self.count, self.mean, self.squares, self.low, self.high)
        return type(self)(*(field.take(columns, axis=-1) for field in fields))

    @property
    def varies(self) -> Bools:
        """Whether each column took two values or more. One that did not says nothing."""
        return self.high > self.low

    @cached_property
    def overall_mean(self) -> Floats:
        mean: Floats = (self.count * self.mean).sum(0) / np.maximum(self.count.sum(0), 1)
        return mean

    @cached_property
    def overall_sd(self) -> Floats:
        """Each column's standard deviation over all classes; 1 if it does not vary."""
        squares = (self.squares + self.count * (self.mean - self.overall_mean) ** 2).sum(0)
        sd = np.sqrt(squares / np.maximum(self.count.sum(0) - 1, 1))
        return np.where(self.varies & (sd > 0), sd, 1.0)

    @cached_property
    def pooled_sd(self) -> Floats:
        """Each column's standard deviation within classes, never zero."""
        freedom = np.maximum(self.count - 1, 0).sum(0)
        sd = np.sqrt(self.squares.sum(0) / np.maximum(freedom, 1))
        return np.where(
            freedom > 0, np.maximum(sd, _LEAST_SPREAD * self.overall_sd), self.overall_sd
        )

    @property
    def centres(self) -> Floats:
        """The class means. A class with no reading in a column is taken to be like the rest."""
        return np.where(self.count > 0, self.mean, self.overall_mean)

    @property
    def spreads(self) -> Floats:
        """Sample standard deviations, never zero. A class of one reading borrows the pooled one."""
        own = np.sqrt(self.squares / np.maximum(self.count - 1, 1))
        borrowed = np.where(self.count == 1, self.pooled_sd, self.overall_sd)
        return np.where(self.count > 1, np.maximum(own, _LEAST_SPREAD * self.overall_sd), borrowed)


@dataclass(frozen=True)
class ClassScatter:
    """Count, mean and scatter matrix of each class, over the rows that have every column."""

    count: Floats
    mean: Floats
    scatter: Floats

    def __post_init__(self) -> None:
        check_shapes(
            self, count="classes", mean="classes columns", scatter="classes columns columns"
        )

    @classmethod
    def of(cls, X: Floats, y: Ints, n_classes: int) -> Self:
        width = X.shape[1]
        label = np.where(np.isnan(X).any(1), -1, y)
        count, mean = np.zeros(n_classes), np.zeros((n_classes, width))
        scatter = np.zeros((n_classes, width, width))
        for k in range(n_classes):
            if len(rows := X[label == k]):
                count[k], mean[k] = len(rows), rows.mean(0)
                rows -= mean[k]
                scatter[k] = rows.T @ rows
        return cls(count, mean, scatter)

    def __add__(self, other: Self) -> Self:
        count, mean, step, weight = _merge(
            self.count[:, None], self.mean, other.count[:, None], other.mean
        )
        between = (weight * step)[:, :, None] * step[:, None, :]
        return type(self)(count[:, 0], mean, self.scatter + other.scatter + between)

    def covariances(self, unit: Floats) -> Floats:
        """Each class's covariance of `X / unit`, shape (classes, columns, columns).

        One imagined row of unit variance keeps it invertible, even for a class of one row.
        """
        scatter = self.scatter / np.outer(unit, unit) + np.eye(len(unit))
        covariances: Floats = scatter / np.maximum(self.count, 1)[:, None, None]
        return covariances


def _merge(
    count_a: Floats, mean_a: Floats, count_b: Floats, mean_b: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Chan's update: the joint count and mean, the step between the means, and its weight."""
    count = count_a + count_b
    share, step = count_b / np.maximum(count, 1), mean_b - mean_a
    return count, mean_a + share * step, step, count_a * share


@kernel
def _accumulate(
    X: Floats, y: Ints, count: Floats, mean: Floats, squares: Floats, low: Floats, high: Floats
) -> None:
    # Welford's update, which keeps its precision when the mean dwarfs the spread.
    for row in range(X.shape[0]):
        k = y[row]
        for j in range(X.shape[1]):
            x = X[row, j]
            if x == x:
                count[k, j] += 1.0
                step = x - mean[k, j]
                mean[k, j] += step / count[k, j]
                squares[k, j] += step * step * (1.0 - 1.0 / count[k, j])
                low[j] = min(low[j], x)
                high[j] = max(high[j], x)


def whitener(covariance: Floats) -> Floats:
    """The lower-triangular W, or a stack of them, for which W x has unit covariance."""
    return np.tril(np.linalg.inv(np.linalg.cholesky(covariance))).astype(float)
