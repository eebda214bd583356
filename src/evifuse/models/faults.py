"""Simulated sensor faults."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from evifuse.evidence.statistics import ClassMoments
from evifuse.runtime.arrays import Bools, Floats

# (one sensor's readings, the same sensor's healthy readings, a generator) -> faulty readings
Fault = Callable[[Floats, Floats, np.random.Generator], Floats]


def noise(x: Floats, healthy: Floats, rng: np.random.Generator, size: Floats | float = 3) -> Floats:
    """Add independent noise of `size` standard deviations to each column."""
    return np.asarray(x + size * _spread(healthy) * rng.standard_normal(x.shape, np.float32))


def offset(
    x: Floats, healthy: Floats, rng: np.random.Generator, size: Floats | float = 3
) -> Floats:
    """Shift all columns up or down by `size` standard deviations."""
    return np.asarray(x + size * _spread(healthy) * rng.choice([-1.0, 1.0], (len(x), 1)))


FAULTS: Mapping[str, Fault] = {
    "dropout": lambda x, healthy, rng: np.full_like(x, np.nan),
    "stuck": lambda x, healthy, rng: healthy[rng.integers(len(healthy), size=len(x))],
    "noise": noise,
    "offset": offset,
    "zero": lambda x, healthy, rng: np.zeros_like(x),
    "gain": lambda x, healthy, rng: x * rng.choice([0.5, 2.0], (len(x), 1)),
}


def corrupt(
    X: Floats,
    sensors: Mapping[str, Sequence[int]],
    healthy: Floats,
    fault: Fault,
    rng: np.random.Generator,
) -> tuple[Floats, Bools]:
    """Give a random third of each row's sensors, and at least one, the fault.

    Returns the readings and which sensors were hit, shape (rows, sensors).
    """
    hit = rng.random((len(X), len(sensors))).argsort(1) < max(1, len(sensors) // 3)
    out = X.copy()
    for rows, columns in zip(hit.T, sensors.values(), strict=True):
        cells = np.ix_(rows, columns)
        out[cells] = fault(X[cells], healthy[:, columns], rng)
    return out, hit


def _spread(healthy: Floats) -> Floats:
    moments = ClassMoments.of_columns(healthy)
    return moments.overall_sd * moments.varies
