"""When decisions are made.

Time is cut into steps that are counted from zero, so that all sensors and nodes share them. A
decision is made at the first row of each step, at every row that a slow sensor reports in, and at
the end of a step that had no row.
"""

from typing import NamedTuple

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import kernel

# A recording's clock: its latest time, the step of its latest row, and its latest step decided.
LATEST, _HEARD, _DECIDED = range(3)
CLOCK = np.full(3, np.nan)
# A time that is meant to lie on the edge of a step may have been rounded to just before it.
EDGE = 1e-3


class Schedule(NamedTuple):
    """The decisions that some rows call for, in order.

    Attributes
    ----------
    row : ndarray
        The row that each decision is made at, or just before if it is `idle`.
    step : ndarray
        The number of its step.
    first : ndarray
        Whether the recording begins there, or begins again because its clock was set back.
    """

    row: Ints
    recording: Ints
    time: Floats
    step: Ints
    idle: Bools
    first: Bools

    def take(self, decisions: Ints | Bools | slice) -> "Schedule":
        return Schedule(*(part[decisions] for part in self))  # type: ignore[arg-type]


def overdue(clocks: Floats, now: float, step: float, most_idle: int) -> Ints:
    """The recordings for which `plan` would make an idle decision at `now`."""
    end = np.minimum(np.floor(now / step + EDGE), clocks[:, _HEARD] + most_idle)
    return np.flatnonzero(clocks[:, _DECIDED] + 1 < end)


@kernel
def plan(
    time: Floats,
    recording: Ints,
    arrives: Bools,
    urgent: Bools,
    clocks: Floats,
    step: float,
    most_idle: int,
    most_late: float,
    start: int,
    enough: int,
) -> tuple[tuple[Ints, Ints, Floats, Ints, Bools, Bools], int]:
    """The fields of a `Schedule` from the row `start`, and the row before which it had `enough`.

    It advances `clocks`, and moves up the `time` of a late row. A row that never `arrives` only
    lets the time pass.
    """
    made, stop = [(0, 0.0, 0, False, False)][:0], len(time)
    for r in range(start, len(time)):
        if len(made) >= enough:
            stop = r
            break
        clock = clocks[recording[r]]
        first = np.isnan(clock[LATEST]) or time[r] < clock[LATEST] - most_late
        if not first:
            time[r] = max(time[r], clock[LATEST])
        elif not arrives[r]:
            continue
        now = int(np.floor(time[r] / step + EDGE))
        if not first:
            for idle in range(int(clock[_DECIDED]) + 1, min(now, int(clock[_HEARD]) + most_idle)):
                made.append((r, (idle + 1) * step, idle, True, False))
                clock[_DECIDED], clock[LATEST] = idle, (idle + 1) * step
        if arrives[r]:
            if first or urgent[r] or now > clock[_DECIDED]:
                made.append((r, time[r], now, False, first))
            clock[LATEST], clock[_HEARD], clock[_DECIDED] = time[r], now, now
    row, at, number = (
        np.empty(len(made), np.int64),
        np.empty(len(made)),
        np.empty(len(made), np.int64),
    )
    is_idle, is_first = np.empty(len(made), np.bool_), np.empty(len(made), np.bool_)
    for d in range(len(made)):
        row[d], at[d], number[d], is_idle[d], is_first[d] = made[d]
    return (row, recording[row], at, number, is_idle, is_first), stop
