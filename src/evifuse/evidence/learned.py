"""The default model's evidence: a reader, and a calibration fitted on its held-out scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator

from evifuse.belief import Frame, Mass
from evifuse.evidence.health import BROKEN
from evifuse.evidence.likelihoods import Calibration
from evifuse.evidence.readers import Categories, Measurements, Probabilities, Reader, Silent
from evifuse.evidence.scorers import Folds, fit_user_model, frame_order, match_classes
from evifuse.runtime.arrays import Bools, Floats, Ints


class Observation(NamedTuple):
    mass: Mass  # (rows,)
    health: Floats  # (rows,)
    features: Floats  # (features, rows)


@dataclass(frozen=True)
class LearnedEvidence:
    """One sensor's part of the default model. `accuracy` is its own, on held-out rows."""

    reader: Reader
    calibration: Calibration
    accuracy: float

    def observe(self, readings: Floats, frame: Frame) -> Observation:
        scores, health, features = self.reader.read(readings)
        return Observation(self.calibration.mass(scores, health > 0, frame), health, features)

    def report(self, readings: Floats, frame: Frame) -> tuple[Mass, Floats]:
        return self.observe(readings, frame)[:2]


def learn_sensor(
    kind: Any,
    readings: Floats,
    names: list[str] | None,
    y: Ints,
    folds: Folds,
    frame: Frame,
    rng: np.random.Generator,
) -> tuple[LearnedEvidence, Mass]:
    """Fit one sensor, and return it with the mass that each row got while it was held out.

    `kind` is None for measurements, "categorical", a list with the class of each column of
    probabilities, or a scikit-learn classifier.
    """
    present = np.isfinite(readings).sum(1) > 0
    renumbered = np.cumsum(present) - 1
    own_folds = [(renumbered[a[present[a]]], renumbered[b[present[b]]]) for a, b in folds]
    own_y = y[present]
    reader, scores, known = _fit_reader(
        kind, readings[present], names, own_y, own_folds, frame, rng
    )
    calibration = Calibration.fit(scores, own_y, known)
    right = np.flatnonzero(known)[scores.argmax(1)] == own_y
    every_row = np.zeros((len(y), scores.shape[1]))
    every_row[present] = scores
    evidence = LearnedEvidence(reader, calibration, float(right.sum() / max(len(right), 1)))
    return evidence, calibration.mass(every_row, present, frame)


def _fit_reader(
    kind: Any,
    readings: Floats,
    names: list[str] | None,
    y: Ints,
    folds: Folds,
    frame: Frame,
    rng: np.random.Generator,
) -> tuple[Reader, Floats, Bools]:
    classes, positions = list(frame), np.arange(len(frame))
    if isinstance(kind, list):
        found = match_classes(kind, classes)
        reader = Probabilities(frame_order(found))
        scores, health, _ = reader.read(readings)
        if np.mean(health > BROKEN if len(y) else 1) < 0.5:
            raise ValueError("most of its rows are not probabilities that sum to 1")
        return reader, scores, np.isin(positions, found)
    if not len(y) or not (np.fmax.reduce(readings) > np.fmin.reduce(readings)).any():
        return Silent(), np.zeros((len(y), 1)), positions == 0
    # A classifier cannot be fitted to a sensor that is only ever present in one class.
    lone_class = y.min() == y.max() and not isinstance(kind, str | FrozenEstimator)
    if kind is None or lone_class:
        return *Measurements.fit(readings, y, folds, rng), np.isin(positions, y)
    if isinstance(kind, str):
        return *Categories.fit(readings, y, folds), np.isin(positions, y)
    user = fit_user_model(kind, readings, names, np.array(classes)[y], classes, folds)
    known = np.isin(positions, match_classes(user[0].estimator.classes_, classes))
    return *Measurements.fit(readings, y, folds, rng, user), known
