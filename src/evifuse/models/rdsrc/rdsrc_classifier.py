"""RDSRC.

From "A Reliability-Based Multisensor Data Fusion with Application in Target Classification".
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evifuse.belief import Mass, combine, support
from evifuse.evidence.statistics import ClassMoments
from evifuse.models.assessment import Reports
from evifuse.models.base import Fusion, SensorClassifier
from evifuse.models.folds import inner_folds
from evifuse.models.learning import Incremental
from evifuse.models.rdsrc.apdi import OVERLAPS, apdi, select_above_mean, select_distinct
from evifuse.models.rdsrc.membership import SHAPES, Memberships, report_all
from evifuse.models.sensors import SensorColumns
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.checks import check_choice, check_positive
from evifuse.runtime.threads import run_each

SPREADS = tuple(tenths / 10 for tenths in range(15, 46))


class RDSRCClassifier(SensorClassifier, Incremental):
    """Fuzzy memberships, averaged by reliability and combined with themselves.

    Each column gives a mass from its class memberships. The masses are averaged with APDI weights
    (Eq. 16) over the columns present. Dempster's rule then combines one copy of the average for
    each sensor present, and the decision is pignistic.

    Parameters
    ----------
    sensors : mapping, optional
        Each sensor's column names or indices. By default, columns named `sensor.feature` are
        grouped by prefix and every other column is its own sensor.
    spread : "auto" or float
        The paper's gamma: a membership's half-width in standard deviations. "auto" tries 1.5 to
        4.5 by 5-fold validation on a sample of 50,000 of the training rows.
    membership : {"triangular", "gaussian"}
    overlap : {"concordance", "jaccard"}
        The measure of overlap behind the APDI.
    credibility : bool
        Also weigh each sensor, row by row, by the others' support. With `spread=2` this is RCDSRC.
    selection : {None, "apdi", "redundancy"}
        Use only the columns that `APDISelector` keeps, without or with its redundancy discount.
    random_state : int, optional

    Attributes
    ----------
    spread_ : float
    spread_scores_ : dict
        The validation accuracy of each spread tried.
    apdi_ : ndarray of shape (columns,)
    memberships_ : Memberships
        Centres, widths and normalised weights of all columns. One left out has no weight.
    """

    def __init__(
        self,
        sensors: SensorColumns | None = None,
        *,
        spread: float | str = "auto",
        membership: str = "triangular",
        overlap: str = "concordance",
        credibility: bool = False,
        selection: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.sensors = sensors
        self.spread = spread
        self.membership = membership
        self.overlap = overlap
        self.credibility = credibility
        self.selection = selection
        self.random_state = random_state

    def sensor_summary(self) -> dict[str, dict[str, float]]:
        """Each sensor's mean APDI, and its weight in the average."""
        return {
            name: {"apdi": float(self.apdi_[columns].mean()), "weight": float(weight)}
            for (name, columns), weight in zip(
                self.sensors_.items(), self._weights(self.memberships_), strict=True
            )
        }

    def _check_settings(self) -> None:
        check_choice("membership", self.membership, SHAPES)
        check_choice("overlap", self.overlap, OVERLAPS)
        check_choice("selection", self.selection, (None, "apdi", "redundancy"))
        if self.spread != "auto":
            check_positive("spread", self.spread, most=1e6)

    def _sample_size(self, columns: int, classes: int) -> float:
        return 50_000

    def _fit(self, X: Floats, y: Ints, groups: Ints | None, rng: np.random.Generator) -> None:
        self.spread_scores_: dict[float, float] = {}
        if not isinstance(self.spread, str):
            self.spread_ = float(self.spread)
            return
        folds = inner_folds(y, groups, 5, rng)
        accuracy = np.sum(run_each(lambda fold: self._try_spreads(X, y, *fold), folds), 0) / len(y)
        self.spread_scores_ = dict(zip(SPREADS, accuracy.tolist(), strict=True))
        best = np.flatnonzero(accuracy == accuracy.max())
        self.spread_ = SPREADS[best[len(best) // 2]]  # The middle of a plateau is the safest.

    def _statistics(self, X: Floats, y: Ints) -> ClassMoments:
        return ClassMoments.of(X, y, len(self.classes_))

    def _finish(self, statistics: ClassMoments, X: Floats, y: Ints) -> None:
        self.statistics_ = statistics
        self.apdi_, unit = self._learn(statistics, X, y)
        self.memberships_ = replace(unit, widths=unit.widths * self.spread_)
        self.evidence_ = self._parts(self.memberships_)

    def _learn(self, moments: ClassMoments, X: Floats, y: Ints) -> tuple[Floats, Memberships]:
        """Each column's APDI, and the memberships at a spread of 1. The rows show redundancy."""
        scores = apdi(moments, self.overlap)
        used = np.sort(np.concatenate(list(self.sensors_.values())))
        if self.selection == "apdi":
            used = used[select_above_mean(scores[used])]
        elif self.selection == "redundancy":
            used = used[select_distinct(scores[used], moments.select(used), X[:, used], y)]
        weights = np.zeros(len(scores))
        weights[used] = scores[used] if scores[used].any() else moments.varies[used]
        weights /= weights.sum() or 1.0
        return scores, Memberships(self.membership, moments.centres, moments.spreads, weights)

    def _try_spreads(self, X: Floats, y: Ints, train: Ints, held_out: Ints) -> Ints:
        """How many held-out rows each spread gets right. Self-combination keeps the winner."""
        _, unit = self._learn(self._statistics(seen := X[train], y[train]), seen, y[train])
        X, y = X[held_out], y[held_out]
        if not self.credibility:
            return unit.rows_right(X, y, np.array(SPREADS))
        right = []
        for spread in SPREADS:
            memberships = replace(unit, widths=unit.widths * spread)
            average = self._average(self._report(X, self._parts(memberships)), memberships)
            right.append((average.class_beliefs().argmax(1) == y).sum())
        return np.array(right)

    def _report(self, X: Floats, evidence: Sequence[Any] | None = None) -> Reports:
        parts: Sequence[Any] = evidence or self.evidence_
        return Reports(*report_all(parts, self.sensors_.values(), X, self.frame_))

    def _parts(self, memberships: Memberships) -> list[Memberships]:
        return [memberships.select(columns) for columns in self.sensors_.values()]

    def _weights(self, memberships: Memberships) -> Floats:
        return np.array([memberships.weights[own].sum() for own in self.sensors_.values()])

    def _average(self, reports: Reports, memberships: Memberships) -> Mass:
        weights, present = reports.health * self._weights(memberships), reports.health > 0
        if self.credibility:
            backed = weights * support(reports.masses, axis=1, where=present)
            # A lone sensor has no support, nor have sensors in total conflict.
            weights = np.where(backed.any(1, keepdims=True), backed, weights)
        return combine(reports.masses, "average", axis=1, weights=weights, where=weights > 0)

    def _combine(self, reports: Reports) -> Mass:
        return self._average(reports, self.memberships_).self_combine((reports.health > 0).sum(1))

    def _fusion(self) -> Fusion:
        if self.credibility:
            return super()._fusion()
        weighted = self.memberships_.weights > 0
        sensors = [
            kept for own in self.sensors_.values() if (kept := [j for j in own if weighted[j]])
        ]

        def in_one_pass(X: Floats) -> tuple[Mass, None]:
            # An average of the sensors' averages is one average over all columns.
            average, weight = self.memberships_.average(X)
            copies = np.full(len(X), len(sensors))
            if len(gappy := np.flatnonzero(weight < 1 - 1e-12)):
                present = ~np.isnan(X[gappy])
                copies[gappy] = np.sum([present[:, own].any(1) for own in sensors], axis=0)
            return Mass.from_singletons(self.frame_, average, check=False).self_combine(
                copies
            ), None

        return in_one_pass
