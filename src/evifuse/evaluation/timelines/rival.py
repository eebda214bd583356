"""The stock model that a timeline model is compared with."""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from evifuse.models.timeline.stream import latest_decisions
from evifuse.models.timeline.training import UNLABELLED
from evifuse.models.timeline.transformer import TrailingWindows
from evifuse.runtime.arrays import Floats, Ints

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

    def _decisions(self, X: Any) -> tuple[Floats, Ints]:
        """The features at each decision, and for each row the decision that stands then."""
        readings, trailing = self.windows.columns_.read(X, {}), self.windows.trailing_
        rows, features = [], []
        for steps in trailing(readings, trailing.memory(int(readings.recording.max()) + 1)):
            at_row = ~steps.schedule.idle
            rows.append(steps.schedule.row[at_row])
            features.append(steps.features[at_row].clip(-_LARGEST, _LARGEST).astype(np.float32))
        return np.concatenate(features), latest_decisions(readings.recording, rows, 0)
