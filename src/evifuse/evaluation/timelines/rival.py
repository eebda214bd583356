"""The stock model that a timeline model is compared with."""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from evifuse.models.timeline.training import UNLABELLED
from evifuse.models.timeline.transformer import TrailingWindows, decision_features
from evifuse.runtime.arrays import Ints, Singles

_MOST_PER_TREE = 5000
_LARGEST = 1e30  # Trees work in single precision.


class WindowedForest:
    """`TrailingWindows` and a random forest, which runs once for each decision and not each row."""

    def __init__(self, windows: TrailingWindows, seed: int) -> None:
        self.windows, self.seed = windows, seed

    def fit(self, X: Any, y: Ints) -> Self:
        """`y` numbers the classes, and is `UNLABELLED` where nobody labelled."""
        self.windows.fit(X, np.where(y == UNLABELLED, np.nan, y))
        features, standing = self._decisions(X)
        known = np.flatnonzero(y != UNLABELLED)
        used, first, rows = np.unique(standing[known], return_index=True, return_counts=True)
        self.forest = RandomForestClassifier(
            class_weight="balanced_subsample",
            max_samples=min(len(used), _MOST_PER_TREE),
            random_state=self.seed,
        ).fit(features[used], y[known[first + rows // 2]])
        return self

    def predict(self, X: Any) -> Ints:
        features, standing = self._decisions(X)
        return np.asarray(self.forest.predict(features)[standing])

    def _decisions(self, X: Any) -> tuple[Singles, Ints]:
        features, standing = decision_features(self.windows, X)
        return features.clip(-_LARGEST, _LARGEST, out=features).astype(np.float32), standing
