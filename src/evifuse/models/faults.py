"""The kinds of sensor fault that `evaluate` tests and the default model trains on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from evifuse.evidence.statistics import ClassMoments
from evifuse.runtime.arrays import Bools, Floats


@dataclass(frozen=True)
class Fault:
    """One way in which a sensor fails.

    Attributes
    ----------
    spoil : callable
        `spoil(x, healthy, rng, size)` returns a faulty copy of one sensor's readings `x`, shape
        (rows, columns). `healthy` holds good readings of that sensor. A fault that comes in
        degrees is `size` standard deviations large, which is a number or has shape (rows, 1).
    in_training : float
        How often the default model simulates it, relative to the others. At 0 it never does.
    """

    spoil: Callable[[Floats, Floats, Generator, Floats | float], Floats]
    in_training: float = 0.0

    def __call__(
        self, x: Floats, healthy: Floats, rng: Generator, size: Floats | float = 3
    ) -> Floats:
        return self.spoil(x, healthy, rng, size)


def _noise(x: Floats, healthy: Floats, rng: Generator, size: Floats | float) -> Floats:
    """Add independent noise to each column."""
    return np.asarray(x + size * _spread(healthy) * rng.standard_normal(x.shape, np.float32))


def _offset(x: Floats, healthy: Floats, rng: Generator, size: Floats | float) -> Floats:
    """Shift all columns up or down."""
    return np.asarray(x + size * _spread(healthy) * rng.choice([-1.0, 1.0], (len(x), 1)))


def _swapped(x: Floats, healthy: Floats, rng: Generator, size: Floats | float) -> Floats:
    """Give each row the readings of another."""
    return healthy[rng.integers(len(healthy), size=len(x))]


def _frozen(x: Floats, healthy: Floats, rng: Generator, size: Floats | float) -> Floats:
    """Repeat each column's first reading whenever it reports."""
    absent = ~np.isfinite(x)
    return np.where(absent, x, x[absent.argmin(0), np.arange(x.shape[1])])


def _drift(x: Floats, healthy: Floats, rng: Generator, size: Floats | float) -> Floats:
    """Shift all columns further and further one way, by `size` on average."""
    shift = np.linspace(0, rng.choice([-2.0, 2.0]), len(x))[:, None]
    return np.asarray(x + size * shift * _spread(healthy))


FAULTS: Mapping[str, Fault] = {
    "dropout": Fault(lambda x, healthy, rng, size: np.full_like(x, np.nan), in_training=0.2),
    "swapped": Fault(_swapped, in_training=0.25),
    "noise": Fault(_noise, in_training=0.2),
    "offset": Fault(_offset, in_training=0.2),
    "zero": Fault(lambda x, healthy, rng, size: np.zeros_like(x)),
    "gain": Fault(lambda x, healthy, rng, size: x * rng.choice([0.5, 2.0], (len(x), 1))),
}

# These take consecutive rows of one recording, from the moment at which the fault begins.
LASTING_FAULTS: Mapping[str, Fault] = {
    "frozen": Fault(_frozen),
    "silent": FAULTS["dropout"],
    "noisy": FAULTS["noise"],
    "drifting": Fault(_drift),
    "wrong gain": Fault(lambda x, healthy, rng, size: x * rng.choice([0.1, 10.0])),
}


def corrupt(
    X: Floats,
    sensors: Mapping[str, Sequence[int]],
    healthy: Floats,
    fault: Callable[[Floats, Floats, Generator], Floats],
    rng: Generator,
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
