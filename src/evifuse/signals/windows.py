"""Trailing windows: raw rows in, and a row of features at each decision out."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.lazy import cached_property
from evifuse.runtime.shapes import check_shapes
from evifuse.signals import features, summaries
from evifuse.signals.habits import Habits
from evifuse.signals.readings import Readings
from evifuse.signals.scales import MOST_STEPS
from evifuse.signals.schedule import CLOCK, Schedule, plan

_MOST_IDLE = 2_000  # Decisions stop so many steps after the last row, so a long gap costs little.
# A sensor gets a decision at each reading if its gaps reach this part of a step, or these seconds.
_SLOW_PART, _SLOW_SECONDS = 0.5, 10.0
# In seconds. A gap that is meant to be exactly at a limit may have been rounded to just past it.
SLACK = 5e-7
_BLOCK_CELLS = 8_000_000  # Bounds the features that are held at once.
_OTHER_CELLS = 64  # What a decision takes beside its features, in the later stages.


class Snapshots(NamedTuple):
    """Some decisions, and what the windows showed at each.

    Attributes
    ----------
    features : ndarray of shape (decisions, features)
        NaN for a sensor that is silent or frozen.
    fault, since : ndarray of shape (decisions, sensors)
        `SILENT`, `FROZEN` or 0; and the time of the sensor's last reading or last change.
    """

    schedule: Schedule
    features: Floats
    fault: Ints
    since: Floats


@dataclass(frozen=True)
class Windows:
    """A window covers the step so far and `widths` whole steps before it.

    `columns` and `levels` are from `choose_channels`, `features` from `choose_features`, and
    `filters` from `band_filters`.
    """

    step: float
    widths: Ints
    habits: Habits
    columns: Ints
    levels: Floats
    features: Ints
    filters: Floats
    urgent: Bools
    most_idle: int

    def __post_init__(self) -> None:
        sizes = check_shapes(
            self,
            widths="three",
            columns="channels three",
            levels="channels",
            features="features three",
            filters="channels bands three",
            urgent="columns",
        )
        ends = [sizes["channels"], 3, len(features.STATISTICS)]
        if not (
            (sizes["three"], sizes["bands"]) == (3, features.BANDS)
            and sizes["columns"] == len(self.habits.sensor)
            and 0 <= self.columns.min() <= self.columns.max() < sizes["columns"]
            and ((self.features >= 0) & (self.features < ends)).all()
            and 0 < self.widths[0] <= self.widths[1] <= self.widths[2] <= MOST_STEPS
            and self.widths.dtype == np.int64
            and (np.diff(self.habits.sensor[self.columns[:, 0]]) >= 0).all()
            and 0 < self.step < np.inf
            and 0 < self.most_idle <= _MOST_IDLE
        ):
            raise ValueError("the windows do not match their channels")

    @classmethod
    def fit(
        cls,
        readings: Readings,
        sensor: Ints,
        levels: list[int],
        step: float,
        widths: Ints,
        across: bool,
    ) -> Self:
        """Learn from rows that are sorted by recording. `sensor` and `levels` are each column's."""
        habits, window = Habits.fit(readings, sensor, np.array(levels) > 0, step), step * widths[1]
        columns, codes = features.choose_channels(readings, habits, levels, window)
        return cls(
            step,
            widths,
            habits,
            columns,
            codes,
            features.choose_features(columns, habits, window, across),
            features.band_filters(habits.pace[columns[:, 0]], window),
            habits.long_gap >= min(_SLOW_PART * step, _SLOW_SECONDS),
            int(min(habits.patience.max() / step + 3, _MOST_IDLE)),
        )

    @property
    def owner(self) -> Ints:
        """The sensor of each feature."""
        return np.asarray(self.habits.sensor[self.columns[self.features[:, 0], 0]])

    @property
    def lengths(self) -> tuple[float, ...]:
        """Of the three windows, in seconds."""
        return tuple(float(f"{width * self.step:.12g}") for width in self.widths)

    def of_sensor(self, sensor: int) -> Self:
        """The windows of one sensor alone, which take only its columns."""
        own = self.habits.sensor == sensor
        channels, chosen = own[self.columns[:, 0]], self.features[self.owner == sensor]
        return replace(
            self,
            habits=self.habits.of_sensor(sensor),
            columns=(np.cumsum(own) - 1)[self.columns[channels]],
            levels=self.levels[channels],
            features=chosen - [channels.argmax(), 0, 0],
            filters=self.filters[channels],
            urgent=self.urgent[own],
        )

    def memory(self, recordings: int) -> list[Floats]:
        """The clocks, marks, tracks and rings of so many recordings that have not begun."""
        channels = len(self.columns)
        return [
            np.tile(CLOCK, (recordings, 1)),
            np.zeros((recordings, 1 + len(self.habits.stillness))),
            np.zeros((recordings, channels, summaries.TRACKED)),
            np.zeros((recordings, channels, self.widths[-1] + 1, summaries.SUMS)),
        ]

    def schedule(
        self, readings: Readings, memory: list[Floats], arrives: Bools | None = None
    ) -> tuple[Schedule, Readings, Bools]:
        """All the decisions that the rows call for, and the rows with any late time moved up."""
        rows, arrives = self._arriving(readings, memory, arrives)
        return next(self._plans(rows, arrives, memory[0], sys.maxsize))[0], rows, arrives

    def __call__(
        self, readings: Readings, memory: list[Floats], arrives: Bools | None = None
    ) -> Iterator[Snapshots]:
        """Take in the rows, a block of decisions at a time. `memory` has a row for each recording.

        A row that never `arrives` only lets the time pass.
        """
        rows, arrives = self._arriving(readings, memory, arrives)
        block = 1 + _BLOCK_CELLS // (len(self.features) + _OTHER_CELLS)
        for own, start, stop in self._plans(rows, arrives, memory[0], block):
            shape = len(own.row), len(self.habits.stillness)
            found = np.empty((len(own.row), len(self.features)))
            steps = Snapshots(own, found, np.zeros(shape, np.int64), np.zeros(shape))
            summaries.run(
                rows, arrives, start, stop, own, self.channels, tuple(memory[1:]), steps[1:]
            )
            yield steps

    def _arriving(
        self, readings: Readings, memory: list[Floats], arrives: Bools | None
    ) -> tuple[Readings, Bools]:
        time, recording, values = readings
        if values.shape[1] != len(self.urgent) or recording.max(initial=-1) >= len(memory[0]):
            raise ValueError("the readings do not match the windows")
        arrives = np.ones(len(time), bool) if arrives is None else arrives
        return Readings(time.copy(), recording, values), arrives

    def _plans(
        self, rows: Readings, arrives: Bools, clocks: Floats, block: int
    ) -> Iterator[tuple[Schedule, int, int]]:
        """Blocks of decisions, with the range of their rows. Gaps may call for very many."""
        urgent = np.asarray(~np.isnan(rows.values[:, self.urgent]).all(1))
        limits, start = (float(self.step), int(self.most_idle), self.lengths[-1] + SLACK), 0
        while True:
            made, stop = plan(
                rows.time, rows.recording, arrives, urgent, clocks, *limits, start, block
            )
            yield Schedule(*made), start, stop
            if (start := stop) == len(arrives):
                return

    @cached_property
    def channels(self) -> summaries.Channels:
        """These windows channel by channel, as the kernel takes them."""
        habits, column = self.habits, self.columns[:, 0]
        size = np.linalg.norm(habits.rest[self.columns], axis=1)
        rest = np.where(column == self.columns[:, 1], habits.rest[column], size)
        statistics = self.features[self.features[:, 2] >= features.BAND, 0]
        return summaries.Channels(
            float(self.step),
            self.widths,
            self.columns,
            self.levels,
            habits.sensor[column],
            habits.is_state[column],
            habits.is_event[column],
            np.isin(np.arange(len(column)), statistics),
            self.filters,
            habits.patience[column] + SLACK,
            np.where(np.isnan(self.levels), rest, rest == self.levels),
            habits.stillness + SLACK,
            self.features,
        )
