"""A recording of any length, boiled down to what a picture can show."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from evifuse.models.timeline.columns import Columns
from evifuse.report.times import Times
from evifuse.runtime.arrays import Floats, Ints

BINS = 2048
_FINEST = 2.0**-10  # The first width of a bin, in seconds.


class Trace:
    """Rows gathered into bins of time. When the bins run out, neighbours are merged.

    Attributes
    ----------
    start, end, width : float
        The first and last times, and the width of a bin, in seconds.
    low, high : ndarray of shape (bins, columns)
    rows : ndarray of shape (bins,)
    health : ndarray of shape (bins, sensors)
        The sum over the rows.
    lanes : dict
        For each named series of classes, the rows of each class, shape (bins, classes).
    incidents : list of dict
        Each has a sensor, kind, start and end.
    injected : list of dict
        The same, for faults that were simulated.
    """

    def __init__(self, columns: Columns, classes: ArrayLike, clock: Times) -> None:
        self.columns, self.classes, self.clock = columns, np.asarray(classes), clock
        self.start, self.end, self.width = np.nan, -np.inf, _FINEST
        self.low, self.high = np.full((2, BINS, len(columns.names)), np.nan)
        self.rows, self.health = np.zeros(BINS), np.zeros((BINS, len(columns.sensors)))
        self.lanes: dict[str, Floats] = {}
        self.incidents: list[dict[str, Any]] = []
        self.injected: list[dict[str, Any]] = []

    def add(self, time: Floats, values: Floats, health: Floats, lanes: Mapping[str, Ints]) -> None:
        """Take in more rows. A lane numbers each row's class, and is negative for none."""
        self.start = float(time[0]) if np.isnan(self.start) else self.start
        self.end = max(self.end, float(time.max()))
        while self.end - self.start >= BINS * self.width:
            self._merge()
        bins = (np.maximum(time - self.start, 0) // self.width).astype(np.int64)
        values = np.where(np.isinf(values), np.nan, values)
        firsts = np.flatnonzero(np.diff(bins, prepend=-1))
        np.fmin.at(self.low, bins[firsts], np.fmin.reduceat(values, firsts))
        np.fmax.at(self.high, bins[firsts], np.fmax.reduceat(values, firsts))
        np.add.at(self.health, bins[firsts], np.add.reduceat(health, firsts))
        self.rows += np.bincount(bins, minlength=BINS)
        for name, own in lanes.items():
            counts = self.lanes.setdefault(name, np.zeros((BINS, len(self.classes))))
            np.add.at(counts, (bins[own >= 0], own[own >= 0]), 1)

    @property
    def times(self) -> Floats:
        """When each bin in use begins."""
        return self.start + self.width * np.arange((self.end - self.start) // self.width + 1)

    def _merge(self) -> None:
        self.width *= 2
        sums = [(own, np.add, 0.0) for own in (self.rows, self.health, *self.lanes.values())]
        for own, join, empty in [(self.low, np.fmin, np.nan), (self.high, np.fmax, np.nan), *sums]:
            own[: BINS // 2], own[BINS // 2 :] = join(own[::2], own[1::2]), empty
