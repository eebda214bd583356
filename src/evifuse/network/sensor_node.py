"""A node: one sensor's readings in, its compact mass and own health out."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import msgspec
import numpy as np

from evifuse.models.base import SensorClassifier
from evifuse.models.part import SensorPart
from evifuse.network.decoder import MessageDecoder
from evifuse.runtime.arrays import Floats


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
        blank = [None] * len(self.part.columns)
        rows = (
            readings
            if isinstance(readings, np.ndarray)
            else [self.decoder.readings(row) or blank for row in readings]
        )
        table = self.part.clean(np.array(rows, float).reshape(len(times), len(blank)))
        mass, health = self.part.evidence.report(table, self.part.frame)
        messages = []
        for row, (masses, own) in enumerate(
            zip(mass.values.tolist(), health.tolist(), strict=True)
        ):
            origin = (
                {} if entities is None else {"entity": entities[row], "sensor": self.part.sensor}
            )
            says = self.part.model, _short(own, 3), [_short(value, 4) for value in masses]
            message = {
                "time": round(float(times[row]), 3),
                "seq": next(self._numbers),
                "says": says,
            }
            messages.append(msgspec.json.encode(origin | self._signature | message))
        return messages


def node_parts(model: SensorClassifier | SensorPart) -> list[SensorPart]:
    """The parts of a decision-level model, or a part that was saved alone."""
    if isinstance(model, SensorPart):
        return [model]
    parts = SensorPart.all_of(model)
    if model.needs_readings:
        raise ValueError(
            "a joint model takes raw readings only, so it has no nodes; fit with --decision-level"
        )
    return parts


def part_for(model: SensorClassifier | SensorPart, sensor: str | None) -> SensorPart:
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
