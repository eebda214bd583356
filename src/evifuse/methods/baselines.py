"""What fusion has to beat: one sensor alone, or a stock model on all columns."""

from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evifuse.io.dataset import Dataset
from evifuse.models.folds import inner_folds, outer_folds, with_margins
from evifuse.runtime.arrays import Floats, Ints

_TREES = 100  # As in scikit-learn.
# The choice costs a fit per sensor, model and inner fold, so it uses a sample and small forests.
_CHOICE_ROWS = 1500
_CHOICE_FOLDS = 3
_CHOICE_TREES = 10
_STACKED_TREES, _STACKED_FOLDS = 30, 3
_ROWS_PER_STACKED_TREE = 2000


def logistic_regression() -> Any:
    """Logistic regression on standardised columns, with the mean for a missing reading."""
    return make_pipeline(
        SimpleImputer(keep_empty_features=True), StandardScaler(), LogisticRegression(max_iter=200)
    )


def random_forest(seed: int) -> Any:
    """The stock forest, on all columns."""
    return RandomForestClassifier(_TREES, random_state=seed)


class SensorStacking:
    """A small forest for each sensor, and logistic regression on their held-out probabilities."""

    def __init__(self, sensors: dict[str, list[str]], seed: int = 0) -> None:
        self.sensors = sensors
        self.seed = seed

    def fit(self, X: pl.DataFrame, y: NDArray[Any], groups: NDArray[Any] | None = None) -> Self:
        """Out-of-bag rows would be cheaper than folds, but their neighbours are in the bag."""
        classes, y = np.unique(y, return_inverse=True)
        groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        folds = inner_folds(y, groups, _STACKED_FOLDS, np.random.default_rng(self.seed))
        if groups is None:
            folds = with_margins(folds, y)
        self.forests_, opinions = [], np.zeros((len(y), len(self.sensors), len(classes)))
        for at, columns in enumerate(self.sensors.values()):
            readings = X[columns].to_numpy()
            self.forests_.append(self._forest(readings, y, _STACKED_TREES))
            for train, held in folds:
                forest = self._forest(readings[train], y[train], _STACKED_TREES // _STACKED_FOLDS)
                opinions[held[:, None], at, forest.classes_] = forest.predict_proba(readings[held])
        self.judge_ = LogisticRegression(max_iter=200).fit(opinions.reshape(len(y), -1), y)
        return self

    def predict_proba(self, X: pl.DataFrame) -> Any:
        """Class probabilities, of shape (n_rows, n_classes)."""
        parts = zip(self.forests_, self.sensors.values(), strict=True)
        opinions = [forest.predict_proba(X[columns].to_numpy()) for forest, columns in parts]
        return self.judge_.predict_proba(np.hstack(opinions))

    def _forest(self, readings: Floats, y: Ints, trees: int) -> Any:
        rows = min(len(y), _ROWS_PER_STACKED_TREE)
        return RandomForestClassifier(
            trees, min_samples_leaf=3, max_samples=rows, random_state=self.seed
        ).fit(readings, y)


class BestSensor:
    """The one sensor, under a linear model or a forest, that validates best on the training rows.

    Attributes
    ----------
    sensor_ : str
        The sensor chosen.
    """

    def __init__(self, sensors: dict[str, list[str]], seed: int = 0) -> None:
        self.sensors = sensors
        self.seed = seed

    def fit(self, X: pl.DataFrame, y: NDArray[Any], groups: NDArray[Any] | None = None) -> Self:
        """Choose the sensor and its model by inner cross-validation, then fit them on all rows."""
        rows = np.sort(np.random.default_rng(self.seed).permutation(len(y))[:_CHOICE_ROWS])
        sample = Dataset(X, y, self.sensors, groups).take(rows)
        folds = [
            (train, test)
            for train, test in outer_folds(sample.labels, sample.groups, _CHOICE_FOLDS, self.seed)
            if len(np.unique(sample.labels[train])) > 1
        ]
        if not folds:  # Too few rows or groups to hold any out: judge by the fit itself.
            sample = Dataset(X, y, self.sensors)
            folds = [(np.arange(len(y)), np.arange(len(y)))]

        def hits(candidate: tuple[str, bool]) -> int:
            sensor, linear = candidate
            readings, labels = sample.readings[self.sensors[sensor]].to_numpy(), sample.labels
            model = self._model(linear, _CHOICE_TREES)
            return sum(
                int(np.sum(model.fit(readings[a], labels[a]).predict(readings[b]) == labels[b]))
                for a, b in folds
            )

        candidates = [(sensor, linear) for sensor in self.sensors for linear in (True, False)]
        self.sensor_, linear = max(candidates, key=hits)
        self.model_ = self._model(linear, _TREES).fit(X[self.sensors[self.sensor_]], y)
        return self

    def predict_proba(self, X: pl.DataFrame) -> Any:
        """Class probabilities from the chosen sensor, of shape (n_rows, n_classes)."""
        return self.model_.predict_proba(X[self.sensors[self.sensor_]])

    def _model(self, linear: bool, trees: int) -> Any:
        if linear:
            return logistic_regression()
        # Fully grown trees overfit a sensor of one column, which would flatter fusion.
        return ExtraTreesClassifier(trees, min_samples_leaf=3, random_state=self.seed)
