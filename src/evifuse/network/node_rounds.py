"""Gather the reports that a timeline model's nodes make in one step, so that they count together.

A round ends when all of an entity's nodes have reported, or else with its step or its deadline. It
then becomes one row for the model, beside which the latest report of each node stands.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import floor, inf, isnan, nan
from typing import NamedTuple

import msgspec
import numpy as np

from evifuse.models.base import SensorClassifier
from evifuse.models.timeline.node_part import SYMPTOMS
from evifuse.models.timeline.node_reports import NodeReports
from evifuse.models.timeline.stages import Stages
from evifuse.network.messages import Message, RefusalError
from evifuse.network.row_decoder import Cells
from evifuse.signals.schedule import EDGE, Schedule
from evifuse.signals.summaries import SILENT
from evifuse.signals.windows import SLACK


class Report(NamedTuple):
    """One node's message, which counts as having come at `time`."""

    time: float
    masses: list[float]
    health: float
    symptom: int
    since: float


Reports = dict[int, Report]  # By the sensor's position. One is replaced, and never changed.


@dataclass
class _Round:
    """It is `idle` while no node has had a sample in its step."""

    time: float
    step: int
    due: float
    idle: bool
    reports: Reports = field(default_factory=dict)


_Stated = dict[
    int, tuple[float, int]
]  # Each node's latest time of its own, and that message's digest.
# What a journal keeps of an entity. The fields of these types are part of its format.
_Saved = tuple[Reports | None, _Round | None, _Stated | None]


class NodeRounds:
    """`put` takes an entity's row, a time, a sensor or -1 for none, and cells.

    `standing` has the reports of each entity with nodes, as of the last row that was put.
    `touched` collects the entities whose `state` has changed.
    """

    def __init__(
        self,
        stages: Stages,
        fingerprint: str,
        deadline: float,
        put: Callable[[int, float, int, Cells], None],
    ) -> None:
        self._fingerprint, self._deadline, self._put = fingerprint, deadline, put
        windows, model = stages.windows, stages.classifier
        columns = [windows.habits.sensor == s for s in range(len(stages.columns.sensors))]
        self._step = float(windows.step)
        self._patience = [windows.habits.patience[own].max() + SLACK for own in columns]
        # A slow sensor's row calls for a decision of its own only if it has a cell.
        self._cells = [
            dict.fromkeys(np.flatnonzero(own & windows.urgent).tolist(), inf) for own in columns
        ]
        self._sizes = []
        if isinstance(model, SensorClassifier) and not model.needs_readings:
            blanks = (np.zeros((1, len(own))) for own in model.sensors_.values())
            self._sizes = [model.observe(s, x).mass.layout.size for s, x in enumerate(blanks)]
        self.standing: dict[int, Reports] = {}
        self._open: dict[int, _Round] = {}
        self._stated: dict[int, _Stated] = {}
        self.touched: set[int] = set()

    def check(self, sensor: int, message: Message) -> None:
        made_by, _, masses = message.says or ("", 0, [])
        if not self._sizes:
            trouble = (
                "this model takes no node's report; send readings, or fit with --decision-level"
            )
            raise RefusalError("needs readings", trouble)
        if made_by != self._fingerprint:
            raise RefusalError("other model", f"made by model {made_by}, not {self._fingerprint}")
        if len(masses) != (size := self._sizes[sensor]) or abs(sum(masses) - 1) > 0.01:
            raise RefusalError("bad mass", f"expected {size} masses that sum to 1, got {masses}")
        if message.step is None or message.symptom not in (None, *SYMPTOMS):
            raise RefusalError(
                "malformed", "a node's report needs a step, and a known symptom or none"
            )
        if (message.values, message.mass, message.label) != (None, None, None):
            raise RefusalError("malformed", "it needs exactly one of values, says, mass and label")

    def add(
        self,
        row: int,
        sensor: int,
        message: Message,
        time: float,
        stated: float = nan,
        digest: int = 0,
    ) -> None:
        """Take a message that has passed `check`. `stated` is its own time, or NaN."""
        time = float(time)
        self.touched.add(row)
        if not isnan(stated):
            self._stated.setdefault(row, {})[sensor] = stated, digest
        idle = stated / self._step + EDGE >= (message.step or 0) + 1
        step = floor(time / self._step + EDGE) - idle
        if (own := self._open.get(row)) and (
            step > own.step or sensor in own.reports or time > own.time + self._deadline
        ):
            self._close(row)
        due = min(time + self._deadline, (step + 1 + idle - EDGE) * self._step)
        own = self._open.setdefault(row, _Round(time, step, due, idle))
        if own.idle and not idle:
            own.time, own.idle = time, False
        _, health, masses = message.says or ("", 0, [])
        since = time if message.since is None else min(message.since, time)
        symptom = SYMPTOMS.index(message.symptom or SYMPTOMS[0])
        own.reports[sensor] = Report(time, masses, health, symptom, since)
        if own.reports.keys() >= set(self.standing.get(row) or range(len(self._sizes))):
            self._close(row)

    def last_stated(self, row: int, sensor: int) -> tuple[float, int]:
        """The time and the digest of this node's latest dated message."""
        return self._stated.get(row, {}).get(sensor, (-inf, 0))

    def close(self, now: float) -> None:
        """End the rounds that are due."""
        for row in [row for row, own in self._open.items() if own.due <= now]:
            self._close(row)

    def drop(self, row: int, sensor: int) -> None:
        """Go by this sensor's raw readings from now on."""
        if sensor in (reports := self.standing.get(row, {})):
            self.standing[row] = {s: own for s, own in reports.items() if s != sensor}
            self.touched.add(row)

    def forget(self, row: int) -> None:
        if row in self._open:
            self._close(row)
        self.standing.pop(row, None)
        self._stated.pop(row, None)
        self.touched.discard(row)

    def state(self, row: int) -> bytes:
        """An entity's reports, with those of its open round, for the journal."""
        saved: _Saved = self.standing.get(row), self._open.get(row), self._stated.get(row)
        return msgspec.msgpack.encode(saved)

    def restore(self, row: int, state: bytes) -> None:
        standing, unfinished, stated = msgspec.msgpack.decode(state, type=_Saved)
        if standing is not None:
            self.standing[row] = standing
        if unfinished is not None:
            self._open[row] = unfinished
        if stated is not None:
            self._stated[row] = stated

    def at_decisions(
        self, standing: Sequence[Reports | None], schedule: Schedule
    ) -> list[NodeReports]:
        """What counts at each decision, given what stood at each row. A late node is silent."""
        stood, found = [standing[row] or {} for row in schedule.row.tolist()], []
        for s in sorted(set().union(*stood)):
            absent = Report(-inf, [0.0] * self._sizes[s], 0.0, 0, 0.0)
            reports = (own.get(s, absent) for own in stood)
            time, masses, health, symptom, since = map(np.array, zip(*reports, strict=True))
            late = (schedule.time - time > self._patience[s]) & (symptom != SILENT)
            symptom, since = np.where(late, SILENT, symptom), np.where(late, time, since)
            found.append(NodeReports(s, time > -inf, masses, health * ~late, symptom, since))
        return found

    def _close(self, row: int) -> None:
        own = self._open.pop(row)
        self.touched.add(row)
        if row in self.standing:  # Any steps before this one had only the earlier reports.
            self._put(row, own.time - own.idle * self._step, -1, {})
        self.standing[row] = self.standing.get(row, {}) | own.reports
        cells = {j: x for s in own.reports for j, x in self._cells[s].items()}
        self._put(row, own.time, *((-1, {}) if own.idle else (min(own.reports), cells)))
