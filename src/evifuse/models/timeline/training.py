"""From labelled rows to labelled decisions, and the stages fitted on those."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import check_consistent_length

from evifuse.models import text
from evifuse.models.fusion.classifier import FusionClassifier
from evifuse.models.fusion.thresholds import Record, Thresholds
from evifuse.models.fusion.tuning import COMPONENTS
from evifuse.models.inputs import check_groups, check_labels
from evifuse.models.timeline.columns import Columns
from evifuse.models.timeline.filter import Filter
from evifuse.models.timeline.larger_events import (
    judge_strength_by_short_window,
    prolonged,
    steps_lasted,
)
from evifuse.models.timeline.stages import Stages
from evifuse.models.timeline.trust import Trust
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.checks import check_positive
from evifuse.signals.features import BAND
from evifuse.signals.limits import Limits
from evifuse.signals.readings import Readings
from evifuse.signals.scales import choose_scales
from evifuse.signals.schedule import Schedule
from evifuse.signals.windows import Windows

UNLABELLED = -1
# Neighbouring decisions share most of their windows, so a classifier gains little from more than
# this share of them. It gets at least the first number, and at most the second.
_SHARE_FITTED, _LEAST_FITTED, _MOST_FITTED = 0.2, 5_000, 20_000
_MOST_WATCHED = 10_000  # Decisions, labelled or not, from which the sensors' limits are taken.
_MOST_REPEATS = 12  # A held-out answer stands in for so many decisions that were thinned out.
_LEAST_GROUPS = 3  # With fewer recordings, validation cuts them into stretches.
# A fast sensor's features are so alike that these few components serve as well as all of them, and
# its node then fits a microcontroller.
_RANK_PER_CHANNEL, _LEAST_RANK = 3, 12
_DAMAGE_CAUTION = 0.3  # For a classifier that has no record of its own under faults.


@dataclass(frozen=True)
class Recorded:
    """Training rows, sorted by recording. `order` gives each one's place in the table."""

    columns: Columns
    readings: Readings
    order: Ints
    classes: NDArray[Any]
    y: Ints

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, columns: Columns | None = None) -> Self:
        columns = columns or Columns.fit(X, estimator.sensors)
        readings = columns.read(X, {})
        if not len(readings.time):
            raise ValueError("X has no rows")
        if not np.isfinite(readings.values).any():
            raise ValueError("X has no reading: every sensor's column is empty")
        classes, codes = np.zeros(0), np.zeros(len(readings.time), np.int64)
        if y is not None:
            check_consistent_length(readings.time, y)
            if len(known := is_labelled(y)) != len(codes):
                raise ValueError(f"y must have one label for each row; its shape is {np.shape(y)}")
            if not known.any():
                raise ValueError("no row has a label")
            classes, labels = check_labels(estimator, readings.time[known], _known(y, known))
            codes[:], codes[known] = UNLABELLED, labels
        order = np.argsort(readings.recording, kind="stable")
        if (np.diff(order) < 0).any():
            readings, codes = readings.take(order), codes[order]
        moves = np.diff(readings.time)[np.diff(readings.recording) == 0]
        if 3 * np.count_nonzero(moves < 0) > max(int(np.count_nonzero(moves)), 3):
            raise ValueError("the rows are not in order of time; sort them, oldest first")
        return cls(columns, readings, order, classes, codes)

    def windows(self, estimator: Any, across: bool) -> Windows:
        """By the estimator's `window` and `step`, where it has set them."""
        for name in ("window", "step"):
            if (seconds := getattr(estimator, name)) is not None:
                check_positive(name, seconds, most=1e9)
        known = self.y != UNLABELLED
        time, recording = self.readings.time[known], self.readings.recording[known]
        y = self.y[known] if len(self.classes) else None
        present = np.isfinite(self.readings.values)[known]
        step, widths = choose_scales(time, recording, present, y, estimator.window, estimator.step)
        levels = [len(self.columns.levels.get(name, ())) for name in self.columns.names]
        return Windows.fit(self.readings, self.columns.owner, levels, step, widths, across)


