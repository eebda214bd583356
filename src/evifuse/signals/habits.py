"""What is usual for a sensor: how often it reports, and how long it may stay unchanged."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.shapes import check_shapes
from evifuse.signals.readings import Readings, gaps_between

_BY_COLUMN = ("sensor", "is_state", "is_event", "pace", "long_gap", "patience", "rest")
_MARGIN = 3.0  # A silence or a stillness is a fault at this many times its usual longest.
_OWN_FAULTS = 2  # So many of the longest in training may have been faults themselves.
_LEAST_SEEN = 20  # With fewer gaps or changes than this, none is put down to a fault.
_LEAST_REPEATS = 10  # Fewer equal readings never mean that a sensor is frozen.
_IRREGULAR = 5.0  # A sensor keeps no pace if its long gaps are this many times its median.
_UNPACED = 2.5  # Long gaps over the median. It is 4.3 for events that come at random.
_ON_CHANGE = 0.01  # A sensor that repeats itself less than this may report only on change.
_HEARTBEATS = 0.3  # A sensor that repeats itself in this share of reports is not just on change.


@dataclass(frozen=True)
class Habits:
    """Times are in seconds, and infinite where there is no limit.

    Attributes
    ----------
    sensor : ndarray of shape (columns,)
    is_state : ndarray of shape (columns,)
        Whether the column holds text, or only two values.
    is_event : ndarray of shape (columns,)
        Whether it has one value and keeps no pace, as a button does. Each reading is then a change.
    pace, long_gap : ndarray of shape (columns,)
        The median time between readings, and the time that one gap in twenty exceeds.
    patience : ndarray of shape (columns,)
        How long a reading stands. After that the column is silent.
    rest : ndarray of shape (columns,)
        The reading at which the sensor stays longest, as a light meter does at night.
    stillness : ndarray of shape (sensors, 2)
        How long the sensor may repeat itself before it is frozen: elsewhere, and at rest.
    """

    sensor: Ints
    is_state: Bools
    is_event: Bools
    pace: Floats
    long_gap: Floats
    patience: Floats
    rest: Floats
    stillness: Floats

    def __post_init__(self) -> None:
        sizes = check_shapes(self, **dict.fromkeys(_BY_COLUMN, "columns"), stillness="sensors two")
        if sizes["two"] != 2 or set(self.sensor.tolist()) != set(range(sizes["sensors"])):
            raise ValueError("the habits do not match the sensors")

    @classmethod
    def fit(cls, readings: Readings, sensor: Ints, is_text: Bools, step: float) -> Self:
        """Learn from rows that are sorted by recording."""
        found = [_reporting(readings, j, bool(text)) for j, text in enumerate(is_text)]
        is_state, pace, long_gap, patience = (np.array(own) for own in zip(*found, strict=True))
        constant = np.fmin.reduce(readings.values) == np.fmax.reduce(readings.values)
        is_event = constant & (long_gap > _UNPACED * pace)
        patience[is_event] = np.inf
        rest, stillness = np.zeros(len(sensor)), np.empty((sensor.max() + 1, 2))
        for s in range(len(stillness)):
            own = sensor == s
            rest[own], limits = _stillness(readings._replace(values=readings.values[:, own]))
            least = max(_LEAST_REPEATS * pace[own].min(), 2 * step)
            stillness[s] = np.inf if is_state[own].all() else np.maximum(limits, least)
        patience = np.maximum(patience, 2 * step)
        return cls(sensor, is_state, is_event, pace, long_gap, patience, rest, stillness)

    def of_sensor(self, sensor: int) -> Self:
        own = self.sensor == sensor
        kept = {name: getattr(self, name)[own] for name in _BY_COLUMN}
        return type(self)(
            **kept | {"sensor": kept["sensor"] * 0}, stillness=self.stillness[[sensor]]
        )


def _reporting(readings: Readings, j: int, is_text: bool) -> tuple[bool, float, float, float]:
    column = readings.values[:, j]
    rows = np.flatnonzero(np.isfinite(column))
    values, gaps = column[rows], gaps_between(readings.time[rows], readings.recording[rows])
    extreme = (values == values.min(initial=np.inf)) | (values == values.max(initial=-np.inf))
    is_state = is_text or bool(extreme.all())
    if not len(gaps := gaps[gaps > 0]):
        return is_state, np.inf, np.inf, np.inf
    pace, long_gap = np.quantile(gaps, [0.5, 0.95])
    repeats = np.mean(np.diff(values) == 0)
    if is_state and (repeats < _HEARTBEATS or long_gap > _UNPACED * pace):
        return True, pace, long_gap, np.inf
    regular = long_gap < _IRREGULAR * pace and len(gaps) >= _LEAST_SEEN
    # A sensor that reports on change is quiet while it rests, as a light meter is at night.
    if regular and repeats < _ON_CHANGE:
        quiet = gaps_between(readings.time[rows], readings.recording[rows]) > _MARGIN * long_gap
        resting = np.unique(values[quiet], return_counts=True)[1].max(initial=0)
        regular = resting <= _OWN_FAULTS
    return is_state, pace, long_gap, _MARGIN * (long_gap if regular else _usual_longest(gaps))


def _stillness(readings: Readings) -> tuple[Floats, tuple[float, float]]:
    """One sensor's resting reading, and its limits elsewhere and there."""
    present = np.isfinite(readings.values)
    if not present.all():
        time, recording, values = readings.take(np.flatnonzero(present.any(1)))
        latest = np.maximum.accumulate(np.isfinite(values) * np.arange(len(time))[:, None])
        held = np.nan_to_num(np.take_along_axis(values, latest, 0), posinf=0)
        readings = Readings(time, recording, held)
    time, recording, values = readings
    if not len(time):
        return np.zeros(values.shape[1]), (np.inf, np.inf)
    changed = (values[1:] != values[:-1]).any(1) | (np.diff(recording) != 0)
    firsts = np.flatnonzero(np.r_[True, changed])
    lasted = np.add.reduceat(gaps_between(time, recording), firsts)
    longest = np.argsort(-lasted, kind="stable")[:_LEAST_SEEN]
    candidates, which = np.unique(values[firsts[longest]], axis=0, return_inverse=True)
    rest = candidates[np.bincount(which.ravel(), lasted[longest]).argmax()]
    resting = (values[firsts] == rest).all(1)
    # A break in the recording is no stillness, so only the time up to the last repeat counts.
    repeated = np.maximum(time[np.r_[firsts[1:], len(time)] - 1] - time[firsts], 0)
    if resting.all():
        return rest, (np.inf, np.inf)
    elsewhere = _MARGIN * _usual_longest(repeated[~resting])
    # One long stay is enough at an end of the scale, such as darkness.
    at_an_end = ((rest == values.min(0)) | (rest == values.max(0))).all()
    stays = np.count_nonzero(repeated[resting] > elsewhere / _MARGIN)
    habitual = stays > (0 if at_an_end else _OWN_FAULTS)
    if habitual or len(firsts) < _LEAST_SEEN:
        return rest, (elsewhere, np.inf)
    return rest, (elsewhere, elsewhere)


def _usual_longest(lengths: Floats) -> float:
    passed_over = _OWN_FAULTS if len(lengths) >= _LEAST_SEEN else 0
    return float(np.partition(lengths, -1 - passed_over)[-1 - passed_over])
