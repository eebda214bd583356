"""The reports of `evifuse evaluate --time`, and of `evifuse predict` with a timeline model."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from evifuse.evaluation.timelines.comparison import TimelineComparison
from evifuse.evaluation.timelines.scores import HEALTHY, duration
from evifuse.evaluation.timelines.trial import METHODS
from evifuse.io.recordings.clock import Clock
from evifuse.io.recordings.unlabelled import Chunk
from evifuse.models.timeline.history import Incidents
from evifuse.models.timeline.timeline_classifier import TimelineClassifier
from evifuse.report import timeline_plots as plots
from evifuse.report.page import picture, render
from evifuse.report.times import Times
from evifuse.report.trace import Trace

MOST_TRACED, MOST_DRAWN, MOST_LISTED = 50, 4, 100  # Recordings, recordings, and rows of a table.


class TimelinePage:
    """The report of new recordings, which takes their rows in chunks of any size.

    It keeps a `Trace` of each of the first `MOST_TRACED` recordings, and the incidents of all.
    """

    def __init__(self, model: TimelineClassifier) -> None:
        self._stream, self._classes, self._clock = model.stream(), model.classes_, Times()
        self._incidents, self._traces = Incidents(self._stream), dict[int, Trace]()
        self._rows = np.zeros(len(self._classes) + 1, np.int64)  # The last are the undecided.

    def add(self, X: Any, clock: Clock | None = None) -> None:
        """Classify more rows, as `model.stream()` would. `clock` is that of their file."""
        readings = self._stream.read(X)
        if not len(readings.time):
            return
        verdicts, index = self._stream.verdicts(X)
        has_class = verdicts.health.any(1) & (verdicts.unlike == 0)
        said = np.where(has_class, verdicts.proba.argmax(1), -1)[index]
        self._clock = Times.of(X, clock)
        self._rows += np.bincount(said % len(self._rows), minlength=len(self._rows))
        for e in np.unique(readings.recording[readings.recording < MOST_TRACED]).tolist():
            if e not in self._traces:
                self._traces[e] = Trace(self._stream.stages.columns, self._classes, self._clock)
            own = np.flatnonzero(readings.recording == e)
            time, _, values = readings.take(own)
            self._traces[e].add(time, values, verdicts.health[index[own]], {"Class": said[own]})

    def watch(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """Pass on the chunks of a file, and add each."""
        for chunk in chunks:
            self.add(chunk.X, chunk.clock)
            yield chunk

    def traces(self) -> dict[Any, Trace]:
        """Each traced recording by name, for `plot_timeline`."""
        names, incidents = list(self._stream.recordings), self._found()
        for e, trace in self._traces.items():
            trace.incidents = [own for own in incidents if own["recording"] == names[e]]
        return {names[e]: trace for e, trace in self._traces.items()}

    def html(self, title: str = "your data") -> str:
        """One page that needs no other file. It draws the recordings with most incidents."""
        drawn = sorted(self.traces().items(), key=lambda item: -len(item[1].incidents))[:MOST_DRAWN]
        incidents, rows = self._found(), self._rows.tolist()
        classes = sorted(zip(self._classes, rows, strict=False), key=lambda item: -item[1])
        return render(
            "timeline.html",
            title=title,
            rows=sum(rows),
            undecided=rows[-1],
            classes=[own for own in classes if own[1]][:MOST_LISTED],
            recordings=len(self._stream.recordings),
            traced=len(self._traces),
            drawn=[(name, _drawing(trace)) for name, trace in drawn],
            incidents=_listed(incidents, self._clock),
            troubled=list(dict.fromkeys(own["sensor"] for own in incidents)),
        )

    def _found(self) -> list[dict[str, Any]]:
        return pl.DataFrame(self._incidents.table()).to_dicts()


def example_trace(comparison: TimelineComparison, clock: Clock | None = None) -> Trace:
    """The held-out recording with which the report opens, for `plot_timeline`."""
    example = comparison.example
    trace = Trace(example.columns, comparison.classes, Times.of(comparison.first_time, clock))
    lanes = {plots.TRUTH: example.truth} | {
        METHODS[name]: own for name, own in example.said.items()
    }
    trace.add(example.readings.time, example.readings.values, example.health, lanes)
    trace.incidents = example.incidents
    trace.injected = [
        {"sensor": sensor, "kind": example.fault, "start": example.onset, "end": trace.end}
        for sensor in example.sensors
    ]
    return trace


def timeline_comparison_html(
    comparison: TimelineComparison, title: str = "your data", clock: Clock | None = None
) -> str:
    """The result of `compare_timelines`, as one HTML page that needs no other file.

    With the `clock` of the file that was read, times are shown in its zone.
    """
    example, scores, trace = comparison.example, comparison.scores, example_trace(comparison, clock)
    judged = (example.readings.time >= example.onset) & (example.truth >= 0)
    after = [own for own in example.incidents if own["end"] > example.onset]
    named = {own["sensor"] for own in after}
    f1 = np.array([score.pooled(HEALTHY).class_f1 for score in scores]).T
    return render(
        "timeline_comparison.html",
        title=title,
        comparison=comparison,
        methods=[score.as_dict() for score in scores],
        duration=duration,
        drawing=_drawing(trace),
        onset=trace.clock(example.onset),
        incidents=_listed(example.incidents, trace.clock),
        kinds=list(dict.fromkeys(o["kind"] for o in after if o["sensor"] in example.sensors)),
        unnamed=[sensor for sensor in example.sensors if sensor not in named],
        right=[np.mean((said == example.truth)[judged]) for said in example.said.values()]
        if judged.any()
        else None,
        faults_plot=picture(plots.plot_faults, scores, height=3.2),
        classes=[(comparison.classes[k], f1[k]) for k in np.argsort(f1[:, 0])[:MOST_LISTED]],
    )


def _drawing(trace: Trace) -> dict[str, Any]:
    height, sensors = plots.timeline_height(trace), trace.columns.sensors
    shown = plots.shown_sensors(trace)
    return {
        "plot": picture(plots.plot_timeline, trace, height=height, width=plots.WIDTH_INCHES),
        "shown": len(shown),
        "sensors": len(sensors),
        "channels": plots.MOST_CHANNELS,
        "cut": any(len(sensors[name]) > plots.MOST_CHANNELS for name in shown),
    }


def _listed(incidents: list[dict[str, Any]], clock: Times) -> dict[str, Any]:
    """The longest incidents, in their own order."""
    lengths = np.array([own["end"] - own["start"] for own in incidents])
    rows = [
        incidents[at] | {"from": clock(incidents[at]["start"]), "length": duration(lengths[at])}
        for at in np.sort(np.argsort(-lengths, kind="stable")[:MOST_LISTED])
    ]
    return {"rows": rows, "count": len(incidents)}
