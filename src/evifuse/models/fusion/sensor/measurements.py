"""A sensor of numeric columns."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from evifuse.evidence.softmax import softmax
from evifuse.models.folds import Folds
from evifuse.models.fusion import tuning
from evifuse.models.fusion.layers import as_layer, forward
from evifuse.models.fusion.sensor.extremes import Extremes
from evifuse.models.fusion.sensor.gaps import Mixture
from evifuse.models.fusion.sensor.health import BROKEN, HealthMonitor, Signals, typical_states
from evifuse.models.fusion.sensor.normal_scores import NormalScores, principal_axes
from evifuse.models.fusion.sensor.readers import Readout
from evifuse.models.fusion.sensor.scorer import Scorer
from evifuse.models.fusion.sensor.user_model import UserModel
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.jit import ordered_kernel


class Gaps(NamedTuple):
    """The rows that lack some columns, what the rest say, and how far to believe that instead."""

    rows: Ints
    proba: Floats
    filled: Floats


@dataclass(frozen=True)
class Measurements:
    """Normal scores and their components, scored by a ridge ELM or by the user's own model.

    The features are the normal scores or, if `feature_scale` is not 0, the components times that.
    """

    normal: NormalScores
    mixture: Mixture
    axes: Singles
    monitor: HealthMonitor
    extremes: Extremes
    scorer: Scorer | UserModel
    feature_scale: float
    feature_reach: float = tuning.FEATURE_REACH

    @classmethod
    def fit(
        cls,
        readings: Floats,
        y: Ints,
        known: Ints,
        folds: Folds,
        rng: np.random.Generator,
        user: tuple[UserModel, Floats] | None = None,
        rank: int = tuning.COMPONENTS,
    ) -> tuple[Self, Floats]:
        """The reader, and the score of each `known` class for each row while it was held out."""
        columns, normal, train = (
            np.ascontiguousarray(readings.T),
            NormalScores.fit(readings),
            folds[0][0],
        )
        scores = normal(columns)
        z = np.nan_to_num(scores)
        axes = principal_axes(z, tuning.LINEAR_COMPONENTS, rng)[1]
        leading = as_layer(axes[:rank])
        marks = typical_states(_signals(columns, z, leading), y, rng)
        mixture = Mixture.fit(scores.T.astype(float), y, marks[0], known, rng, rank)
        _fill(z := scores, mixture)
        signals = tried = _signals(columns, z, leading)
        if len(y) < 10 * len(columns) and len(train) > 1:
            # So few rows lie closer to their own axes than new rows will.
            unseen = np.nan_to_num(NormalScores.fit(readings[train])(columns))
            own_axes = principal_axes(unseen[:, train], rank, rng)[1]
            tried = _signals(columns, unseen, as_layer(own_axes))
        monitor = HealthMonitor.of_states(signals, marks[0]).with_levels(tried, marks, train)
        dense = np.unique(y, return_inverse=True)[1]
        scorer, held_out = user or Scorer.fit(z, axes, dense, marks[0], folds, rng, rank)
        scale = np.sqrt(len(leading) / len(z) / 2) if len(z) > rank else 0.0
        extremes = Extremes.fit(readings, *marks)
        return cls(normal, mixture, leading, monitor, extremes, scorer, float(scale)), held_out

    def read(self, readings: Floats, sharpness: float, held_out: Floats | None = None) -> Readout:
        """A reading that is off scale the way a state lies is read as that state, but broken."""
        reading = self._read(readings, sharpness, held_out)
        rows, states = self.extremes.find(readings, reading.health)
        if len(rows):
            typical = self._read(self.extremes.centres, sharpness)
            reading.logits[:, rows] = typical.logits[:, states]
            reading.features[:, rows] = typical.features[:, states]
            reading.health[rows], reading.speaks[rows] = BROKEN, True
        return reading

    def _read(self, readings: Floats, sharpness: float, held_out: Floats | None = None) -> Readout:
        columns = np.ascontiguousarray(readings.T)
        z = self.normal(columns)
        gaps, signals = _fill(z, self.mixture), _signals(columns, z, self.axes)
        if held_out is not None:
            logits = np.multiply(held_out, sharpness, dtype=np.float32)
        elif isinstance(self.scorer, Scorer):
            logits = self.scorer(z, signals.components) * np.float32(sharpness)
        else:
            logits = np.multiply(self.scorer(readings), sharpness, dtype=np.float32)
        values = signals.components * np.float32(self.feature_scale) if self.feature_scale else z
        reading = Readout.of(logits, self.monitor(signals), values, self.feature_reach)
        if gaps and gaps.filled.any():
            own, share = softmax(logits[:, gaps.rows].T.astype(float)), gaps.filled[:, None]
            logits[:, gaps.rows] = np.log(own + share * (gaps.proba - own) + 1e-30).T
            reading.features[-1, gaps.rows] = gaps.filled
        return reading


def _fill(z: Singles, mixture: Mixture) -> Gaps | None:
    """Overwrite the gaps in normal scores of shape (columns, rows)."""
    if not np.isnan(z.max(initial=0)):
        return None
    missing = np.isnan(z).sum(0)
    z[:, missing == len(z)] = 0
    if not len(rows := np.flatnonzero((missing > 0) & (missing < len(z)))):
        return None
    filled = z.T[rows].astype(float, "C")
    gaps = Gaps(rows, *mixture.fill(filled))
    z.T[rows] = filled
    return gaps


def _signals(columns: Floats, z: Singles, axes: Singles) -> Signals:
    components, remainder = forward([axes], z), np.zeros(z.shape[1], np.float32)
    if len(components) < len(z):
        _add_squares(z, 1.0, remainder)
        _add_squares(components, -1.0, remainder)
    return Signals(columns, components, remainder)


@ordered_kernel
def _add_squares(values: Singles, sign: float, out: Singles) -> None:
    for row in values:
        for r in range(len(out)):
            out[r] += np.float32(sign) * row[r] * row[r]
