"""RDSRC's choice of columns, as a transformer."""

from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from evifuse.evidence.statistics import ClassMoments
from evifuse.models.inputs import check_labels, check_readings
from evifuse.models.rdsrc.apdi import OVERLAPS, apdi, select_above_mean, select_distinct
from evifuse.runtime.arrays import Bools
from evifuse.runtime.checks import check_choice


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
