"""A sensor's own health: how far its readings lie from anything that it showed in training."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from evifuse.evidence.decay import decay
from evifuse.evidence.statistics import ClassMoments, whitener
from evifuse.models.fusion import tuning
from evifuse.models.fusion.clusters import class_clusters
from evifuse.models.fusion.layers import as_layer, forward
from evifuse.models.fusion.sensor.glitches import marks_its_class
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.jit import kernel, ordered_kernel
from evifuse.runtime.lanes import LANES, larger, load, repeat, smaller, store
from evifuse.runtime.shapes import check_shapes

# The health of a sensor that is there but useless. Exactly 0 means absent.
BROKEN = 1e-6
_NEAREST, _REMAINDER, _SPREAD, _NEAREST_RAW, _PRESENT, _FLAT = range(6)
_SYMPTOMS = 4


class Signals(NamedTuple):
    """A sensor's readings in the forms that are watched. The rows are innermost."""

    columns: Floats
    components: Singles
    remainder: Singles  # The squared length that the components leave unexplained.

    def take(self, rows: Ints) -> "Signals":
        return Signals(*(np.take(part, rows, axis=-1) for part in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Neighbourhoods:
    """Typical states, each with a centre and a precision along every axis."""

    centres: Singles
    precisions: Singles

    def __post_init__(self) -> None:
        check_shapes(self, centres="states axes", precisions="states axes")

    def nearest(self, points: Singles) -> Singles:
        """The least squared distance of points of shape (axes, rows), over the axes present."""
        if len(points) != self.centres.shape[1]:
            raise ValueError(f"expected {self.centres.shape[1]} coordinates, got {len(points)}")
        nearest = np.full(points.shape[1], np.inf if len(self.centres) else 0, np.float32)
        _nearest(points, self.centres, self.precisions, nearest[None])
        return nearest


@dataclass(frozen=True)
class HealthMonitor:
    """Watches four symptoms, none of which is learned from any kind of fault.

    1. The Mahalanobis distance of the normal scores to the nearest typical state of any class.
    2. What the principal components leave unexplained.
    3. The mean distance of the columns from their means, in capped standard deviations.
    4. The distance to the nearest state in the readings' own units. Normal scores close the gaps
       between classes, and only this sees a reading that lies in one.

    A row whose columns all read alike is broken too, unless training had such rows or was too
    short to rule them out. Health also falls a little with the share of columns missing.
    """

    whitening: Singles
    states: Neighbourhoods
    mean: Floats
    scale: Floats
    raw_states: Neighbourhoods
    usual: Floats
    span: Floats
    flat_is_broken: bool
    tolerance: float = tuning.TOLERANCE
    steepness: float = tuning.STEEPNESS
    spread_cap: float = tuning.SPREAD_CAP
    between_states: float = tuning.BETWEEN_STATES
    gap_power: float = tuning.GAP_POWER

    def __post_init__(self) -> None:
        sizes = check_shapes(self, mean="columns", scale="columns", usual="kinds", span="kinds")
        if sizes["kinds"] != _SYMPTOMS:
            raise ValueError(f"a health monitor needs the levels of {_SYMPTOMS} symptoms")

    @classmethod
    def of_states(cls, signals: Signals, state: Ints) -> Self:
        """A monitor around the states that these rows are in, with no levels yet."""
        state = np.unique(state, return_inverse=True)[1]
        sizes, moments = np.bincount(state), ClassMoments.of_columns(signals.columns.T)
        mean, scale = moments.overall_mean, moments.varies / moments.overall_sd

        points = signals.components.T.astype(float)
        centres, (rows, width) = ClassMoments.of(points, state, len(sizes)).mean, points.shape
        offsets = points - centres[state]
        ridge = (1e-3 + (0.3 * width + len(sizes)) / rows) * np.eye(width)
        whitening = whitener(offsets.T @ offsets / rows + ridge)
        radii = np.bincount(state, ((offsets @ whitening.T) ** 2).mean(1)) / sizes
        precisions = np.tile(1 / np.maximum(radii, 1)[:, None], width)
        states = Neighbourhoods(*np.array([centres @ whitening.T, precisions], np.float32))

        raw = ClassMoments.of((signals.columns.T - mean) * scale, state, len(sizes))
        # A small state borrows the spread that the states share.
        borrowed = tuning.ROWS_PER_STATE
        variances = (raw.squares + borrowed * raw.pooled_sd**2) / (raw.count + borrowed)
        precisions = moments.varies / (variances + tuning.LEAST_SPREAD**2)
        raw_states = Neighbourhoods(*np.array([raw.centres, precisions], np.float32))
        levels = np.zeros(_SYMPTOMS), np.ones(_SYMPTOMS)
        return cls(as_layer(whitening), states, mean, scale, raw_states, *levels, False)

    def with_levels(self, signals: Signals, marks: Ints, train: Ints) -> Self:
        """Take the usual levels from a monitor that saw only the `train` rows.

        They so allow for the shift to a new day or subject, if the other rows are one. `marks` has
        shape (2, rows): each row's state, and its class or rare state.
        """
        state, kind = marks
        # A state that the training rows lack must not make the sensor look erratic.
        train = np.union1d(train, np.flatnonzero(~np.isin(state, state[train])))
        symptoms = self.of_states(signals.take(train), state[train]).symptoms(signals)
        seen, new = symptoms[:_SYMPTOMS].astype(float), np.delete(np.arange(len(state)), train)
        usual, top = np.quantile(seen, [0.5, 0.99], axis=1)
        if len(new):
            usual = np.maximum(usual, np.minimum(np.median(seen[:, new], axis=1), top))
        for k in np.unique(kind):  # A rare class may lie wholly in the top hundredth.
            top = np.maximum(top, np.quantile(seen[:, kind == k], 0.9, axis=1))
        span = np.maximum(top - usual, np.maximum(0.2 * usual, 0.1)) * (1 + 10 / len(state))
        may_be_flat = symptoms[_FLAT].any() or _flat_by_chance(signals.columns[self.scale > 0])
        return replace(self, usual=usual, span=span, flat_is_broken=not may_be_flat)

    def __call__(self, signals: Signals) -> Floats:
        health = np.empty(len(signals.remainder))
        shape = self.tolerance, self.steepness, self.between_states, self.gap_power
        flat = bool(self.flat_is_broken)
        _health(self.symptoms(signals), self.usual, self.span, flat, np.array(shape, float), health)
        return health

    def symptoms(self, signals: Signals) -> Singles:
        """The four symptoms, the share of columns present, and flatness, for each row."""
        if len(signals.columns) != len(self.mean):
            raise ValueError(f"expected {len(self.mean)} readings, got {len(signals.columns)}")
        out = np.empty((6, len(signals.remainder)), np.float32)
        scaled = np.empty(signals.columns.shape, np.float32)
        _scale(signals.columns, self.mean, self.scale, float(self.spread_cap), scaled, out)
        out[_NEAREST] = self.states.nearest(forward([self.whitening], signals.components))
        out[_REMAINDER], out[_NEAREST_RAW] = signals.remainder, self.raw_states.nearest(scaled)
        _take_roots(out)
        return out


def typical_states(signals: Signals, y: Ints, rng: np.random.Generator) -> Ints:
    """Each row's state, and its class or rare state, shape (2, rows).

    Odd readings that go with one class, such as a seldom pressed button, get states of their own.
    """
    points = signals.components.T.astype(float)
    count = min(tuning.SENSOR_STATES, len(y) // tuning.ROWS_PER_STATE)
    state, kind = class_clusters(points, y, count, rng)[2], y.copy()
    distances = HealthMonitor.of_states(signals, state).symptoms(signals)[[_NEAREST, _NEAREST_RAW]]
    usual, high = np.quantile(distances, [0.5, 0.9], axis=1)[:, :, None]
    odd = (distances > usual + 2 * tuning.TOLERANCE * (high - usual) + 0.1).any(0)
    if (rare := marks_its_class(odd, y)).any():
        found = class_clusters(points[rare], y[rare], 0, rng, least=2)[2]
        state[rare], kind[rare] = state.max() + 1 + found, y.max() + 1 + y[rare]
    return np.array([np.unique(state, return_inverse=True)[1], kind])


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


@ordered_kernel
def _nearest(points: Singles, centres: Singles, precisions: Singles, out: Singles) -> None:
    last = len(centres) - 1
    for r in range(0, points.shape[1], LANES):
        nearest = load(out, 0, r)
        for k in range(0, len(centres), 3):  # Three states share each load of a point.
            m, n = min(k + 1, last), min(k + 2, last)
            a = b = c = repeat(0)
            for j in range(len(points)):
                x = load(points, j, r)
                u, v, w = x - centres[k, j], x - centres[m, j], x - centres[n, j]
                a = a + precisions[k, j] * larger(u * u, 0)  # A gap adds nothing.
                b = b + precisions[m, j] * larger(v * v, 0)
                c = c + precisions[n, j] * larger(w * w, 0)
            nearest = smaller(smaller(a, b), smaller(c, nearest))
        store(out, 0, r, nearest)


@ordered_kernel
def _scale(
    columns: Floats, mean: Floats, scale: Floats, cap: float, scaled: Singles, out: Singles
) -> None:
    """Standardise the columns, and fill in their spread, the share present and flatness."""
    rows, informative, first = columns.shape[1], 0, np.argmax(scale > 0)
    zero, one, most = np.float32(0), np.float32(1), np.float32(cap)
    spread, present = np.zeros(rows, np.float32), np.zeros(rows, np.float32)
    flat = np.ones(rows, np.float32)
    for j in range(len(columns)):
        centre, factor = mean[j], scale[j]
        for r in range(rows):
            value = (columns[j, r] - centre) * factor
            value = 1e12 if value > 1e12 else value
            scaled[j, r] = -1e12 if value < -1e12 else value
        if factor > 0.0:
            informative += 1
            for r in range(rows):
                size = abs(scaled[j, r])
                spread[r] += size if size < most else most if size == size else zero
                present[r] += one if size == size else zero
            for r in range(rows):
                flat[r] *= one if columns[j, r] == columns[first, r] else zero
    for r in range(rows):
        out[_FLAT, r] = flat[r] if informative >= 3 else zero
        out[_SPREAD, r] = spread[r] / max(present[r], one)
        out[_PRESENT, r] = present[r] / np.float32(max(informative, 1))


@ordered_kernel
def _take_roots(out: Singles) -> None:
    for r in range(out.shape[1]):
        out[_NEAREST, r] = np.sqrt(out[_NEAREST, r])
        out[_REMAINDER, r] = np.sqrt(max(out[_REMAINDER, r], np.float32(0)))
        out[_NEAREST_RAW, r] = np.sqrt(
            out[_NEAREST_RAW, r] / max(out[_PRESENT, r], np.float32(1e-9))
        )


@kernel
def _health(
    symptoms: Singles,
    usual: Floats,
    span: Floats,
    flat_is_broken: bool,
    shape: Floats,
    out: Floats,
) -> None:
    tolerance, steepness, between_states, gap_power = shape
    best, rate = np.exp(steepness * tolerance), np.empty(len(span))
    for i in range(len(span)):
        rate[i] = steepness / span[i]
    for r in range(len(out)):
        worst, steady = 0.0, np.sqrt(symptoms[_PRESENT, r])  # Fewer columns scatter more.
        for i in range(_NEAREST_RAW):
            worst = max(worst, (symptoms[i, r] - usual[i]) * rate[i] * steady)
        raw = (symptoms[_NEAREST_RAW, r] - usual[_NEAREST_RAW]) * rate[_NEAREST_RAW] * steady
        odds = min(best * decay(worst), max(best * decay(max(raw, 0.0)), between_states))
        out[r] = odds / (1.0 + odds) * (1.0 - flat_is_broken * symptoms[_FLAT, r])
    for r in range(len(out)):
        present = symptoms[_PRESENT, r]
        if present < 1:
            out[r] *= present**gap_power
        out[r] = max(out[r], BROKEN) if present > 0 else 0.0
