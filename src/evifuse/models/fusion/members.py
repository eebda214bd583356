"""The stack's trained members: what each learns from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evifuse.models.fusion import tuning
from evifuse.models.fusion.factors import Factors
from evifuse.models.fusion.mlp import Perceptron
from evifuse.models.fusion.samples import FaultSamples
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.models.fusion.trees import Trees
from evifuse.runtime.arrays import Ints, Singles

Member = Perceptron | Trees | Factors


@dataclass(frozen=True)
class TrainingData:
    """The real rows, and the samples with simulated faults, after the check of their sensors."""

    real: SensorBatch
    y: Ints
    samples: FaultSamples
    faulty: SensorBatch
    inputs: Singles  # Of `faulty`, shape (samples, inputs).

    def samples_of(self, rows: Ints) -> Ints:
        return np.flatnonzero(np.isin(self.samples.row, rows))


def _reports(data: TrainingData, rows: Ints, rng: np.random.Generator) -> Member:
    """A perceptron over the sensors' masses and health."""
    samples, own = data.samples, data.samples_of(rows)
    return Perceptron.fit(data.inputs, samples.y, own, samples.prior, len(rows), rng)


def _trees(data: TrainingData, rows: Ints, rng: np.random.Generator) -> Member:
    """Trees that have met faults, and know other ways to the answer."""
    own = rng.permutation(data.samples_of(rows))[: _tree_rows(rows)]
    return Trees.fit(data.faulty.take(own), data.samples.y[own], data.samples.prior, rng)


def _healthy_trees(data: TrainingData, rows: Ints, rng: np.random.Generator) -> Member:
    """Trees that have met none, and keep the sharp thresholds of the best sensors."""
    chance = (data.samples.prior / np.bincount(data.y))[data.y[rows]]
    own = rng.choice(rows, _tree_rows(rows) // 2, p=chance / chance.sum())
    return Trees.fit(data.real.take(own), data.y[own], data.samples.prior, rng)


def _tree_rows(rows: Ints) -> int:
    return int(np.clip(tuning.TREE_SAMPLES * len(rows), *tuning.TREE_ROWS))


def _factors(data: TrainingData, rows: Ints, rng: np.random.Generator) -> Member:
    """A Gaussian model that cancels the disturbances which the sensors share."""
    return Factors.fit(data.real.take(rows), data.y[rows], data.samples.prior, rng)


Trainer = Callable[[TrainingData, Ints, np.random.Generator], Member]
DECISION_LEVEL: dict[str, Trainer] = {"reports": _reports}
JOINT: dict[str, Trainer] = DECISION_LEVEL | {
    "trees": _trees,
    "healthy trees": _healthy_trees,
    "factors": _factors,
}
