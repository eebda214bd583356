"""Run a timeline model on the rows that a centre has gathered, and word its decisions."""

from collections.abc import Callable
from functools import lru_cache
from hashlib import blake2b
from itertools import compress
from typing import Any

import numpy as np

from evifuse.models.timeline.node_reports import NodeReports
from evifuse.models.timeline.stages import Decided
from evifuse.network.messages import Decision
from evifuse.network.timeline_entities import (
    DIGEST,
    READINGS,
    SENSOR,
    STATED,
    TIME,
    Entities,
    note_readings,
)
from evifuse.network.timeline_status import StatusBook
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.threads import single_threaded_blas
from evifuse.signals.readings import Readings
from evifuse.signals.schedule import Schedule

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # Odd, so that no two counts give one id.


class Stepper:
    """Feeds entries to the entities' stream, and keeps their notes and statuses up to date."""

    def __init__(self, entities: Entities, statuses: StatusBook, fingerprint: str) -> None:
        self._entities, self._statuses, self._fingerprint = entities, statuses, fingerprint
        self._stages = stages = entities.stream.stages
        self._width = READINGS + len(stages.columns.names)
        self._labels = [*stages.classifier.classes_.tolist(), None]
        self._sensors: Callable[[bytes], tuple[str, ...]] = lru_cache(4096)(
            lambda chosen: tuple(compress(stages.columns.sensors, chosen))
        )

    def ticks(self, rows: Ints, now: float) -> Floats:
        """Entries that only let the time pass."""
        entries = np.full((len(rows), self._width), np.nan)
        entries[:, TIME], entries[:, SENSOR] = now, -1
        return entries

    def run(
        self,
        rows: Ints,
        entries: Floats,
        nodes: Callable[[Schedule], list[NodeReports]] | None = None,
    ) -> list[Decision]:
        notes, decisions = self._entities.notes, []
        note_readings(notes, rows, entries)
        timed = np.flatnonzero(~np.isnan(entries[:, STATED]))
        sensors = entries[timed, SENSOR].astype(np.int64)
        notes["stated"][rows[timed], sensors] = entries[timed, STATED : DIGEST + 1]
        readings = Readings(entries[:, TIME].copy(), rows, entries[:, READINGS:].copy())
        with single_threaded_blas():
            for decided in self._entities.stream.feed(readings, entries[:, SENSOR] >= 0, nodes):
                self._statuses.follow(decided)
                decisions += self._worded(decided)
        return decisions

    def _worded(self, decided: Decided) -> list[Decision]:
        seen, schedule = self._stages.assessment(decided.verdicts), decided.schedule
        names = [self._entities.names[row] for row in schedule.recording.tolist()]
        used, times = seen.health > 0, _in_order(schedule)
        return list(
            map(
                Decision,
                names,
                times.tolist(),
                [self._labels[k] for k in np.where(seen.decided, seen.choice, -1).tolist()],
                np.where(seen.decided, seen.confidence.round(6), None).tolist(),  # type: ignore[call-overload]
                seen.conflict.round(6).tolist(),
                *(self._lists(mask) for mask in (used, ~used, used & (seen.health < 0.5))),
                seen.reason.tolist(),
                self._ids(schedule.recording, schedule.time),
            )
        )

    def without_class(self, row: int, now: float, reason: str) -> Decision:
        """Say that the centre can no longer vouch for an entity."""
        name, sensors = self._entities.names[row], tuple(self._stages.columns.sensors)
        digest = blake2b(repr((self._fingerprint, name, now, reason)).encode(), digest_size=8)
        return Decision(name, now, None, None, 0.0, (), sensors, (), reason, digest.hexdigest())

    def begin(self, row: int, now: float, shared: bool) -> None:
        """Start a new entity's count of decisions at a number of its own."""
        notes, grounds = self._entities.notes, (self._fingerprint, self._entities.names[row], now)
        digest = blake2b(repr(grounds).encode(), digest_size=8).digest()
        notes["decisions"][row], notes["shared"][row] = int.from_bytes(digest), shared

    def _lists(self, mask: Bools) -> Any:
        return map(
            self._sensors, np.ascontiguousarray(mask).view(f"V{mask.shape[1]}")[:, 0].tolist()
        )

    def _ids(self, rows: Ints, time: Floats) -> list[str]:
        """From each decision's time and its number in its entity, whatever the batch."""
        counts, order = self._entities.notes["decisions"], np.argsort(rows, kind="stable")
        rank, ordered = np.empty(len(rows), np.uint64), rows[order]
        rank[order] = np.arange(len(rows)) - np.searchsorted(ordered, ordered)
        numbers = counts[rows] + rank
        counts[rows] = numbers + np.uint64(1)
        mixed: bytes = (numbers * _GOLDEN ^ time.view(np.uint64)).tobytes()
        return mixed.hex(" ", 8).split()


def _in_order(schedule: Schedule) -> Floats:
    """The decisions' times. A row just short of a step's edge ends the step before it early."""
    times = schedule.time.copy()
    ended = np.flatnonzero(schedule.row[:-1] == schedule.row[1:])
    times[ended] = np.minimum(times[ended], times[ended + 1])
    return times
