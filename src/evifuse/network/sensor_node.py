"""A node: one sensor's readings in, its compact mass and own health out."""

from collections.abc import Iterable, Sequence
from itertools import count, repeat
from typing import Any

import msgspec
import numpy as np

from evifuse.models import text
from evifuse.models.part import SensorPart
from evifuse.models.timeline.node_part import SYMPTOMS, TimelinePart
from evifuse.models.timeline.timeline_classifier import TimelineClassifier
from evifuse.network.decoder import MessageDecoder
from evifuse.runtime.arrays import Floats
from evifuse.signals.readings import WITHDRAWN, Readings
from evifuse.signals.summaries import FROZEN, SILENT

# Of each message: its entity, time, masses, health, and any other fields.
_Words = Iterable[tuple[str, float, list[float], float, dict[str, Any]]]


class Node:
    """Speaks for one sensor, and numbers its messages so that the centre can see drops.

    Parameters
    ----------
    part : SensorPart
    name : str, optional
        Tells this node's numbers from those of other nodes with the same sensor.
    """

    def __init__(self, part: SensorPart, name: str | None = None) -> None:
        self.part, self.decoder = part, MessageDecoder(part)
        self._signature = {} if name is None else {"node": name}
        self._numbers = count()

    def messages(
        self,
        readings: Sequence[Any] | Floats,
        times: Sequence[float],
        entities: Sequence[str] | None = None,
    ) -> list[bytes]:
        """One JSON message for each row of readings, given as a message's `values` would be.

        With `entities`, the messages name their entity and sensor, as a log needs. Over MQTT the
        topic does that.
        """
        return [payload for _, payload in self.addressed(readings, times, entities, bool(entities))]

    def addressed(
        self,
        readings: Sequence[Any] | Floats,
        times: Sequence[float],
        entities: Sequence[str] | None,
        named: bool,
    ) -> list[tuple[str, bytes]]:
        """The same, each beside its entity. Only if `named` do the messages hold it too."""
        blank = [None] * len(self.part.columns)
        rows = (
            readings
            if isinstance(readings, np.ndarray)
            else [self.decoder.readings(row) or blank for row in readings]
        )
        table = np.array(rows, float).reshape(len(times), len(blank))
        messages = []
        for entity, time, masses, health, more in self._words(
            table, times, entities or [""] * len(times)
        ):
            origin = {"entity": entity, "sensor": self.part.sensor} if named else {}
            says = self.part.model, _short(health, 3), [_short(value, 4) for value in masses]
            message = {"time": time, "seq": next(self._numbers), "says": says, **more}
            messages.append((entity, msgspec.json.encode(origin | self._signature | message)))
        return messages

    def _words(self, table: Floats, times: Sequence[float], entities: Sequence[str]) -> _Words:
        mass, health = self.part.evidence.report(self.part.clean(table), self.part.frame)
        rounded = [round(float(time), 3) for time in times]
        return zip(entities, rounded, mass.values.tolist(), health.tolist(), repeat({}))


class TimelineNode(Node):
    """Keeps each entity's windows, and sends a message at each step instead of at each row."""

    def __init__(self, whole: TimelinePart, name: str | None = None) -> None:
        super().__init__(whole.part, name)
        self._whole, self._memory = whole, whole.windows.memory(1)
        self.clock = whole.clock
        self._entities: dict[str, int] = {}

    def _words(self, table: Floats, times: Sequence[float], entities: Sequence[str]) -> _Words:
        recording = [self._entities.setdefault(name, len(self._entities)) for name in entities]
        if len(self._entities) > len(self._memory[0]):
            more = self._whole.windows.memory(len(self._entities))
            self._memory = [np.concatenate(pair) for pair in zip(self._memory, more, strict=True)]
        withdrawn = np.isinf(table) | ((table == text.UNSEEN) & (self.part.levels is not None))
        values = np.where(withdrawn, WITHDRAWN, self.part.clean(table))
        rows = Readings(np.array(times, float), np.array(recording, np.int64), values)
        for schedule, mass, health, symptom, since in self._whole.reports(rows, self._memory):
            for d, masses in enumerate(mass.values.tolist()):
                more_fields: dict[str, Any] = {"step": int(schedule.step[d])}
                if symptom[d]:
                    more_fields["symptom"] = SYMPTOMS[symptom[d]]
                if symptom[d] in (SILENT, FROZEN):
                    more_fields["since"] = round(float(since[d]), 6)
                time = round(float(schedule.time[d]), 6)
                yield entities[schedule.row[d]], time, masses, float(health[d]), more_fields


def node_for(part: SensorPart | TimelinePart, name: str | None = None) -> Node:
    return TimelineNode(part, name) if isinstance(part, TimelinePart) else Node(part, name)


def node_parts(model: Any) -> list[Any]:
    """The parts of a decision-level model, or a part that was saved alone."""
    if isinstance(model, SensorPart | TimelinePart):
        return [model]
    over_time = isinstance(model, TimelineClassifier)
    parts = TimelinePart.all_of(model) if over_time else SensorPart.all_of(model)
    if (model.classifier_ if over_time else model).needs_readings:
        raise ValueError(
            "a joint model takes raw readings only, so it has no nodes; fit with --decision-level"
        )
    return parts


def part_for(model: Any, sensor: str | None) -> Any:
    """The named sensor's part, or the only one."""
    parts = node_parts(model)
    for part in parts:
        if part.sensor == sensor or (sensor is None and len(parts) == 1):
            return part
    wrong = "" if sensor is None else f"there is no sensor {sensor!r}; "
    raise ValueError(f"{wrong}choose a sensor among {', '.join(part.sensor for part in parts)}")


def _short(value: float, digits: int) -> float:
    """Significant digits, so that a tiny doubt never becomes certainty."""
    return float(f"{value:.{digits}g}") or 0
