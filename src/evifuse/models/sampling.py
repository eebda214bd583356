"""What follows from a model's seed: its sample of rows, and the seeds of estimators inside it.

The sample does not depend on how the training rows are cut into batches.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from evifuse.runtime.arrays import Floats, Ints

_LEAST_OF_A_CLASS = 50


def seeded_clone(estimator: Any, rng: np.random.Generator) -> Any:
    """A clone in which each `random_state` that is None, at any depth, is drawn from `rng`."""
    copy = clone(estimator)
    for name, value in copy.get_params().items():
        if name.endswith("random_state") and value is None:
            copy.set_params(**{name: int(rng.integers(2**31))})
    return copy


def row_keys(seed: int, start: int, count: int) -> Floats:
    """A uniform number for each row from `start` on, fixed by the seed and the row's position."""
    stream = np.random.PCG64(seed).jumped()
    stream.advance(start)
    return np.random.Generator(stream).random(count)


def sample_rows(y: Ints, keys: Floats, counts: Ints, most: float) -> Ints:
    """Those of these rows that are in a sample of about `most`, from classes of these `counts`.

    A rare class keeps some rows whatever its share. More rows only ever remove earlier ones.
    """
    chance = np.maximum(most / counts.sum(), _LEAST_OF_A_CLASS / np.maximum(counts, 1))
    return np.flatnonzero(keys < chance[y])


@dataclass(frozen=True)
class Reservoir:
    """The sample of the batches so far. `rows_when_used` is their size when it was last used."""

    seed: int
    X: Floats
    y: Ints
    keys: Floats
    counts: Ints
    rows_when_used: int = 0

    @classmethod
    def empty(cls, seed: int, columns: int, classes: int) -> Self:
        X, y = np.empty((0, columns)), np.empty(0, np.int64)
        return cls(seed, X, y, np.empty(0), np.zeros(classes, np.int64))

    def add(self, X: Floats, y: Ints, most: float) -> Self:
        keys = np.concatenate([self.keys, row_keys(self.seed, int(self.counts.sum()), len(y))])
        counts = self.counts + np.bincount(y, minlength=len(self.counts))
        X, y = np.concatenate([self.X, X]), np.concatenate([self.y, y])
        rows = sample_rows(y, keys, counts, most)
        return type(self)(self.seed, X[rows], y[rows], keys[rows], counts, self.rows_when_used)
