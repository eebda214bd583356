"""A small neural network over the sensors' reports, trained on simulated faults."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from evifuse.evidence.calibration import softmax
from evifuse.models.fusion.drills import Drills
from evifuse.models.fusion.view import View
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes

_WIDTHS = (96, 64)
_BATCH = 128
_RATE, _DECAY = 0.012, 0.2
_STEPS_PER_DRAW = 100


@dataclass(frozen=True)
class Network:
    """Two hidden layers of rectifiers. The last column of each matrix is its bias."""

    first: Floats
    second: Floats
    last: Floats

    def __post_init__(self) -> None:
        check_shapes(self, first="a inputs", second="b from_a", last="classes from_b")

    @classmethod
    def fit(cls, drills: Drills, rows: Ints, rng: np.random.Generator, *, readings: bool) -> Self:
        """Train by AdamW, on the sensors' masses and health, and perhaps their readings too."""
        owner = drills.bank.input_owner
        owner = owner[: len(owner) - (not readings) * len(drills.bank.owner)]
        sizes = (len(owner), *_WIDTHS, drills.bank.contour.shape[1])
        # For each layer: the weights and bias, then Adam's two running means.
        layers = [np.zeros((3, a + 1, b), np.float32) for a, b in pairwise(sizes)]
        for layer in layers[:-1]:
            layer[0, :-1] = rng.normal(0, np.sqrt(0.5 / layer.shape[1]), layer[0, :-1].shape)
        steps = int(np.clip(len(rows) / 5, 100, 4000))
        schedule = _RATE * np.minimum(np.arange(1, steps + 1) / 30, 1) * np.linspace(1, 0, steps)
        for start in range(0, steps, _STEPS_PER_DRAW):
            rates = schedule[start : start + _STEPS_PER_DRAW]
            picked, mix = drills.draw(rows, len(rates) * _BATCH, rng)
            _train(drills.inputs_by_row, owner, mix.T.copy(), drills.y[picked], rates, *layers)
        return cls(*(layer[0].T.astype(float, "C") for layer in layers))

    def __call__(self, view: View) -> Floats:
        """Class probabilities, shape (classes, rows)."""
        signal = view.inputs[: self.first.shape[1] - 1]
        for layer in (self.first, self.second, self.last):
            signal = layer[:, :-1] @ signal
            signal += layer[:, -1:]
            if layer is not self.last:
                np.maximum(signal, 0, out=signal)
        return softmax(signal.T).T


@kernel
def _train(
    bank: Floats,
    owner: Ints,
    mix: Ints,
    y: Ints,
    rates: Floats,
    first: Floats,
    second: Floats,
    last: Floats,
) -> None:
    inputs = np.ones((_BATCH, len(owner) + 1), np.float32)
    for step in range(len(rates)):
        at = step * _BATCH
        for r in range(_BATCH):
            source = mix[at + r]
            for j in range(len(owner)):
                inputs[r, j] = bank[np.uint64(source[np.uint64(owner[j])]), j]
        a = _rectified(inputs @ first[0])
        b = _rectified(a @ second[0])
        error = b @ last[0]
        for r in range(_BATCH):
            top, total = error[r, 0], 0.0
            for k in range(error.shape[1]):
                top = max(top, error[r, k])
            for k in range(error.shape[1]):
                # The floor keeps gradients out of the subnormal range, where arithmetic crawls.
                error[r, k] = np.exp(max(error[r, k] - top, np.float32(-20)))
                total += error[r, k]
            for k in range(error.shape[1]):
                error[r, k] = error[r, k] / total - (k == y[at + r])
        error_b = _passed_back(error @ last[0].T, b)
        error_a = _passed_back(error_b @ second[0].T, a)
        _adam(last, b.T @ error, rates[step])
        _adam(second, a.T @ error_b, rates[step])
        _adam(first, inputs.T @ error_a, rates[step])


@kernel
def _rectified(z: Floats) -> Floats:
    """max(z, 0), and a column of ones for the next bias."""
    out = np.empty((len(z), z.shape[1] + 1), z.dtype)
    for r in range(len(z)):
        for j in range(z.shape[1]):
            out[r, j] = max(z[r, j], np.float32(0))
        out[r, -1] = 1
    return out


@kernel
def _passed_back(error: Floats, outputs: Floats) -> Floats:
    out = np.empty((len(error), error.shape[1] - 1), error.dtype)
    for r in range(len(out)):
        for j in range(out.shape[1]):
            out[r, j] = error[r, j] * np.float32(outputs[r, j] > 0)
    return out


@kernel
def _adam(layer: Floats, gradient: Floats, rate: float) -> None:
    single = np.float32
    step, kept, tiny = single(rate), single(1 - rate * _DECAY), single(1e-12)
    weights, mean, square = layer[0], layer[1], layer[2]
    for i in range(len(weights)):
        for j in range(weights.shape[1]):
            slope = gradient[i, j] + tiny
            mean[i, j] = single(0.9) * mean[i, j] + single(0.1) * slope
            square[i, j] = single(0.99) * square[i, j] + single(0.01) * slope * slope
            weights[i, j] = kept * weights[i, j] - step * mean[i, j] / np.sqrt(square[i, j] + tiny)
