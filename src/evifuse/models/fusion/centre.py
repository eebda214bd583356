"""Trust and combination: the sources, and the pool that joins them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from evifuse.evidence.calibration import softmax
from evifuse.evidence.scorers import Folds
from evifuse.models.fusion.drills import Drills
from evifuse.models.fusion.factors import Factors
from evifuse.models.fusion.network import Network
from evifuse.models.fusion.pooling import Pool
from evifuse.models.fusion.states import States
from evifuse.models.fusion.trees import Trees
from evifuse.models.fusion.view import View
from evifuse.models.fusion.vote import Vote
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.threads import run_each

Source = Network | Trees | Factors
# Every source is discounted by this much, so that none can veto.
_DOUBT = 0.002
_TRIAL_ROWS = 4_500


class Outcome(NamedTuple):
    proba: Floats  # (classes, rows)
    agreement: Floats  # (sensors, rows)


class Trial(NamedTuple):
    """The centre's outcome on held-out rows, some as they were and some with simulated faults."""

    outcome: Outcome
    health: Floats
    y: Ints
    untouched: Bools


_RECIPES: dict[str, Callable[[Drills, Ints, np.random.Generator], Any]] = {
    "reports": partial(Network.fit, readings=False),
    "readings": partial(Network.fit, readings=True),
    "trees": Trees.fit,
    "factors": Factors.fit,
    "states": States.fit,
}


@dataclass(frozen=True)
class Centre:
    """The sensors' vote and some trained sources, pooled by weights from held-out rows."""

    vote: Vote
    states: States | None
    sources: dict[str, Source]
    pool: Pool

    @classmethod
    def fit(
        cls, drills: Drills, folds: Folds, joint: bool, rng: np.random.Generator
    ) -> tuple[Self, Trial]:
        real_rows = len(drills.y)
        *by_fold, final = _train_sources(
            drills, folds, list(_RECIPES) if joint else ["reports"], rng
        )
        tests = [drills.test(held, _TRIAL_ROWS // len(folds), rng) for _, held in folds]
        picked, mix, untouched = (np.hstack(part) for part in zip(*tests, strict=True))
        view, y = drills.bank.mix(mix), drills.y[picked]
        ends = np.cumsum([0, *(len(test[0]) for test in tests)])
        parts = [
            (own, view[a:b], slice(a, b))
            for own, a, b in zip(by_fold, ends, ends[1:], strict=False)
        ]

        by_states, state_fit = [], None
        if joint:
            answers = run_each(lambda part: part[0].pop("states")(part[1]), parts)
            proba, state_fit = (np.hstack(part) for part in zip(*answers, strict=True))
            by_states = [proba]
        vote = Vote.fit(view, y, state_fit, (mix != picked) & (mix < real_rows), real_rows)
        voted, agreement = vote(view, state_fit)
        asked = run_each(
            lambda part: _ask(part[0], part[1], voted[:, part[2]], agreement[:, part[2]]), parts
        )
        logs = _logs([voted, *by_states, *np.concatenate(asked, axis=2)])

        no_bias = np.zeros(len(voted))
        pool = Pool.fit(logs[..., ~untouched], y[~untouched], 1 / len(logs), no_bias, real_rows)
        outcome = Outcome(softmax(pool.scores(logs).T).T, agreement)
        states = final.pop("states", None)
        # A source with no weight is not worth running. The vote and the states also judge health.
        kept = (pool.weights > 0) | (np.arange(len(logs)) < len(logs) - len(final))
        sources = dict(compress(final.items(), kept[-len(final) :]))
        centre = cls(vote, states, sources, replace(pool, weights=pool.weights[kept]))
        return centre, Trial(outcome, view.health, y, untouched)

    def __call__(self, view: View) -> Outcome:
        by_states, state_fit = self.states(view) if self.states else (None, None)
        voted, agreement = self.vote(view, state_fit)
        first = [voted] if by_states is None else [voted, by_states]
        logs = _logs([*first, *_ask(self.sources, view, voted, agreement)])
        return Outcome(softmax(self.pool.scores(logs).T).T, agreement)

    @property
    def weights(self) -> dict[str, float]:
        """The exponent of each source in the pool."""
        names = ["vote", *["states"] * (self.states is not None), *self.sources]
        return dict(zip(names, self.pool.weights.tolist(), strict=True))


def _train_sources(
    drills: Drills, folds: Folds, names: list[str], rng: np.random.Generator
) -> list[dict[str, Any]]:
    """The named sources, trained on each fold's training rows and lastly on all rows."""
    plans = [*(train for train, _ in folds), np.arange(len(drills.y))]
    jobs = [
        partial(_RECIPES[name], drills, rows, rng.spawn(1)[0])
        for rows in reversed(plans)  # The longest first, so that threads finish together.
        for name in names
    ]
    trained = iter(run_each(lambda job: job(), jobs))
    return [{name: next(trained) for name in names} for _ in plans][::-1]


def _ask(sources: dict[str, Source], view: View, voted: Floats, agreement: Floats) -> list[Floats]:
    """Each source's probabilities. The networks spot liars better on their own."""
    checked = replace(view, health=view.health * agreement)
    answers = {
        name: source(view if isinstance(source, Network) else checked)
        for name, source in sources.items()
    }
    if "reports" in answers:
        # The network may never have met such faint masses, so it yields to the vote as they fade.
        contrast = (view.health * (1 - view.contour.min(1) / view.contour.max(1))).sum(0)
        answers["reports"] = voted + np.minimum(1.5 * contrast, 1) ** 3 * (
            answers["reports"] - voted
        )
    return list(answers.values())


def _logs(probabilities: list[Floats]) -> Floats:
    return np.log(np.array(probabilities) + _DOUBT)
