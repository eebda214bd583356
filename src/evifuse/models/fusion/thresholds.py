"""Sets of classes and abstention, calibrated on held-out samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.models.assessment import Assessment
from evifuse.models.fusion import tuning
from evifuse.runtime.arrays import Bools, Floats, Ints, Singles
from evifuse.runtime.shapes import check_shapes

_ROUNDED = 1 - 1e-6  # The records are in single precision.


@dataclass(frozen=True)
class Record:
    """How the model fared on some held-out samples.

    `of_truth` holds, for each class, the probabilities that its samples gave it, in ascending
    order. `confidence` is that of the chosen class, in descending order, and `errors` is the most
    that the error rate is likely to be down to there. The rates of misses and errors that
    are asked for are multiplied by `caution`.
    """

    of_truth: list[Singles]
    confidence: Singles
    errors: Singles
    caution: float

    def __post_init__(self) -> None:
        check_shapes(self, confidence="rows", errors="rows")

    @classmethod
    def of(cls, proba: Floats, y: Ints, row: Ints, counts: Floats, caution: float) -> Self:
        """Each sample `counts` so much, and stands for a real `row`, which others may share."""
        own, of_truth = proba[np.arange(len(y)), y], []
        for k in range(proba.shape[1]):
            values, weights, size = own[y == k], counts[y == k], len(np.unique(row[y == k]))
            if size < tuning.LEAST_RECORD:  # Too few for a threshold of its own to be stricter.
                values, weights = np.minimum(own, values.min(initial=1)), counts
                size = len(np.unique(row))
            levels = np.linspace(0, 1, min(size, tuning.MOST_RECORD) + 2)[1:-1]
            quantiles = np.quantile(values, levels, weights=weights, method="inverted_cdf")
            of_truth.append(quantiles.astype(np.float32))
        confidence = proba.max(1).astype(np.float32)
        order = np.argsort(-confidence, kind="stable")
        counts = counts[order] * len(np.unique(row)) / counts.sum()
        wrong, confidence = np.cumsum(counts * (proba.argmax(1) != y)[order]), confidence[order]
        errors = (wrong + np.sqrt(wrong) + 1) / (np.cumsum(counts) + 1)
        last_of_ties = np.flatnonzero(np.diff(confidence, append=-1.0) < 0)
        kept = last_of_ties[:: -(1 + len(last_of_ties) // tuning.MOST_RECORD)][::-1]
        return cls(of_truth, confidence[kept], errors[kept].astype(np.float32), caution)

    def least_probabilities(self, coverage: float) -> list[float]:
        """The split-conformal threshold of each class: that probable, it belongs in the set."""
        ranks = [
            int(self.caution * (1 - coverage) * (len(own) + 1) + 1e-9) for own in self.of_truth
        ]
        pairs = zip(self.of_truth, ranks, strict=True)
        return [float(own[min(rank, len(own)) - 1]) if rank else 0.0 for own, rank in pairs]

    def least_confidence(self, error_rate: float) -> float:
        """The lowest confidence down to which the errors stay within the rate."""
        return float(self.confidence[self.errors <= self.caution * error_rate].min(initial=np.inf))


@dataclass(frozen=True)
class Thresholds:
    """A record for each degree of damage.

    The first is for rows whose sensors are all trusted. `record` picks one for the others, by the
    share of the evidence present that is distrusted and the share of the evidence that is absent.
    No row may risk over `own_risk` times the rate asked for, since hard rows may become common.
    """

    records: list[Record]
    record: Ints
    shares: Floats
    distrust_edges: tuple[float, ...] = tuning.DISTRUST_EDGES
    absence_edges: tuple[float, ...] = tuning.ABSENCE_EDGES
    beyond_doubt: float = tuning.BEYOND_DOUBT
    own_risk: float = tuning.OWN_RISK

    def __post_init__(self) -> None:
        check_shapes(self, record="cells", shares="sensors")

    @classmethod
    def of(
        cls,
        proba: Floats,
        health: Floats,
        shares: Floats,
        y: Ints,
        row: Ints,
        counts: Floats,
        untouched: Bools,
    ) -> Self:
        cells = 1 + (len(tuning.DISTRUST_EDGES) + 1) * (len(tuning.ABSENCE_EDGES) + 1)
        cell = cls([], np.arange(cells), shares)._record(health)
        chosen = [(cell == 0) & untouched, cell > 0, *(cell == c for c in range(1, cells))]
        enough = [len(np.unique(row[rows])) >= tuning.LEAST_RECORD for rows in chosen]
        chosen[0] = chosen[0] if enough[0] else untouched
        chosen[1] = chosen[1] if enough[1] else np.ones_like(untouched)
        cautions = [
            1.0,
            min(tuning.CAUTION),
            *np.repeat(tuning.CAUTION, len(tuning.ABSENCE_EDGES) + 1).tolist(),
        ]
        record = np.r_[0, np.where(enough[2:], 1 + np.cumsum(enough[2:]), 1)].astype(np.int64)
        records = [
            Record.of(proba[rows], y[rows], row[rows], counts[rows], cautions[c])
            for c, rows in enumerate(chosen)
            if c < 2 or enough[c]
        ]
        return cls(records, record, shares)

    def sets(self, seen: Assessment, coverage: float) -> Bools:
        record = self._record(seen.health)
        bars = np.array([own.least_probabilities(coverage) for own in self.records])[record]
        most = np.minimum(self.own_risk * (1 - coverage), seen.confidence)
        sets: Bools = seen.proba >= np.minimum(bars * _ROUNDED, most[:, None])
        return sets

    def sure_enough(self, seen: Assessment, error_rate: float) -> Bools:
        record = self._record(seen.health)
        bars = np.array([own.least_confidence(error_rate) for own in self.records])[record]
        least = np.maximum(bars * _ROUNDED, 1 - self.own_risk * error_rate)
        sure: Bools = seen.confidence >= least
        return sure

    def _record(self, health: Floats) -> Ints:
        """Each row's record, from health of shape (rows, sensors)."""
        absent, doubted = health == 0, health <= self.beyond_doubt
        distrust = 1 - health @ self.shares / (~absent @ self.shares + 1e-12)
        cell = np.searchsorted(self.distrust_edges, distrust) * (len(self.absence_edges) + 1)
        cell += 1 + np.searchsorted(self.absence_edges, absent @ self.shares)
        return np.asarray(self.record[cell * (doubted @ (self.shares > 0))])
