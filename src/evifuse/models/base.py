"""The four stages that every fusion model shares."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from evifuse.belief import Frame, Mass, conflict
from evifuse.evidence.calibration import most_probable
from evifuse.evidence.source import SensorEvidence
from evifuse.models.assessment import Assessment, Reports
from evifuse.models.inputs import check_groups, check_labels, check_readings, generator
from evifuse.models.sensors import SensorColumns, resolve_sensors
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.threads import run_blocks

Result = TypeVar("Result")


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scikit-learn classifier for which NaN is a missing reading."""

    classes_: NDArray[Any]
    n_features_in_: int

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class SensorClassifier(Classifier, ABC):
    """readings -> a mass per sensor -> trust -> one fused mass -> a class.

    A subclass learns `evidence_`, which speaks for each sensor, and says how to `_combine` the
    sensors' reports and how to `_decide`. Every prediction method derives from those.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    frame_ : Frame
        The classes, as the frame of every mass that the model gives.
    sensors_ : dict
        The indices of each sensor's columns.
    evidence_ : list
        Each sensor's own part of the model, in the order of `sensors_`.
    """

    sensors: SensorColumns | None
    random_state: Any
    evidence_: Sequence[SensorEvidence]

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn from labelled readings.

        Parameters
        ----------
        X : array or data frame of shape (rows, columns)
            NaN is a missing reading.
        y : array-like of shape (rows,)
        groups : array-like of shape (rows,), optional
            Rows that validation inside the training data keeps together: a run, a subject, a day.
        """
        self._check_settings()
        X = self._readings(X, reset=True)
        self.classes_, codes = check_labels(self, X, y)
        self.frame_ = Frame(self.classes_.tolist())
        names = getattr(self, "feature_names_in_", None)
        self.sensors_ = resolve_sensors(self.sensors, X.shape[1], names)
        self._fit(X, codes, check_groups(X, groups), generator(self.random_state))
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        blocks = self._from_fused(X, lambda m: self.classes_.take(most_probable(self._decide(m))))
        return np.concatenate(blocks)

    def predict_proba(self, X: Any) -> Floats:
        """The decision stage's probabilities, shape (rows, classes)."""
        return np.concatenate(self._from_fused(X, self._decide))

    def predict_mass(self, X: Any) -> Mass:
        """The fused evidence before the decision stage, shape (rows,)."""
        return Mass.concatenate(self._from_fused(X, lambda mass: mass))

    def sensor_masses(self, X: Any) -> dict[str, Mass]:
        """What each sensor says alone, shape (rows,) each. An absent sensor's mass is vacuous."""
        masses = Mass.concatenate(self._by_block(X, lambda rows: self._report(rows).masses))
        return {name: masses[:, index] for index, name in enumerate(self.sensors_)}

    def assess(self, X: Any) -> Assessment:
        """Class, confidence, belief, plausibility and conflict of each row, in one pass."""
        return Assessment.concatenate(self._by_block(X, lambda rows: self.fuse(self._report(rows))))

    def fuse(self, reports: Reports) -> Assessment:
        """Run the stages after the first, as a fusion centre does on what its nodes report."""
        mass = self._combine(reports)
        return Assessment(self.classes_, self._decide(mass), mass, conflict(reports.masses, axis=1))

    @abstractmethod
    def sensor_summary(self) -> dict[str, dict[str, float]]:
        """What the model learned of each sensor."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "evidence_")

    @abstractmethod
    def _check_settings(self) -> None: ...

    @abstractmethod
    def _fit(self, X: Floats, y: Ints, groups: Ints | None, rng: np.random.Generator) -> None: ...

    @abstractmethod
    def _combine(self, reports: Reports) -> Mass: ...

    def _decide(self, mass: Mass) -> Floats:
        return mass.pignistic()

    def _fusion(self) -> Callable[[Floats], Mass]:
        """From readings to the fused mass. A subclass may know a way round the sensors' masses."""
        return lambda X: self._combine(self._report(X))

    def _from_fused(self, X: Any, finish: Callable[[Mass], Result]) -> list[Result]:
        check_is_fitted(self)
        fusion = self._fusion()
        return self._over_rows(self._readings(X), lambda rows: finish(fusion(rows)))

    def _report(self, X: Floats, evidence: Sequence[SensorEvidence] | None = None) -> Reports:
        by_column = np.ascontiguousarray(X.T)
        reports = [
            part.report(by_column.take(columns, axis=0).T, self.frame_)
            for part, columns in zip(
                evidence or self.evidence_, self.sensors_.values(), strict=True
            )
        ]
        masses, health = zip(*reports, strict=True)
        return Reports(Mass.stack(masses, axis=1), np.array(health).T)

    def _readings(self, X: Any, *, reset: bool = False) -> Floats:
        return check_readings(self, X, reset=reset)

    def _by_block(self, X: Any, work: Callable[[Floats], Result]) -> list[Result]:
        check_is_fitted(self)
        return self._over_rows(self._readings(X), work)

    def _over_rows(self, X: Floats, work: Callable[[Floats], Result]) -> list[Result]:
        """Run `work` on blocks of rows, which bounds memory and uses every core."""
        numbers_per_row = X.shape[1] + len(self.sensors_) * (len(self.classes_) + 1)
        block = min(max(2_000_000 // numbers_per_row, 256), 25_000)
        return run_blocks(lambda rows: work(X[rows]), len(X), block)
