"""Turn closed rounds into decisions, all in one call of the model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np

from evifuse.belief import Mass
from evifuse.belief.layout import singletons
from evifuse.models.assessment import Assessment, Reports
from evifuse.models.base import SensorClassifier
from evifuse.models.inputs import clip_readings
from evifuse.network.entity import Entity
from evifuse.network.intake import OWN_MASS, READINGS, SINGLETONS, UNAVAILABLE, Evidence, Intake
from evifuse.network.messages import Decision
from evifuse.network.restraint import restrained_fusion
from evifuse.network.settings import Settings
from evifuse.runtime.arrays import Bools, Floats, Ints

_LAST_WEIGHT = 0.25  # What evidence has faded to when it expires.
_NOTHING = Evidence(-np.inf, None, UNAVAILABLE, [], 0.0)


class Round(NamedTuple):
    """An entity's evidence at the moment `now` when a decision fell due."""

    entity: Entity
    held: tuple[Evidence | None, ...]
    now: float
    reason: str | None = None


class Judge:
    def __init__(
        self, model: SensorClassifier, intakes: Sequence[Intake], settings: Settings
    ) -> None:
        self._model, self._intakes, self._settings = model, intakes, settings
        self._ages = np.array([name not in settings.on_change for name in model.sensors_])
        self._labels = [*model.frame_, None]
        self._names = lru_cache(4096)(lambda chosen: tuple(compress(model.sensors_, chosen)))

    def decide(self, rounds: Sequence[Round]) -> list[Decision]:
        by_sensor = [
            [e or _NOTHING for e in own] for own in zip(*(r.held for r in rounds), strict=True)
        ]
        times = np.array([[evidence.time for evidence in own] for own in by_sensor]).T
        forms = np.array([[evidence.form for evidence in own] for own in by_sensor]).T
        now = np.array([round_.now for round_ in rounds])[:, None]
        max_age = self._settings.max_age
        expired = self._ages & (times + max_age <= now)
        overdue = np.clip(np.where(self._ages, now - times, 0) / (max_age / 2) - 1, 0, 1)
        seen, proba, used, doubted = self._fuse(
            by_sensor, forms * ~expired, 1 - (1 - _LAST_WEIGHT) * overdue
        )

        silent = ~used.any(1) & (expired & (forms != UNAVAILABLE)).any(1)
        reasons = np.where(silent, "all evidence has expired", seen.reason).tolist()
        winners = np.where(seen.decided, seen.choice, -1).tolist()
        chosen = [
            round_.entity.settle(-1 if round_.reason else winner, self._settings.hysteresis)
            for round_, winner in zip(rounds, winners, strict=True)
        ]
        confidences = proba[np.arange(len(rounds)), chosen].round(6).tolist()
        newest = np.where(silent, now[:, 0], times.max(1)).tolist()
        lists = [map(self._names, _rows(m)) for m in (used, ~used, doubted)]
        return list(
            map(
                Decision,
                [round_.entity.name for round_ in rounds],
                newest,
                [self._labels[k] for k in chosen],
                [p if k >= 0 else None for k, p in zip(chosen, confidences, strict=True)],
                seen.conflict.round(6).tolist(),
                *lists,
                [round_.reason or reason for round_, reason in zip(rounds, reasons, strict=True)],
                map(self._id, rounds, _rows(times), _rows(expired)),
            )
        )

    def _fuse(
        self, by_sensor: list[list[Evidence]], forms: Ints, freshness: Floats
    ) -> tuple[Assessment, Floats, Bools, Bools]:
        """The model's view, the aged probabilities, and which sensors are used and distrusted.

        The model sees only how much staler each sensor is than the freshest. The age that all
        share discounts the result, so it lowers the confidence and never changes the class.
        """
        reports = self._reports(by_sensor, forms)
        used = reports.health > 0
        freshest = np.max(freshness, axis=1, where=used, initial=_LAST_WEIGHT, keepdims=True)
        relative = np.where(used, freshness / freshest, 1)
        seen = restrained_fusion(
            self._model,
            replace(reports, health=reports.health * relative),
            foreign=(forms == SINGLETONS).any(1),
            faded=relative.min(1) < 1,
        )
        proba = freshest * seen.proba + (1 - freshest) / seen.proba.shape[1]
        return seen, proba, used, used & (seen.health < 0.5 * relative)

    def _id(self, round_: Round, times: bytes, expired: bytes) -> str:
        """The evidence fixes the id, so a decision made again after a crash gets the same one."""
        numbers = [evidence and evidence.seq for evidence in round_.held]
        model, name = self._intakes[0].part.model, round_.entity.name
        grounds = msgspec.msgpack.encode((model, name, round_.reason, times, expired, numbers))
        return blake2b(grounds, digest_size=8).hexdigest()

    def _reports(self, by_sensor: list[list[Evidence]], forms: Ints) -> Reports:
        parts = zip(self._intakes, by_sensor, forms.T, strict=True)
        masses, health, features = zip(*(self._report(*part) for part in parts), strict=True)
        joint = None if features[0] is None else np.concatenate(features).T
        return Reports(Mass.stack(masses, axis=1), np.array(health).T, joint)

    def _report(
        self, intake: Intake, held: list[Evidence], forms: Ints
    ) -> tuple[Mass, Floats, Any]:
        """One sensor's mass and health in each round, and its features if the model is joint."""
        frame, part, raw = self._model.frame_, intake.part, forms == READINGS
        features = None
        if intake.joint or raw.any():
            readings = np.full((len(held), len(part.columns)), np.nan)
            if raw.any():
                readings[raw] = clip_readings(_numbers(held, raw))
            if intake.joint:
                mass, health, features = part.evidence.observe(readings, frame)  # type: ignore[attr-defined]
            else:
                mass, health = part.evidence.report(readings, frame)
        else:
            mass, health = Mass.vacuous(frame, len(held)), np.zeros(len(held))
        for form in (OWN_MASS, SINGLETONS):
            if (rows := forms == form).any():
                layout = intake.layout if form == OWN_MASS else singletons(len(frame))
                values = _numbers(held, rows)
                sent = Mass(frame, layout, values / values.sum(1, keepdims=True))
                place = np.where(rows, len(held) + rows.cumsum() - 1, np.arange(len(held)))
                mass = sent if rows.all() else Mass.concatenate([mass, sent])[place]
                health[rows] = [evidence.health for evidence in compress(held, rows.tolist())]
        return mass, health, features


def _numbers(held: list[Evidence], rows: Bools) -> Floats:
    return np.array([evidence.numbers for evidence in compress(held, rows.tolist())], float)


def _rows(table: Floats | Bools) -> list[bytes]:
    """Each row as bytes, which hash quickly and, for booleans, still read as a mask."""
    rows: list[bytes] = np.ascontiguousarray(table).view(f"V{table[0].nbytes}")[:, 0].tolist()
    return rows
