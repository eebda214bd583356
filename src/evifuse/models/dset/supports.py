"""From distances to a mass (DSET-E's Eqs. 10-16).

Class i gets the simple support s_i = alpha exp(-falloff (d_i / mean d)^2). Under Dempster's rule
the doubts 1 - s_i of one class multiply, within a sensor or across sensors, and then

    m(i) is proportional to 1 / doubt_i - 1        m(frame) is proportional to 1
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.belief import Frame, Mass
from evifuse.evidence.decay import decay
from evifuse.models.dset.distances import ToMean, to_means
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import kernel

Curve = tuple[float, float, float]  # Alpha, the falloff, and the least doubt.


def distance_masses(distances: Floats, curve: Curve, frame: Frame) -> Mass:
    """One sensor's mass from distances of shape (classes, rows). All zero, they say nothing."""
    masses = np.ones((len(distances) + 1, distances.shape[1]))
    _multiply_doubts(distances, curve, masses)
    _doubts_to_masses(masses)
    return Mass.from_singletons(frame, masses.T, check=False)


@dataclass(frozen=True)
class AllSensors:
    """One distance to the means for every sensor, laid end to end, to fuse them in one pass."""

    columns: Ints
    starts: Ints
    centres: Floats
    scales: Floats
    order: float
    curve: Curve

    @classmethod
    def pack(cls, sensors: Sequence[tuple[Ints, ToMean]], curve: Curve) -> Self:
        columns, distances = zip(*sensors, strict=True)
        starts = np.cumsum([0, *(len(distance.centres) for distance in distances)])
        centres = np.concatenate([distance.centres for distance in distances])
        terms = max(1, *(distance.scales.shape[1] for distance in distances))
        scales = np.zeros((len(centres), terms, centres.shape[1]))
        for start, own in zip(starts, (distance.scales for distance in distances), strict=False):
            scales[start : start + len(own), : own.shape[1]] = own
        return cls(np.concatenate(columns), starts, centres, scales, distances[0].order, curve)

    def masses(self, X: Floats) -> Floats:
        """Dempster's rule over the sensors, shape (rows, classes + 1).

        A row is NaN if its doubts underflow, or if a whitened sensor has a partial gap in it.
        """
        if len(self.columns) != len(self.centres) or np.any(self.columns // X.shape[1]):
            raise ValueError("the sensors' columns do not match the readings")
        out = np.empty((self.centres.shape[1] + 1, len(X)))
        X = np.ascontiguousarray(X)
        _fuse(X, self.columns, self.starts, self.centres, self.scales, self.order, self.curve, out)
        return out.T


@kernel
def _multiply_doubts(distances: Floats, curve: Curve, doubts: Floats) -> None:
    alpha, falloff, least_doubt = curve
    classes, rows = distances.shape
    scale = np.zeros(rows)
    for k in range(classes):
        for r in range(rows):
            scale[r] += distances[k, r]
    for r in range(rows):
        scale[r] = 0.0 if scale[r] < 1e-300 else classes / scale[r]
    for k in range(classes):
        for r in range(rows):
            z = distances[k, r] * scale[r]
            doubt = max(1.0 - alpha * decay(falloff * z * z), least_doubt)
            doubts[k, r] *= doubt if scale[r] > 0.0 else 1.0 + scale[r]  # NaN stays NaN.


@kernel
def _doubts_to_masses(values: Floats) -> None:
    """In place; the last row, for the frame, holds 1 on entry."""
    classes, rows = len(values) - 1, values.shape[1]
    ignorance = values[classes]
    for k in range(classes):
        for r in range(rows):
            doubt = values[k, r]
            values[k, r] = (1.0 - doubt) / doubt if doubt > 1e-290 else np.nan
            ignorance[r] += values[k, r]
    for r in range(rows):
        ignorance[r] = 1.0 / ignorance[r]
    for k in range(classes):
        for r in range(rows):
            values[k, r] *= ignorance[r]


@kernel
def _fuse(
    X: Floats,
    columns: Ints,
    starts: Ints,
    centres: Floats,
    scales: Floats,
    order: float,
    curve: Curve,
    out: Floats,
) -> None:
    width = max(1, min(len(X), 224))
    readings, distances = np.zeros((len(columns), width)), np.empty((len(out) - 1, width))
    values = np.empty((len(out), width))
    for start in range(0, len(X), width):
        tile = X[start : start + width]
        for j in range(len(columns)):
            column = columns[j]
            for r in range(len(tile)):
                readings[j, r] = tile[r, column]
        values.fill(1.0)
        for sensor in range(len(starts) - 1):
            a, b = starts[sensor], starts[sensor + 1]
            to_means(readings[a:b], centres[a:b], scales[a:b], order, distances)
            _multiply_doubts(distances, curve, values)
        _doubts_to_masses(values)
        for k in range(len(out)):
            masses = out[k, start:]
            for r in range(len(tile)):
                masses[r] = values[k, r]