def compares_sensors(classifier: Any) -> bool:
    """Only a joint model may, since no node knows of the others."""
    return bool(getattr(classifier, "joint", False))


def is_labelled(y: Any) -> Bools:
    labels = np.asarray(y, object if isinstance(y, list | tuple) else None).ravel()
    if labels.dtype != object:
        return np.asarray(labels == labels)
    return ~np.isnan(text.encode(labels.tolist(), []))


def fit_stages(
    recorded: Recorded, windows: Windows, classifier: Any, groups: Any
) -> tuple[Stages, Thresholds]:
    recordings = int(recorded.readings.recording.max()) + 1
    schedule = windows.schedule(recorded.readings, windows.memory(recordings))[0]
    y = _labels_of(schedule, recorded.y)
    labelled = np.flatnonzero(y != UNLABELLED)
    most = int(np.clip(_SHARE_FITTED * len(labelled), _LEAST_FITTED, _MOST_FITTED))
    kept = labelled[_thinned(y[labelled], most)]
    watched = np.arange(0, len(y), 1 + len(y) // _MOST_WATCHED)
    features, usual = _features(recorded.readings, windows, [kept, watched])
    seen = np.isfinite(features).any(1)
    kept, features = kept[seen], features[seen]
    if lost := sorted(set(range(len(recorded.classes))) - set(y[kept].tolist())):
        raise ValueError(
            f"the class {recorded.classes[lost[0]]!r} never lasts for a step of {windows.step:g} s "
            "with a reading in it; give a shorter `step`"
        )
    if groups is not None:
        groups = check_groups(recorded.order, groups)[recorded.order][schedule.row[kept]]  # type: ignore[index]
    elif recordings >= _LEAST_GROUPS:
        groups = schedule.recording[kept]
    model = _for_windows(classifier, recorded.columns, windows)
    held_out = _fit_classifier(
        model, windows, features, y[kept], steps_lasted(schedule, y)[kept], recorded.classes, groups
    )

    source = np.maximum(np.searchsorted(kept, labelled, "right") - 1, 0)
    near = (np.arange(len(labelled)) - np.searchsorted(labelled, kept)[source] < _MOST_REPEATS) & (
        y[kept][source] == y[labelled]
    )
    tried, held_out = _joined(schedule, labelled[near]), held_out[source[near]]
    prior, y = np.bincount(y[kept]) / len(kept), y[labelled[near]]
    smoother = Filter.fit(tried, y, held_out, prior)
    limits, trust = (
        Limits.fit(windows, usual, compares_sensors(model)),
        Trust.for_window(windows.lengths[-1]),
    )
    # Overlapping windows count as one row.
    alike = np.cumsum(np.diff(tried.step // windows.widths[1], prepend=0) != 0)
    filtered = smoother(tried, smoother.evidence(held_out, np.ones(len(y), bool)))
    thresholds = _thresholds(model, filtered, y, alike, recorded.columns)
    return Stages(recorded.columns, windows, model, limits, trust, smoother), thresholds


def _fit_classifier(
    model: Any,
    windows: Windows,
    features: Floats,
    y: Ints,
    lasted: Ints,
    classes: NDArray[Any],
    groups: Ints | None,
) -> Floats:
    """Each row's held-out probabilities. A prolonged row lies beside its own, in the same fold."""
    copied, copies = prolonged(windows, features, y, lasted)
    rows = np.r_[np.arange(len(y)), copied]
    order = np.argsort(rows, kind="stable")
    rows, features = rows[order], np.vstack([features, copies])[order]
    held_out = model.fit_held_out(
        features, classes[y[rows]], None if groups is None else groups[rows]
    )
    judge_strength_by_short_window(model, windows, features, y[rows])
    return np.asarray(held_out[order < len(y)])


def _known(y: Any, known: Bools) -> NDArray[Any]:
    """The labels that are there. Gaps turn a column's integers into floats or objects."""
    labels = np.asarray(y, object if isinstance(y, list | tuple) else None).ravel()[known]
    if labels.dtype == object and not isinstance(labels[0], str):
        return np.array(labels.tolist())
    whole = labels.dtype.kind == "f" and not known.all() and (labels % 1 == 0).all()
    return labels.astype(np.int64) if whole else labels


def _labels_of(schedule: Schedule, y: Ints) -> Ints:
    """The class in the middle of the rows for which each decision stands.

    An idle step has the class that stood before it, if the rows on both sides are labelled.
    """
    labelled, idle = np.flatnonzero(y != UNLABELLED), schedule.idle
    rows = schedule.row[~idle]
    first, end = np.searchsorted(labelled, [rows, np.r_[rows[1:], len(y)]])
    middle = labelled[np.minimum((first + end) // 2, len(labelled) - 1)]
    labels = np.empty(len(idle), np.int64)
    labels[~idle] = np.where(end > first, y[middle], UNLABELLED)
    after = schedule.row[idle]
    labels[idle] = np.where(y[after] == UNLABELLED, UNLABELLED, y[after - 1])
    return labels


def _thinned(y: Ints, most: int) -> Ints:
    """About `most` rows in order, evenly spaced in each class. The commonest classes lose most."""
    sizes = np.sort(np.bincount(y))
    left = (most - np.r_[0, sizes.cumsum()[:-1]]) / np.arange(len(sizes), 0, -1)
    cap = int(left[np.argmax(sizes > left)] if sizes.sum() > most else sizes[-1])
    by_class = [np.flatnonzero(y == k) for k in np.unique(y)]
    kept = [own[np.linspace(0, len(own) - 1, min(len(own), cap)).astype(int)] for own in by_class]
    return np.sort(np.concatenate(kept))


def _features(readings: Readings, windows: Windows, wanted: list[Ints]) -> list[Floats]:
    """The features at each set of decisions. Those of all decisions might not fit in memory."""
    found, start = [np.empty((len(own), len(windows.features))) for own in wanted], 0
    for steps in windows(readings, windows.memory(int(readings.recording.max()) + 1)):
        for own, out in zip(wanted, found, strict=True):
            first, end = np.searchsorted(own, [start, start + len(steps.features)])
            out[first:end] = steps.features[own[first:end] - start]
        start += len(steps.features)
    return found


def _for_windows(classifier: Any, columns: Columns, windows: Windows) -> Any:
    model, owner = clone(classifier), windows.owner
    if "sensors" in model.get_params():
        sensors = {
            name: np.flatnonzero(owner == s).tolist() for s, name in enumerate(columns.sensors)
        }
        model.set_params(sensors=sensors)
    if isinstance(model, FusionClassifier) and not compares_sensors(model):
        channel, _, statistic = windows.features.T
        fast = np.bincount(owner, statistic == BAND)
        model.ranks = {
            name: min(
                max(_RANK_PER_CHANNEL * len(set(channel[owner == s])), _LEAST_RANK), COMPONENTS
            )
            for s, name in enumerate(columns.sensors)
            if fast[s]
        }
    return model


def _joined(schedule: Schedule, decisions: Ints) -> Schedule:
    """Some decisions, as if they were all. A recording begins at the first of its own."""
    begun = np.cumsum(schedule.first)[decisions]
    return schedule.take(decisions)._replace(first=np.diff(begun, prepend=0) != 0)


def _thresholds(model: Any, proba: Floats, y: Ints, row: Ints, columns: Columns) -> Thresholds:
    """The filter's own record for healthy rows, and the classifier's under damage if it has one."""
    healthy = Record.of(proba, y, row, np.ones(len(y)), 1.0)
    if isinstance(own := getattr(model, "thresholds_", None), Thresholds):
        return replace(own, records=[healthy, *own.records[1:]])
    records, sensors = [healthy, replace(healthy, caution=_DAMAGE_CAUTION)], len(columns.sensors)
    return Thresholds(records, np.arange(2), np.full(sensors, 1 / sensors), (), ())
