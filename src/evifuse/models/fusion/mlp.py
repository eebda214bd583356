"""A small multilayer perceptron over the sensors' reports, trained on simulated faults."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from evifuse.evidence.softmax import softmax
from evifuse.models.fusion import tuning
from evifuse.models.fusion.layers import forward
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class Perceptron:
    """Two hidden layers of rectifiers. The last column of each matrix is its bias."""

    first: Singles
    second: Singles
    last: Singles

    def __post_init__(self) -> None:
        check_shapes(self, first="a inputs", second="b from_a", last="classes from_b")

    @classmethod
    def fit(
        cls,
        inputs: Singles,
        y: Ints,
        rows: Ints,
        prior: Floats,
        size: int,
        rng: np.random.Generator,
    ) -> Self:
        """Train by AdamW on some `rows` of the inputs, of `size` real rows."""
        sizes = (inputs.shape[1], *tuning.WIDTHS, len(prior))
        # For each layer: the weights and bias, then Adam's two running means.
        layers = [np.zeros((3, a + 1, b), np.float32) for a, b in pairwise(sizes)]
        for layer in layers[:-1]:
            layer[0, :-1] = rng.normal(0, np.sqrt(0.5 / layer.shape[1]), layer[0, :-1].shape)
        layers[-1][0, -1] = np.log(prior)
        steps = int(np.clip(size / tuning.ROWS_PER_STEP, tuning.LEAST_STEPS, tuning.MOST_STEPS))
        warmth = np.minimum(np.arange(1, steps + 1) / 30, 1)
        batches = np.resize(rng.permutation(rows), (steps, tuning.BATCH))
        rates = tuning.RATE * warmth * np.linspace(1, 0, steps)
        _train(inputs, y, batches, rates, tuning.DECAY, *layers)
        return cls(*(layer[0].T.copy() for layer in layers))

    def __call__(self, batch: SensorBatch) -> Floats:
        """Class probabilities, shape (classes, rows)."""
        scores = forward(
            [self.first, self.second, self.last], batch.inputs(self.first.shape[1] - 1)
        )
        return softmax(scores.T).T


@kernel
def _train(
    table: Singles,
    y: Ints,
    batches: Ints,
    rates: Floats,
    decay: float,
    first: Singles,
    second: Singles,
    last: Singles,
) -> None:
    inputs = np.ones((batches.shape[1], first.shape[1]), np.float32)
    for step in range(len(rates)):
        rows = batches[step]
        for r in range(len(rows)):
            row = table[rows[r]]
            for j in range(inputs.shape[1] - 1):
                inputs[r, j] = row[j]
        a = _rectified(inputs @ first[0])
        b = _rectified(a @ second[0])
        error = b @ last[0]
        for r in range(len(rows)):
            top, total = error[r, 0], 0.0
            for k in range(error.shape[1]):
                top = max(top, error[r, k])
            for k in range(error.shape[1]):
                # The floor keeps gradients out of the subnormal range, where arithmetic crawls.
                error[r, k] = np.exp(max(error[r, k] - top, np.float32(-20)))
                total += error[r, k]
            for k in range(error.shape[1]):
                error[r, k] = error[r, k] / total - (k == y[rows[r]])
        error_b = _passed_back(error @ last[0].T, b)
        error_a = _passed_back(error_b @ second[0].T, a)
        _adam(last, b.T @ error, rates[step], decay)
        _adam(second, a.T @ error_b, rates[step], decay)
        _adam(first, inputs.T @ error_a, rates[step], decay)


@kernel
def _rectified(z: Singles) -> Singles:
    """max(z, 0), and a column of ones for the next bias."""
    out = np.empty((len(z), z.shape[1] + 1), z.dtype)
    for r in range(len(z)):
        for j in range(z.shape[1]):
            out[r, j] = max(z[r, j], np.float32(0))
        out[r, -1] = 1
    return out


@kernel
def _passed_back(error: Singles, outputs: Singles) -> Singles:
    out = np.empty((len(error), error.shape[1] - 1), error.dtype)
    for r in range(len(out)):
        for j in range(out.shape[1]):
            out[r, j] = error[r, j] * np.float32(outputs[r, j] > 0)
    return out


@kernel
def _adam(layer: Singles, gradient: Singles, rate: float, decay: float) -> None:
    single = np.float32
    step, kept, tiny = single(rate), single(1 - rate * decay), single(1e-12)
    weights, mean, square = layer[0], layer[1], layer[2]
    for i in range(len(weights)):
        for j in range(weights.shape[1]):
            slope = gradient[i, j] + tiny
            mean[i, j] = single(0.9) * mean[i, j] + single(0.1) * slope
            square[i, j] = single(0.99) * square[i, j] + single(0.01) * slope * slope
            weights[i, j] = kept * weights[i, j] - step * mean[i, j] / np.sqrt(square[i, j] + tiny)
