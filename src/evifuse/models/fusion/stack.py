"""The decision stage: a learned stack of the sensors' vote and some trained members.

Each sensor is first checked against the rest, and every member then sees the checked health. The
members are pooled with other exponents for each condition that a row may be in, and those pools
are averaged by how likely each condition is.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from evifuse.evidence.softmax import softmax
from evifuse.models.folds import Folds
from evifuse.models.fusion import tuning
from evifuse.models.fusion.check import Check, log_fits
from evifuse.models.fusion.gate import Gate, signs_of
from evifuse.models.fusion.members import DECISION_LEVEL, JOINT, Member, TrainingData
from evifuse.models.fusion.pooling import Pool
from evifuse.models.fusion.samples import FaultSamples
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.models.fusion.states import States
from evifuse.models.fusion.vote import Vote
from evifuse.runtime.arrays import Floats, Ints, Singles
from evifuse.runtime.shapes import check_shapes
from evifuse.runtime.threads import run_each


class HeldOut(NamedTuple):
    """The stack's answers for some samples, each from members that had not seen its row."""

    samples: Ints
    proba: Floats  # (classes, samples)
    health: Floats  # (sensors, samples)
    real: Floats  # (classes, real rows): the same for the real rows.


@dataclass(frozen=True)
class Stack:
    """The members answer as if the classes had the shares `prior`, and `shares` are the real ones.

    The vote and the states, which also judge the sensors, are the first members of each pool.
    `unchecked` names any members that were trained on the sensors' own health, and so must see it.
    """

    vote: Vote
    states: States | None
    check: Check
    members: dict[str, Member]
    gate: Gate
    pools: list[Pool]
    prior: Floats
    shares: Floats
    unchecked: tuple[str, ...] = ()
    doubt: float = tuning.DOUBT
    filled_gain: float = tuning.FILLED_GAIN

    def __post_init__(self) -> None:
        check_shapes(self, prior="classes", shares="classes")

    @classmethod
    def fit(
        cls,
        real: SensorBatch,
        y: Ints,
        folds: Folds,
        faulty: SensorBatch,
        samples: FaultSamples,
        shares: Floats,
        rng: np.random.Generator,
    ) -> tuple[Self, HeldOut]:
        """Fit on the `real` rows and the `faulty` samples of them."""
        plans, prior = [*(train for train, _ in folds), np.arange(len(y))], samples.prior
        tried = np.sort(rng.permutation(len(samples.y))[: tuning.POOL_ROWS])
        vote = Vote.fit(
            faulty.take(tried), samples.y[tried], np.bincount(y) / len(y), prior, len(y)
        )
        states = run_each(
            lambda job: States.fit(real.take(job[0]), y[job[0]], prior, job[1]),
            list(zip(plans, rng.spawn(len(plans)), strict=True)),
        )

        def fits_in(fold: int) -> Floats:
            held = faulty.take(np.flatnonzero(samples.fold == fold))
            return log_fits([vote.judge(held), states[fold].judge(held)])

        fits = np.concatenate(run_each(fits_in, range(len(folds))), axis=2)
        check = Check.fit(fits, faulty.health, samples.swapped, len(y))
        odds, agreement = check(fits)
        signs, condition = signs_of(faulty.health, odds)[:, tried], samples.condition[tried]
        faulty = faulty.with_health(faulty.health * agreement)
        inputs = faulty.inputs(faulty.width - len(faulty.owner)).T.copy()
        members = _train(TrainingData(real, y, samples, faulty, inputs), plans, rng)
        stack = cls(
            vote, states[-1], check, members[-1], Gate.fit(signs, condition), [], prior, shares
        )

        def logs_in(fold: int) -> Singles:
            own = replace(stack, states=states[fold], members=members[fold])
            held = faulty.take(tried[samples.fold[tried] == fold])
            return own._logs([member(held) for member in own._pooled_members.values()])

        logs = np.concatenate(run_each(logs_in, range(len(folds))), axis=2)
        pools = run_each(
            lambda own: Pool.fit(
                logs.compress(own, 2), samples.y[tried][own], 1 / len(logs), np.log(prior), len(y)
            ),
            [condition == c for c in np.unique(condition)],
        )
        stack, checked = replace(stack, pools=pools), faulty.take(tried)
        answers = np.empty((len(prior), len(y)))
        for (_, held), own, trained in zip(folds, states, members, strict=False):
            answers[:, held] = replace(stack, states=own, members=trained)(real.take(held))[0]
        proba = stack._pooled(logs, signs, checked)
        return stack._pruned(), HeldOut(tried, proba, checked.health, answers)

    def __call__(self, batch: SensorBatch) -> tuple[Floats, Floats]:
        """Class probabilities (classes, rows), and each sensor's agreement with the rest."""
        judged = {name: judge.judge(batch) for name, judge in self._judges.items()}
        odds, agreement = self.check(log_fits(judged.values()))
        checked = batch.with_health(batch.health * agreement)
        # A judge has answered already, but for the rows in which the check lowered some health.
        if len(rows := np.flatnonzero((checked.health < batch.health).any(0))):
            doubted = checked.take(rows)
            for name in judged.keys() - self.unchecked:
                judged[name].proba[:, rows] = self._judges[name](doubted)
        answers = [own.proba for own in judged.values()] + [
            member(batch if name in self.unchecked else checked)
            for name, member in self.members.items()
        ]
        return self._pooled(self._logs(answers), signs_of(batch.health, odds), checked), agreement

    @property
    def weights(self) -> dict[str, float]:
        """Each member's exponent, as a mean over the conditions. One that has none is left out."""
        names = self._pooled_members
        means = np.mean([pool.weights for pool in self.pools], axis=0).tolist()
        return {name: weight for name, weight in zip(names, means, strict=True) if weight > 0}

    @property
    def _judges(self) -> dict[str, Vote | States]:
        return {"vote": self.vote, **({"states": self.states} if self.states else {})}

    @property
    def _pooled_members(self) -> dict[str, Vote | States | Member]:
        return {**self._judges, **self.members}

    def _logs(self, answers: list[Floats]) -> Singles:
        """What each member's probabilities make of each class, beyond its prior."""
        logs: Singles = np.array(answers, np.float32)
        logs *= np.reciprocal(self.prior[:, None], dtype=np.float32)
        logs += self.doubt * len(self.prior)
        np.log(logs, out=logs)
        return logs

    def _pooled(self, logs: Singles, signs: Floats, batch: SensorBatch) -> Floats:
        proba = np.zeros(logs.shape[1:])
        for chance, pool in zip(self.gate(signs), self.pools, strict=True):
            proba += chance * softmax(pool.scores(logs).T).T
        if batch.filled.any():
            # The members take filled gaps for readings. Only the masses allow for them.
            filled = (batch.filled * batch.health).sum(0) / (batch.health.sum(0) + 1e-9)
            proba += np.minimum(self.filled_gain * filled, 1) * (self.vote(batch) - proba)
        proba *= (self.shares / self.prior)[:, None]
        return np.asarray(proba / proba.sum(0))

    def _pruned(self) -> Self:
        """Without the trained members that no pool gives any weight."""
        kept = np.any([pool.weights > 0 for pool in self.pools], axis=0)
        kept[: -len(self.members)] = True
        members = {name: own for name, own in self.members.items() if name in self.weights}
        pools = [replace(pool, weights=pool.weights[kept]) for pool in self.pools]
        return replace(self, members=members, pools=pools)


def _train(
    data: TrainingData, plans: list[Ints], rng: np.random.Generator
) -> list[dict[str, Member]]:
    """Every member, trained on each of these sets of real rows."""
    trainers = JOINT if len(data.real.owner) else DECISION_LEVEL
    # The longest come first, so that the threads finish together.
    jobs = [(own, rows, rng.spawn(1)[0]) for rows in reversed(plans) for own in trainers.values()]
    trained = iter(run_each(lambda job: job[0](data, *job[1:]), jobs))
    return [{name: next(trained) for name in trainers} for _ in plans][::-1]
