"""Events that last longer, or are stronger, than any in training.

Windows describe an event's shape as well as its level. Left alone, a classifier that has met only
brief fires would take one that goes on, or a fiercer one, for a fault of every sensor.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from evifuse.models.fusion import tuning
from evifuse.models.fusion.classifier import FusionClassifier
from evifuse.models.fusion.clusters import class_clusters
from evifuse.models.fusion.sensor.extremes import Extremes
from evifuse.models.fusion.sensor.measurements import Measurements
from evifuse.runtime.arrays import Floats, Ints
from evifuse.signals.features import CHANGES, LAST, MEAN, SLOPE, SPREAD
from evifuse.signals.schedule import Schedule
from evifuse.signals.windows import Windows

_LASTING = 0.15  # A class is given so large a share of rows in which it has lasted long.
_NEARLY = 0.7  # An odd sensor witnesses an event from this part of its usual strength.


def steps_lasted(schedule: Schedule, y: Ints) -> Ints:
    """At each decision, the steps since its class began."""
    begins = schedule.first | (np.diff(y, prepend=y[:1]) != 0)
    return np.asarray(schedule.step - schedule.step[begins][begins.cumsum() - 1])


def prolonged(windows: Windows, features: Floats, y: Ints, lasted: Ints) -> tuple[Ints, Floats]:
    """Some rows of the brief classes, and their features had the class gone on in the same way.

    The long window then comes to show what the middle one does.
    """
    _, middle, long = windows.widths
    chosen = []
    for k in np.unique(y):
        own = np.flatnonzero(y == k)
        lacking = int(_LASTING * len(own)) - np.count_nonzero(lasted[own] > long)
        settled = own[lasted[own] > middle]
        if lacking > 0 and len(settled):
            chosen.append(settled[np.linspace(0, len(settled) - 1, lacking).astype(np.int64)])
    rows = np.concatenate([np.zeros(0, np.int64), *chosen])
    place = {tuple(own): j for j, own in enumerate(windows.features.tolist())}
    source = [place[c, min(w, 1), k] for c, w, k in place]
    _, scale, statistic = windows.features.T
    factor = np.select(
        [statistic == CHANGES, statistic == SLOPE], [long / middle, middle / long], 1
    )
    steady = features[rows][:, source] * np.where(scale == 2, factor, 1)
    # The window fills gradually, and its spread falls only towards the end.
    filled = np.minimum(1.4 * np.random.default_rng(0).random((len(rows), 1)), 1)
    filled = filled ** np.where(np.isin(statistic, (SPREAD, SLOPE)), 2, 1)
    return rows, features[rows] + filled * (steady - features[rows])


def judge_strength_by_short_window(model: Any, windows: Windows, features: Floats, y: Ints) -> None:
    """Have the default model tell a stronger event by the latest level and spread alone.

    Those grow with its strength, whatever its shape and age.
    """
    if not isinstance(model, FusionClassifier):
        return
    _, scale, statistic = windows.features.T
    latest, rng = (scale == 0) & np.isin(statistic, (LAST, MEAN, SPREAD)), np.random.default_rng(0)
    for s, columns in enumerate(model.sensors_.values()):
        part, rows = model.evidence_[s], np.isfinite(features[:, columns]).all(1)
        if not isinstance(part.reader, Measurements) or not rows.any():
            continue
        readings, watched = features[rows][:, columns], latest[columns]
        # A channel's level and spread have one unit, so a stronger event keeps its direction.
        channel = windows.features[columns, 0]
        unit = np.sqrt(np.bincount(channel, readings.var(0) * watched))[channel]
        weights = watched / np.where(unit > 0, unit, np.inf)
        state = class_clusters(readings * weights, y[rows], tuning.SENSOR_STATES, rng)[2]
        extremes = Extremes.fit(readings, state, y[rows], weights)
        # At its usual strength too, an event's history may be unlike any in training.
        usual = np.linalg.norm((extremes.centres - extremes.origin) * weights, axis=1)
        extremes = replace(extremes, reach=_NEARLY * usual)
        model.evidence_[s] = replace(part, reader=replace(part.reader, extremes=extremes))
