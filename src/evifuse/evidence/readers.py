"""The kinds of sensor: measurements, a category, or class probabilities.

A reader turns readings into class scores, a health, and features for the joint sources. Its `fit`
gets the rows in which the sensor is present, and also returns held-out scores for them.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evifuse.evidence.elm import Machine
from evifuse.evidence.gaps import fill_gaps
from evifuse.evidence.health import BROKEN, HealthMonitor
from evifuse.evidence.normal_scores import NormalScores
from evifuse.evidence.scorers import Folds, UserModel, fit_machine, log_probabilities
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.shapes import check_shapes

_COMPONENTS = 64
_LEVELS_AS_FEATURES = 16
_CLIP = 3.5


class Reading(NamedTuple):
    scores: Floats  # (rows, known classes)
    health: Floats  # (rows,)
    features: Floats  # (features, rows)


@dataclass(frozen=True)
class Components:
    """Normal scores and their leading principal components; gaps take their conditional means."""

    normal: NormalScores
    precision: Floats
    axes: Floats

    def __post_init__(self) -> None:
        check_shapes(self, precision="columns columns", axes="components columns")

    @classmethod
    def fit(cls, readings: Floats) -> Self:
        normal = NormalScores.fit(readings)
        z = np.nan_to_num(normal(np.ascontiguousarray(readings.T)))
        variances, vectors = np.linalg.eigh(z @ z.T / len(readings))
        precision = vectors / (np.maximum(variances, 0) + 0.01 + len(z) / len(readings)) @ vectors.T
        return cls(normal, precision, vectors.T[::-1][:_COMPONENTS].copy())

    def __call__(self, columns: Floats) -> tuple[Floats, Floats, Floats]:
        """From (columns, rows): the scores, their components, and the squared length left over."""
        z = self.normal(columns)
        if np.isnan(z.sum()):
            gappy = np.flatnonzero(np.isnan(z).any(0))
            filled = np.ascontiguousarray(z.T[gappy])
            fill_gaps(filled, self.precision)
            z.T[gappy] = filled
        components = self.axes @ z
        if len(components) == len(z):
            return z, components, np.zeros(z.shape[1])
        remainder = np.einsum("ij,ij->j", z, z) - np.einsum("ij,ij->j", components, components)
        return z, components, remainder


@dataclass(frozen=True)
class Measurements:
    """Numeric columns, scored by a ridge ELM or by the user's own model."""

    components: Components
    monitor: HealthMonitor
    scorer: Machine | UserModel

    @classmethod
    def fit(
        cls,
        readings: Floats,
        y: Ints,
        folds: Folds,
        rng: np.random.Generator,
        user: tuple[UserModel, Floats] | None = None,
    ) -> tuple[Self, Floats]:
        transform, columns = Components.fit(readings), np.ascontiguousarray(readings.T)
        _, components, remainder = transform(columns)
        monitor = HealthMonitor.fit(columns, components, remainder, y, folds[0][0], rng)
        dense = np.unique(y, return_inverse=True)[1]
        scorer, held_out = user or fit_machine(components.T, dense, folds, rng)
        return cls(transform, monitor, scorer), held_out

    def read(self, readings: Floats) -> Reading:
        columns = np.ascontiguousarray(readings.T)
        z, components, remainder = self.components(columns)
        health = self.monitor(columns, components, remainder)
        if isinstance(self.scorer, Machine):
            scores = self.scorer.scores(components.T)
        else:
            scores = self.scorer.scores(readings)
        if len(components) < len(z):
            z = components * np.sqrt(len(components) / len(z) / 2)
        return Reading(scores, health, np.minimum(np.maximum(z, -_CLIP, out=z), _CLIP, out=z))


@dataclass(frozen=True)
class Categories:
    """One column of codes, scored through its confusion matrix. An unseen code is a fault."""

    levels: Floats
    scores: Floats
    common: Floats

    def __post_init__(self) -> None:
        check_shapes(self, levels="levels", scores="levels known", common="features")

    @classmethod
    def fit(cls, readings: Floats, y: Ints, folds: Folds) -> tuple[Self, Floats]:
        levels, level = np.unique(readings[:, 0], return_inverse=True)
        dense = np.unique(y, return_inverse=True)[1]
        prior = np.bincount(dense) / len(dense)

        def posterior(rows: Ints) -> Floats:
            counts = np.tile(prior, (len(levels), 1))  # One imagined row for each level.
            np.add.at(counts, (level[rows], dense[rows]), 1)
            logs: Floats = np.log(counts / counts.sum(1, keepdims=True))
            return logs

        held_out = np.empty((len(y), len(prior)))
        for train, held in folds:
            held_out[held] = posterior(train)[level[held]]
        common = levels[np.argsort(-np.bincount(level), kind="stable")[:_LEVELS_AS_FEATURES]]
        return cls(levels, posterior(np.arange(len(y))), common), held_out

    def read(self, readings: Floats) -> Reading:
        codes = readings[:, 0]
        level = np.minimum(np.searchsorted(self.levels, codes), len(self.levels) - 1)
        seen = self.levels[level] == codes
        health = np.where(seen, 1.0, BROKEN * (codes == codes))
        return Reading(self.scores[level], health, 2.0 * (self.common[:, None] == codes))


@dataclass(frozen=True)
class Probabilities:
    """A column for each class that a model knows; `order` picks those of the frame, in its order.

    Gaps share what the other columns leave. A row that is no distribution is a fault.
    """

    order: Ints

    def __post_init__(self) -> None:
        check_shapes(self, order="known")

    def read(self, readings: Floats) -> Reading:
        gaps = np.isnan(readings)
        given = np.where(gaps, 0.0, readings)
        left = 1 - given.sum(1)
        valid = (given >= 0).all(1) & (left > -0.05) & (gaps.any(1) | (left < 0.05))
        share = np.maximum(left, 0) / np.maximum(gaps.sum(1), 1)
        known = np.clip(given + gaps * share[:, None], 0, 1)[:, self.order]
        health = np.where(valid, np.sqrt(1 - gaps.mean(1)), BROKEN)
        return Reading(log_probabilities(known), health, 2 * known.T)


@dataclass(frozen=True)
class Silent:
    """A sensor that never gave two different readings in training."""

    def read(self, readings: Floats) -> Reading:
        rows = len(readings)
        return Reading(np.zeros((rows, 1)), np.zeros(rows), np.zeros((1, rows)))


Reader = Measurements | Categories | Probabilities | Silent
