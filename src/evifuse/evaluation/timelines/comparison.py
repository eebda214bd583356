"""Cross-validate `TimelineClassifier` beside a stock model, healthy and under lasting faults."""

import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from evifuse.evaluation.timelines.scores import TimelineScore
from evifuse.evaluation.timelines.split import TimeSplit
from evifuse.evaluation.timelines.trial import METHODS, Example, Outcome, run_fold
from evifuse.evaluation.timelines.verdict import TimelineVerdict, judge
from evifuse.io.tables.table import list_names
from evifuse.models.inputs import check_groups
from evifuse.models.timeline.columns import RECORDING, TIME, as_frame
from evifuse.models.timeline.timeline_classifier import TimelineClassifier
from evifuse.models.timeline.training import UNLABELLED, Recorded
from evifuse.runtime.threads import run_each
from evifuse.signals.readings import gaps_between


@dataclass(frozen=True)
class TimelineComparison:
    """Everything that a comparison found; text, JSON and the report are views of it.

    Attributes
    ----------
    data : dict
        The size of the data, its sensors and its classes.
    scores : list of TimelineScore
        The timeline model's, and then the stock model's.
    named : dict
        For each fault, how many struck sensors got an incident, and how many were struck. For
        "healthy" it counts all sensors in all held-out recordings.
    example : Example
        The held-out recording to show, which is part of the one named `example_name`.
    first_time : data frame
        The first row's `time`, which shows what kind of times the data has.
    """

    data: dict[str, Any]
    classes: NDArray[Any]
    split: TimeSplit
    scores: list[TimelineScore]
    named: dict[str, tuple[int, int]]
    example: Example
    example_name: Any
    first_time: Any
    verdict: TimelineVerdict
    caveats: list[str]

    def as_dict(self) -> dict[str, Any]:
        """The figures and the verdict, as plain data."""
        return {
            "data": self.data,
            "folds": self.split.folds,
            "split": {"by": self.split.by, "text": self.split.text},
            "methods": [score.as_dict() for score in self.scores],
            "incidents": {own: {"named": n, "of": of} for own, (n, of) in self.named.items()},
            "verdict": asdict(self.verdict),
            "caveats": self.caveats,
        }


def compare_timelines(
    X: Any,
    y: Any,
    groups: Any = None,
    model: TimelineClassifier | None = None,
    folds: int = 5,
    seed: int = 0,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> TimelineComparison:
    """Fit both models on healthy rows, and test them on the same healthy and faulty recordings.

    Parameters
    ----------
    X, y, groups
        As `TimelineClassifier.fit` takes them.
    model : TimelineClassifier, optional
        Its sensors, window and step serve the stock model too.
    folds : int
        The most folds to use; few groups or recordings allow fewer.
    seed : int
        Seeds both models, the faults, and which groups share a fold.
    progress : callable
        Called with the number of folds done and their total.
    """
    model = TimelineClassifier(random_state=seed) if model is None else model
    recorded, table = Recorded.of(model, X, y), as_frame(X)
    readings, classes = recorded.readings, recorded.classes
    if groups is not None:
        groups = np.asarray(check_groups(recorded.order, groups))[recorded.order]
    with warnings.catch_warnings():
        # Small classes are reported as caveats.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        warnings.simplefilter("ignore", ConvergenceWarning)
        split, finished = (
            TimeSplit.of(readings.recording, recorded.y, groups, folds, seed),
            count(1),
        )
        if split.folds < 2:
            raise ValueError("there are too few labelled rows to cross-validate")

        cuts = np.diff([readings.recording, split.fold], prepend=-1).any(0)
        begun = split.fold[cuts & (split.fold >= 0)]

        def run(fold: int) -> Outcome:
            together = groups if split.by == "groups" else None
            turn = int(np.sum(begun < fold))
            outcome = run_fold(recorded, split.fold == fold, together, model, turn, seed)
            progress(next(finished), split.folds)
            return outcome

        progress(0, split.folds)
        outcomes = run_each(run, range(split.folds))

    conditions = list(outcomes[0].named)
    scores = [
        TimelineScore(name, title, {c: [o.tallies[c][name] for o in outcomes] for c in conditions})
        for name, title in METHODS.items()
    ]
    named = {
        own: (sum(o.named[own][0] for o in outcomes), sum(o.named[own][1] for o in outcomes))
        for own in conditions
    }
    example = max((outcome.example for outcome in outcomes), key=lambda own: own.interest)
    name = (
        table[RECORDING][int(recorded.order[example.row])] if RECORDING in table.columns else None
    )
    sizes = np.bincount(recorded.y[recorded.y != UNLABELLED]).tolist()
    data = {
        "rows": len(recorded.y),
        "labelled": sum(sizes),
        "recordings": int(readings.recording.max()) + 1,
        "seconds": float(gaps_between(readings.time, readings.recording).sum()),
        "sensors": recorded.columns.sensors,
        "classes": dict(zip(map(str, classes), sizes, strict=True)),
    }
    verdict, caveats = judge(*scores), split.caveats(recorded.y, classes)
    if spared := [s for s in recorded.columns.sensors if not any(s in o.struck for o in outcomes)]:
        caveats.append(f"No fault struck {list_names(spared)}, as there are too few recordings.")
    return TimelineComparison(
        data,
        classes,
        split,
        scores,
        named,
        example,
        name,
        table[:1, [TIME]].to_native(),
        verdict,
        caveats,
    )
