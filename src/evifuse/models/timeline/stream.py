"""A timeline model at work. Whole tables, chunks and the fusion centre all run this."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evifuse.models.assessment import Assessment
from evifuse.models.fusion.results import Explanation
from evifuse.models.timeline.columns import Recordings
from evifuse.models.timeline.node_reports import NodeReports
from evifuse.models.timeline.stages import Decided, Memory, Stages, Verdicts
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import kernel
from evifuse.signals.readings import Readings
from evifuse.signals.schedule import LATEST, Schedule, overdue

Listener = Callable[[Decided], None]


class Stream:
    """Takes rows in chunks of any size, and answers as the model would for them all at once.

    Its memory grows with the number of recordings, and not with their length. Each of the
    `listeners` is called with every block of decisions.
    """

    def __init__(self, stages: Stages) -> None:
        self.stages, self.memory = stages, stages.memory(1)
        self.recordings: Recordings = {}
        self.listeners: list[Listener] = []
        self._blank = self.save(0)

    def predict(self, X: Any) -> NDArray[Any]:
        """For each row, the class that stands then."""
        verdicts, index = self.verdicts(X)
        return np.asarray(self.stages.classifier.classes_.take(verdicts.proba.argmax(1))[index])

    def assess(self, X: Any) -> Assessment:
        """For each row, the assessment that stands then."""
        verdicts, index = self.verdicts(X)
        return self.stages.assessment(Verdicts(*(part[index] for part in verdicts)))

    def explain(self, X: Any) -> Explanation:
        """The same, with each sensor's opinion and contribution at the latest decision."""

        def explained(features: Floats, verdicts: Verdicts) -> list[NDArray[Any]]:
            why = self.stages.classifier.explain(features)
            return [why.opinion, why.contribution, *verdicts]

        found, index = self._standing(X, explained)
        opinion, contribution, *verdicts = (part[index] for part in found)
        seen = self.stages.assessment(Verdicts(*verdicts))
        return Explanation(
            **{field.name: getattr(seen, field.name) for field in fields(seen)},
            sensors=list(self.stages.columns.sensors),
            opinion=opinion,
            contribution=contribution,
        )

    def verdicts(self, X: Any) -> tuple[Verdicts, Ints]:
        """Some verdicts, and for each row the index of the one that stands then."""
        found, index = self._standing(X, lambda features, verdicts: verdicts)
        return Verdicts(*found), index

    def read(self, X: Any) -> Readings:
        readings = self.stages.columns.read(X, self.recordings)
        self.make_room(len(self.recordings))
        return readings

    def feed(
        self,
        readings: Readings,
        arrives: Bools | None = None,
        nodes: Callable[[Schedule], Sequence[NodeReports]] | None = None,
    ) -> Iterator[Decided]:
        """Take in rows, and yield the decisions. A row that never `arrives` only lets time pass.

        `nodes` gives what any nodes have reported by each decision.
        """
        self.make_room(int(readings.recording.max(initial=0)) + 1)
        for steps in self.stages.windows(readings, self.memory.windows, arrives):
            if len(steps.features):
                reports = nodes(steps.schedule) if nodes else ()
                decided = self.stages.decide(steps, self.memory, reports)
                for listener in self.listeners:
                    listener(decided)
                yield decided

    def make_room(self, recordings: int) -> None:
        """Let the memory hold at least so many recordings."""
        if (lacking := recordings - (size := len(self.memory.trust))) > 0:
            more = self.stages.memory(max(lacking, size // 4))
            pairs = zip(self.memory.arrays, more.arrays, strict=True)
            self.memory = Memory.of([np.concatenate(pair) for pair in pairs])

    def save(self, recording: int) -> Floats:
        """One recording's memory, as a flat copy."""
        return np.concatenate([array[recording].ravel() for array in self.memory.arrays])

    def restore(self, recording: int, saved: Floats) -> None:
        """Take up what `save` gave under the same model."""
        if len(saved) != len(self._blank):
            raise ValueError("the saved memory does not match the model")
        start = 0
        for array in self.memory.arrays:
            own = array[recording : recording + 1]
            own[:] = saved[start : (start := start + own.size)].reshape(own.shape)

    def forget(self, recording: int) -> None:
        """Clear a recording's memory, so that its number can serve another."""
        self.restore(recording, self._blank)

    def reached(self, recording: int) -> float:
        """A recording's latest time, or minus infinity if it has not begun."""
        return float(np.fmax(self.memory.windows[0][recording, LATEST], -np.inf))

    def overdue(self, now: float) -> Ints:
        """The recordings for which a step has ended by `now` with no row and no decision."""
        windows = self.stages.windows
        return overdue(self.memory.windows[0], now, windows.step, windows.most_idle)

    def _standing(
        self, X: Any, describe: Callable[[Floats, Verdicts], Sequence[NDArray[Any]]]
    ) -> tuple[list[NDArray[Any]], Ints]:
        """Describe the decisions that stood in the rows' recordings, and then those at the rows."""
        readings = self.read(X)
        known, recording = np.unique(np.r_[0, readings.recording], return_inverse=True)
        stood = Verdicts(*(part[known] for part in self.memory.verdicts))
        found, rows = [describe(self.memory.features[known], stood)], []
        for decided in self.feed(readings):
            at_row = ~decided.schedule.idle
            found.append([part[at_row] for part in describe(decided.features, decided.verdicts)])
            rows.append(decided.schedule.row[at_row])
        index = latest_decisions(recording[1:], rows, len(known))
        return [np.concatenate(parts) for parts in zip(*found, strict=True)], index


def latest_decisions(recording: Ints, rows: list[Ints], earlier: int) -> Ints:
    """For each row, the index of its latest decision, among those at `rows`.

    They follow some `earlier` ones, which are by recording.
    """
    index = recording.copy()
    _latest(index, np.concatenate([*rows, [-1]]), np.arange(recording.max(initial=0) + 1), earlier)
    return index


@kernel
def _latest(index: Ints, rows: Ints, latest: Ints, earlier: int) -> None:
    d = 0
    for r in range(len(index)):
        if rows[d] == r:
            latest[index[r]] = earlier + d
            d += 1
        index[r] = latest[index[r]]
