"""Which of a timeline model's changes of status to announce.

To the model, the centre's own absence looks like the silence of every sensor. So a silence that
began before the centre was listening is announced only if it lasts as long again after that.
"""

from math import inf

import numpy as np

from evifuse.models.timeline.stages import Decided
from evifuse.models.timeline.trust import STATUSES
from evifuse.network.protocol import StatusChange
from evifuse.network.timeline_entities import Entities
from evifuse.signals.summaries import SILENT


class StatusBook:
    """`listening` is when the centre last began to hear messages as they came."""

    def __init__(self, entities: Entities) -> None:
        self._entities, stages = entities, entities.stream.stages
        self._sensors, habits = list(stages.columns.sensors), stages.windows.habits
        self._columns = [habits.sensor == s for s in range(len(self._sensors))]
        self.patience = [float(habits.patience[own].max()) for own in self._columns]
        self.listening = -inf
        self._changes: list[StatusChange] | None = None  # Not kept until somebody asks.
        self.touched: set[int] = set()  # The rows whose announcements are not yet in the journal.
        self._excused: set[tuple[int, int]] = set()

    def changes(self) -> list[StatusChange]:
        """Those since the last call. The first call gives every status that stands."""
        changes, self._changes = self._changes, []
        if changes is not None:
            return changes
        return [
            self._change(row, s)
            for row in self._entities.rows.values()
            for s in np.flatnonzero(self._entities.notes["announced"][row, :, 0] >= 0).tolist()
        ]

    def follow(self, decided: Decided) -> None:
        standing, schedule = decided.standing, decided.schedule
        for d, s in np.argwhere(standing.changed | schedule.first[:, None]).tolist():
            row = int(schedule.recording[d])
            self._entities.notes["status"][row, s] = standing.status[d, s], standing.since[d, s]
            self._consider(row, s, schedule.time[d])

    def review(self, now: float) -> None:
        """Announce the silences that the centre's absence no longer explains."""
        for row, s in sorted(self._excused):
            self._consider(row, s, now)

    def resume(self, row: int) -> None:
        """Go on watching the silences that a journal holds as not yet announced."""
        notes = self._entities.notes[row]
        waiting = np.flatnonzero(notes["announced"][:, 0] != notes["status"][:, 0])
        self._excused.update((row, s) for s in waiting.tolist())

    def _consider(self, row: int, s: int, now: float) -> None:
        notes, own = self._entities.notes, self._columns[s]
        status, since = notes["status"][row, s].tolist()
        self._excused.discard((row, s))
        if status == notes["announced"][row, s, 0]:
            return
        if status == SILENT and since < self.listening:
            heard = max(notes["heard"][row, own].max(), self.listening)
            if (
                now <= heard + self.patience[s] < inf
                and not np.isinf(notes["last"][row, own]).all()
            ):
                self._excused.add((row, s))
                return
        notes["announced"][row, s] = status, since
        self.touched.add(row)
        if self._changes is not None:
            self._changes.append(self._change(row, s))

    def _change(self, row: int, s: int) -> StatusChange:
        status, since = self._entities.notes["announced"][row, s].tolist()
        name = self._entities.names[row]
        return StatusChange(name, self._sensors[s], STATUSES[int(status)], since)
