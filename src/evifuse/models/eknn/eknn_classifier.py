"""Denoeux's evidential k-nearest-neighbour rule."""

from typing import Any

import numpy as np

from evifuse.belief import Mass, combine
from evifuse.models.assessment import Reports
from evifuse.models.base import SensorClassifier
from evifuse.models.eknn.neighbours import NeighbourEvidence
from evifuse.models.folds import stretches
from evifuse.models.sensors import SensorColumns
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.checks import check_choice, check_count, check_positive

# Enough that a held-out row finds its neighbours nearly as close as a new row will.
_STRETCHES = 10


class EvidentialKNNClassifier(SensorClassifier):
    """Each neighbour of class k supports it by alpha exp(-gamma_k d^2); Dempster's rule joins them.

    A row far from every training row gets ignorance, and so does a sensor with no reading. Each
    sensor finds its own neighbours. The model holds the training rows.

    Parameters
    ----------
    sensors : mapping, optional
        Each sensor's column names or indices. By default, columns named `sensor.feature` are
        grouped by prefix, and all other columns together are the sensor "readings".
    n_neighbors : int
    alpha : float in (0, 1]
        The support from a neighbour at distance zero.
    optimise : bool
        Fit gamma to the error of held-out rows, as Zouhal and Denoeux do. A row is held out with
        its whole group or, with no groups, its stretch of neighbouring rows. Otherwise gamma_k is
        1 over the mean squared distance within class k.
    scale : {"standard", None}
        Divide each column by its standard deviation, or leave it in its own unit.
    random_state : int, optional
        Chooses the rows on which gamma is fitted, if there are more than 5,000.
    """

    evidence_: list[NeighbourEvidence]

    def __init__(
        self,
        sensors: SensorColumns | None = None,
        *,
        n_neighbors: int = 5,
        alpha: float = 0.95,
        optimise: bool = False,
        scale: str | None = "standard",
        random_state: Any = None,
    ) -> None:
        self.sensors = sensors
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.optimise = optimise
        self.scale = scale
        self.random_state = random_state

    @property
    def gamma_(self) -> Floats:
        """Shape (sensors, classes), in the scaled columns' units."""
        return np.array([part.gamma for part in self.evidence_])

    def sensor_summary(self) -> dict[str, dict[str, float]]:
        """Each sensor's gamma for each class."""
        return {
            sensor: {f"gamma {label}": x for label, x in zip(self.frame_, gammas, strict=True)}
            for sensor, gammas in zip(self.sensors_, self.gamma_.tolist(), strict=True)
        }

    def _check_settings(self) -> None:
        check_count("n_neighbors", self.n_neighbors)
        check_positive("alpha", self.alpha, most=1)
        check_choice("optimise", self.optimise, (False, True))
        check_choice("scale", self.scale, ("standard", None))

    def _fit(self, X: Floats, y: Ints, groups: Ints | None, rng: np.random.Generator) -> None:
        if self.sensors is None:
            self._join_loose_columns()
        groups = stretches(y, _STRETCHES) if groups is None else groups
        settings = len(self.classes_), self.n_neighbors, self.alpha
        evidence = []
        for readings in self._by_sensor(X):
            part = NeighbourEvidence.fit(readings, y, *settings, scale=self.scale is not None)
            if self.optimise:
                part = part.tuned(groups[~np.isnan(readings[:, part.columns]).all(1)], rng)
            evidence.append(part)
        self.evidence_ = evidence

    def _join_loose_columns(self) -> None:
        """Neighbours in a single column say little, so columns with no prefix stay together."""
        names = getattr(self, "feature_names_in_", None)
        joined: dict[str, list[int]] = {}
        for sensor, columns in self.sensors_.items():
            loose = names is None or names[columns].tolist() == [sensor]
            joined.setdefault("readings" if loose else sensor, []).extend(columns)
        self.sensors_ = joined

    def _combine(self, reports: Reports) -> Mass:
        return combine(reports.masses, axis=1, on_conflict="ignorance")
