"""DSET-E's evidence: several mass functions of one sensor, synthesised into one mass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log

import numpy as np
from numpy.typing import ArrayLike

from evifuse.belief import Frame, Mass, combine
from evifuse.evidence.statistics import ClassMoments, ClassScatter, whitener
from evifuse.models.dset.distances import ORDERS, NearestRows, ToMean
from evifuse.models.dset.supports import Curve, distance_masses
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.checks import check_positive
from evifuse.runtime.shapes import check_shapes

Distance = ToMean | NearestRows
Expert = Callable[[str, Floats, Frame], Mass | ArrayLike]
SCALES = ("standard", "range", None)


@dataclass(frozen=True)
class DistanceEvidence:
    """One sensor's mass functions.

    Distances see the `informative` columns; experts see all of them. `weights` holds each
    function's accuracy, or is None to weigh them by majority credibility (Eq. 22).
    """

    sensor: str
    informative: Ints
    functions: list[Distance | Expert]
    alpha: float
    weights: Floats | None = None
    falloff: float = log(2.0)  # A class at the mean distance gets half the support.
    least_doubt: float = 1e-12  # With alpha = 1, certainty at distance zero could not be outvoted.

    def __post_init__(self) -> None:
        check_shapes(self, informative="columns")
        check_positive("alpha", self.alpha, most=1)
        check_positive("falloff", self.falloff, most=1e6)
        check_positive("least_doubt", self.least_doubt, most=1)

    @property
    def curve(self) -> Curve:
        return float(self.alpha), float(self.falloff), float(self.least_doubt)

    def opinions(self, readings: Floats, frame: Frame) -> list[Mass]:
        """The mass of each function, before synthesis."""
        used = self._informative_part(readings)
        return [
            distance_masses(function(used), self.curve, frame)
            if isinstance(function, Distance)
            else self._ask(function, readings, frame)
            for function in self.functions
        ]

    def report(self, readings: Floats, frame: Frame) -> tuple[Mass, Floats]:
        opinions = self.opinions(readings, frame)
        measured = all(isinstance(function, Distance) for function in self.functions)
        health = _any_present(self._informative_part(readings) if measured else readings)
        if len(opinions) == 1:
            return opinions[0], health
        rule = "credibility" if self.weights is None else "average"
        return combine(opinions, rule, weights=self.weights), health

    def _informative_part(self, readings: Floats) -> Floats:
        whole = len(self.informative) == readings.shape[1]
        return readings if whole else readings[:, self.informative]

    def _ask(self, expert: Expert, readings: Floats, frame: Frame) -> Mass:
        present = _any_present(readings) > 0
        ignorance = Mass.vacuous(frame, (1,))
        if not present.any():
            return ignorance[np.zeros(len(readings), int)]
        answer = expert(self.sensor, readings[present], frame)
        mass = answer if isinstance(answer, Mass) else Mass.from_singletons(frame, answer)
        if mass.shape != (present.sum(),):
            raise ValueError(
                f"the mass function {expert!r} must give one mass for each of the "
                f"{present.sum()} rows of sensor {self.sensor!r}; it gave shape {mass.shape}"
            )
        return Mass.concatenate([ignorance, mass])[present.cumsum() * present]


@dataclass(frozen=True)
class SensorStatistics:
    """The mergeable statistics from which one sensor's distances are made."""

    moments: ClassMoments
    scatter: ClassScatter | None

    @classmethod
    def of(cls, X: Floats, y: Ints, n_classes: int, covariance: bool) -> "SensorStatistics":
        scatter = ClassScatter.of(X, y, n_classes) if covariance else None
        return cls(ClassMoments.of(X, y, n_classes), scatter)

    def __add__(self, other: "SensorStatistics") -> "SensorStatistics":
        scatter = self.scatter and other.scatter and self.scatter + other.scatter
        return SensorStatistics(self.moments + other.moments, scatter)

    @property
    def informative(self) -> Ints:
        return np.flatnonzero(self.moments.varies)

    def to_mean(self, name: str, scale: str | None) -> Distance:
        """The named distance to each class's mean."""
        centres = self.moments.select(self.informative).centres
        unit, covariances = self._geometry(name, scale)
        scales = (
            np.broadcast_to(1 / unit[:, None], (len(centres), len(unit), 1))
            if covariances is None
            else whitener(covariances) / unit
        )
        return ToMean(ORDERS[name], centres.T.copy(), np.moveaxis(scales, 0, 2).copy())

    def to_nearest(self, name: str, scale: str | None, count: int, X: Floats, y: Ints) -> Distance:
        """The named distance to each class's `count` nearest rows of `X`.

        A gap in a stored row takes the class's mean, which also stands in for a class with no row.
        """
        centres, X = self.moments.select(self.informative).centres, X[:, self.informative]
        kept = ~np.isnan(X).all(1)
        unseen = np.setdiff1d(np.arange(len(centres)), y[kept])
        rows = np.vstack([np.where(np.isnan(X), centres[y], X)[kept], centres[unseen]])
        labels = np.concatenate([y[kept], unseen])
        return NearestRows(ORDERS[name], count, rows, labels, *self._geometry(name, scale))

    def _geometry(self, name: str, scale: str | None) -> tuple[Floats, Floats | None]:
        moments, used = self.moments, self.informative
        if name == "mahalanobis" and self.scatter:
            covariances = self.scatter.covariances(moments.pooled_sd)
            return moments.pooled_sd[used], covariances.take(used, axis=1).take(used, axis=2)
        units = {"standard": moments.overall_sd, "range": moments.high - moments.low}
        return (np.ones(len(used)) if scale is None else units[scale][used]), None


@dataclass(frozen=True)
class AllStatistics:
    """The statistics of every sensor."""

    sensors: list[SensorStatistics]

    def __add__(self, other: "AllStatistics") -> "AllStatistics":
        return AllStatistics([a + b for a, b in zip(self.sensors, other.sensors, strict=True)])


def needs_covariance(functions: Sequence[object]) -> bool:
    return any(isinstance(name, str) and name == "mahalanobis" for name in functions)


def _any_present(readings: Floats) -> Floats:
    present: Floats = (readings == readings).any(1).astype(float)
    return present
