"""From the sensors' reports to a verdict: events, duplicates, the stack, and what is lacking."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evifuse.belief import Mass
from evifuse.models.assessment import Assessment, Reports, SensorReport
from evifuse.models.folds import Folds
from evifuse.models.fusion import tuning
from evifuse.models.fusion.duplicates import Duplicates
from evifuse.models.fusion.events import Events
from evifuse.models.fusion.samples import UNTOUCHED, FaultSamples
from evifuse.models.fusion.sensor.evidence import Observation
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.models.fusion.stack import Stack
from evifuse.models.fusion.thresholds import Thresholds
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.shapes import check_shapes


class Verdict(NamedTuple):
    proba: Floats  # (rows, classes)
    own: SensorBatch  # Of each sensor, with the witnesses of an event restored.
    health: Floats  # (sensors, rows), after every check.
    trusted: Floats  # (rows,): the share of the evidence that is trusted.
    present: Floats  # (rows,): the share of the evidence that is there.
    feared: Bools  # (classes, rows)


@dataclass(frozen=True)
class Fuser:
    """`owner` is the sensor of each feature, and `shares` each group's part of the evidence."""

    owner: Ints
    least_plausibility: float
    events: Events
    duplicates: Duplicates
    stack: Stack
    shares: Floats
    unlike_share: float = tuning.UNLIKE_SHARE
    fading: float = tuning.FADING

    def __post_init__(self) -> None:
        check_shapes(self, owner="features", shares="groups")

    @classmethod
    def fit(
        cls,
        readings: list[Floats],
        copies: Sequence[Sequence[Observation]],
        y: Ints,
        folds: Folds,
        prior: Floats,
        joint: bool,
        rng: np.random.Generator,
    ) -> tuple[Self, Thresholds, Floats]:
        """Fit on each sensor's `copies` from `simulate_faults`. `prior` has the classes' shares.

        It also returns each row's probabilities from while it was held out.
        """
        features = [own[0].features[:-1] for own in copies]
        owner = np.repeat(np.arange(len(copies)), [len(own) * joint for own in features])
        least = float(min(tuning.LEAST_PLAUSIBILITY, (np.bincount(y).min() / len(y)) ** 2 / 2))
        joined = [
            SensorReport(Mass.concatenate(masses), np.hstack(health), np.hstack(values))
            for masses, health, values in (zip(*own, strict=True) for own in copies)
        ]
        every = SensorBatch.of(Reports.of(joined), owner, least)
        real = every.take(np.arange(len(y)))
        duplicates = Duplicates.find(readings, features, real.health, y)
        events = Events.fit(prior, _information(real, y))
        samples = FaultSamples.draw(y, folds, duplicates.group, every.width, rng)
        batch = every.mix(samples.picks)
        batch = duplicates.merge(batch.with_health(events(batch)[0]))[0]
        real = duplicates.merge(real.with_health(events(real)[0]))[0]
        stack, trial = Stack.fit(real, y, folds, batch, samples, prior, rng)
        tried, proba, health, held_out = trial
        ty, untouched = samples.y[tried], samples.condition[tried] == UNTOUCHED
        counts = (prior / samples.prior)[ty]
        gains = np.log(proba[ty, np.arange(len(ty))] / prior[ty])
        together = np.average(gains[untouched], weights=counts[untouched])
        fuser = cls(
            owner, least, events, duplicates, stack, _shares(_information(real, y), together)
        )
        proba = fuser._faded(proba, health)
        counts = counts * np.where(samples.wrong[tried] > tuning.NEARLY_ALL, tuning.WORST_CASE, 1)
        thresholds = Thresholds.of(
            proba,
            health[duplicates.group].T,
            fuser.sensor_shares,
            ty,
            samples.row[tried],
            counts,
            untouched,
        )
        return fuser, thresholds, held_out.T

    @property
    def sensor_shares(self) -> Floats:
        group = self.duplicates.group
        return np.asarray((self.shares / np.bincount(group))[group])

    def __call__(self, reports: Reports) -> Verdict:
        batch = SensorBatch.of(reports, self.owner, self.least_plausibility)
        health, feared = self.events(batch)
        own = batch.with_health(health)
        merged, health = self.duplicates.merge(own)
        proba, agreement = self.stack(merged)
        checked = merged.health * agreement
        trusted, present = self.shares @ checked, self.shares @ (merged.health > 0)
        health = health * agreement[self.duplicates.group]
        return Verdict(self._faded(proba, checked), own, health, trusted, present, feared)

    def assess(self, reports: Reports, classes: NDArray[Any]) -> Assessment:
        """The mass is the stack's answer, discounted by the share of evidence that is lacking."""
        seen = self(reports)
        choice, trusted = seen.proba.argmax(1), np.minimum(seen.trusted, 1)
        masses = np.vstack([seen.proba.T * trusted, 1 - trusted])
        mass = Mass.from_singletons(reports.masses.frame, masses.T, check=False)
        unlike = seen.trusted <= self.unlike_share * seen.present
        unlike |= seen.feared.any(0) & ~seen.feared[choice, np.arange(len(choice))]
        unlike &= reports.health.any(1)
        return Assessment(
            classes, seen.proba, mass, seen.own.conflict(choice), seen.health.T, unlike
        )

    def _faded(self, proba: Floats, health: Floats) -> Floats:
        """As the last sensor that says anything fails, the classes' shares are no answer."""
        best = (health * (self.shares > 0)[:, None]).max(0)
        kept = np.minimum(best / self.fading, 1)
        return np.asarray((proba * kept + (1 - kept) / len(proba)).T)


def _information(batch: SensorBatch, y: Ints) -> Floats:
    """How much each sensor alone says of the class on held-out rows, in nats."""
    expected = np.tensordot(np.bincount(y) / len(y), batch.contour, (0, 1))
    gains = np.log(batch.contour[:, y, np.arange(len(y))] / expected)
    return np.asarray(np.maximum(gains.sum(1) / np.maximum((batch.health > 0).sum(1), 1), 0))


def _shares(alone: Floats, together: float) -> Floats:
    """Each sensor's part of the evidence. What they say only together is split evenly."""
    shares = alone + max(together - alone.sum(), 0) / len(alone) + 1e-9
    shares[shares < tuning.LEAST_SHARE * shares.mean()] = 0
    return np.asarray(shares / shares.sum())
