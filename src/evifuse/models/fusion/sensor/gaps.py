"""What a sensor's present columns say, when others are missing.

The normal scores are a mixture of Gaussian states that share the covariance L L' + v I. Dropping a
column from such a model is exact. With d the offset from a state over the present columns, and
b = L'd, Woodbury's identity gives the squared distance (d'd - b'(v I + L'L)^-1 b) / v.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.evidence.softmax import softmax
from evifuse.evidence.statistics import ClassMoments
from evifuse.models.fusion import tuning
from evifuse.models.fusion.sensor.normal_scores import principal_axes
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class Mixture:
    """`shares` is each state's share of the rows, by class.

    `signal` is how much of the sensor's scorer yields to this model when each column is missing.
    """

    centres: Floats
    shares: Floats
    loadings: Floats
    variance: float
    signal: Floats

    def __post_init__(self) -> None:
        check_shapes(
            self,
            centres="states columns",
            shares="states known",
            loadings="columns rank",
            signal="columns",
        )

    @classmethod
    def fit(
        cls,
        z: Floats,
        y: Ints,
        state: Ints,
        known: Ints,
        rng: np.random.Generator,
        rank: int = tuning.COMPONENTS,
    ) -> Self:
        """Fit on scores of shape (rows, columns), whose rows are of class `y` and in `state`."""
        by_class, states = ClassMoments.of(z, y, int(y.max()) + 1), int(state.max()) + 1
        labels = np.zeros(states, np.int64)
        labels[state] = y
        own, of_class = ClassMoments.of(z, state, states), by_class.centres[labels]
        centres = of_class + tuning.STATE_SHRINKAGE * (own.count > 0) * (own.mean - of_class)
        # With the full offsets, the mixture's variance would fall short of the readings'.
        kept = 1 - np.sqrt(1 - tuning.STATE_SHRINKAGE**2)
        offsets = z - (of_class + kept / tuning.STATE_SHRINKAGE * (centres - of_class))[state]
        offsets = np.nan_to_num(offsets) / np.sqrt(np.maximum(np.isfinite(z).mean(0), 0.1))
        moments, axes = principal_axes(offsets.T.astype(np.float32), rank, rng)
        left = max((offsets**2).sum() / len(z) - moments.sum(), 0) / z.shape[1]
        between = (by_class.count * (by_class.centres - by_class.overall_mean) ** 2).sum(0)
        signal = between / (by_class.squares.sum(0) + 0.1 * len(z)) + by_class.varies / len(z)
        return cls(
            centres,
            np.bincount(state)[:, None] * (labels[:, None] == known) / len(z) + 1e-9,
            np.ascontiguousarray(axes.T * np.sqrt(moments)),
            float(left + 0.01 + min(z.shape[1] / len(z), 0.5)),
            signal / (signal.sum() + 1e-12) / tuning.MOST_FILLED,
        )

    def fill(self, z: Floats) -> tuple[Floats, Floats]:
        """Overwrite the gaps in `z`, shape (rows, columns), with their conditional means.

        Returns the probability of each class, and how far the sensor's scorer should yield to it.
        """
        if z.shape[1] != len(self.signal):
            raise ValueError(f"expected {len(self.signal)} readings, got {z.shape[1]}")
        filled, logs = np.minimum(np.isnan(z) @ self.signal, 1), np.log(self.shares.sum(1))
        scores = np.tile(logs, (len(z), 1))
        _fill(z, self.centres, self.loadings, float(self.variance), scores)
        return softmax(scores) @ (self.shares / np.exp(logs)[:, None]), filled


@kernel
def _fill(z: Floats, centres: Floats, loadings: Floats, variance: float, scores: Floats) -> None:
    """Also add each state's log likelihood to `scores`."""
    states, (width, rank) = len(centres), loadings.shape
    lower, b, mean = np.empty((rank, rank)), np.empty((states, rank)), np.empty(rank)
    weight, gaps = np.empty(states), np.zeros(width, np.bool_)
    for r in range(len(z)):
        row, changed = z[r], r == 0
        for j in range(width):
            changed |= gaps[j] != (row[j] != row[j])
            gaps[j] = row[j] != row[j]
        if changed:  # A lost column tends to stay lost.
            _factorise(loadings, gaps, variance, lower)
        for c in range(states):
            own, squared = b[c], 0.0
            own.fill(0.0)
            for j in range(width):
                if not gaps[j]:
                    offset = row[j] - centres[c, j]
                    squared += offset * offset
                    for i in range(rank):
                        own[i] += offset * loadings[j, i]
            for i in range(rank):
                rest = own[i]
                for k in range(i):
                    rest -= lower[i, k] * own[k]
                own[i] = rest / lower[i, i]
                squared -= own[i] * own[i]
            scores[r, c] -= 0.5 * squared / variance
        top, total = scores[r].max(), 0.0
        for c in range(states):
            weight[c] = np.exp(scores[r, c] - top)
            total += weight[c]
        for i in range(rank - 1, -1, -1):
            rest = 0.0
            for c in range(states):
                rest += weight[c] / total * b[c, i]
            for k in range(i + 1, rank):
                rest -= lower[k, i] * mean[k]
            mean[i] = rest / lower[i, i]
        for j in range(width):
            if gaps[j]:
                value = 0.0
                for c in range(states):
                    value += weight[c] / total * centres[c, j]
                for i in range(rank):
                    value += loadings[j, i] * mean[i]
                row[j] = value


@kernel
def _factorise(loadings: Floats, gaps: Bools, variance: float, lower: Floats) -> None:
    """The Cholesky factor of v I + L'L over the present columns."""
    lower.fill(0.0)
    for j in range(len(gaps)):
        if not gaps[j]:
            for i in range(len(lower)):
                for k in range(i + 1):
                    lower[i, k] += loadings[j, i] * loadings[j, k]
    for i in range(len(lower)):
        for k in range(i + 1):
            rest = lower[i, k] + variance * (i == k)
            for m in range(k):
                rest -= lower[i, m] * lower[k, m]
            lower[i, k] = np.sqrt(rest) if i == k else rest / lower[k, k]
