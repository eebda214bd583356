"""Nodes' reports, which stand in for their sensors' windows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evifuse.belief import Mass
from evifuse.models.assessment import Assessment, Reports, SensorReport
from evifuse.models.base import SensorClassifier
from evifuse.runtime.arrays import Bools, Floats, Ints


class NodeReports(NamedTuple):
    """What one sensor's node said at each decision of a block. It counts only where `present`.

    `masses`, shape (decisions, sets), are on its own sets. The rest is as in `StepReports`.
    """

    sensor: int
    present: Bools
    masses: Floats
    health: Floats
    symptom: Ints
    since: Floats

    def take(self, decisions: Ints, heeded: Bools) -> "NodeReports":
        arrays: tuple[Any, ...] = self[1:]
        present, *rest = (own[decisions] for own in arrays)
        return NodeReports(self.sensor, present & heeded, *rest)


def fuse_with_nodes(
    model: SensorClassifier, features: Floats, nodes: Sequence[NodeReports]
) -> Assessment:
    """Fuse the nodes' masses with those that the other sensors' features give."""
    seen = [model.observe(s, features[:, own]) for s, own in enumerate(model.sensors_.values())]
    for node in nodes:
        mass, health, _ = seen[node.sensor]
        heard = node.present & (node.health > 0)
        values = np.where(heard[:, None], node.masses, mass.values)
        values /= values.sum(1, keepdims=True)
        health = np.where(heard, node.health, health)
        seen[node.sensor] = SensorReport(Mass(model.frame_, mass.layout, values), health)
    return model.fuse(Reports.of(seen))
