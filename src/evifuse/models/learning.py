"""The steps of fitting, shared by a table in memory, a series of batches, and partitions.

_begin       fix the columns, classes and sensors
_fit         learn what needs the rows themselves, from a sample of them
_statistics  summarise any rows, in a form that adds up
_finish      complete the model from the statistics of all rows
_after_fit   note what follows from the finished model
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from math import inf
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from evifuse.models.folds import inner_folds
from evifuse.models.inputs import (
    all_or_nothing,
    check_groups,
    check_labels,
    check_readings,
    encode_labels,
    seed_of,
)
from evifuse.models.sampling import Reservoir, row_keys, sample_rows
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.threads import single_threaded_blas

_FOLDS = 4


class Classifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A scikit-learn classifier for which NaN is a missing reading."""

    classes_: NDArray[Any]
    n_features_in_: int
    random_state: Any

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from labelled readings.

        Parameters
        ----------
        X : array or data frame of shape (rows, columns)
            NaN is a missing reading.
        y : array-like of shape (rows,)
        groups : array-like of shape (rows,), optional
            Rows that validation inside the training data keeps together: a run, a subject, a day.
            With none, it keeps neighbouring rows together, so give the rows in time order.
        """
        self._fit_rows(X, y, groups)
        return self

    def fit_held_out(self, X: Floats, y: NDArray[Any], groups: Ints | None = None) -> Floats:
        """Fit, and return each row's probabilities from a model that had not seen it."""
        proba = self._fit_rows(X, y, groups)
        if proba is not None and len(proba) == len(y):
            return proba
        proba, codes = np.zeros((len(y), len(self.classes_))), np.searchsorted(self.classes_, y)
        rng = np.random.default_rng(seed_of(self.random_state))
        for train, held in inner_folds(codes, check_groups(X, groups), _FOLDS, rng):
            if len(known := np.unique(codes[train])) == 1:
                proba[held, known] = 1
                continue
            model = clone(self).fit(X[train], y[train], None if groups is None else groups[train])
            proba[np.ix_(held, known)] = model.predict_proba(X[held])
        return proba

    def _fit_rows(self, X: Any, y: Any, groups: Any) -> Floats | None:
        with all_or_nothing(self), single_threaded_blas():
            X, y = self._begin(X, y)
            groups, seed = check_groups(X, groups), seed_of(self.random_state)
            sample = X, y, groups
            if len(y) > (most := self._sample_size(X.shape[1], len(self.classes_))):
                rows = sample_rows(y, row_keys(seed, 0, len(y)), np.bincount(y), most)
                # Numbered afresh, the groups are what a sample of partitions would give.
                sample = (
                    X[rows],
                    y[rows],
                    None if groups is None else check_groups(rows, groups[rows]),
                )
            held_out = self._fit(*sample, np.random.default_rng(seed))
            self._finish(self._statistics(X, y), *sample[:2])
            self._after_fit()
        return held_out

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _begin(self, X: Any, y: Any, classes: Any = None) -> tuple[Floats, Ints]:
        """Check the settings, and return the readings as floats and the labels as indices."""
        self._check_settings()
        self.__dict__.pop("_reservoir", None)
        X = self._readings(X, reset=True)
        self.classes_, codes = check_labels(self, X, y, classes)
        self._class_counts = np.bincount(codes)  # Of all rows, where `_fit` may get a sample.
        return X, codes

    def _readings(self, X: Any, *, reset: bool = False) -> Floats:
        return check_readings(self, X, reset=reset)

    @abstractmethod
    def __sklearn_is_fitted__(self) -> bool: ...

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # Spares a single row the cost of building the tags.
            check_is_fitted(self)

    def _sample_size(self, columns: int, classes: int) -> float:
        return inf

    def _check_settings(self) -> None:
        """Refuse a bad argument of the constructor."""

    @abstractmethod
    def _fit(
        self, X: Floats, y: Ints, groups: Ints | None, rng: np.random.Generator
    ) -> Floats | None:
        """A model that holds rows out anyway may return their probabilities."""

    def _statistics(self, X: Floats, y: Ints) -> Any:
        return None

    def _finish(self, statistics: Any, X: Floats, y: Ints) -> None:
        """`X` and `y` are some of the rows behind the statistics."""

    def _after_fit(self) -> None:
        """The last step of every way of fitting."""


class Incremental(Classifier):
    """A classifier with mergeable statistics, which can therefore go on learning."""

    statistics_: Any
    # Whether `_statistics` builds on what `_fit` chose, so that refitting needs every row again.
    _statistics_follow_the_sample = False

    def _can_grow(self) -> bool:
        return True

    @available_if(lambda self: self._can_grow())  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from one more batch. The first call needs `classes`, every label that may come.

        The statistics cover every row so far. What needs validation is chosen again, on a bounded
        sample, whenever the rows have grown by a twentieth; after `fit` or `load` it is kept.
        """
        with all_or_nothing(self), single_threaded_blas():
            if started := hasattr(self, "statistics_"):
                if classes is not None and set(classes) != set(self.classes_):
                    raise ValueError(f"classes must stay as they were, {self.classes_.tolist()}")
                X = self._readings(X)
                y = encode_labels(X, y, self.classes_)
            elif classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit")
            else:
                X, y = self._begin(X, y, classes)
                seed = seed_of(self.random_state)
                self._reservoir = Reservoir.empty(seed, X.shape[1], len(self.classes_))
            sample, whole = (X, y), False
            if hasattr(self, "_reservoir"):
                sample, whole = self._refresh(X, y, started)
            statistics = self._statistics(*sample) if whole else self._statistics(X, y)
            if started and not whole:
                statistics = self.statistics_ + statistics
            self._finish(statistics, *sample)
            self._after_fit()
        return self

    def _refresh(self, X: Floats, y: Ints, started: bool) -> tuple[tuple[Floats, Ints], bool]:
        """Add to the sample and perhaps refit on it; also say if it was refitted on every row."""
        most = self._sample_size(X.shape[1], len(self.classes_))
        self._reservoir = kept = self._reservoir.add(X, y, most)
        rows = int(kept.counts.sum())
        whole = len(kept.y) == rows
        new_class = bool((kept.counts == np.bincount(y, minlength=len(kept.counts)))[y].any())
        due = rows >= 1.05 * kept.rows_when_used or new_class
        if refit := due and (whole or not started or not self._statistics_follow_the_sample):
            self._fit(kept.X, kept.y, None, np.random.default_rng(kept.seed))
            self._reservoir = replace(kept, rows_when_used=rows)
        return (kept.X, kept.y), whole and refit
