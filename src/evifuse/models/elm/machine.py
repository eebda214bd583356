"""The extreme learning machine: a random hidden layer and a ridge solution (DSET-E, Eqs. 25-30)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Self

import numpy as np

from evifuse.evidence.decay import decay
from evifuse.evidence.softmax import fit_sharpness, softmax
from evifuse.evidence.statistics import ClassMoments
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.checks import check_choice, check_positive
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes
from evifuse.runtime.threads import run_blocks

_CALIBRATION_ROWS = 2_000
_PENALTIES = np.logspace(-9, 1, 21)  # Relative to the mean eigenvalue of H'H.


@kernel
def _bell(z: Floats, squared: bool) -> None:
    for i in range(len(z)):
        z[i] = decay(max(z[i], 0.0) if squared else z[i] * z[i])


# Each works in place on the flat pre-activations. For "rbf" these are squared distances.
ACTIVATIONS: dict[str, Callable[[Floats], object]] = {
    "radbas": lambda z: _bell(z, False),
    "sigmoid": lambda z: np.add(0.5 * np.tanh(0.5 * z), 0.5, out=z),
    "tanh": lambda z: np.tanh(z, out=z),
    "sine": lambda z: np.sin(z, out=z),
    "relu": lambda z: np.maximum(z, 0.0, out=z),
    "hardlim": lambda z: np.heaviside(z, 1.0, out=z),
    "tribas": lambda z: np.maximum(1.0 - np.abs(z), 0.0, out=z),
    "rbf": lambda z: _bell(z, True),
}


@dataclass(frozen=True)
class HiddenLayer:
    """Random nodes over standardised inputs; a missing input counts as its mean.

    The inputs are extended by 1, for the bias, and by their squared length, with which an RBF
    node's squared distance is linear too. The last node is constant and carries the intercept.
    """

    activation: str
    centre: Floats
    scale: Floats
    weights: Floats

    def __post_init__(self) -> None:
        check_choice("activation", self.activation, ACTIVATIONS)
        sizes = check_shapes(self, centre="inputs", scale="inputs", weights="nodes extended")
        if sizes["extended"] != sizes["inputs"] + 2:
            raise ValueError("the hidden layer's weights do not match its inputs")

    @classmethod
    def draw(cls, X: Floats, nodes: int, activation: str, rng: np.random.Generator) -> Self:
        moments = ClassMoments.of_columns(X)
        centre, scale = moments.overall_mean, moments.varies / moments.overall_sd
        width = max(int(moments.varies.sum()), 1)
        weights = np.zeros((nodes + 1, X.shape[1] + 2))
        if activation == "rbf":
            anchors = np.nan_to_num((X[rng.choice(len(X), nodes, nodes > len(X))] - centre) * scale)
            terms = np.column_stack([-2 * anchors, (anchors**2).sum(1), np.ones(nodes)])
            weights[:-1] = terms / width
        else:
            weights[:-1, :-2] = rng.normal(0, np.sqrt(0.125 / width), (nodes, X.shape[1]))
            weights[:-1, -2] = rng.uniform(-1, 1, nodes)
        return cls(activation, centre, scale, weights)

    @property
    def block_rows(self) -> int:
        """How many rows' outputs fit in a core's cache."""
        return max(256, 100_000 // len(self.weights))

    def __call__(self, X: Floats) -> Floats:
        """The nodes' outputs, transposed: shape (nodes + 1, rows)."""
        if X.shape[1] != len(self.centre):
            raise ValueError(f"expected {len(self.centre)} inputs, got {X.shape[1]}")
        inputs = np.empty((X.shape[1] + 2, len(X)))
        _extend(np.ascontiguousarray(X.T), self.centre, self.scale, inputs)
        hidden: Floats = self.weights @ inputs
        ACTIVATIONS[self.activation](hidden.reshape(-1))
        hidden[-1] = 1.0
        return hidden


