"""Trust and combination: the sources, and the pool that joins them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from evifuse.evidence.calibration import softmax
from evifuse.evidence.scorers import Folds
from evifuse.models.fusion.drills import Drills
from evifuse.models.fusion.network import Network
from evifuse.models.fusion.pooling import Pool
from evifuse.models.fusion.states import States
from evifuse.models.fusion.trees import Trees
from evifuse.models.fusion.view import View
from evifuse.models.fusion.vote import Vote
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.threads import run_each

Source = Network | Trees | States
# Every source is discounted by this much, so that none can veto.
_DOUBT = 0.002
_TRIAL_ROWS = 4_500
# The sources that only yield held-out rows train for this share of the final ones' time.
_TRIAL_EFFORT = 0.5


class Outcome(NamedTuple):
    proba: Floats  # (classes, rows)
    agreement: Floats  # (sensors, rows)


class Trial(NamedTuple):
    """The centre's outcome on held-out rows, some as they were and some with simulated faults."""

    outcome: Outcome
    health: Floats
    y: Ints
    untouched: Bools


@dataclass(frozen=True)
class Centre:
    """The sensors' vote and some trained sources, pooled by weights from held-out rows."""

    vote: Vote
    sources: dict[str, Source]
    pool: Pool

    @classmethod
    def fit(
        cls, drills: Drills, folds: Folds, joint: bool, rng: np.random.Generator
    ) -> tuple[Self, Trial]:
        recipes: dict[str, Callable[..., Source]] = {
            "reports": partial(Network.fit, readings=False)
        }
        if joint:
            recipes["readings"] = partial(Network.fit, readings=True)
            recipes["trees"] = Trees.fit
            recipes["states"] = lambda drills, rows, rng, effort: States.fit(drills, rows, rng)
        real_rows, share = len(drills.y), _TRIAL_ROWS // len(folds)
        picks, mixes = [], []
        for _, held in folds:
            kept = rng.permutation(held)[:share]
            picked, mix = drills.draw(held, min(share, 10 * len(held)), rng)
            picks.append(np.r_[kept, picked])
            mixes.append(np.hstack([drills.healthy(kept), mix]))
        views = [drills.bank.mix(mix) for mix in mixes]

        def train(job: tuple[str, int | None, np.random.Generator]) -> Any:
            name, fold, own_rng = job
            if fold is None:
                return recipes[name](drills, np.arange(real_rows), own_rng, 1.0)
            return _ask(recipes[name](drills, folds[fold][0], own_rng, _TRIAL_EFFORT), views[fold])

        keys = [(name, fold) for fold in (None, *range(len(folds))) for name in recipes]
        jobs = [(*key, own) for key, own in zip(keys, rng.spawn(len(keys)), strict=True)]
        done = dict(zip(keys, run_each(train, jobs), strict=True))

        def held_out(name: str, part: int) -> Floats:
            return np.hstack([done[name, fold][part] for fold in range(len(folds))])

        picked, mix = np.concatenate(picks), np.hstack(mixes)
        view, y = drills.bank.mix(mix), drills.y[picked]
        state_fit = held_out("states", 1) if joint else None
        vote = Vote.fit(view, y, state_fit, (mix != picked) & (mix < real_rows), real_rows)
        voted, agreement = vote(view, state_fit)
        logs = _logs([voted, *(held_out(name, 0) for name in recipes)])
        untouched = np.concatenate(
            [
                np.arange(len(own)) < min(share, len(held))
                for own, (_, held) in zip(picks, folds, strict=True)
            ]
        )
        drilled = ~untouched
        pool = Pool.fit(
            logs[..., drilled], y[drilled], 1 / len(logs), np.zeros(len(voted)), real_rows
        )
        outcome = Outcome(softmax(pool.scores(logs).T).T, agreement)
        centre = cls(vote, {name: done[name, None] for name in recipes}, pool)
        return centre, Trial(outcome, view.health, y, untouched)

    def __call__(self, view: View) -> Outcome:
        answers = {name: _ask(source, view) for name, source in self.sources.items()}
        voted, agreement = self.vote(view, answers["states"][1] if "states" in answers else None)
        logs = _logs([voted, *(proba for proba, _ in answers.values())])
        return Outcome(softmax(self.pool.scores(logs).T).T, agreement)


def _ask(source: Source, view: View) -> tuple[Floats, Floats | None]:
    return source(view) if isinstance(source, States) else (source(view), None)


def _logs(probabilities: list[Floats]) -> Floats:
    return np.log(np.array(probabilities) + _DOUBT)
