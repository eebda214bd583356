"""Lasting faults: which sensors fail in each recording, and from when."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from evifuse.models.faults import Fault
from evifuse.models.timeline.columns import Columns
from evifuse.runtime.arrays import Floats, Ints
from evifuse.signals.readings import Readings

_EARLIEST, _LATEST = 0.1, 1 / 3  # The onset, as a share of the recording's rows.


@dataclass(frozen=True)
class Strike:
    """In the recording from row `first` to before `end`, the `sensors` fail at row `onset`."""

    first: int
    onset: int
    end: int
    sensors: Ints


def plan_strikes(readings: Readings, columns: Columns, turn: int, rng: Generator) -> list[Strike]:
    """Strike a third of each recording's sensors, and at least one, among those that report.

    The sensors take turns, starting from `turn`, so that a few recordings try them all.
    """
    strikes: list[Strike] = []
    firsts = np.flatnonzero(np.diff(readings.recording, prepend=-1)).tolist()
    for first, end in zip(firsts, [*firsts[1:], len(readings.time)], strict=True):
        onset = first + int(rng.uniform(_EARLIEST, _LATEST) * (end - first))
        heard = np.unique(columns.owner[np.isfinite(readings.values[onset:end]).any(0)])
        count = max(1, len(heard) // 3)
        struck = np.roll(heard, -count * (turn + len(strikes)))[:count]
        strikes.append(Strike(first, onset, end, np.sort(struck)))
    return strikes


def struck(
    readings: Readings,
    strikes: list[Strike],
    fault: Fault,
    columns: Columns,
    healthy: Floats,
    rng: Generator,
) -> Readings:
    """A copy with the fault. It moves a state's code, which then wraps round its levels."""
    values, owner = readings.values.copy(), columns.owner
    for strike in strikes:
        for sensor in strike.sensors:
            cells = slice(strike.onset, strike.end), owner == sensor
            values[cells] = fault(values[cells], healthy[:, cells[1]], rng)
    for j, name in enumerate(columns.names):
        if name in columns.levels:
            values[:, j] = values[:, j].round() % len(columns.levels[name])
    return readings._replace(values=values)
