"""One sensor's part of a timeline model: its windows, watchdogs, limits and evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from evifuse.belief import Mass
from evifuse.models.part import SensorPart
from evifuse.models.timeline.columns import TIME
from evifuse.models.timeline.trust import STATUSES
from evifuse.runtime.arrays import Floats, Ints
from evifuse.signals.limits import Limits
from evifuse.signals.readings import Readings
from evifuse.signals.schedule import Schedule
from evifuse.signals.windows import Windows

SYMPTOMS = (*STATUSES, "turned")


class StepReports(NamedTuple):
    """What a node says at each decision. `symptom` is a position in `SYMPTOMS`.

    `since` is when a silent sensor was last heard, or a frozen one last changed.
    """

    schedule: Schedule
    mass: Mass
    health: Floats
    symptom: Ints
    since: Floats


@dataclass(frozen=True)
class TimelinePart:
    """`part` names the raw columns and the timeline model, and its evidence takes the features.

    `clock` is what the files of training called their column of times.
    """

    part: SensorPart
    windows: Windows
    limits: Limits
    clock: str

    @property
    def sensor(self) -> str:
        return self.part.sensor

    @classmethod
    def all_of(cls, model: Any) -> list[Self]:
        """The parts of a `TimelineClassifier` whose classifier fuses masses."""
        stages = model.stages_
        columns, found = stages.columns, []
        for s, inner in enumerate(SensorPart.all_of(stages.classifier)):
            names = columns.sensors[inner.sensor]
            part = replace(
                inner,
                columns=names,
                levels=columns.levels.get(names[0]),
                model=model.fingerprint_,
                missing_values=_by_position(columns.missing, names),
                units=_by_position(columns.units, names),
            )
            if len(names) > 1 and (states := columns.levels.keys() & names):
                raise ValueError(
                    f"a node takes a column of states only on its own; refit with {min(states)!r} "
                    f"as a sensor apart from {inner.sensor!r}"
                )
            first = int(np.searchsorted(stages.windows.owner, s))
            windows, limits = stages.windows.of_sensor(s), stages.limits.of_sensor(s, first)
            found.append(cls(part, windows, limits, columns.layout.get(TIME, TIME)))
        return found

    def reports(self, readings: Readings, memory: list[Floats]) -> Iterator[StepReports]:
        """Take in the sensor's own rows. `memory` is that of `windows`."""
        for steps in self.windows(readings, memory):
            if len(steps.features):
                mass, health = self.part.evidence.report(steps.features, self.part.frame)
                symptom = np.where(steps.fault > 0, steps.fault, self.limits(steps.features, 1))
                yield StepReports(steps.schedule, mass, health, symptom[:, 0], steps.since[:, 0])


def _by_position(by_name: dict[str, Any], names: list[str]) -> dict[int, Any]:
    return {at: by_name[name] for at, name in enumerate(names) if name in by_name}
