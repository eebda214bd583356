"""One sensor's part of the default model: a reader, and a calibration of its held-out scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator

from evifuse.belief import Frame, Mass
from evifuse.models.folds import Folds
from evifuse.models.fusion.sensor.calibration import Calibration
from evifuse.models.fusion.sensor.kinds import ClassColumns
from evifuse.models.fusion.sensor.measurements import Measurements
from evifuse.models.fusion.sensor.readers import (
    LEARNED_READERS,
    Logits,
    Probabilities,
    Reader,
    Silent,
)
from evifuse.models.fusion.sensor.user_model import (
    TableForm,
    fit_user_model,
    frame_order,
    match_classes,
)
from evifuse.runtime.arrays import Bools, Floats, Ints, Singles


class Observation(NamedTuple):
    """A broken sensor's mass is vacuous, unless its reading is off scale the way a class lies."""

    mass: Mass  # (rows,)
    health: Floats  # (rows,)
    features: Singles  # (features + 1, rows), as in a `Readout`


@dataclass(frozen=True)
class LearnedEvidence:
    """`accuracy` is the sensor's own on held-out rows. `glitches` were left out of training."""

    reader: Reader
    calibration: Calibration
    accuracy: float
    glitches: int = 0

    def observe(
        self, readings: Floats, frame: Frame, held_out: Floats | None = None
    ) -> Observation:
        logits, health, features, speaks = self.reader.read(
            readings, self.calibration.sharpness, held_out
        )
        return Observation(self.calibration.mass(logits, speaks, frame), health, features)

    def report(self, readings: Floats, frame: Frame) -> tuple[Mass, Floats]:
        return self.observe(readings, frame)[:2]


def learn_sensor(
    kind: Any,
    readings: Floats,
    form: TableForm,
    y: Ints,
    folds: Folds,
    frame: Frame,
    rng: np.random.Generator,
    rank: int,
) -> tuple[LearnedEvidence, Observation]:
    """Fit one sensor, and return it with what it said of each row while that was held out.

    `kind` is None for measurements, a name in `LEARNED_READERS`, `ClassColumns`, or a scikit-learn
    classifier. `folds` cover the rows in which it is present. Measurements keep at most `rank`
    principal components.
    """
    present = np.isfinite(readings).sum(1) > 0
    own_y = y[present]
    reader, scores, known = _fit_reader(
        kind, readings[present], form, own_y, folds, frame, rng, rank
    )
    right = np.flatnonzero(known)[scores.argmax(0)] == own_y
    accuracy = float(right.sum() / max(len(right), 1))
    evidence = LearnedEvidence(reader, Calibration.fit(scores, own_y, known), accuracy)
    every_row = np.zeros((len(scores), len(y)))
    every_row[:, present] = scores
    return evidence, evidence.observe(readings, frame, every_row)


def _fit_reader(
    kind: Any,
    readings: Floats,
    form: TableForm,
    y: Ints,
    folds: Folds,
    frame: Frame,
    rng: np.random.Generator,
    rank: int,
) -> tuple[Reader, Floats, Bools]:
    classes, positions = list(frame), np.arange(len(frame))
    if isinstance(kind, ClassColumns):
        found = match_classes(kind.classes, classes)
        order = frame_order(found)
        reader = Logits.fit(readings, order) if kind.logits else Probabilities(order)
        reading = reader.read(readings, 1.0)
        if np.mean(reading.speaks if len(y) else 1) < 0.5:
            raise ValueError(
                "most of its rows lack the logit of some class"
                if kind.logits
                else "most of its rows are not probabilities that sum to 1; if they are scores "
                "before a softmax, declare the sensor as 'logits'"
            )
        return reader, reading.logits.astype(float), np.isin(positions, found)
    if not len(y) or not (np.fmax.reduce(readings) > np.fmin.reduce(readings)).any():
        return Silent(), np.zeros((1, len(y))), positions == 0
    # A classifier cannot be fitted to a sensor that is only ever present in one class.
    lone_class = y.min() == y.max() and not isinstance(kind, str | FrozenEstimator)
    if kind is None or lone_class:
        return *Measurements.fit(readings, y, np.unique(y), folds, rng, rank=rank), np.isin(
            positions, y
        )
    if isinstance(kind, str):
        return *LEARNED_READERS[kind](readings, y, folds), np.isin(positions, y)
    user = fit_user_model(kind, readings, form, np.array(classes)[y], classes, folds, rng)
    known = np.isin(positions, match_classes(user[0].estimator.classes_, classes))
    return *Measurements.fit(readings, y, np.flatnonzero(known), folds, rng, user, rank), known
