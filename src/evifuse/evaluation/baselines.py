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

from evifuse.evaluation.folds import make_folds
from evifuse.io.dataset import Dataset

# The choice costs a fit per sensor, model and inner fold, so it uses a sample and small forests.
_CHOICE_ROWS = 1500
_CHOICE_FOLDS = 3
_CHOICE_TREES = 10
_ROWS_PER_STACKED_TREE = 2000


def logistic_regression() -> Any:
    """Logistic regression on standardised columns, with the mean for a missing reading."""
    return make_pipeline(
        SimpleImputer(keep_empty_features=True), StandardScaler(), LogisticRegression(max_iter=200)
    )


class SensorStacking:
    """A small forest for each sensor, and logistic regression on their out-of-bag probabilities."""

    def __init__(self, sensors: dict[str, list[str]], seed: int = 0) -> None:
        self.sensors = sensors
        self.seed = seed

    def fit(self, X: pl.DataFrame, y: NDArray[Any]) -> Self:
        """Out-of-bag rows stand in for an inner cross-validation, which would triple the cost."""
        self.forests_ = [
            RandomForestClassifier(
                30,
                min_samples_leaf=3,
                max_samples=min(len(y), _ROWS_PER_STACKED_TREE),
                oob_score=True,
                random_state=self.seed,
            ).fit(X[columns].to_numpy(), y)
            for columns in self.sensors.values()
        ]
        opinions = np.hstack([forest.oob_decision_function_ for forest in self.forests_])
        self.judge_ = LogisticRegression(max_iter=200).fit(opinions, y)
        return self

    def predict_proba(self, X: pl.DataFrame) -> Any:
        """Class probabilities, of shape (n_rows, n_classes)."""
        parts = zip(self.forests_, self.sensors.values(), strict=True)
        opinions = [forest.predict_proba(X[columns].to_numpy()) for forest, columns in parts]
        return self.judge_.predict_proba(np.hstack(opinions))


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
        rows = np.random.default_rng(self.seed).permutation(len(y))[:_CHOICE_ROWS]
        sample = Dataset(X, y, self.sensors, groups).take(rows)
        folds = [
            (train, test)
            for train, test in make_folds(sample, _CHOICE_FOLDS, self.seed)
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
        self.model_ = self._model(linear, trees=100).fit(X[self.sensors[self.sensor_]], y)
        return self

    def predict_proba(self, X: pl.DataFrame) -> Any:
        """Class probabilities from the chosen sensor, of shape (n_rows, n_classes)."""
        return self.model_.predict_proba(X[self.sensors[self.sensor_]])

    def _model(self, linear: bool, trees: int) -> Any:
        if linear:
            return logistic_regression()
        # Fully grown trees overfit a sensor of one column, which would flatter fusion.
        return ExtraTreesClassifier(trees, min_samples_leaf=3, random_state=self.seed)
