"""Dempster's rule with an exponent for each member.

Raising each member's plausibilities to a power before multiplying them counts it as that many
copies. Exponents fitted on held-out rows fall where members repeat each other.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from evifuse.evidence.softmax import softmax
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class Pool:
    weights: Floats
    bias: Floats

    def __post_init__(self) -> None:
        check_shapes(self, weights="members", bias="classes")

    @classmethod
    def fit(
        cls,
        logs: NDArray[Any],
        y: Ints,
        usual: float,
        bias: Floats,
        real_rows: float,
    ) -> Self:
        """Minimise the log loss of log plausibilities of shape (members, classes, rows).

        The weights and bias are drawn towards `usual` and `bias`, with the force of a few rows.
        The rows may be many samples of only `real_rows` real ones.
        """
        members, classes, rows = logs.shape
        doubt, flat = 0.5 / (real_rows + 1), logs.reshape(members, -1)
        target = ((1 - doubt) * (y == np.arange(classes)[:, None]) + doubt / classes) / rows
        prior = np.r_[np.full(members, usual), bias]
        force = np.r_[np.full(members, 4 / usual), np.full(classes, 10.0)] / real_rows

        def loss(parameters: Floats) -> tuple[float, Floats]:
            scores = (parameters[:members].astype(flat.dtype) @ flat).reshape(classes, rows)
            proba = softmax(scores.T + parameters[members:]).T
            error, pull = proba / rows - target, force * (parameters - prior)
            value = pull @ (parameters - prior) / 2 - np.vdot(target, np.log(proba))
            slopes = flat @ error.ravel().astype(flat.dtype)
            return float(value), np.r_[slopes, error.sum(1)] + pull

        bounds = [(0.0, np.inf)] * members + [(-np.inf, np.inf)] * classes
        best = minimize(loss, prior, jac=True, bounds=bounds, options={"maxiter": 30, "ftol": 1e-5})
        return cls(best.x[:members], best.x[members:])

    def scores(self, logs: NDArray[Any]) -> Floats:
        """The log of the product, shape (classes, rows)."""
        if logs.shape[:2] != (len(self.weights), len(self.bias)):
            raise ValueError("the pool does not match its members")
        scores = np.empty(logs.shape[1:])
        _add(logs, self.weights, self.bias, scores)
        return scores


@kernel
def _add(logs: Floats, weights: Floats, bias: Floats, out: Floats) -> None:
    for k in range(len(out)):
        total = out[k]
        total.fill(bias[k])
        for s in range(len(logs)):
            weight, own = weights[s], logs[s, k]
            for r in range(len(total)):
                total[r] += weight * own[r]
