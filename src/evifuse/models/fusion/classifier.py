"""The default model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief import Mass
from evifuse.evidence.health import without_glitches
from evifuse.evidence.learned import LearnedEvidence, learn_sensor
from evifuse.evidence.scorers import Folds
from evifuse.models.assessment import Assessment, Reports
from evifuse.models.base import SensorClassifier
from evifuse.models.folds import inner_folds
from evifuse.models.fusion.assurance import Assurance
from evifuse.models.fusion.centre import Centre
from evifuse.models.fusion.drills import Drills, rehearse
from evifuse.models.fusion.kinds import evidence_kind
from evifuse.models.fusion.results import Decisions, Explanation
from evifuse.models.fusion.view import Twins, View
from evifuse.models.inputs import feature_names
from evifuse.models.sensors import SensorColumns
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.options import check_choice, check_positive
from evifuse.runtime.threads import run_each

MOST_ROWS = 50_000


class FusionClassifier(SensorClassifier):
    """A classifier that stays right when sensors are missing, broken or lying, and says why.

    Each sensor gives a calibrated mass and judges its own health. The centre checks each against
    the rest, discounts it, and pools the sensors' vote with sources trained on simulated faults.
    Every weight comes from held-out rows, with groups kept whole.

    Parameters
    ----------
    sensors : mapping, optional
        Each sensor's column names or indices. By default, columns named `sensor.feature` are
        grouped by prefix and every other column is its own sensor.
    joint : bool
        Add sources that see several sensors' readings. With False, only each sensor's mass and own
        health are fused, as a sensor network needs.
    evidence : mapping, optional
        How to read some of the sensors, by name:

        - a scikit-learn classifier, to be fitted or wrapped in `FrozenEstimator`;
        - "probabilities", for columns named `sensor.class`, or a list with each column's class;
        - "categorical", for one column of states or reported classes.

        Text columns, and columns named after classes that sum to 1, are recognised without it.
    random_state : int, optional

    Attributes
    ----------
    n_rows_used_ : int
        A table of more than 50,000 rows is sampled, and a very wide one sooner.
    """

    evidence_: list[LearnedEvidence]
    _most_block_rows = 2048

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

    def predict_set(self, X: Any, coverage: float = 0.9) -> Bools:
        """Sets that hold the true class at the rate `coverage`, as a mask of shape (rows, classes).

        A set always holds the most probable class, and an undecided row's holds every class.
        `X` may also be the result of `assess`.
        """
        check_positive("coverage", coverage, most=1)
        seen = X if isinstance(X, Assessment) else self.assess(X)
        sets: Bools = (
            self.assurance_.sets(seen.proba, seen.health, coverage) | ~seen.decided[:, None]
        )
        return sets

    def decide(
        self, X: Any, *, error_rate: float | None = None, costs: ArrayLike | None = None
    ) -> Decisions:
        """Like `predict`, but a row may stay undecided, with the label None and a reason.

        A row with no usable sensor, or unlike every class, is always undecided. `X` may also be
        the result of `assess`.

        Parameters
        ----------
        error_rate : float, optional
            Abstain on the least sure rows, so that at most this share of the rest was wrong among
            held-out rows.
        costs : array-like of shape (classes, classes) or (classes, classes + 1), optional
            `costs[i, j]` is the cost of choosing class j when the truth is class i, and a last
            extra column is the cost of abstaining. The least expected cost is chosen.
        """
        if error_rate is not None and costs is not None:
            raise ValueError("pass either error_rate or costs, not both")
        seen, classes = X if isinstance(X, Assessment) else self.assess(X), len(self.classes_)
        choice, reason = seen.choice, seen.reason
        if error_rate is not None:
            check_positive("error_rate", error_rate, most=1)
            sure = self.assurance_.sure_enough(seen.proba, seen.health, error_rate)
            reason[seen.decided & ~sure] = "not sure enough"
        if costs is not None:
            costs = np.asarray(costs, float)
            shapes = [(classes, classes), (classes, classes + 1)]
            if costs.shape not in shapes or not np.isfinite(costs).all():
                raise ValueError(f"costs must be finite, of shape {shapes[0]} or {shapes[1]}")
            choice = (seen.proba @ costs).argmin(1)
            reason[seen.decided & (choice == classes)] = "abstaining costs less"
        return Decisions(self._labels(np.where(reason.astype(bool), classes, choice)), reason)

    def explain(self, X: Any) -> Explanation:
        """The assessment of each row, with each sensor's health, opinion and contribution."""
        blocks = self._by_block(X, self._explain)
        whole = Assessment.concatenate([seen for seen, _, _ in blocks])
        return Explanation(
            **{name: getattr(whole, name) for name in Assessment.__dataclass_fields__},
            sensors=list(self.sensors_),
            opinion=self._labels(np.concatenate([opinion for _, opinion, _ in blocks])),
            contribution=np.concatenate([contribution for _, _, contribution in blocks]),
        )

    def fuse(self, reports: Reports) -> Assessment:
        view = View.of(reports, self.feature_owner_)
        mass, agreement = self._pooled(view)
        proba, health = mass.pignistic(), view.health * agreement
        conflict = view.conflict(proba.argmax(1))
        return Assessment(self.classes_, proba, mass, conflict, health.T, view.unlike())

    def sensor_summary(self) -> dict[str, dict[str, float]]:
        """Each sensor's held-out accuracy alone, its reliability, and its exponent in the vote."""
        voice = self.twins_.voice
        weights = self.centre_.vote.pool.weights[voice] / np.bincount(voice)[voice]
        return {
            name: {
                "accuracy": own.accuracy,
                "reliability": own.calibration.reliability,
                "weight": w,
            }
            for name, own, w in zip(self.sensors_, self.evidence_, weights.tolist(), strict=True)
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
        return min(max(20_000_000 // (columns + sensors * classes), 5_000), MOST_ROWS)

    def _fit(self, X: Floats, y: Ints, groups: Ints | None, rng: np.random.Generator) -> None:
        if unknown := (self.evidence or {}).keys() - self.sensors_.keys():
            raise ValueError(f"evidence names {min(unknown)!r}, which is not a sensor")
        folds, self.n_rows_used_ = inner_folds(y, groups, 3, rng), len(y)
        centre_rng, *sensor_rngs = rng.spawn(1 + len(self.sensors_))
        readings = [X[:, columns] for columns in self.sensors_.values()]
        jobs = list(zip(self.sensors_, readings, sensor_rngs, strict=True))
        learned = run_each(lambda job: self._learn(*job, y, folds), jobs)
        evidence, contour, health, features = zip(*learned, strict=True)
        self.twins_ = Twins.find(readings, list(features), np.array(health), y)
        self.feature_owner_ = np.repeat(
            np.arange(len(features)), [len(own) * bool(self.joint) for own in features]
        )
        stacked = np.concatenate(features)[: len(self.feature_owner_)]
        bank = View(np.array(contour), np.array(health), stacked, self.feature_owner_)
        drills = Drills(self.twins_.merge(bank), y)
        self.centre_, trial = Centre.fit(drills, folds, bool(self.joint), centre_rng)
        trust = (trial.health * trial.outcome.agreement)[self.twins_.voice]
        self.assurance_ = Assurance.of(trial.outcome.proba.T, trust.T, trial.y, trial.untouched)
        self.evidence_ = list(evidence)

    def _learn(
        self, sensor: str, readings: Floats, rng: np.random.Generator, y: Ints, folds: Folds
    ) -> tuple[LearnedEvidence, Floats, Floats, Floats]:
        """One sensor's part of the model, and what it says in the drills."""
        columns, every_name = self.sensors_[sensor], feature_names(self)
        names, chosen = [every_name[j] for j in columns], (self.evidence or {}).get(sensor)
        is_text = not self.categories_.keys().isdisjoint(columns)
        try:
            kind = evidence_kind(chosen, names, readings, is_text, self.frame_.labels)
            if not isinstance(kind, str | list):
                readings = without_glitches(readings, y)
            given = names if hasattr(self, "feature_names_in_") else None
            part, held_out = learn_sensor(kind, readings, given, y, folds, self.frame_, rng)
        except ValueError as error:
            raise ValueError(f"sensor {sensor!r}: {error}") from error
        return part, *rehearse(part, readings, held_out, self.frame_, rng)

    def _report(self, X: Floats, evidence: Any = None) -> Reports:
        seen = [
            part.observe(readings, self.frame_)
            for part, readings in zip(self.evidence_, self._by_sensor(X), strict=True)
        ]
        masses, health, features = zip(*seen, strict=True)
        joint = np.concatenate(features).T if len(self.feature_owner_) else None
        return Reports(Mass.stack(masses, axis=1), np.array(health).T, joint)

    def _pooled(self, view: View) -> tuple[Mass, Floats]:
        """The fused mass, and each sensor's agreement with the rest.

        The mass is the least committed one on the singletons and the frame whose pignistic is the
        pooled probability. It fades to ignorance as the last healthy sensor does.
        """
        proba, agreement = self.centre_(self.twins_.merge(view))
        masses = np.empty((len(proba) + 1, proba.shape[1]))
        np.subtract(proba, proba.min(0), out=masses[:-1])
        masses[:-1] *= np.minimum(4 * view.health.max(0), 1)
        masses[-1] = np.maximum(1 - masses[:-1].sum(0), 0)
        mass = Mass.from_singletons(self.frame_, masses.T, check=False)
        return mass, agreement[self.twins_.voice]

    def _combine(self, reports: Reports) -> Mass:
        return self._pooled(View.of(reports, self.feature_owner_))[0]

    def _explain(self, X: Floats) -> tuple[Assessment, Ints, Floats]:
        reports = self._report(X)
        seen, view = self.fuse(reports), View.of(reports, self.feature_owner_)
        contribution = np.zeros(seen.health.shape)
        for s in np.flatnonzero(view.health.any(1)):
            proba = self._pooled(view.without(int(s)))[0].pignistic()
            contribution[:, s] = seen.confidence - proba[np.arange(len(X)), seen.choice]
        beliefs = reports.masses.class_plausibilities()
        known = np.array([part.calibration.known for part in self.evidence_])
        opinion = np.where(reports.health > 0, (beliefs * known).argmax(2), len(self.classes_))
        return seen, opinion, contribution

    def _labels(self, choice: Ints) -> Any:
        """The classes at these indices; one past the last is None."""
        return np.fromiter([*self.frame_, None], object)[choice]
