"""From distances to a mass (DSET-E's Eqs. 10-16).

Class i gets the simple support s_i = alpha exp(-falloff (d_i / mean d)^2). Under Dempster's rule
the doubts 1 - s_i of one class multiply, within a sensor or across sensors, and then

    m(i) is proportional to 1 / doubt_i - 1        m(frame) is proportional to 1
"""

import numpy as np

from evifuse.belief import Frame, Mass
from evifuse.evidence.decay import decay
from evifuse.runtime.arrays import Floats
from evifuse.runtime.jit import kernel

Curve = tuple[float, float, float]  # Alpha, the falloff, and the least doubt.


def distance_masses(distances: Floats, curve: Curve, frame: Frame) -> Mass:
    """One sensor's mass from distances of shape (classes, rows). All zero, they say nothing."""
    masses = np.ones((len(distances) + 1, distances.shape[1]))
    multiply_doubts(distances, curve, masses)
    doubts_to_masses(masses)
    return Mass.from_singletons(frame, masses.T, check=False)


@kernel
def multiply_doubts(distances: Floats, curve: Curve, doubts: Floats) -> None:
    """Multiply `doubts` by those that follow from distances of shape (classes, rows)."""
    alpha, falloff, least_doubt = curve
    classes, rows = distances.shape
    scale, supports = np.zeros(rows), np.empty((classes, rows))
    for k in range(classes):
        for r in range(rows):
            scale[r] += distances[k, r]
    for r in range(rows):
        scale[r] = 0.0 if scale[r] < 1e-300 else classes / scale[r]
    for k in range(classes):
        for r in range(rows):
            z = distances[k, r] * scale[r]
            supports[k, r] = falloff * z * z
    flat = supports.reshape(-1)
    for i in range(len(flat)):  # The exponential is quickest with the registers to itself.
        flat[i] = decay(flat[i])
    for k in range(classes):
        for r in range(rows):
            doubt = max(1.0 - alpha * supports[k, r], least_doubt)
            doubts[k, r] *= doubt if scale[r] > 0.0 else 1.0 + scale[r]  # NaN stays NaN.


@kernel
def doubts_to_masses(values: Floats) -> None:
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
