"""The kind of centre that suits a model, and the handing over of entities to another model."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import numpy as np

from evifuse.io.recordings.payloads import UNAVAILABLE
from evifuse.models.part import SensorPart
from evifuse.models.timeline.timeline_classifier import TimelineClassifier
from evifuse.network.centre import FusionCentre
from evifuse.network.decoder import READINGS
from evifuse.network.entity import Entity
from evifuse.network.messages import Decision, Message
from evifuse.network.protocol import Centre
from evifuse.network.settings import Settings
from evifuse.network.timeline_centre import TimelineCentre
from evifuse.network.timeline_entities import SENSOR, Saved, note_readings


def centre_for(model: Any, settings: Settings | None = None) -> Centre:
    """A `TimelineCentre` for a timeline model, and a `FusionCentre` for any other."""
    if isinstance(model, TimelineClassifier):
        return TimelineCentre(model, settings)
    return FusionCentre(model, settings)


class Legend(msgspec.Struct):
    """What it takes to read a journal's states once their model is gone. It is in the format."""

    timeline: bool
    sensors: dict[str, list[str]]
    levels: dict[str, list[str]]

    @classmethod
    def of(cls, model: Any) -> "Legend":
        if isinstance(model, TimelineClassifier):
            return cls(True, model.sensors_, model.stages_.columns.levels)
        parts = SensorPart.all_of(model)
        levels = {part.columns[0]: part.levels for part in parts if part.levels}
        return cls(False, {part.sensor: part.columns for part in parts}, levels)

    def messages(self, state: bytes) -> list[Message]:
        """An entity's latest raw readings. A node's mass means nothing to another model."""
        return list(self._of_timeline(state) if self.timeline else self._of_rounds(state))

    def _of_rounds(self, state: bytes) -> Iterator[Message]:
        entity = msgspec.msgpack.decode(state, type=Entity)
        for sensor, held in zip(self.sensors, entity.held, strict=True):
            if held and held.form == READINGS:
                yield self._message(entity.name, sensor, held.time, held.numbers)

    def _of_timeline(self, state: bytes) -> Iterator[Message]:
        widths = list(map(len, self.sensors.values()))
        name, notes, _, entries, _ = Saved.parse(state, sum(widths), len(widths))
        entries = entries[entries[:, SENSOR] >= 0]
        note_readings(notes, np.zeros(len(entries), np.int64), entries)
        heard, last = (np.split(notes[key][0], np.cumsum(widths[:-1])) for key in ("heard", "last"))
        for sensor, times, numbers in zip(self.sensors, heard, last, strict=True):
            if not np.isnan(numbers).all():
                yield self._message(name, sensor, float(times.max()), numbers.tolist())

    def _message(self, name: str | int, sensor: str, time: float, numbers: list[Any]) -> Message:
        values: dict[str, Any] = {}
        for column, number in zip(self.sensors[sensor], numbers, strict=True):
            levels = self.levels.get(column)
            if number is None or np.isnan(number):
                continue
            if np.isinf(number) or (levels and number < 0):
                values[column] = UNAVAILABLE
            else:
                values[column] = levels[int(number)] if levels else float(number)
        return Message(name, sensor, time, values=values)


def hand_over(
    legend: Legend, states: Iterable[bytes], centre: Centre, now: float
) -> list[Decision]:
    """Start a new centre from the readings in another model's states, as far as they still hold.

    Returns the decisions that this calls for.
    """
    for state in states:
        centre.adopt(legend.messages(state), now)
    decisions = centre.decisions()
    centre.accepted.clear()
    centre.refused.clear()
    # A timeline model's would be of moments that are past, and on windows that are nearly empty.
    return [] if isinstance(centre, TimelineCentre) else decisions
