"""Training rows with simulated faults, assembled from what each sensor said under each fault."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from evifuse.belief import Frame, Mass
from evifuse.evidence.learned import LearnedEvidence, Observation
from evifuse.evidence.readers import Measurements
from evifuse.models.faults import noise, offset
from evifuse.models.fusion.view import View
from evifuse.runtime.arrays import Bools, Floats, Ints

# A liar repeats what it said of another row. Each other fault has its own copy of the rows.
_LYING, _ABSENT, _NOISY, _OFFSET = range(4)
_FAULT_SHARES = (0.3, 0.3, 0.2, 0.2)
_HEALTHY_ROWS = 0.25


def rehearse(
    evidence: LearnedEvidence,
    readings: Floats,
    held_out: Mass,
    frame: Frame,
    rng: np.random.Generator,
) -> tuple[Floats, Floats, Floats]:
    """One sensor's contour, health and features: healthy, then absent, noisy and offset."""
    healthy = evidence.observe(readings, frame)._replace(mass=held_out)
    absent = Observation(Mass.vacuous(frame, len(readings)), 0 * healthy.health, healthy.features)
    copies = [healthy, absent]
    for fault in (noise, offset):
        if isinstance(evidence.reader, Measurements):
            size = np.exp(rng.uniform(np.log(0.5), np.log(5), (len(readings), 1)))
            copies.append(evidence.observe(fault(readings, readings, rng, size), frame))
        else:
            copies.append(absent)
    joined = partial(np.concatenate, axis=-1, dtype=np.float32)
    return (
        joined([copy.mass.class_plausibilities().T for copy in copies]),
        joined([copy.health for copy in copies]),
        joined([copy.features for copy in copies]),
    )


@dataclass(frozen=True)
class Drills:
    """`bank` holds the copies that `rehearse` makes, for all sensors; `y` labels one copy."""

    bank: View
    y: Ints

    @cached_property
    def inputs_by_row(self) -> Floats:
        return np.ascontiguousarray(self.bank.inputs.T, np.float32)

    def test(self, rows: Ints, count: int, rng: np.random.Generator) -> tuple[Ints, Ints, Bools]:
        """Up to `count` of `rows` untouched, then as many drawn; the last array tells which."""
        kept = rng.permutation(rows)[:count]
        drawn, mix = self.draw(rows, min(count, 10 * len(rows)), rng)
        untouched = np.arange(len(kept) + len(drawn)) < len(kept)
        return np.r_[kept, drawn], np.hstack([np.tile(kept, (len(mix), 1)), mix]), untouched

    def draw(self, rows: Ints, count: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Pick `count` of `rows` and fail some sensors of most, but never all.

        Returns the rows picked and the bank's row for each sensor, shape (sensors, count).
        """
        sensors = len(self.bank.health)
        picked = rows[rng.integers(len(rows), size=count)]
        bounds = np.cumsum(_FAULT_SHARES)[:-1]
        common = np.searchsorted(bounds, rng.random(count))
        own = np.searchsorted(bounds, rng.random((sensors, count), np.float32))
        kind = np.where(rng.random(count) < 0.7, common, own)
        # A network may lose most of its sensors, but most of them do not lie at once.
        most = np.where((common == _ABSENT) & (rng.random(count) < 0.3), 1.0, 0.5)
        chance = rng.random((sensors, count), np.float32)
        hit = (chance < rng.uniform(0.1, most)) | (chance == chance.min(0))
        hit &= (chance < chance.max(0)) & (rng.random(count) > _HEALTHY_ROWS)
        kind = np.where(most == 1.0, _ABSENT, kind)
        other = rows[rng.integers(len(rows), size=(sensors, count))]
        faulty = np.where(kind == _LYING, other, kind * len(self.y) + picked)
        return picked, np.where(hit, faulty, picked)
