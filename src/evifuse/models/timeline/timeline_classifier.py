"""The model for raw recordings."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from evifuse.belief import Mass
from evifuse.models.assessment import Assessment
from evifuse.models.fingerprint import fingerprint
from evifuse.models.fusion.abstention import Abstaining
from evifuse.models.fusion.classifier import FusionClassifier
from evifuse.models.fusion.results import Explanation
from evifuse.models.inputs import all_or_nothing
from evifuse.models.learning import Classifier
from evifuse.models.sensors import SensorColumns
from evifuse.models.timeline.columns import like_input
from evifuse.models.timeline.history import Incidents, Segments
from evifuse.models.timeline.stream import Stream
from evifuse.models.timeline.training import Recorded, compares_sensors, fit_stages, is_labelled
from evifuse.runtime.arrays import Floats


def _explains(model: "TimelineClassifier") -> bool:
    return model.classifier is None or hasattr(model.classifier, "explain")


class TimelineClassifier(Abstaining, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Raw recordings in; the class at each moment, a timeline and the sensors' incidents out.

    `X` is a data frame with a column `time`, perhaps a column `recording`, and the sensors'
    columns. Times are seconds, epochs in any unit, or dates. NaN is no reading at that time, and an
    infinity withdraws the last one. A column may hold states, such as "open".

    Parameters
    ----------
    sensors : mapping, optional
        Each sensor's column names. By default, columns named `sensor.channel` are grouped by prefix
        and every other column is its own sensor.
    window : float, optional
        The middle window in seconds. The others are a quarter and three times as long.
    step : float, optional
        The seconds between decisions. Both follow by default from the rate of the rows and the
        durations of the classes.
    classifier : estimator, optional
        Any of evifuse's classifiers, to be fitted on the windows; by default `FusionClassifier`.
    random_state : int, optional

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    step_ : float
    windows_ : tuple of float
        The step and the lengths of the three windows, in seconds.
    sensors_ : dict
        The names of each sensor's columns.
    classifier_ : estimator
    fingerprint_ : str
        Six characters that name this fit.
    """

    def __init__(
        self,
        sensors: SensorColumns | None = None,
        *,
        window: float | None = None,
        step: float | None = None,
        classifier: Any = None,
        random_state: Any = None,
    ) -> None:
        self.sensors = sensors
        self.window = window
        self.step = step
        self.classifier = classifier
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from rows in order of time. `y` is null where nobody labelled.

        `groups` are the rows that validation keeps together, such as subjects. They are by default
        the recordings, or stretches of time if those are few.
        """
        if y is None:
            raise ValueError("TimelineClassifier requires y to be passed, but the target y is None")
        classifier = FusionClassifier() if self.classifier is None else self.classifier
        if not isinstance(classifier, Classifier):
            raise ValueError(
                f"classifier must be one of evifuse's; got {type(classifier).__name__}. To use "
                "another, put TrailingWindows before it in a pipeline"
            )
        if (classifier := clone(classifier)).random_state is None:
            classifier.random_state = self.random_state
        with all_or_nothing(self):
            recorded = Recorded.of(self, X, y)
            windows = recorded.windows(self, across=compares_sensors(classifier))
            self.stages_, self.thresholds_ = fit_stages(recorded, windows, classifier, groups)
            self.fingerprint_ = fingerprint(
                [self.stages_, vars(self.classifier_).get("fingerprint_")]
            )
        return self

    def stream(self) -> Stream:
        """A new `Stream`, whose `predict`, `assess` and `explain` take one chunk after another."""
        check_is_fitted(self)
        return Stream(self.stages_)

    def predict(self, X: Any) -> NDArray[Any]:
        """For each row, the most probable class at that time, from the past alone."""
        return self.stream().predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """The filter's probabilities, shape (rows, classes)."""
        verdicts, index = self.stream().verdicts(X)
        return verdicts.proba[index]

    def predict_mass(self, X: Any) -> Mass:
        """The probabilities, discounted by the evidence that is lacking, shape (rows,)."""
        return self.assess(X).mass

    def assess(self, X: Any) -> Assessment:
        """Class, confidence, belief, plausibility, conflict and health at each row."""
        return self.stream().assess(X)

    @available_if(_explains)  # type: ignore[untyped-decorator]
    def explain(self, X: Any) -> Explanation:
        """The assessment at each row, with each sensor's opinion and contribution at that step."""
        return self.stream().explain(X)

    def timeline(self, X: Any) -> Any:
        """A table of segments: recording, start, end, label and confidence. It uses hindsight.

        The label is null where there was no usable sensor, or the readings were unlike every class.
        """
        return self._table(X, Segments)

    def incidents(self, X: Any) -> Any:
        """A table of the sensors' faults: recording, sensor, kind, start and end.

        The kind is "silent", "frozen", "off scale", "noisy" or "drifting".
        """
        return self._table(X, Incidents)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        known = is_labelled(y)
        right = self.predict(X)[known] == np.asarray(y, object)[known]
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(right, weights=weights))

    @property
    def classifier_(self) -> Any:
        """The classifier that was fitted on the windows."""
        return self.stages_.classifier

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, sorted."""
        return np.asarray(self.classifier_.classes_)

    @property
    def sensors_(self) -> dict[str, list[str]]:
        """The names of each sensor's columns."""
        return self.stages_.columns.sensors

    @property
    def step_(self) -> float:
        """The seconds between decisions."""
        return self.stages_.windows.step

    @property
    def windows_(self) -> tuple[float, ...]:
        """The lengths of the three windows, in seconds."""
        return self.stages_.windows.lengths

    def _table(self, X: Any, listen: Callable[[Stream], Segments | Incidents]) -> Any:
        listener = listen(stream := self.stream())
        for _ in stream.feed(stream.read(X)):
            pass
        return like_input(listener.table(), X)
