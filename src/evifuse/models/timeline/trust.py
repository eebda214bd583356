"""Trust with memory, and each sensor's status.

Two running means follow each sensor. Its `doubt` is how far the classifier has lately distrusted
it, and its `alarm` also counts every symptom, such as noise or silence. An incident begins when
the alarm passes `raised` and ends when it falls under `cleared`, so it does not flap. During one, a
sensor that is also in doubt is left out. A real event may well be off scale, but is not doubted.
"""

from dataclasses import astuple, dataclass
from typing import NamedTuple, Self

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import ordered_kernel
from evifuse.signals.limits import DRIFTING, TURNED
from evifuse.signals.summaries import FROZEN, SILENT
from evifuse.signals.windows import Snapshots

STATUSES = ("ok", "silent", "frozen", "noisy", "off scale", "drifting")
OK = 0
# In seconds. A sensor that is heard or moves again is plainly back, however long the windows are.
RECOVERY = 600.0
_DOUBT, _ALARM, _STATUS, _SINCE, _BEGAN, _LAST_BAD, _TIME = range(7)


class Standing(NamedTuple):
    """Each of shape (decisions, sensors). `since` is when the status began."""

    status: Ints
    since: Floats
    changed: Bools
    distrusted: Bools


@dataclass(frozen=True)
class Trust:
    """The means rise with the time constant `rise` and fall with `fall`, both in seconds.

    A sensor is doubted in full only while the others' mean health is at least `sound`. One that is
    past its limits raises the alarm `haste` times as fast.
    """

    rise: float
    fall: float
    raised: float = 0.75
    cleared: float = 0.3
    sound: float = 0.6
    haste: float = 3.0

    @classmethod
    def for_window(cls, longest: float) -> Self:
        """A moment's oddity stays in the `longest` window for that long, and must not count."""
        return cls(2 * longest, 3 * longest)

    @staticmethod
    def memory(sensors: int) -> Floats:
        return np.zeros((sensors, 7))

    def __call__(self, steps: Snapshots, health: Floats, symptom: Ints, memory: Floats) -> Standing:
        out = Standing(*(np.zeros(health.shape, kind) for kind in (np.int64, float, bool, bool)))
        symptom = np.where(steps.fault > 0, steps.fault, symptom)
        settings = np.array(astuple(self), float)
        _follow(steps, np.ascontiguousarray(health), symptom, settings, memory, out)
        return out


@ordered_kernel
def _follow(
    steps: Snapshots,
    health: Floats,
    symptom: Ints,
    settings: Floats,
    memory: Floats,
    out: Standing,
) -> None:
    (rise, fall, raised, cleared, sound, haste), schedule = settings, steps.schedule
    for d in range(len(health)):
        now, own = schedule.time[d], memory[schedule.recording[d]]
        for s in range(len(own)):
            out.status[d, s] = own[s, _STATUS]
        if schedule.first[d]:
            own[:], own[:, _SINCE], own[:, _BEGAN], own[:, _TIME] = 0.0, now, now, now
        # One row after a long gap is still only one row.
        passed = min(now - own[0, _TIME], rise / 4)
        up, down, left_out = passed / rise, passed / fall, 0
        present, total = np.count_nonzero(health[d]), health[d].sum()
        for s in range(len(own)):
            own[s, _TIME], kind = now, symptom[d, s]
            # Where all sensors look odd at once, it is the scene that is new.
            others = (total - health[d, s]) / (present - 1) if present > 1 else 1.0
            suspicion = (1 - health[d, s]) * min(others / sound, 1.0) if health[d, s] > 0 else 0.0
            if kind == TURNED:  # It is of no use in this pose, but will be in the next.
                kind, suspicion = OK, 0.0
            change = suspicion - own[s, _DOUBT]
            own[s, _DOUBT] += change * (up if change > 0 else down)
            suspicion = 1.0 if kind else suspicion
            if own[s, _ALARM] < cleared / 2 and suspicion < 0.5:
                own[s, _BEGAN] = now
            change = suspicion - own[s, _ALARM]
            rate = up if change > 0 or not own[s, _STATUS] else down
            if change < 0 and own[s, _STATUS] in (SILENT, FROZEN):
                rate = max(rate, passed / RECOVERY)
            own[s, _ALARM] += change * min(rate * (haste if kind else 1.0), 1.0)
            if suspicion >= 0.5:
                own[s, _LAST_BAD] = now
            if kind in (SILENT, FROZEN):
                if own[s, _STATUS] != kind:
                    own[s, _STATUS] = kind
                    own[s, _SINCE] = max(steps.since[d, s], own[s, _SINCE])
                own[s, _ALARM] = max(own[s, _ALARM], 1.5 * cleared)
            elif not own[s, _STATUS] and own[s, _ALARM] > raised:
                own[s, _STATUS] = kind if kind else DRIFTING
                own[s, _SINCE] = max(own[s, _BEGAN], own[s, _SINCE])
            elif own[s, _STATUS] and own[s, _ALARM] < cleared:
                own[s, _STATUS], own[s, _SINCE] = OK, own[s, _LAST_BAD]
            out.changed[d, s] = out.status[d, s] != own[s, _STATUS]
            out.status[d, s], out.since[d, s] = own[s, _STATUS], own[s, _SINCE]
            doubted = own[s, _STATUS] > 0 and own[s, _DOUBT] > cleared and health[d, s] > 0
            out.distrusted[d, s] = doubted
            left_out += doubted
        if 2 * left_out > present:  # Most sensors are seldom faulty together.
            out.distrusted[d] = False
