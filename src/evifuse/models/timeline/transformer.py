"""Trailing windows as a transformer, which any classifier can follow."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from evifuse.models.sensors import SensorColumns
from evifuse.models.timeline.stream import latest_decisions
from evifuse.models.timeline.training import Recorded
from evifuse.runtime.arrays import Floats, Ints
from evifuse.signals.features import STATISTICS


class TrailingWindows(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """For each raw row, statistics of the readings up to its latest decision.

    These are the features of `TimelineClassifier`, which describes `X` and the parameters. They are
    NaN for a sensor that is silent or frozen.

    Attributes
    ----------
    step_ : float
    windows_ : tuple of float
        The step and the lengths of the three windows, in seconds.
    """

    def __init__(
        self,
        sensors: SensorColumns | None = None,
        *,
        window: float | None = None,
        step: float | None = None,
    ) -> None:
        self.sensors, self.window, self.step = sensors, window, step

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the sensors' habits. With `y`, the durations of the classes set the windows."""
        recorded = Recorded.of(self, X, y)
        self.columns_, self.trailing_ = recorded.columns, recorded.windows(self, across=True)
        return self

    def transform(self, X: Any) -> Floats:
        """An array of shape (rows, features)."""
        check_is_fitted(self)
        features, standing = decision_features(self, X)
        return features[standing]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Names such as `acc.x:spread:2s`, which keep each sensor's prefix."""
        check_is_fitted(self)
        windows, sensors = self.trailing_, list(self.columns_.sensors)
        channels = []
        for (j, other, _), level in zip(windows.columns, windows.levels, strict=True):
            sensor, name = sensors[self.columns_.owner[j]], self.columns_.names[j]
            state = "" if np.isnan(level) else f"={self.columns_.levels[name][int(level)]}"
            own = "size" if j != other else name.removeprefix(f"{sensor}.") + state
            channels.append(f"{sensor}.{own}")
        lengths = [f"{length:g}s" for length in self.windows_]
        if len(set(lengths)) < len(lengths):
            lengths = ["short", "middle", "long"]
        names = [f"{channels[c]}:{STATISTICS[k]}:{lengths[w]}" for c, w, k in windows.features]
        return np.array(names, object)

    @property
    def step_(self) -> float:
        """The seconds between updates of the features."""
        return self.trailing_.step

    @property
    def windows_(self) -> tuple[float, ...]:
        """The lengths of the three windows, in seconds."""
        return self.trailing_.lengths


def decision_features(windows: TrailingWindows, X: Any) -> tuple[Floats, Ints]:
    """The features at each decision, and for each row the decision that stands then."""
    readings = windows.columns_.read(X, recordings := {})  # type: ignore[var-annotated]
    rows, features = [], []
    for steps in windows.trailing_(readings, windows.trailing_.memory(len(recordings))):
        rows.append(steps.schedule.row[~steps.schedule.idle])
        features.append(steps.features[~steps.schedule.idle])
    return np.concatenate(features), latest_decisions(readings.recording, rows, 0)
