"""Nodes' reports, which stand in for their sensors' windows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evifuse.belief import Mass
from evifuse.models.assessment import Assessment, Reports, SensorReport
from evifuse.models.base import SensorClassifier
from evifuse.runtime.arrays import Bools, Floats, Ints


class Told(NamedTuple):
    """What one sensor's node said at each decision of a block. Only those where it `spoke` count.

    `masses`, shape (decisions, sets), are on its own sets. The rest is as in `StepReports`.
    """

    sensor: int
    spoke: Bools
    masses: Floats
    health: Floats
    symptom: Ints
    since: Floats

    def take(self, decisions: Ints, heeded: Bools) -> "Told":
        arrays: tuple[Any, ...] = self[1:]
        spoke, *rest = (own[decisions] for own in arrays)
        return Told(self.sensor, spoke & heeded, *rest)


def fuse_told(model: SensorClassifier, features: Floats, told: Sequence[Told]) -> Assessment:
    """Fuse the nodes' masses with those that the other sensors' features give."""
    seen = [model.observe(s, features[:, own]) for s, own in enumerate(model.sensors_.values())]
    for node in told:
        mass, health, _ = seen[node.sensor]
        heard = node.spoke & (node.health > 0)
        values = np.where(heard[:, None], node.masses, mass.values)
        values /= values.sum(1, keepdims=True)
        health = np.where(heard, node.health, health)
        seen[node.sensor] = SensorReport(Mass(model.frame_, mass.layout, values), health)
    return model.fuse(Reports.of(seen))
