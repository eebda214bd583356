"""From the windows of a decision to its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evifuse.belief import Frame, Mass
from evifuse.models.assessment import Assessment
from evifuse.models.base import SensorClassifier
from evifuse.models.fusion.classifier import FusionClassifier
from evifuse.models.fusion.sensor.health import BROKEN
from evifuse.models.timeline.columns import Columns
from evifuse.models.timeline.filter import Filter
from evifuse.models.timeline.node_reports import NodeReports, fuse_with_nodes
from evifuse.models.timeline.trust import Standing, Trust
from evifuse.runtime.arrays import Floats
from evifuse.signals.limits import NOISY, OFF_SCALE, Limits
from evifuse.signals.schedule import Schedule
from evifuse.signals.summaries import FROZEN, SILENT
from evifuse.signals.windows import Snapshots, Windows

USABLE = 0.01  # With no sensor healthier than this, a decision says nothing to the filter.


class Verdicts(NamedTuple):
    """An `Assessment` as plain arrays, which can be picked from and remembered."""

    proba: Floats
    ignorance: Floats
    conflict: Floats
    health: Floats
    unlike: Floats


class Decided(NamedTuple):
    """A block of decisions.

    Attributes
    ----------
    evidence : ndarray of shape (decisions, classes)
        What each decision gave the filter.
    features : ndarray of shape (decisions, features)
        What the classifier went by, with NaN for the sensors that were left out.
    """

    schedule: Schedule
    verdicts: Verdicts
    standing: Standing
    evidence: Floats
    features: Floats


class Memory(NamedTuple):
    """All that is kept of the past. The first axis of each array is the recording."""

    windows: list[Floats]
    trust: Floats
    filter: Floats
    features: Floats  # These two are of the latest decision, which stands until the next.
    verdicts: Verdicts

    @property
    def arrays(self) -> list[Floats]:
        return [*self.windows, self.trust, self.filter, self.features, *self.verdicts]

    @classmethod
    def of(cls, arrays: list[Floats]) -> "Memory":
        *windows, trust, belief, features = arrays[: -len(Verdicts._fields)]
        return cls(windows, trust, belief, features, Verdicts(*arrays[-len(Verdicts._fields) :]))


@dataclass(frozen=True)
class Stages:
    """The fitted stages, in the order in which a row meets them."""

    columns: Columns
    windows: Windows
    classifier: Any
    limits: Limits
    trust: Trust
    filter: Filter

    def __post_init__(self) -> None:
        """The kernels index by sensor without bounds checks."""
        sensors = len(self.columns.sensors)
        judged = len(getattr(self.classifier, "sensors_", self.columns.sensors))
        if not (
            np.array_equal(self.columns.owner, self.windows.habits.sensor)
            and sensors == judged == len(self.windows.habits.stillness)
        ):
            raise ValueError("the stages do not match in their sensors")

    def memory(self, recordings: int) -> Memory:
        """The memory of so many recordings that have not begun."""
        sensors = len(self.columns.sensors)
        verdict = np.zeros_like(self.filter.bias), 1.0, 0.0, np.zeros(sensors), 0.0
        features = np.full(len(self.windows.features), np.nan)
        one = [self.trust.memory(sensors), self.filter.memory(), features, *verdict]
        later = [np.repeat([own], recordings, axis=0) for own in one]
        return Memory.of(self.windows.memory(recordings) + later)

    def decide(
        self, steps: Snapshots, memory: Memory, nodes: Sequence[NodeReports] = ()
    ) -> Decided:
        """Classify, and again without the sensors that have been wrong for long; then filter.

        What one of the `nodes` has reported takes the place of that sensor's windows.
        """
        features, schedule = steps.features, steps.schedule
        symptoms = self.limits(features, len(self.columns.sensors))
        for node in nodes:
            at, failed = (node.present, node.sensor), np.isin(node.symptom, (SILENT, FROZEN))
            features[np.ix_(node.present, self.windows.owner == node.sensor)] = np.nan
            symptoms[at], steps.since[at] = node.symptom[node.present], node.since[node.present]
            steps.fault[at] = (node.symptom * failed)[node.present]
        verdicts = self._classify(features, nodes)
        if not isinstance(self.classifier, FusionClassifier):  # Only that one can judge an event.
            off_scale = np.isin(symptoms, (NOISY, OFF_SCALE)).sum(1)
            verdicts.unlike[2 * off_scale > np.count_nonzero(verdicts.health, 1)] = 1
        standing = self.trust(steps, verdicts.health, symptoms, memory.trust)
        if len(rows := np.flatnonzero(standing.distrusted.any(1))):
            left_out = standing.distrusted[rows][:, self.windows.owner]
            features[rows] = np.where(left_out, np.nan, features[rows])
            heeded = [node.take(rows, ~standing.distrusted[rows, node.sensor]) for node in nodes]
            again = self._classify(features[rows], heeded)
            # A sensor that is left out might be the lone witness of an event.
            again.unlike[:] = np.maximum(again.unlike, verdicts.unlike[rows])
            for whole, part in zip(verdicts, again, strict=True):
                whole[rows] = part
        speaks = np.asarray(verdicts.health.any(1))
        evidence = self.filter.evidence(verdicts.proba, verdicts.health.max(1) > USABLE)
        verdicts.proba[:] = self.filter(schedule, evidence, memory.filter)
        verdicts.health[(standing.distrusted | (steps.fault == FROZEN)) & speaks[:, None]] = BROKEN
        last = len(features) - 1 - np.unique(schedule.recording[::-1], return_index=True)[1]
        pairs = zip((memory.features, *memory.verdicts), (features, *verdicts), strict=True)
        for kept, new in pairs:
            kept[schedule.recording[last]] = new[last]
        return Decided(schedule, verdicts, standing, evidence, features)

    def assessment(self, verdicts: Verdicts) -> Assessment:
        """The mass is the filter's answer, discounted by the evidence that is lacking now."""
        proba, ignorance, conflict, health, unlike = verdicts
        classes = self.classifier.classes_
        masses = np.column_stack([proba * (1 - ignorance[:, None]), ignorance])
        mass = Mass.from_singletons(Frame(classes.tolist()), masses, check=False)
        return Assessment(classes, proba, mass, conflict, health, unlike > 0)

    def _classify(self, features: Floats, nodes: Sequence[NodeReports]) -> Verdicts:
        model, rows = self.classifier, len(features)
        if isinstance(model, SensorClassifier):
            seen = fuse_with_nodes(model, features, nodes) if nodes else model.assess(features)
            parts = (
                seen.proba,
                seen.mass.mass(model.frame_),
                seen.conflict,
                seen.health,
                seen.unlike,
            )
            return Verdicts(*(np.array(part, float, order="C") for part in parts))
        starts = np.searchsorted(self.windows.owner, np.arange(len(self.columns.sensors)))
        present = np.logical_or.reduceat(np.isfinite(features), starts, axis=1).astype(float)
        proba = np.array(model.predict_proba(features), float)
        return Verdicts(proba, 1 - present.mean(1), np.zeros(rows), present, np.zeros(rows))
