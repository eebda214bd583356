"""Whether a method's confidence can be believed, and what abstaining on it gains."""

import numpy as np

from evifuse.evaluation.scores import Score
from evifuse.runtime.arrays import Floats, Ints


def calibration_curve(score: Score) -> tuple[Floats, Floats, Ints]:
    """Mean confidence, accuracy and size of up to ten bins of about equally many rows."""
    confidence, bins = score.proba.max(1), int(np.clip(len(score.truth) // 30, 1, 10))
    edges = np.quantile(confidence, np.arange(1, bins) / bins)
    part = np.unique(np.digitize(confidence, edges), return_inverse=True)[1]
    rows = np.bincount(part)
    return np.bincount(part, confidence) / rows, np.bincount(part, score.right) / rows, rows


def abstention_curve(score: Score) -> tuple[Floats, Floats]:
    """The share of rows below each threshold of confidence, and the error rate on the rest."""
    level = np.unique(score.proba.max(1), return_inverse=True)[1]
    kept = np.bincount(level)[::-1].cumsum()[::-1]
    errors = np.bincount(level, ~score.right)[::-1].cumsum()[::-1]
    return 1 - kept / len(level), errors / kept
