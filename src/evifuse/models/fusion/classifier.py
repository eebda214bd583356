"""The default model."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evifuse.belief import Mass
from evifuse.evidence.softmax import most_probable
from evifuse.models.assessment import Assessment, Reports, SensorReport
from evifuse.models.base import SensorClassifier
from evifuse.models.folds import Folds, as_folds, inner_folds, stretches_in_turns, with_margins
from evifuse.models.fusion import tuning
from evifuse.models.fusion.abstention import Abstaining, labels_or_none
from evifuse.models.fusion.fuser import Fuser
from evifuse.models.fusion.results import Explanation
from evifuse.models.fusion.samples import simulate_faults
from evifuse.models.fusion.sensor.evidence import (
    LearnedEvidence,
    Observation,
    learn_sensor,
)
from evifuse.models.fusion.sensor.glitches import find_glitches
from evifuse.models.fusion.sensor.kinds import ClassColumns, evidence_kind
from evifuse.models.fusion.sensor.readers import Categories, Probabilities
from evifuse.models.fusion.sensor.user_model import TableForm, frame_library
from evifuse.models.inputs import feature_names
from evifuse.models.sensors import SensorColumns
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.checks import check_choice
from evifuse.runtime.threads import run_each


class FusionClassifier(SensorClassifier, Abstaining):
    """A classifier that stays right when sensors are missing, broken or lying, and says why.

    Each sensor gives a calibrated mass and judges its own health. The centre checks each against
    the rest, discounts it, and pools the sensors' vote with members trained on simulated faults.
    Every weight comes from held-out rows, with groups kept whole.

    Parameters
    ----------
    sensors : mapping, optional
        Each sensor's column names or indices. By default, columns named `sensor.feature` are
        grouped by prefix and every other column is its own sensor.
    joint : bool
        Add members that see several sensors' readings. With False, only each sensor's mass and own
        health are fused, as a sensor network needs.
    evidence : mapping, optional
        How to read some of the sensors, by name:

        - a scikit-learn classifier, to be fitted or wrapped in `FrozenEstimator`;
        - "probabilities", for columns named `sensor.class`, or a list with each column's class;
        - "logits", for such columns that hold scores before a softmax;
        - "categorical", for one column of states or reported classes.

        Text columns, and most such columns named after classes, are recognised without it.
    random_state : int, optional

    Attributes
    ----------
    n_rows_used_ : int
        A table of more than 50,000 rows is sampled, and a very wide one sooner.
    """

    evidence_: list[LearnedEvidence]
    # Fewer principal components for some sensors, which a timeline model sets before it fits.
    ranks: Mapping[str, int] = MappingProxyType({})
    _most_block_rows = 6000

    def __init__(
        self,
        sensors: SensorColumns | None = None,
        *,
        joint: bool = True,
        evidence: Mapping[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.sensors = sensors
        self.joint = joint
        self.evidence = evidence
        self.random_state = random_state

    def explain(self, X: Any) -> Explanation:
        """The assessment of each row, with each sensor's health, opinion and contribution."""
        blocks = self._by_block(X, self._explain)
        whole = Assessment.concatenate([seen for seen, _, _ in blocks])
        return Explanation(
            **{name: getattr(whole, name) for name in Assessment.__dataclass_fields__},
            sensors=list(self.sensors_),
            opinion=labels_or_none(self.classes_, np.concatenate([own for _, own, _ in blocks])),
            contribution=np.concatenate([contribution for _, _, contribution in blocks]),
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        choice = most_probable(self.predict_proba(X))
        return self.classes_.take(choice)

    def predict_proba(self, X: Any) -> Floats:
        """The stack's probabilities, shape (rows, classes)."""
        return np.concatenate(self._by_block(X, lambda rows: self.fuser_(self._report(rows)).proba))

    def fuse(self, reports: Reports) -> Assessment:
        """Judge each sensor's health and decide, from what the sensors reported."""
        return self.fuser_.assess(reports, self.classes_)

    @property
    def needs_readings(self) -> bool:
        """Whether `fuse` needs more than each sensor's mass and health, as a joint model does."""
        return bool(self.joint)

    def observe(self, sensor: int, readings: Floats) -> SensorReport:
        """Turn the readings of the sensor at this position into its report."""
        mass, health, features = self.evidence_[sensor].observe(readings, self.frame_)
        return SensorReport(mass, health, features if self.joint else None)

    def is_categorical(self, sensor: int) -> bool:
        """Whether the sensor at this position reads states or reported classes."""
        return isinstance(self.evidence_[sensor].reader, Categories)

    def readings_warning(self, sensor: int, readings: Floats) -> str | None:
        """A warning if a sensor that was fitted on probabilities is given something else."""
        reader = self.evidence_[sensor].reader
        if isinstance(reader, Probabilities) and not reader.valid(readings).all():
            return _not_probabilities(list(self.sensors_)[sensor], "some")
        return None

    def sensor_summary(self) -> dict[str, dict[str, float]]:
        """Each sensor's held-out accuracy alone, and its reliability.

        `share` is its part of the evidence, which turns to ignorance when it is lost. `glitches`
        counts its training readings that were left out.
        """
        return {
            name: {
                "accuracy": own.accuracy,
                "reliability": own.calibration.reliability,
                "share": share,
                "glitches": own.glitches,
            }
            for name, own, share in zip(
                self.sensors_, self.evidence_, self.fuser_.sensor_shares.tolist(), strict=True
            )
        }

    def _check_settings(self) -> None:
        check_choice("joint", self.joint, (True, False, np.True_, np.False_))
        if not isinstance(self.evidence or {}, Mapping):
            raise ValueError(f"evidence must map sensors' names to kinds; got {self.evidence!r}")

    def _declared_categorical(self) -> list[str]:
        kinds = (self.evidence or {}).items()
        return [name for name, kind in kinds if isinstance(kind, str) and kind == "categorical"]

    def _sample_size(self, columns: int, classes: int) -> float:
        sensors = len(self.sensors) if isinstance(self.sensors, Mapping) else columns
        rows = tuning.MOST_CELLS // (columns + sensors * classes)
        return min(max(rows, tuning.LEAST_ROWS), tuning.MOST_ROWS)

    def _begin(self, X: Any, y: Any, classes: Any = None) -> tuple[Floats, Ints]:
        self._frame_library = frame_library(X)
        return super()._begin(X, y, classes)

    def _readings(self, X: Any, *, reset: bool = False) -> Floats:
        readings = super()._readings(X, reset=reset)
        if not reset:
            for (sensor, own), part in zip(self.sensors_.items(), self.evidence_, strict=True):
                reader = part.reader
                if isinstance(reader, Probabilities) and reader.mostly_invalid(readings[:, own]):
                    warnings.warn(_not_probabilities(sensor, "most"), stacklevel=2)
        return readings

    def _fit(self, X: Floats, y: Ints, groups: Ints | None, rng: np.random.Generator) -> Floats:
        if unknown := (self.evidence or {}).keys() - self.sensors_.keys():
            raise ValueError(f"evidence names {min(unknown)!r}, which is not a sensor")
        folds, self.n_rows_used_ = _folds(y, groups, rng), len(y)
        fuser_rng, *sensor_rngs = rng.spawn(1 + len(self.sensors_))
        readings = [X[:, columns] for columns in self.sensors_.values()]
        jobs = dict(zip(self.sensors_, zip(readings, sensor_rngs, strict=True), strict=True))

        def learn(sensor: str) -> tuple[LearnedEvidence, list[Observation]]:
            return self._learn(sensor, *jobs[sensor], y, groups, folds)

        # Users' estimators take turns: liblinear and libsvm have one generator for all threads.
        ours = [name for name in jobs if not hasattr((self.evidence or {}).get(name), "fit")]
        learned = dict(zip(ours, run_each(learn, ours), strict=True))
        evidence, copies = zip(*(learned.get(name) or learn(name) for name in jobs), strict=True)
        shares = self._class_counts / self._class_counts.sum()
        self.fuser_, self.thresholds_, held_out = Fuser.fit(
            readings, copies, y, folds, shares, bool(self.joint), fuser_rng
        )
        self.evidence_ = list(evidence)
        return held_out

    def _learn(
        self,
        sensor: str,
        readings: Floats,
        rng: np.random.Generator,
        y: Ints,
        groups: Ints | None,
        folds: Folds,
    ) -> tuple[LearnedEvidence, list[Observation]]:
        """One sensor's part of the model, and what it says of the rows under each fault."""
        columns, every_name = self.sensors_[sensor], feature_names(self)
        names, chosen = [every_name[j] for j in columns], (self.evidence or {}).get(sensor)
        is_text, glitches = not self.categories_.keys().isdisjoint(columns), 0
        try:
            given = names if hasattr(self, "feature_names_in_") else None
            kind = evidence_kind(chosen, given, readings, y, is_text, self.frame_.labels)
            if not isinstance(kind, str | ClassColumns):
                wild = find_glitches(readings, y)
                readings, glitches = np.where(wild, np.nan, readings), int(wild.sum())
            form = TableForm(given, self._frame_library)
            if not (present := np.isfinite(readings).any(1)).all() and present.any():
                # The folds of all rows might hold out every row of this sensor at once.
                folds = _folds(y[present], None if groups is None else groups[present], rng)
            rank = self.ranks.get(sensor, tuning.COMPONENTS)
            part, healthy = learn_sensor(kind, readings, form, y, folds, self.frame_, rng, rank)
        except ValueError as error:
            raise ValueError(f"sensor {sensor!r}: {error}") from error
        part = replace(part, glitches=glitches)
        return part, simulate_faults(part, readings, healthy, self.frame_, rng)

    def _report(self, X: Floats, evidence: Any = None) -> Reports:
        return Reports.of([self.observe(s, own) for s, own in enumerate(self._by_sensor(X))])

    def _combine(self, reports: Reports) -> Mass:
        return self.fuse(reports).mass

    def _explain(self, X: Floats) -> tuple[Assessment, Ints, Floats]:
        reports = self._report(X)
        seen = self.fuse(reports)
        contribution = np.zeros(seen.health.shape)
        for s in np.flatnonzero(reports.health.any(0)):
            health = reports.health * (np.arange(len(self.sensors_)) != s)
            proba = self.fuser_(replace(reports, health=health)).proba
            contribution[:, s] = seen.confidence - proba[np.arange(len(X)), seen.choice]
        beliefs = reports.masses.class_plausibilities()
        known = np.array([part.calibration.known for part in self.evidence_])
        opinion = np.where(reports.health > 0, (beliefs * known).argmax(2), len(self.classes_))
        return seen, opinion, contribution


def _not_probabilities(sensor: str, how_many: str) -> str:
    return (
        f"sensor {sensor!r} was fitted on probabilities, but {how_many} of its readings are not "
        "probabilities that sum to 1, so it counts as broken in those; convert logits or "
        "percentages first, or fit on them"
    )


def _folds(y: Ints, groups: Ints | None, rng: np.random.Generator) -> Folds:
    if groups is not None:
        return inner_folds(y, groups, tuning.FOLDS, rng)
    return with_margins(as_folds(stretches_in_turns(y, tuning.FOLDS, tuning.TURNS)), y)
