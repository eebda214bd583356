"""Evidence from the nearest training rows.

From "A k-nearest neighbor classification rule based on Dempster-Shafer theory", with the fit of
"An evidence-theoretic k-NN rule with parameter optimization".
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize

from evifuse.belief import Frame, Mass
from evifuse.evidence.statistics import ClassMoments
from evifuse.models.eknn.nearest import TiledPoints
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.checks import check_count, check_positive
from evifuse.runtime.lazy import cached_property
from evifuse.runtime.shapes import check_shapes

_MOST_TUNING_ROWS = 5_000
_TUNING_RANGE = np.log(100.0)
_FAR = 1e100


@dataclass(frozen=True)
class NeighbourEvidence:
    """Each of the `count` nearest rows supports its class k by alpha exp(-gamma[k] d^2).

    Dempster's rule joins them. `points` are the training rows' `columns`, less `centre` and divided
    by `unit`. A row with gaps is measured on the columns that it has, scaled up to the full width,
    and its neighbours' support shrinks with the share that is missing.
    """

    count: int
    alpha: float
    gamma: Floats
    columns: Ints
    centre: Floats
    unit: Floats
    points: Floats
    labels: Ints
    least_doubt: float = 1e-12  # So that identical rows of two classes are not in total conflict.

    def __post_init__(self) -> None:
        check_count("n_neighbors", self.count)
        check_positive("alpha", self.alpha, most=1)
        check_positive("least_doubt", self.least_doubt, most=1)
        by_column = dict.fromkeys(("columns", "centre", "unit"), "columns")
        check_shapes(self, gamma="classes", points="columns rows", labels="rows", **by_column)
        if not np.isin(self.labels, np.arange(len(self.gamma))).all():
            raise ValueError("a neighbour's label is not one of the classes")

    @classmethod
    def fit(
        cls, readings: Floats, y: Ints, n_classes: int, count: int, alpha: float, *, scale: bool
    ) -> Self:
        """Keep the rows, and set gamma to 1 over the mean squared distance within each class.

        A gap in a training row takes its class's mean. Constant columns are left out.
        """
        moments = ClassMoments.of(readings, y, n_classes)
        columns = np.flatnonzero(moments.varies)
        moments, readings = moments.select(columns), readings[:, columns]
        gaps = np.isnan(readings)
        present = ~gaps.all(1)
        centre, unit = moments.overall_mean, moments.overall_sd if scale else np.ones(len(columns))
        points = (np.where(gaps, moments.centres[y], readings)[present] - centre) / unit
        spread = 2 * ((moments.spreads / unit) ** 2).sum(1)
        # A class of identical rows would otherwise support nothing but exact copies.
        least = 0.02 * ((moments.overall_sd / unit) ** 2).sum()
        gamma = 1 / np.maximum(spread, least) if len(columns) else np.ones(n_classes)
        return cls(count, alpha, gamma, columns, centre, unit, points.T.copy(), y[present])

    def tuned(self, groups: Ints, rng: np.random.Generator) -> Self:
        """Fit gamma to the squared error of held-out pignistic probabilities.

        `groups` numbers the training rows, and no row is a neighbour of one with its own number.
        """
        if not len(self.labels):
            return self
        rows = np.sort(rng.permutation(len(self.labels))[:_MOST_TUNING_ROWS])
        squares, nearest = self._index.nearest(
            self.points.T[rows], self.count, (groups[rows], groups)
        )
        labels, n_classes = self.labels[nearest], len(self.gamma)
        truth = self.labels[rows, None] == np.arange(n_classes)

        def loss(log_gamma: Floats) -> tuple[float, Floats]:
            decay = np.exp(log_gamma)[labels] * squares
            support = self._support(decay)
            masses = _masses(support, labels, n_classes)
            proba = masses[:, :-1] + masses[:, -1:] / n_classes
            error = proba - truth
            # dP(j) / dw(k) = Pl(k) ([j = k] - P(j)), where w(k) is class k's sum of -log(1 - s).
            by_class = (masses[:, :-1] + masses[:, -1:]) * (error - (error * proba).sum(1)[:, None])
            slopes = np.take_along_axis(by_class, labels, 1) * support / (1 - support) * -decay
            gradient = np.bincount(labels.ravel(), slopes.ravel(), n_classes)
            return float((error**2).sum() / 2), np.asarray(gradient, float)

        start = np.log(self.gamma)
        bounds = [(x - _TUNING_RANGE, x + _TUNING_RANGE) for x in start.tolist()]
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
        return replace(self, gamma=np.exp(best.x))

    def report(self, readings: Floats, frame: Frame) -> tuple[Mass, Floats]:
        """A mass for each row, and a health of 1 where any reading is there."""
        queries = ((readings[:, self.columns] - self.centre) / self.unit).clip(-_FAR, _FAR)
        share = (queries == queries).sum(1) / max(len(self.columns), 1)
        masses = np.zeros((len(readings), len(frame) + 1))
        masses[:, -1] = 1
        if len(rows := np.flatnonzero(share)):
            squares, nearest = self._index.nearest(queries[rows], self.count)
            labels, known = self.labels[nearest], share[rows, None]
            support = known * self._support(self.gamma[labels] * squares / known)
            masses[rows] = _masses(support, labels, len(frame))
        return Mass.from_singletons(frame, masses, check=False), (share > 0) * 1.0

    def _support(self, decay: Floats) -> Floats:
        support: Floats = min(self.alpha, 1 - self.least_doubt) * np.exp(-decay)
        return support

    @cached_property
    def _index(self) -> TiledPoints:
        return TiledPoints(self.points)


def _masses(support: Floats, labels: Ints, n_classes: int) -> Floats:
    """Dempster's rule on simple supports: m(k) / m(frame) = exp(w(k)) - 1."""
    cells = labels + n_classes * np.arange(len(labels))[:, None]
    weights = np.bincount(cells.ravel(), -np.log1p(-support).ravel(), n_classes * len(labels))
    weights = weights.reshape(-1, n_classes)
    top = weights.max(1, keepdims=True)  # Taken out, since many neighbours would overflow.
    masses = np.hstack([np.exp(weights - top) * -np.expm1(-weights), np.exp(-top)])
    masses /= masses.sum(1, keepdims=True)
    return masses
