"""Training rows with simulated faults, assembled from what each sensor said under each fault."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.belief import Frame, Mass
from evifuse.evidence.statistics import ClassMoments
from evifuse.models.faults import FAULTS
from evifuse.models.folds import Folds
from evifuse.models.fusion import tuning
from evifuse.models.fusion.sensor.evidence import LearnedEvidence, Observation
from evifuse.models.fusion.sensor.health import BROKEN
from evifuse.models.fusion.sensor.measurements import Measurements
from evifuse.runtime.arrays import Bools, Floats, Ints

# A swapped sensor repeats what it said of another row. Each other fault has its copy of the rows,
# and only the distortions need the sensor to read theirs.
_SWAPPED, _ABSENT, _BROKEN, _FIRST_DISTORTION = range(4)
_DISTORTIONS = [
    fault
    for name, fault in FAULTS.items()
    if fault.in_training and name not in ("swapped", "dropout")
]
_SHARES = [
    FAULTS["swapped"].in_training,
    FAULTS["dropout"].in_training,
    tuning.BROKEN_SHARE,
    *(fault.in_training for fault in _DISTORTIONS),
]
UNTOUCHED, INCOMPLETE, DISTORTED, LYING, MOSTLY_WRONG = range(5)


def simulate_faults(
    evidence: LearnedEvidence,
    readings: Floats,
    healthy: Observation,
    frame: Frame,
    rng: np.random.Generator,
) -> list[Observation]:
    """What one sensor says of the rows when it is healthy, absent, broken, and distorted."""
    absent = Observation(
        Mass.vacuous(frame, len(readings)), 0 * healthy.health, 0 * healthy.features
    )
    broken = absent._replace(health=np.minimum(healthy.health, BROKEN))
    if not isinstance(evidence.reader, Measurements):
        return [healthy, absent, broken, *[broken] * len(_DISTORTIONS)]
    least, most = np.log(tuning.FAULT_SIZES)
    sizes = np.exp(rng.uniform(least, most, (len(_DISTORTIONS), len(readings), 1)))
    usual = _without_rare(readings)
    faulty = [fault(readings, usual, rng, sizes[k]) for k, fault in enumerate(_DISTORTIONS)]
    if readings.shape[1] > 1:
        absent = evidence.observe(_mostly_absent(readings, rng), frame)
    return [healthy, absent, broken, *(evidence.observe(own, frame) for own in faulty)]


@dataclass(frozen=True)
class FaultSamples:
    """Which row each sample stands for, and what each sensor says in it.

    Attributes
    ----------
    row, y, fold : ndarray of shape (samples,)
        The real row, its class, and the fold that holds it out. The folds are in order.
    picks : ndarray of shape (sensors, samples)
        Each sensor's row among the copies of `simulate_faults`, laid end to end.
    swapped : ndarray of shape (sensors, samples)
    condition : ndarray of shape (samples,)
        The worst that is wrong with each sample, from `UNTOUCHED` to `MOSTLY_WRONG`.
    wrong : ndarray of shape (samples,)
        The share of the usable sensors that are swapped or distorted.
    prior : ndarray of shape (classes,)
        The chance with which each class was drawn.
    """

    row: Ints
    y: Ints
    fold: Ints
    picks: Ints
    swapped: Bools
    condition: Ints
    wrong: Floats
    prior: Floats

    @classmethod
    def draw(cls, y: Ints, folds: Folds, group: Ints, width: int, rng: np.random.Generator) -> Self:
        """Fail some groups of sensors in most samples. A sample takes `width` numbers."""
        count = min(tuning.SAMPLES_PER_ROW * len(y), tuning.MOST_SAMPLE_CELLS // width)
        count = int(np.clip(count, tuning.LEAST_SAMPLES, tuning.MOST_SAMPLES))
        shares = np.bincount(y) / len(y)
        lifted = np.minimum(tuning.RARE_SHARE / len(shares), tuning.MOST_REPEATS * shares)
        prior = np.maximum(shares, lifted) / np.maximum(shares, lifted).sum()
        chance, parts = (prior / shares)[y] / len(y), []
        for f, (_, held) in enumerate(folds):
            own = chance[held].sum()
            row = rng.choice(held, int(count * own) + 1, p=chance[held] / own)
            kind, hit = _faults(group.max() + 1, len(row), rng)
            other = rng.choice(held, kind.shape)
            picks = np.where(hit, np.where(kind == _SWAPPED, other, kind * len(y) + row), row)
            swapped = (picks != row) & (picks < len(y))
            absent = hit & ((kind == _ABSENT) | (kind == _BROKEN))
            wrong = (hit & ~absent).sum(0) / np.maximum((~absent).sum(0), 1)
            troubles = [wrong > 0.5, swapped.any(0), wrong > 0, absent.any(0)]
            condition = np.select(troubles, [MOSTLY_WRONG, LYING, DISTORTED, INCOMPLETE], UNTOUCHED)
            parts.append(
                (row, y[row], np.full(len(row), f), picks[group], swapped, condition, wrong)
            )
        return cls(*map(np.hstack, zip(*parts, strict=True)), prior)  # type: ignore[call-arg]


def _mostly_absent(readings: Floats, rng: np.random.Generator) -> Floats:
    """Most rows lose every column. The rest lose some, in runs, since each new pattern is slow."""
    rows, columns = readings.shape
    kept = rng.random((32, columns)) < rng.random((32, 1))
    kept[np.arange(32), rng.integers(columns, size=32)] = False
    partly = rng.random((rows, 1)) < tuning.PARTLY_ABSENT
    return np.where(partly & kept[np.arange(rows) * 32 // rows], readings, np.nan)


def _without_rare(readings: Floats) -> Floats:
    """The readings, with the tails clipped in each column whose spread is mostly theirs.

    Faults of that spread would land on a rare alarm's readings, and teach that those are faults.
    """
    ordered, count = np.sort(readings, axis=0), np.isfinite(readings).sum(0)
    few, columns = (tuning.MOST_GLITCHES * count).astype(np.int64), np.arange(len(count))
    clipped = np.clip(readings, ordered[few, columns], ordered[count - 1 - few, columns])
    inner, whole = (ClassMoments.of_columns(own) for own in (clipped, readings))
    return np.where(inner.varies & (3 * inner.overall_sd < whole.overall_sd), clipped, readings)


def _faults(sensors: int, count: int, rng: np.random.Generator) -> tuple[Ints, Bools]:
    """A kind of fault for each sensor in each sample, and whether it strikes."""
    bounds = np.cumsum(_SHARES)[:-1] / sum(_SHARES)
    common = np.searchsorted(bounds, rng.random(count))
    own = np.searchsorted(bounds, rng.random((sensors, count), np.float32))
    heavy = rng.random(count) < tuning.HEAVY
    # A network may lose most of its sensors, but most of them are not swapped at once.
    common[heavy & (common == _SWAPPED)] = _ABSENT
    kind = np.where(heavy | (rng.random(count) < tuning.ONE_KIND), common, own)
    chance = rng.random((sensors, count), np.float32)
    share = np.where(heavy, rng.uniform(0.5, 1.1, count), rng.uniform(0.1, 0.5, count))
    hit = (chance < share) | (chance == chance.min(0))
    hit &= (chance < chance.max(0)) | (heavy & (common >= _FIRST_DISTORTION))
    return kind, hit & (rng.random(count) > tuning.FAULTLESS)