@dataclass(frozen=True)
class RidgeSums:
    """H'H and H'T for one-hot targets T. They add over sets of rows."""

    gram: Floats
    cross: Floats

    def __post_init__(self) -> None:
        check_shapes(self, gram="nodes nodes", cross="nodes classes")

    @classmethod
    def of(cls, layer: HiddenLayer, X: Floats, y: Ints, n_classes: int) -> "RidgeSums":
        def of_rows(rows: slice) -> RidgeSums:
            nodes, step = len(layer.weights), layer.block_rows
            gram, cross = np.zeros((nodes, nodes)), np.zeros((nodes, n_classes))
            for start in range(rows.start, rows.stop, step):
                block = slice(start, min(start + step, rows.stop))
                hidden = layer(X[block])
                gram += hidden @ hidden.T
                cross += hidden @ (y[block, None] == np.arange(n_classes)).astype(float)
            return cls(gram, cross)

        # A bounded number of partial sums, each as large as H'H.
        first, *rest = run_blocks(of_rows, len(X), max(4 * layer.block_rows, len(X) // 16 + 1))
        return sum(rest, first)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.gram + other.gram, self.cross + other.cross)

    @property
    def rows(self) -> float:
        return float(self.gram[-1, -1])

    def solutions(self, penalties: Floats) -> Floats:
        """(I / C + H'H)^-1 H'T of Eq. 29 for each penalty 1 / C, shape (penalties, classes, nodes).

        A penalty of zero gives Eq. 28's pseudo-inverse.
        """
        values, vectors = np.linalg.eigh(self.gram)
        kept = values > values[-1] * len(values) * np.finfo(float).eps
        values, vectors = values[kept], vectors[:, kept]
        return np.asarray(self.cross.T @ vectors / (values + penalties[:, None, None]) @ vectors.T)

    def penalty_behind(self, output: Floats) -> float:
        """The penalty whose solution is `output`, since H'T - H'H W = penalty W."""
        excess = ((self.cross.T - output @ self.gram) * output).sum()
        return max(float(excess / (output**2).sum()), 0.0)

    def squared_error(self, outputs: Floats) -> Floats:
        """Of each of several solutions, on the rows behind these sums."""
        change = (outputs @ self.gram - 2 * self.cross.T) * outputs
        return np.asarray(self.rows + change.sum((1, 2)))


@dataclass(frozen=True)
class Machine:
    """A trained extreme learning machine with calibrated outputs."""

    layer: HiddenLayer
    output: Floats
    sharpness: float

    def __post_init__(self) -> None:
        check_shapes(self, output="classes nodes")
        check_positive("sharpness", self.sharpness)

    @classmethod
    def solve(
        cls, layer: HiddenLayer, sums: RidgeSums, C: float | str, X: Floats, y: Ints, fold: Ints
    ) -> Self:
        """Solve `sums`. Folds of the rows `X`, `y` choose an automatic C, and calibrate.

        Ridge regression has leave-one-out scores in closed form, but a row left out alone is
        still judged by its neighbours in time. Sums add, so whole folds cost little more.
        """
        held_out = [np.flatnonzero(fold == k) for k in np.unique(fold)]
        parts = [RidgeSums.of(layer, X[rows], y[rows], sums.cross.shape[1]) for rows in held_out]
        mean_eigenvalue = np.trace(sums.gram) / len(sums.gram)
        penalties = _PENALTIES * mean_eigenvalue if isinstance(C, str) else np.array([1 / C])
        if len(parts) < 2:  # A single row.
            return cls(layer, sums.solutions(penalties)[0], 1.0)
        rests = [reduce(add, parts[:k] + parts[k + 1 :]) for k in range(len(parts))]
        # A fold stands in for all rows, so its penalty is in proportion to those that it has.
        trials = [rest.solutions(penalties * rest.rows / sums.rows) for rest in rests]
        errors = [part.squared_error(own) for part, own in zip(parts, trials, strict=True)]
        best = np.sum(errors, axis=0).argmin()
        shown = [rows[:: -(-len(y) // _CALIBRATION_ROWS)] for rows in held_out]
        scores = np.hstack(
            [own[best] @ layer(X[at]) for own, at in zip(trials, shown, strict=True)]
        )
        sharpness = fit_sharpness(np.clip(scores.T, -1, 2), y[np.concatenate(shown)])
        return cls(layer, sums.solutions(penalties[[best]])[0], sharpness)

    def probabilities(self, X: Floats) -> Floats:
        return softmax(self.scores(X), self.sharpness)

    def scores(self, X: Floats) -> Floats:
        scores = np.empty((len(self.output), len(X)))

        def score(rows: slice) -> None:
            scores[:, rows] = self.output @ self.layer(X[rows])

        run_blocks(score, len(X), self.layer.block_rows)
        return scores.T


@kernel
def _extend(columns: Floats, centre: Floats, scale: Floats, out: Floats) -> None:
    width, rows = columns.shape
    out[width] = 1.0
    out[width + 1] = 0.0
    for j in range(width):
        mean, factor = centre[j], scale[j]
        for r in range(rows):
            z = (columns[j, r] - mean) * factor
            z = min(max(z, -1e100), 1e100) if z == z else 0.0
            out[j, r] = z
            out[width + 1, r] += z * z
