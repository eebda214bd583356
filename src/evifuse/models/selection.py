"""RDSRC's choice of columns."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from evifuse.evidence.overlap import OVERLAPS, apdi
from evifuse.evidence.statistics import ClassMoments
from evifuse.models.inputs import check_labels, check_readings
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.options import check_choice

_ROUNDING = 1e-12


class APDISelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the columns whose average pairwise discordance index reaches the mean (Algorithm 1).

    Parameters
    ----------
    overlap : {"concordance", "jaccard"}
        How the overlap of two classes' Gaussian memberships is measured.
    redundancy : bool
        Pick columns best first, and discount each one's index by its largest squared correlation,
        within classes, with a column already picked. Stop when
        none is left at half the mean. A duplicate is then never picked twice.

    Attributes
    ----------
    scores_ : ndarray of shape (columns,)
        Each column's index, from 0 (the classes coincide) to 1 (they never overlap).
    support_ : ndarray of shape (columns,)
        Whether each column is kept.
    """

    def __init__(self, *, overlap: str = "concordance", redundancy: bool = False) -> None:
        self.overlap = overlap
        self.redundancy = redundancy

    def fit(self, X: Any, y: Any) -> Self:
        """Score the columns of readings of shape (rows, columns) against their labels."""
        check_choice("overlap", self.overlap, OVERLAPS)
        X = check_readings(self, X, reset=True)
        classes, codes = check_labels(self, X, y)
        moments = ClassMoments.of(X, codes, len(classes))
        self.scores_ = apdi(moments, self.overlap)
        self.support_ = (
            select_distinct(self.scores_, moments, X, codes)
            if self.redundancy
            else select_above_mean(self.scores_)
        )
        return self

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def select_above_mean(scores: Floats) -> Bools:
    selected: Bools = scores >= scores.mean() - _ROUNDING
    return selected


def select_distinct(scores: Floats, moments: ClassMoments, X: Floats, y: Ints) -> Bools:
    """Of Algorithm 1's columns, pick the best while its discounted score is half the mean."""
    # Two good sensors correlate through the class alone, so only what is left of them counts.
    # A column that is constant within classes has nothing left, and is compared whole.
    centres = np.where(moments.squares.any(0), moments.centres, moments.overall_mean)
    present = ~np.isnan(X)
    residuals = np.where(present, (X - centres[y]) / moments.overall_sd, 0.0)
    squares, shared = residuals**2, present.astype(float)
    selected, novelty = np.zeros(len(scores), bool), 1.0 * select_above_mean(scores)
    while True:
        merit = np.where(novelty > 1e-6, scores * novelty, -1.0)
        best = int(merit.argmax())
        if merit[best] < scores.mean() / 2:
            return selected
        selected[best], novelty[best] = True, 0.0
        variances = (squares[:, best] @ shared) * (shared[:, best] @ squares)
        explained = (residuals[:, best] @ residuals) ** 2 / np.maximum(variances, 1e-300)
        novelty = np.minimum(novelty, 1 - explained)
