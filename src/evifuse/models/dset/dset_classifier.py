"""DSET-E, from "An Integrated Model for Robust Multisensor Data Fusion"."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evifuse.belief import RULES, Mass, combine
from evifuse.models.assessment import Reports
from evifuse.models.base import Fusion, SensorClassifier
from evifuse.models.dset.all_sensors import AllSensors
from evifuse.models.dset.distance_masses import (
    SCALES,
    AllStatistics,
    Distance,
    DistanceEvidence,
    Expert,
    SensorStatistics,
    needs_covariance,
)
from evifuse.models.dset.distances import ORDERS, ToMean
from evifuse.models.elm.elm_classifier import ELMClassifier
from evifuse.models.folds import as_folds, inner_folds, with_margins
from evifuse.models.learning import Incremental
from evifuse.models.sampling import seeded_clone
from evifuse.models.sensors import SensorColumns
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.checks import check_choice, check_count, check_positive
from evifuse.runtime.threads import run_each


class DSETClassifier(SensorClassifier, Incremental):
    """Masses from distances, synthesised per sensor, combined, and decided by a trained stage.

    The decision stage trains on out-of-fold masses, so no row is ever near itself. It may overrule
    the fused mass: `predict_mass`, belief and plausibility are the evidence before the decision.

    Parameters
    ----------
    sensors : mapping, optional
        Each sensor's column names or indices. By default, columns named `sensor.feature` are
        grouped by prefix and every other column is its own sensor.
    distances : sequence
        The mass functions of every sensor: any of "euclidean", "mahalanobis", "chebyshev" and
        "manhattan", and callables `expert(sensor_name, readings, frame)`. An expert gets the rows
        in which the sensor is present, and returns a `Mass` of shape (rows,) or an array of
        shape (rows, classes + 1).
    n_neighbors : int, optional
        Measure the mean distance to this many nearest rows of a class, not the distance to the
        class's mean. The model then holds the training rows, and has no `partial_fit`.
    alpha : float in (0, 1]
        The support for a class at distance zero (Eq. 10).
    synthesis : {"credibility", "accuracy"}
        Weigh a sensor's mass functions by their agreement (Eq. 22) or their out-of-fold accuracy.
    rule : str
        The rule of `combine` that joins the sensors present.
    decision : "elm", "pignistic" or a scikit-learn classifier
        "pignistic" is DSET-P. Pass an `ELMClassifier` to choose the ELM's settings. A classifier
        sees the mass of each class and of the whole frame.
    scale : {"standard", "range", None}
        Divide each column by its standard deviation or range, or leave it in its own unit.
    random_state : int, optional

    Attributes
    ----------
    decision_, gap_decision_ : classifier or None
        The decision stage, and the one for rows that lack a sensor. Fewer sensors give masses of
        another shape, so the second trains with sensors dropped, and is told which are there.
    accuracy_ : ndarray of shape (sensors, functions)
        Each mass function's out-of-fold accuracy, on the rows where its sensor is present.
    """

    evidence_: list[DistanceEvidence]

    def __init__(
        self,
        sensors: SensorColumns | None = None,
        *,
        distances: Sequence[str | Expert] = tuple(ORDERS),
        n_neighbors: int | None = None,
        alpha: float = 1.0,
        synthesis: str = "credibility",
        rule: str = "dempster",
        decision: Any = "elm",
        scale: str | None = "standard",
        random_state: Any = None,
    ) -> None:
        self.sensors = sensors
        self.distances = distances
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.synthesis = synthesis
        self.rule = rule
        self.decision = decision
        self.scale = scale
        self.random_state = random_state

    def sensor_summary(self) -> dict[str, dict[str, float]]:
        """The out-of-fold accuracy of each sensor's mass functions."""
        names = [getattr(function, "__name__", str(function)) for function in self._functions]
        return {
            sensor: {f"{name} accuracy": value for name, value in zip(names, row, strict=True)}
            for sensor, row in zip(self.sensors_, self.accuracy_.tolist(), strict=True)
        }

    @property
    def _functions(self) -> Sequence[str | Expert]:
        alone = isinstance(self.distances, str) or callable(self.distances)
        return [self.distances] if alone else self.distances  # type: ignore[list-item]

    def _check_settings(self) -> None:
        if self.distances is None or not len(self._functions):
            raise ValueError("distances must hold at least one distance or mass function")
        for function in self._functions:
            if not callable(function):
                check_choice("a distance", function, ORDERS)
        if self.n_neighbors is not None:
            check_count("n_neighbors", self.n_neighbors)
        if not hasattr(self.decision, "fit"):
            check_choice("decision, unless a classifier,", self.decision, ("elm", "pignistic"))
        check_positive("alpha", self.alpha, most=1)
        check_choice("synthesis", self.synthesis, ("credibility", "accuracy"))
        check_choice("rule", self.rule, [name for name in RULES if RULES[name].classifies])
        if self.rule == "cautious" and self.alpha == 1:
            raise ValueError("the cautious rule needs mass on the whole frame; set alpha below 1")
        check_choice("scale", self.scale, SCALES)

    def _can_grow(self) -> bool:
        return self.n_neighbors is None

    def _sample_size(self, columns: int, classes: int) -> float:
        return (
            max(min(100_000, 20_000_000 // columns), 5_000) if self.n_neighbors is None else np.inf
        )

    def _fit(self, X: Floats, y: Ints, groups: Ints | None, rng: np.random.Generator) -> None:
        folds = inner_folds(y, groups, 5, rng)
        if groups is None:
            folds = with_margins(folds, y)
        held_out = [rows for _, rows in folds]

        def learn(rows: Ints) -> list[DistanceEvidence]:
            return self._learn(self._statistics(seen := X[rows], y[rows]), seen, y[rows])

        learned = run_each(learn, [train for train, _ in folds])
        tallies = [
            self._tally(evidence, X[rows], y[rows])
            for evidence, rows in zip(learned, held_out, strict=True)
        ]
        right, present = np.sum(tallies, axis=0)
        self.accuracy_ = right / np.maximum(present, 1)
        self.decision_ = self.gap_decision_ = None
        # A stream's first batches may lack a class, which no decision stage could then name.
        if self.decision != "pignistic" and len(np.unique(y)) == len(self.classes_):
            trials = [
                (self._weighted(own), X[rows]) for own, rows in zip(learned, held_out, strict=True)
            ]
            labels = y[np.concatenate(held_out)]
            self.decision_ = self._train_decision(trials, labels, rng, gaps=False)
            if len(self.sensors_) > 1:
                self.gap_decision_ = self._train_decision(trials, labels, rng, gaps=True)

    def _statistics(self, X: Floats, y: Ints) -> AllStatistics:
        classes, covariance = len(self.classes_), needs_covariance(self._functions)
        own = self.sensors_.values()
        return AllStatistics([SensorStatistics.of(X[:, j], y, classes, covariance) for j in own])

    def _finish(self, statistics: AllStatistics, X: Floats, y: Ints) -> None:
        self.statistics_ = statistics
        self.evidence_ = self._weighted(self._learn(statistics, X, y))

    def _learn(self, learned: AllStatistics, X: Floats, y: Ints) -> list[DistanceEvidence]:
        evidence = []
        for (sensor, columns), statistics in zip(
            self.sensors_.items(), learned.sensors, strict=True
        ):
            functions: list[Distance | Expert] = [
                function
                if callable(function)
                else statistics.to_mean(function, self.scale)
                if self.n_neighbors is None
                else statistics.to_nearest(
                    function, self.scale, int(self.n_neighbors), X[:, columns], y
                )
                for function in self._functions
            ]
            evidence.append(
                DistanceEvidence(sensor, statistics.informative, functions, float(self.alpha))
            )
        return evidence

    def _tally(self, evidence: list[DistanceEvidence], X: Floats, y: Ints) -> Floats:
        """Rows right and rows present, shape (2, sensors, functions)."""

        def tally(item: tuple[DistanceEvidence, list[int]]) -> list[tuple[int, int]]:
            part, own = item[0], X[:, item[1]]
            present = ~np.isnan(own).all(1)
            return [
                ((present & (opinion.pignistic().argmax(1) == y)).sum(), present.sum())
                for opinion in part.opinions(own, self.frame_)
            ]

        counts = run_each(tally, list(zip(evidence, self.sensors_.values(), strict=True)))
        return np.moveaxis(np.array(counts, float), 2, 0)

    def _weighted(self, evidence: list[DistanceEvidence]) -> list[DistanceEvidence]:
        if self.synthesis == "credibility":
            return evidence
        return [
            replace(part, weights=accuracy if accuracy.any() else np.ones_like(accuracy))
            for part, accuracy in zip(evidence, self.accuracy_, strict=True)
        ]

    def _train_decision(
        self,
        trials: list[tuple[list[DistanceEvidence], Floats]],
        y: Ints,
        rng: np.random.Generator,
        *,
        gaps: bool,
    ) -> Any:
        """Fit a decision stage on out-of-fold masses, perhaps with sensors dropped at random."""

        def inputs(evidence: list[DistanceEvidence], seed: int, X: Floats) -> Floats:
            reports = self._report(X, evidence)
            if not gaps:
                return _decision_inputs(self._combine(reports))
            own = np.random.default_rng(seed)
            chance = own.random(reports.health.shape) * (reports.health > 0)
            dropped = (chance < own.uniform(0, 0.5, (len(X), 1))) | (
                chance == chance.min(1)[:, None]
            )
            health = reports.health * (~dropped | (chance == chance.max(1)[:, None]))
            return np.hstack(
                [_decision_inputs(self._combine(replace(reports, health=health))), health]
            )

        # The draws are by block, so the blocks must not depend on the number of threads.
        jobs = [
            (evidence, seed, X[start : start + self._block_rows])
            for evidence, X in trials
            for seed in [int(rng.integers(2**31))]
            for start in range(0, len(X), self._block_rows)
        ]
        blocks = run_each(lambda job: inputs(*job), jobs)
        fold = np.repeat(np.arange(len(trials)), [len(X) for _, X in trials])
        return _fit_decision(self._new_decision(rng, gaps), np.concatenate(blocks), y, fold)

    def _new_decision(self, rng: np.random.Generator, gaps: bool) -> Any:
        # The paper's 20 nodes, and more where many classes would leave too few for each.
        default = ELMClassifier(max(20, 5 * len(self.classes_)) + gaps * (40 + len(self.sensors_)))
        return seeded_clone(default if self.decision == "elm" else self.decision, rng)

    def _combine(self, reports: Reports) -> Mass:
        masses, present = reports.masses, reports.health > 0
        if reports.health.sum() < present.sum():  # Only a fusion centre's ageing gives fractions.
            masses = masses.discount(reports.health)
        return combine(masses, self.rule, axis=1, where=present, on_conflict="ignorance")

    def _fusion(self) -> Fusion:
        staged = super()._fusion()
        functions = (function for part in self.evidence_ for function in part.functions)
        if self.rule != "dempster" or not all(isinstance(own, ToMean) for own in functions):
            return staged
        columns = [
            np.array(own)[part.informative]
            for part, own in zip(self.evidence_, self.sensors_.values(), strict=True)
        ]
        together = AllSensors.pack(self.evidence_, columns)

        def in_one_pass(X: Floats) -> tuple[Mass, Floats | None]:
            (masses, gaps), health = together.masses(X), None
            if len(unsure := np.flatnonzero(np.isnan(masses[:, -1]))):
                masses[unsure] = staged(X[unsure])[0].as_singletons()
            if gaps:
                health = np.column_stack([(X[:, own] == X[:, own]).any(1) for own in columns]) * 1.0
            return Mass.from_singletons(self.frame_, masses, check=False), health

        return in_one_pass

    def _decide(self, mass: Mass, health: Floats | None) -> Floats:
        if self.decision_ is None:
            return mass.pignistic()
        inputs = _decision_inputs(mass)
        proba = _probabilities(self.decision_, inputs)
        if health is not None and self.gap_decision_ is not None:
            useful = [len(part.informative) > 0 for part in self.evidence_]
            if len(gappy := np.flatnonzero((health < useful).any(1))):
                known = np.hstack([inputs[gappy], health[gappy]])
                proba[gappy] = _probabilities(self.gap_decision_, known)
        # With no evidence at all, a trained stage would only be extrapolating.
        proba[mass.mass(self.frame_) == 1] = 1 / len(self.classes_)
        return proba


def _fit_decision(decision: Any, inputs: Floats, y: Ints, fold: Ints) -> Any:
    """A stage that is calibrated on held-out rows gets the folds that made its inputs."""
    if isinstance(decision, ELMClassifier):
        return decision.fit(inputs, y, groups=fold)
    if hasattr(decision, "predict_proba"):
        return decision.fit(inputs, y)
    from sklearn.calibration import CalibratedClassifierCV

    calibrated = CalibratedClassifierCV(decision, cv=as_folds(fold), ensemble=False).fit(inputs, y)
    return calibrated.set_params(cv=None)  # Or the model would keep every row's index.


def _probabilities(decision: Any, inputs: Floats) -> Floats:
    if isinstance(decision, ELMClassifier):
        return decision.machine_.probabilities(inputs)  # Skips a second validation.
    return np.array(decision.predict_proba(inputs), float)


def _decision_inputs(mass: Mass) -> Floats:
    """The singletons' masses, then the frame's. Other sets are mapped to these, keeping BetP."""
    if mass.layout.kind == "singletons":
        return mass.as_singletons()
    beliefs = mass.class_beliefs()
    unspecific = 1 - beliefs.sum(1, keepdims=True)
    return np.hstack([mass.pignistic() - unspecific / beliefs.shape[1], unspecific])
