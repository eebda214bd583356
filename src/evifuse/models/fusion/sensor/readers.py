"""What a reader of a sensor returns, and the readers of categories and of class scores.

A reader's `fit` gets the rows in which the sensor is present, and also returns held-out scores for
them. Its `read` takes those again in place of its own, so that they pass through the same steps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from evifuse.evidence.softmax import softmax
from evifuse.models.folds import Folds
from evifuse.models.fusion import tuning
from evifuse.models.fusion.sensor.health import BROKEN
from evifuse.runtime.arrays import Bools, Floats, Ints, Singles
from evifuse.runtime.checks import check_positive
from evifuse.runtime.shapes import check_shapes


class Readout(NamedTuple):
    """The last of the features is how far the others rest on filled gaps, from 0 to 1."""

    logits: Singles  # (known classes, rows)
    health: Floats  # (rows,)
    features: Singles  # (features + 1, rows)
    speaks: Bools  # (rows,): whether the logits mean anything

    @classmethod
    def of(cls, logits: NDArray[Any], health: Floats, values: NDArray[Any], reach: float) -> Self:
        features = np.empty((len(values) + 1, len(health)), np.float32)
        values.clip(-reach, reach, out=features[:-1])
        features[-1] = 0
        return cls(np.asarray(logits, np.float32), health, features, health > BROKEN)


class Reader(Protocol):
    """One kind of sensor."""

    def read(self, readings: Floats, sharpness: float, held_out: Floats | None = None) -> Readout:
        """The class scores times `sharpness`, the health and the features of each row."""
        ...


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
        common = levels[np.argsort(-np.bincount(level), kind="stable")[: tuning.LEVELS_AS_FEATURES]]
        return cls(levels, posterior(np.arange(len(y))), common), held_out.T

    def read(self, readings: Floats, sharpness: float, held_out: Floats | None = None) -> Readout:
        codes = readings[:, 0]
        level = np.minimum(np.searchsorted(self.levels, codes), len(self.levels) - 1)
        health = np.where(self.levels[level] == codes, 1.0, BROKEN * (codes == codes))
        scores = self.scores[level].T if held_out is None else held_out
        return Readout.of(sharpness * scores, health, 2.0 * (self.common[:, None] == codes), 2)


@dataclass(frozen=True)
class Probabilities:
    """A column for each class that a model knows; `order` picks those of the frame, in its order.

    Gaps share what the other columns leave. A row that is no distribution is a fault.
    """

    order: Ints
    tolerance: float = tuning.SUM_TOLERANCE
    least: float = tuning.LEAST_PROBABILITY
    gap_power: float = tuning.GAP_POWER

    def __post_init__(self) -> None:
        check_shapes(self, order="known")

    def valid(self, readings: Floats) -> Bools:
        """Whether each row is a distribution, or could be with its gaps filled."""
        left = 1 - np.nansum(readings, 1)
        valid: Bools = ~(readings < 0).any(1) & (left > -self.tolerance)
        valid &= np.isnan(readings).any(1) | (left < self.tolerance)
        return valid

    def mostly_invalid(self, readings: Floats) -> bool:
        """Whether most of the rows that are present are no distributions."""
        return bool(2 * (~self.valid(readings)).sum() > (~np.isnan(readings).all(1)).sum())

    def read(self, readings: Floats, sharpness: float, held_out: Floats | None = None) -> Readout:
        gaps, valid = np.isnan(readings), self.valid(readings)
        given = np.where(gaps, 0.0, readings)
        left = 1 - given.sum(1)
        share = np.maximum(left, 0) / np.maximum(gaps.sum(1), 1)
        known = np.clip(given + gaps * share[:, None], 0, 1).T[self.order]
        health = np.where(valid, (1 - gaps.mean(1)) ** self.gap_power, BROKEN)
        return Readout.of(sharpness * np.log(known + self.least), health, 2 * known, 2)


@dataclass(frozen=True)
class Logits:
    """A score for each class that a model knows, with `order` as in `Probabilities`.

    Only the differences within a row count, in units of `unit`. So a row with a gap is a fault, as
    is one that spreads over more than `widest`.
    """

    order: Ints
    unit: float
    widest: float

    def __post_init__(self) -> None:
        check_shapes(self, order="known")
        check_positive("unit", self.unit)

    @classmethod
    def fit(cls, readings: Floats, order: Ints) -> Self:
        spreads = np.ptp(readings, axis=1)
        spreads = spreads[spreads > 0]
        usual, wide = np.quantile(spreads, [0.5, 0.95]) if len(spreads) else (1.0, 1.0)
        return cls(order, float(usual / tuning.LOGIT_SPREAD), float(wide * tuning.LOGIT_REACH))

    def read(self, readings: Floats, sharpness: float, held_out: Floats | None = None) -> Readout:
        valid = np.ptp(readings, axis=1) <= self.widest
        given = np.where(valid[:, None], readings, 0.0)
        logits = (given - given.max(1, keepdims=True)) * (sharpness / self.unit)
        health = np.where(valid, 1.0, BROKEN * ~np.isnan(readings).all(1))
        return Readout.of(logits.T[self.order], health, 2 * softmax(logits).T[self.order], 2)


@dataclass(frozen=True)
class Silent:
    """A sensor that never gave two different readings in training."""

    def read(self, readings: Floats, sharpness: float, held_out: Floats | None = None) -> Readout:
        nothing = np.zeros((1, len(readings)))
        return Readout.of(nothing, nothing[0], nothing, 0)


# The kinds that `evidence=` names and that learn their scores from (readings, y, folds).
LEARNED_READERS: dict[str, Callable[[Floats, Ints, Folds], tuple[Reader, Floats]]] = {
    "categorical": Categories.fit,
}
