"""A sensor's own health: how far its readings lie from anything that it showed in training."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.evidence.clusters import class_clusters
from evifuse.evidence.decay import decay
from evifuse.evidence.distances import whitener
from evifuse.evidence.statistics import ClassMoments
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes

# The health of a sensor that is there but useless. Exactly 0 means absent.
BROKEN = 1e-6
# Health is one half where a symptom is this many times as far above its median as its usual top.
_TOLERANCE = 1.6
_STEEPNESS = 4.0
_STATES, _ROWS_PER_STATE = 12, 6
_GLITCH_RANGES = 10


@dataclass(frozen=True)
class HealthMonitor:
    """Watches three symptoms, none of which is learned from any kind of fault.

    1. The Mahalanobis distance to the nearest typical state of any class.
    2. What the principal components leave unexplained.
    3. The mean distance of the columns from their means, in standard deviations capped at 3.

    A row whose columns all read alike is broken too, unless training had such rows or was too
    short to rule them out. Health also falls with the share of columns missing.
    """

    whitening: Floats
    states: Floats
    mean: Floats
    scale: Floats
    usual: Floats
    span: Floats
    flat_is_broken: bool

    def __post_init__(self) -> None:
        sizes = check_shapes(
            self,
            whitening="components components",
            states="states components",
            mean="columns",
            scale="columns",
            usual="symptoms",
            span="symptoms",
        )
        if sizes["symptoms"] != 3:
            raise ValueError("a health monitor needs the levels of 3 symptoms")

    @classmethod
    def fit(
        cls,
        columns: Floats,
        components: Floats,
        remainder: Floats,
        y: Ints,
        train: Ints,
        rng: np.random.Generator,
    ) -> Self:
        """The usual levels come from a monitor that saw only the `train` rows.

        They so allow for the shift to a new day or subject, if the other rows are one.
        """
        moments = ClassMoments.of_columns(columns.T)
        mean, scale = moments.overall_mean, moments.varies / moments.overall_sd
        # With a state for every row, no scatter would be left, and any new row would look odd.
        count = min(_STATES, len(y) // _ROWS_PER_STATE)
        _, labels, nearest = class_clusters(components.T, y, count, rng)
        # A class that the training rows lack must not make the sensor look erratic.
        train = np.union1d(train, np.flatnonzero(~np.isin(nearest, nearest[train])))
        whitening, states = _geometry(components.T[train], nearest[train], len(labels))
        symptoms = np.empty((5, len(y)))
        _symptoms(columns, mean, scale, whitening @ components, states, remainder, symptoms)
        usual, top = np.quantile(symptoms[:3], [0.5, 0.99], axis=1)
        for k in np.unique(y):  # A rare class may lie wholly in the top hundredth.
            top = np.maximum(top, np.quantile(symptoms[:3, y == k], 0.9, axis=1))
        span = np.maximum(top - usual, np.maximum(0.2 * usual, 0.1)) * (1 + 10 / len(y))
        geometry = _geometry(components.T, nearest, len(labels))
        may_be_flat = symptoms[4].any() or _flat_by_chance(columns[moments.varies])
        return cls(*geometry, mean, scale, usual, span, not may_be_flat)

    def __call__(self, columns: Floats, components: Floats, remainder: Floats) -> Floats:
        if len(columns) != len(self.mean):
            raise ValueError(f"expected {len(self.mean)} readings, got {len(columns)}")
        symptoms, health = np.empty((5, len(remainder))), np.empty(len(remainder))
        whitened = self.whitening @ components
        _symptoms(columns, self.mean, self.scale, whitened, self.states, remainder, symptoms)
        _health(symptoms, self.usual, self.span, bool(self.flat_is_broken), health)
        return health


def without_glitches(readings: Floats, y: Ints) -> Floats:
    """Training readings, with gaps in place of a few that lie wildly outside their column's range.

    One such reading would stretch the range so far that no later fault could leave it. Readings
    that make up more than a quarter of a class are that class's mark, and stay.
    """
    ordered, count = np.sort(readings.T), np.isfinite(readings).sum(0)
    columns, trimmed = np.arange(len(ordered)), np.maximum(count // 100, 1)
    low, high = ordered[columns, trimmed], ordered[columns, count - 1 - trimmed]
    reach = np.where(high > low, _GLITCH_RANGES * (high - low), np.inf)
    wild = (readings < low - reach) | (readings > high + reach)
    for j in np.flatnonzero(wild.any(0)):
        share = np.bincount(y, wild[:, j])[y] / np.bincount(y)[y]
        wild[:, j] &= share <= 0.25
    return np.where(wild, np.nan, readings)


def _flat_by_chance(columns: Floats) -> bool:
    """Whether coarse columns read alike now and then, too seldom for training to have shown it."""
    levels = np.unique(columns[0])
    chances = np.ones(len(levels))
    for column in columns:
        ordered = np.sort(column)
        counts = ordered.searchsorted(levels, "right") - ordered.searchsorted(levels)
        chances *= counts / len(column)
        if chances.sum() < 0.002:
            return False
    return bool(chances.sum() * columns.shape[1] < 5)


def _geometry(points: Floats, nearest: Ints, count: int) -> tuple[Floats, Floats]:
    """The whitening of the scatter about the states, and the whitened states."""
    rows, width = points.shape
    states = ClassMoments.of(points, nearest, count).mean
    offsets = points - states[nearest]
    ridge = (1e-3 + (0.3 * width + count) / rows) * np.eye(width)
    whitening = whitener(offsets.T @ offsets / rows + ridge)
    return whitening, states @ whitening.T


@kernel
def _symptoms(
    columns: Floats,
    mean: Floats,
    scale: Floats,
    whitened: Floats,
    states: Floats,
    remainder: Floats,
    out: Floats,
) -> None:
    """Fill `out` with the three symptoms, the share of columns present, and flatness."""
    rows, informative = len(remainder), 0
    work = np.empty((3, rows))
    squared, low, high = work[0], work[1], work[2]
    nearest, spread, present = out[0], out[2], out[3]
    for r in range(rows):
        nearest[r], spread[r], present[r], low[r], high[r] = np.inf, 0.0, 0.0, np.inf, -np.inf
    for k in range(len(states)):
        squared.fill(0.0)
        for j in range(len(whitened)):
            centre = states[k, j]
            for r in range(rows):
                squared[r] += (whitened[j, r] - centre) ** 2
        for r in range(rows):
            nearest[r] = min(nearest[r], squared[r])
    for j in range(len(columns)):
        centre, factor = mean[j], scale[j]
        if factor > 0.0:
            informative += 1
            for r in range(rows):
                x = columns[j, r]
                spread[r] += min(abs(x - centre) * factor, 3.0) if x == x else 0.0
                present[r] += x == x
                low[r], high[r] = x if x < low[r] else low[r], x if x > high[r] else high[r]
    for r in range(rows):
        nearest[r], out[1, r] = np.sqrt(nearest[r]), np.sqrt(max(remainder[r], 0.0))
        out[4, r] = present[r] == informative and informative >= 3 and low[r] == high[r]
        spread[r] /= max(present[r], 1.0)
        present[r] /= max(informative, 1)


@kernel
def _health(
    symptoms: Floats, usual: Floats, span: Floats, flat_is_broken: bool, out: Floats
) -> None:
    for r in range(len(out)):
        worst = 0.0
        for i in range(3):
            worst = max(worst, (symptoms[i, r] - usual[i]) / span[i])
        odds = decay(_STEEPNESS * worst) * np.exp(_STEEPNESS * _TOLERANCE)
        health = 0.0 if flat_is_broken and symptoms[4, r] else odds / (1.0 + odds)
        out[r] = max(health * np.sqrt(symptoms[3, r]), BROKEN) if symptoms[3, r] > 0.0 else 0.0
