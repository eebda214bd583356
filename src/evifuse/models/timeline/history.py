"""Listeners to a stream, which turn its decisions into segments and incidents."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from evifuse.models.timeline.stages import Decided
from evifuse.models.timeline.stream import Stream
from evifuse.models.timeline.trust import OK, STATUSES
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.signals.schedule import LATEST, Schedule

Table = dict[str, Any]


class Segments:
    """The stretches of one class, found with hindsight. It keeps a few numbers for each step."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._blocks: list[tuple[Schedule, Floats, Bools, Bools]] = []
        stream.listeners.append(self._hear)

    def table(self) -> Table:
        """Columns of recording, start, end, label and confidence. Undecided time has no label."""
        if not self._blocks:
            empty = {name: np.zeros(0) for name in ("start", "end")}
            return {"recording": [], **empty, "label": [], "confidence": np.zeros(0)}
        schedules, *parts = zip(*self._blocks, strict=True)
        schedule = Schedule(*map(np.concatenate, zip(*schedules, strict=True)))
        order, stages = np.argsort(schedule.recording, kind="stable"), self.stream.stages
        schedule, classes = schedule.take(order), stages.classifier.classes_.tolist()
        evidence, usable, unlike = (np.concatenate(part)[order] for part in parts)
        # At a recording's start the windows are part empty, so they say less and may look odd.
        filled, settled = _filling(schedule, int(stages.windows.widths[1]))
        path, proba = stages.filter.with_hindsight(schedule.first, evidence * filled[:, None])
        choice = np.where(usable & ~(unlike & unlike[settled]), path, len(classes))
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
        usable, unlike = np.asarray(decided.verdicts.health.any(1)), decided.verdicts.unlike > 0
        self._blocks.append((decided.schedule, decided.evidence, usable, unlike))


def _filling(schedule: Schedule, width: int) -> tuple[Floats, Ints]:
    """How full a window of `width` steps is at each decision, and the next at which it is full.

    That is the recording's last decision if it ends sooner.
    """
    began = schedule.step[schedule.first][np.cumsum(schedule.first) - 1]
    filled = np.minimum((schedule.step - began + 1) / width, 1)
    full = np.flatnonzero((filled == 1) | np.r_[schedule.first[1:], True])
    return filled, full[np.searchsorted(full, np.arange(len(filled)))]


class Incidents:
    """Which sensor was at fault, how, and from when to when."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self._open: dict[tuple[int, int], tuple[int, float]] = {}
        self._ended: list[tuple[int, int, int, float, float]] = []
        self._latest: dict[int, float] = {}  # The time of each recording's latest decision.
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
        standing, schedule = decided.standing, decided.schedule
        for d, s in np.argwhere(standing.changed | schedule.first[:, None]).tolist():
            key, since = (int(schedule.recording[d]), s), float(standing.since[d, s])
            if earlier := self._open.pop(key, None):
                end = self._before(schedule, d) if schedule.first[d] else since
                self._ended.append((*key, *earlier, max(end, earlier[1])))
            if standing.status[d, s] != OK:
                self._open[key] = int(standing.status[d, s]), since
        self._latest.update(zip(schedule.recording.tolist(), schedule.time.tolist(), strict=True))

    def _before(self, schedule: Schedule, d: int) -> float:
        """The time that a recording had reached when its clock was set back, at decision `d`."""
        own = schedule.time[:d][schedule.recording[:d] == schedule.recording[d]]
        return float(own[-1]) if len(own) else self._latest[int(schedule.recording[d])]
