"""Sets of classes and abstention, calibrated on held-out rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.shapes import check_shapes


@dataclass(frozen=True)
class Record:
    """How the model fared on some held-out rows.

    `of_truth` is the probability given to the true class, in ascending order. `confidence` is that
    of the chosen class, in descending order, and `wrong` marks the errors in that order.
    """

    of_truth: Floats
    confidence: Floats
    wrong: Bools

    def __post_init__(self) -> None:
        check_shapes(self, of_truth="rows", confidence="rows", wrong="rows")

    @classmethod
    def of(cls, proba: Floats, y: Ints) -> Self:
        confidence = proba.max(1)
        order = np.argsort(-confidence, kind="stable")
        wrong = proba.argmax(1) != y
        return cls(np.sort(proba[np.arange(len(y)), y]), confidence[order], wrong[order])

    def least_probability(self, coverage: float) -> float:
        """The split-conformal threshold: a class this probable belongs in the set."""
        rank = int((1 - coverage) * (len(self.of_truth) + 1) + 1e-9)
        return float(self.of_truth[min(rank, len(self.of_truth)) - 1]) if rank else 0.0

    def least_confidence(self, error_rate: float) -> float:
        """The lowest confidence down to which the errors, with a margin, stay within the rate."""
        errors = np.cumsum(self.wrong)
        rates = (errors + np.sqrt(errors) + 1) / np.arange(2, len(self.wrong) + 2)
        last_of_ties = np.diff(self.confidence, append=-1.0) < 0
        safe = np.flatnonzero((rates <= error_rate) & last_of_ties)
        if not len(safe):
            return np.inf
        return float(self.confidence[safe[-1]])


@dataclass(frozen=True)
class Assurance:
    """One record for rows whose sensors are all trusted, and one for rows with a suspect."""

    trusted: Record
    suspect: Record

    @classmethod
    def of(cls, proba: Floats, health: Floats, y: Ints, untouched: Bools) -> Self:
        clear = _all_trusted(health)
        trusted = clear & untouched if (clear & untouched).sum() >= 30 else untouched
        suspect = ~clear if (~clear).sum() >= 30 else np.ones_like(clear)
        return cls(Record.of(proba[trusted], y[trusted]), Record.of(proba[suspect], y[suspect]))

    def sets(self, proba: Floats, health: Floats, coverage: float) -> Bools:
        bars = self.trusted.least_probability(coverage), self.suspect.least_probability(coverage)
        bar = np.minimum(np.where(_all_trusted(health), *bars), proba.max(1))
        sets: Bools = proba >= bar[:, None]
        return sets

    def sure_enough(self, proba: Floats, health: Floats, error_rate: float) -> Bools:
        bars = self.trusted.least_confidence(error_rate), self.suspect.least_confidence(error_rate)
        sure: Bools = proba.max(1) >= np.where(_all_trusted(health), *bars)
        return sure


def _all_trusted(health: Floats) -> Bools:
    trusted: Bools = health.min(1) > 0.5
    return trusted
