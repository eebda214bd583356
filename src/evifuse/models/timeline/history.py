"""Listeners to a stream, which turn its decisions into segments and incidents."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from evifuse.models.timeline.stages import Decided
from evifuse.models.timeline.stream import Stream
from evifuse.models.timeline.trust import OK, STATUSES
from evifuse.runtime.arrays import Bools, Floats
from evifuse.signals.schedule import LATEST, Schedule

Table = dict[str, Any]


class Segments:
    """The stretches of one class, found with hindsight. It keeps a few numbers for each step."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._blocks: list[tuple[Schedule, Floats, Bools]] = []
        stream.listeners.append(self._hear)

    def table(self) -> Table:
        """Columns of recording, start, end, label and confidence. Undecided time has no label."""
        if not self._blocks:
            empty = {name: np.zeros(0) for name in ("start", "end")}
            return {"recording": [], **empty, "label": [], "confidence": np.zeros(0)}
        schedules, evidence, decided = zip(*self._blocks, strict=True)
        schedule = Schedule(*map(np.concatenate, zip(*schedules, strict=True)))
        order, stages = np.argsort(schedule.recording, kind="stable"), self.stream.stages
        schedule, classes = schedule.take(order), stages.classifier.classes_.tolist()
        path, proba = stages.filter.with_hindsight(schedule.first, np.concatenate(evidence)[order])
        choice = np.where(np.concatenate(decided)[order], path, len(classes))
        firsts = np.flatnonzero(schedule.first | (np.diff(choice, prepend=-1) != 0))
        lasts, recording = np.r_[firsts[1:], len(choice)] - 1, schedule.recording[firsts]
        start, latest = schedule.time[firsts], self.stream.memory.windows[0][recording, LATEST]
        closing = np.where(np.diff(recording, append=-1) != 0, latest, schedule.time[lasts])
        end = np.where(np.r_[schedule.first[firsts[1:]], True], closing, np.roll(start, -1))
        confidence = np.add.reduceat(proba, firsts) / (lasts + 1 - firsts)
        names, labels = list(self.stream.recordings), [*classes, None]
        return {
            "recording": [names[e] for e in recording],
            "start": start,
            "end": end,
            "label": [labels[k] for k in choice[firsts]],
            "confidence": np.where(choice[firsts] < len(classes), confidence, np.nan),
        }

    def _hear(self, decided: Decided) -> None:
        verdicts = decided.verdicts
        has_class = verdicts.health.any(1) & (verdicts.unlike == 0)
        self._blocks.append((decided.schedule, decided.evidence, has_class))


class Incidents:
    """Which sensor was at fault, how, and from when to when."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._open: dict[tuple[int, int], tuple[int, float]] = {}
        self._ended: list[tuple[int, int, int, float, float]] = []
        stream.listeners.append(self._hear)

    def table(self) -> Table:
        """Columns of recording, sensor, kind, start and end. One that lasts ends with the rows."""
        latest = self.stream.memory.windows[0][:, LATEST]
        lasting = [(e, s, *own, latest[e]) for (e, s), own in self._open.items()]
        found = sorted(self._ended + lasting, key=lambda own: (own[0], own[3], own[1]))
        names: list[Hashable] = list(self.stream.recordings)
        sensors = list(self.stream.stages.columns.sensors)
        return {
            "recording": [names[own[0]] for own in found],
            "sensor": [sensors[own[1]] for own in found],
            "kind": [STATUSES[own[2]] for own in found],
            "start": np.array([own[3] for own in found], float),
            "end": np.array([own[4] for own in found], float),
        }

    def _hear(self, decided: Decided) -> None:
        standing = decided.standing
        for d, s in np.argwhere(standing.changed).tolist():
            key, since = (int(decided.schedule.recording[d]), s), float(standing.since[d, s])
            if earlier := self._open.pop(key, None):
                self._ended.append((*key, *earlier, max(since, earlier[1])))
            if standing.status[d, s] != OK:
                self._open[key] = int(standing.status[d, s]), since
