"""Class scores to probabilities, through a softmax whose sharpness is fitted on held-out rows."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from evifuse.evidence.decay import decay
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.jit import kernel


def softmax(scores: Floats | Singles, sharpness: float = 1.0) -> Floats:
    """Each row's exp(sharpness * score), normalised."""
    probabilities = np.empty(scores.shape[::-1])
    by_class: Any = np.ascontiguousarray(scores.T)
    _softmax(by_class, float(sharpness), probabilities)
    return probabilities.T


def most_probable(probabilities: Floats) -> Ints:
    """Each row's argmax. NumPy's costs as much as a whole prediction when classes are few."""
    choice = np.zeros(len(probabilities), np.int64)
    _argmax(np.ascontiguousarray(probabilities.T), choice)
    return choice


def fit_sharpness(scores: Floats, y: Ints) -> float:
    """The inverse temperature with the least log loss on held-out scores.

    As in Platt scaling, the targets keep one row's worth of doubt, so that it stays finite on
    rows that are all right.
    """
    doubt = 1 / (len(y) + 2)
    scores = np.asfortranarray(scores - scores.mean(1, keepdims=True))
    target = (1 - doubt) * scores[np.arange(len(y)), y].mean()

    def slope(log_sharpness: float) -> float:
        return float((softmax(scores, np.exp(log_sharpness)) * scores).sum() / len(y) - target)

    low, high = -7.0, 14.0
    if slope(low) >= 0 or slope(high) <= 0:  # The scores say nothing.
        return float(np.exp(low))
    return float(np.exp(brentq(slope, low, high, xtol=1e-9)))


@kernel
def _argmax(scores: Floats, choice: Ints) -> None:
    top = scores[0].copy()
    for k in range(1, len(scores)):
        for r in range(len(top)):
            choice[r] = k if scores[k, r] > top[r] else choice[r]
            top[r] = max(top[r], scores[k, r])


@kernel
def _softmax(scores: Floats | Singles, sharpness: float, out: Floats) -> None:
    classes, rows = scores.shape
    top, total = scores[0].copy(), np.zeros(rows)
    for k in range(1, classes):
        for r in range(rows):
            top[r] = max(top[r], scores[k, r])
    for k in range(classes):
        for r in range(rows):
            out[k, r] = decay(sharpness * (top[r] - scores[k, r]))
            total[r] += out[k, r]
    for k in range(classes):
        for r in range(rows):
            out[k, r] /= total[r]
