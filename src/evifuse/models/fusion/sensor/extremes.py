"""Readings that are off scale the way some state of training lies, as in a stronger event."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.evidence.statistics import ClassMoments
from evifuse.models.fusion import tuning
from evifuse.models.missing_values import CUSTOMARY, INTEGER_ENDS
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.lazy import cached_property
from evifuse.runtime.shapes import check_shapes

# A sensor may saturate at 9999 in a real event, but -9999 says that it has no reading.
FAULT_CODES = np.array([code for code in (*CUSTOMARY, *INTEGER_ENDS) if code < 0], np.float32)
# Such a code is real, though, unless it lies so many of its column's ranges below the rest.
_CODE_RANGES = np.where(np.isin(FAULT_CODES, INTEGER_ENDS), 50.0, 4.0)


@dataclass(frozen=True)
class Extremes:
    """A cone from the usual reading through each state that lies the way of its class.

    A reading is in a cone if its cosine to the state's centre is at least `aligned`. It is off
    scale there if it lies beyond `reach`, where the training rows in that cone end. `centres` are
    readings, and the angles are taken after multiplying by `scale`. An unhealthy reading is one
    whose health is under `trusted`.

    An event may grow more in one column than in the others. So a reading is also in a cone if its
    cosine is at least `aligned_within` once it is clipped to `bounds`, the range of training.
    """

    origin: Floats
    scale: Floats
    centres: Floats
    aligned: Floats
    reach: Floats
    bounds: Floats
    trusted: float = tuning.TRUSTED
    aligned_within: float = tuning.ALIGNED_WITHIN

    def __post_init__(self) -> None:
        check_shapes(
            self,
            origin="columns",
            scale="columns",
            centres="states columns",
            aligned="states",
            reach="states",
            bounds="ends columns",
        )

    @classmethod
    def fit(cls, readings: Floats, state: Ints, kind: Ints, scale: Floats | None = None) -> Self:
        """`kind` is each row's class, or its rare state. The `scale` is by default one over the
        columns' spreads.
        """
        moments, states = ClassMoments.of(readings, state, int(state.max()) + 1), state.max() + 1
        ordered, count = np.sort(readings, axis=0), np.isfinite(readings).sum(0)
        origin = np.nan_to_num(ordered[count // 2, np.arange(len(count))])
        scale = moments.varies / moments.overall_sd if scale is None else scale
        bounds = np.nan_to_num([ordered[0], ordered[count - 1, np.arange(len(count))]])
        cones = cls(origin, scale, moments.centres, np.zeros(states), np.zeros(states), bounds)
        along, cosine, _ = cones._bearings(readings)
        own = np.array([np.quantile(cosine[state == k, k], 0.25) for k in range(states)])
        aligned = np.clip(own, tuning.LEAST_ALIGNED, tuning.ALIGNED)
        # A few stray rows must not hide an event that is larger than all the others.
        reach = [
            np.quantile(np.r_[0, along[inside, k]], 0.995)
            for k, inside in enumerate((cosine >= aligned).T)
        ]
        kept = _lies_with_its_kind((readings - origin) * scale, state, kind)
        return cls(
            origin, scale, moments.centres[kept], aligned[kept], np.array(reach)[kept], bounds
        )

    def find(self, readings: Floats, health: Floats) -> tuple[Ints, Ints]:
        """The unhealthy rows that are off scale in some cone, and the state nearest to each."""
        rows = np.flatnonzero((health < self.trusted) & (health > 0))
        if not len(rows) or not len(self.centres):
            return rows[:0], rows[:0]
        odd = readings[rows]
        along, cosine, length = self._bearings(odd)
        within = self._bearings(odd.clip(*self.bounds))[1] >= self.aligned_within
        beyond = ((cosine >= self.aligned) | within) & (along > self.reach)
        # A dead sensor reads exactly zero far more often than an event does.
        found = np.flatnonzero(beyond.any(1) & (abs(odd) > 0).any(1))
        found = found[~self._has_fault_code(odd[found])]
        nearness = np.where(beyond, length * (2 * along - length), -np.inf)
        return rows[found], nearness[found].argmax(1)

    @cached_property
    def foreign_codes(self) -> Bools:
        """Which of the fault codes could be no reading of each column, shape (columns, codes)."""
        low, high = self.bounds[:, :, None]
        far = (low >= 0) | (low - FAULT_CODES > _CODE_RANGES * (high - low))
        return np.asarray(far & (high > low))  # A constant column is ignored.

    def _has_fault_code(self, readings: Floats) -> Bools:
        with np.errstate(over="ignore"):
            coded = readings[:, :, None].astype(np.float32) == FAULT_CODES
        return np.asarray((coded & self.foreign_codes).any((1, 2)))

    def _bearings(self, readings: Floats) -> tuple[Floats, Floats, Floats]:
        """Over the columns present: how far along each state's line, the cosine, and its length."""
        offsets, lines = ((x - self.origin) * self.scale for x in (readings, self.centres))
        present = offsets == offsets
        offsets = np.where(present, offsets.clip(-1e100, 1e100), 0)
        length = np.sqrt(present @ (lines**2).T) + 1e-12
        along = offsets @ lines.T / length
        return along, along / (np.sqrt((offsets**2).sum(1, keepdims=True)) + 1e-12), length


def _lies_with_its_kind(offsets: Floats, state: Ints, kind: Ints) -> Bools:
    """For each state, whether its class stands clear of the usual reading, in its direction.

    The other states differ from the usual reading by noise, and their cones would point every way.
    """
    kinds = ClassMoments.of(offsets, kind, int(kind.max()) + 1)
    centres = ClassMoments.of(offsets, state, int(state.max()) + 1).centres
    length = np.linalg.norm(kinds.centres, axis=1) + 1e-12
    way = kinds.centres / length[:, None]
    along = np.nansum((offsets - kinds.centres[kind]) * way[kind], axis=1)
    # A few rows lie close to their own mean, so they borrow the spread of all the readings.
    squares = (
        np.bincount(kind, along**2)
        + np.nanvar(offsets[:, np.isfinite(offsets).any(0)], 0).sum() * tuning.ROWS_PER_STATE
    )
    scatter = np.sqrt(squares / np.maximum(np.bincount(kind), 1))
    own = np.zeros(len(centres), np.int64)
    own[state] = kind
    cosine = (centres * way[own]).sum(1) / (np.linalg.norm(centres, axis=1) + 1e-12)
    return np.asarray((length > tuning.CLEAR * scatter)[own] & (cosine >= tuning.ALIGNED_WITHIN))
