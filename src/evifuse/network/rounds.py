"""Turn closed rounds into decisions, all in one call of the model."""

import logging
from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import compress
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from evifuse.belief import Mass
from evifuse.models.assessment import Assessment, Reports, SensorReport
from evifuse.models.base import SensorClassifier
from evifuse.network.ageing import beside_freshest, freshness, with_stale_sensors_faded
from evifuse.network.decoder import (
    OWN_MASS,
    READINGS,
    SINGLETONS,
    UNAVAILABLE,
    Evidence,
    MessageDecoder,
)
from evifuse.network.entity import Entity
from evifuse.network.fallback import with_plain_evidence
from evifuse.network.messages import Decision
from evifuse.network.row_status import DISTRUSTED, OK, SILENT, UNHEARD, RowStatus
from evifuse.network.settings import Settings
from evifuse.runtime.arrays import Bools, Floats, Ints

_log = logging.getLogger(__name__)
_NOTHING = Evidence(-np.inf, None, UNAVAILABLE, [], 0.0)


class Round(NamedTuple):
    """An entity's evidence at the moment `now` when a decision fell due."""

    entity: Entity
    held: tuple[Evidence | None, ...]
    now: float
    reason: str | None = None


class RoundFuser:
    """Asks the model about closed rounds, and allows for the age of their evidence."""

    def __init__(
        self, model: SensorClassifier, decoders: Sequence[MessageDecoder], settings: Settings
    ) -> None:
        self._model, self._decoders, self._settings = model, decoders, settings
        ages = [settings.age_of(name) for name in model.sensors_]
        self._ages, self.status = np.array(ages), RowStatus(model.sensors_, ages)
        self._accuracy = np.array([decoder.accuracy for decoder in decoders])
        self._warned: set[int] = set()
        self._labels = [*model.frame_, None]
        self._names = lru_cache(4096)(lambda chosen: tuple(compress(model.sensors_, chosen)))

    def decide(self, rounds: Sequence[Round]) -> list[Decision]:
        by_sensor = [
            [e or _NOTHING for e in own] for own in zip(*(r.held for r in rounds), strict=True)
        ]
        times = np.array([[evidence.time for evidence in own] for own in by_sensor]).T
        forms = np.array([[evidence.form for evidence in own] for own in by_sensor]).T
        now = np.array([round_.now for round_ in rounds])[:, None]
        ageing = self._ages < np.inf
        expired = ageing & (times + np.where(ageing, self._ages, 0) <= now)
        fresh = freshness(np.where(ageing, now - times, 0), self._ages)
        seen, proba, used = self._fuse(by_sensor, forms * ~expired, fresh)
        doubted = used & (seen.health < 0.5)
        self._follow_sensors(rounds, times, expired | (forms == UNAVAILABLE), doubted | ~used)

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

    def _follow_sensors(
        self, rounds: Sequence[Round], times: Floats, silent: Bools, doubted: Bools
    ) -> None:
        states = np.where(silent, SILENT, np.where(doubted, DISTRUSTED, OK))
        states = np.where(times == -np.inf, UNHEARD, states).astype(np.uint8)
        for row, (round_, seen) in enumerate(zip(rounds, _rows(states), strict=True)):
            entity = round_.entity
            if seen != entity.status or entity.doubts or UNHEARD in seen:
                self.status.follow(entity, seen, times[row].tolist(), round_.now)

    def _fuse(
        self, by_sensor: list[list[Evidence]], forms: Ints, fresh: Floats
    ) -> tuple[Assessment, Floats, Bools]:
        """The assessment, the aged probabilities, and which sensors are used.

        Only how much staler a sensor is than the freshest counts against it. The age that all
        share discounts the result, so it lowers the confidence and never changes the class.
        """

        def fuse_some(rows: Ints, kept: Bools) -> Assessment:
            held = [[own[row] for row in rows.tolist()] for own in by_sensor]
            return self._model.fuse(self._reports(held, forms[rows] * kept))

        reports = self._reports(by_sensor, forms)
        modelled, plain = reports.health > 0, forms == SINGLETONS
        seen = with_stale_sensors_faded(
            self._model.fuse(reports), beside_freshest(fresh, modelled)[0], fuse_some
        )
        weight, freshest = beside_freshest(fresh, used := modelled | plain)
        if plain.any():
            support, health = self._plain_reports(by_sensor, plain)
            seen = with_plain_evidence(seen, support, health, weight, self._accuracy)
        return seen, freshest * seen.proba + (1 - freshest) / seen.proba.shape[1], used

    def _plain_reports(
        self, by_sensor: list[list[Evidence]], plain: Bools
    ) -> tuple[Floats, Floats]:
        """The mass on each class, and the health, of each plain message; 0 for all others."""
        support, health = np.zeros((*plain.shape, len(self._model.frame_))), np.zeros(plain.shape)
        for s in np.flatnonzero(plain.any(0)):
            rows = plain[:, s]
            masses, health[rows, s] = _sent(by_sensor[s], rows)
            support[rows, s] = masses[:, :-1]
        return support, health

    def _id(self, round_: Round, times: bytes, expired: bytes) -> str:
        """The evidence fixes the id, so a decision made again after a crash gets the same one."""
        numbers = [e and ((e.seq, e.revision) if e.revision else e.seq) for e in round_.held]
        model, name = self._decoders[0].part.model, round_.entity.name
        grounds = msgspec.msgpack.encode((model, name, round_.reason, times, expired, numbers))
        return blake2b(grounds, digest_size=8).hexdigest()

    def _reports(self, by_sensor: list[list[Evidence]], forms: Ints) -> Reports:
        """What the model is told. A sensor that sent a plain mass or label is absent."""
        return Reports.of([self._report(s, held, forms[:, s]) for s, held in enumerate(by_sensor)])

    def _report(self, sensor: int, held: list[Evidence], forms: Ints) -> SensorReport:
        """One sensor's word in each round, from its readings or from its node."""
        frame, decoder, raw = self._model.frame_, self._decoders[sensor], forms == READINGS
        if self._model.needs_readings or raw.any():
            readings = np.full((len(held), len(decoder.part.columns)), np.nan)
            if raw.any():
                readings[raw] = decoder.part.clean(_numbers(held, raw))
                self._warn_once(sensor, readings)
            mass, health, features = self._model.observe(sensor, readings)
        else:
            mass, health, features = Mass.vacuous(frame, len(held)), np.zeros(len(held)), None
        if (rows := forms == OWN_MASS).any():
            values, health[rows] = _sent(held, rows)
            sent = Mass(frame, decoder.layout, values)
            place = np.where(rows, len(held) + rows.cumsum() - 1, np.arange(len(held)))
            mass = sent if rows.all() else Mass.concatenate([mass, sent])[place]
        return SensorReport(mass, health, features)

    def _warn_once(self, sensor: int, readings: Floats) -> None:
        if sensor not in self._warned and (
            warning := self._model.readings_warning(sensor, readings)
        ):
            self._warned.add(sensor)
            _log.warning(warning)


def _sent(held: list[Evidence], rows: Bools) -> tuple[Floats, list[float]]:
    """The masses in these rounds, which senders round, scaled to sum to 1; and their health."""
    masses = _numbers(held, rows)
    health = [evidence.health for evidence in compress(held, rows.tolist())]
    return masses / masses.sum(1, keepdims=True), health


def _numbers(held: list[Evidence], rows: Bools) -> Floats:
    return np.array([evidence.numbers for evidence in compress(held, rows.tolist())], float)


def _rows(table: NDArray[Any]) -> list[bytes]:
    """Each row as bytes, which hash quickly and, for booleans, still read as a mask."""
    rows: list[bytes] = np.ascontiguousarray(table).view(f"V{table[0].nbytes}")[:, 0].tolist()
    return rows
