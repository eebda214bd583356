"""The kernel behind the windows.

Each channel keeps a ring with the sums of its latest steps, so memory does not grow with the rate,
and a window's statistics come from a few additions. A step's sums are taken about its first
reading, which keeps a small spread exact beside a large level.
"""

from typing import NamedTuple

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.runtime.jit import ordered_kernel
from evifuse.signals import features as f
from evifuse.signals.features import BANDS
from evifuse.signals.readings import Readings
from evifuse.signals.schedule import Schedule

SILENT, FROZEN = 1, 2
# What is tracked of a channel: its last two readings, when it was last heard and last changed,
# and the last two outputs of each band's filter.
_LAST, _BEFORE, _HEARD, _CHANGED, _FILTERED = range(5)
TRACKED = _FILTERED + 2 * BANDS
# The sums of a step.
_COUNT, _BASE, _FIRST, _SECOND, _THIRD, _LOW, _HIGH, _MOVED, _CHANGES, _ENERGY = range(10)
SUMS = _ENERGY + BANDS
OLDEST = 2_000.0  # In steps. A change longer ago than this is as good as none.
_STATISTICS = len(f.STATISTICS)


class Channels(NamedTuple):
    """`Windows` and its habits, channel by channel."""

    step: float
    widths: Ints
    columns: Ints
    levels: Floats
    sensor: Ints
    is_state: Bools
    is_event: Bools
    has_spectrum: Bools
    filters: Floats
    patience: Floats
    rest: Floats
    stillness: Floats
    features: Ints


@ordered_kernel
def run(
    rows: Readings,
    arrives: Bools,
    start: int,
    stop: int,
    schedule: Schedule,
    channels: Channels,
    memory: tuple[Floats, ...],
    steps: tuple[Floats, Ints, Floats],
) -> None:
    """Add the rows from `start` to `stop`, and describe the windows at each decision among them.

    A recording's `marks` are its open step, and then when each sensor last changed.
    """
    (marks, tracks, rings), (out, fault, since) = memory, steps
    found, row = np.empty((len(channels.sensor), 3, _STATISTICS)), start
    for d in range(len(schedule.row)):
        at, now, e = schedule.row[d], schedule.time[d], schedule.recording[d]
        _add_rows(rows, arrives, row, at, channels, marks, tracks, rings)
        row = max(row, at)
        if schedule.first[d]:
            _begin(schedule.step[d], now, channels, marks[e], tracks[e], rings[e])
        _open(schedule.step[d], channels, marks[e], tracks[e], rings[e])
        if not schedule.idle[d]:
            _add_rows(rows, arrives, at, at + 1, channels, marks, tracks, rings)
            row = at + 1
        _watch(now, channels, marks[e], tracks[e], fault[d], since[d])
        _describe(schedule.step[d], now, channels, tracks[e], rings[e], fault[d], found)
        for i in range(len(channels.features)):
            out[d, i] = found[
                channels.features[i, 0], channels.features[i, 1], channels.features[i, 2]
            ]
    _add_rows(rows, arrives, row, stop, channels, marks, tracks, rings)


@ordered_kernel
def _begin(
    step: int, now: float, channels: Channels, mark: Floats, track: Floats, ring: Floats
) -> None:
    """A state that reports only its changes is taken to be at rest until it does."""
    mark[0], mark[1:], track[:], ring[:] = step, now, 0.0, 0.0
    for c in range(len(track)):
        assumed = channels.is_state[c] and np.isinf(channels.patience[c])
        track[c, _LAST] = channels.rest[c] if assumed else np.nan
        track[c, _HEARD], track[c, _CHANGED] = now, -np.inf


@ordered_kernel
def _open(step: int, channels: Channels, mark: Floats, track: Floats, ring: Floats) -> None:
    """Move on to `step`. A step without a reading gets the last one, for as long as that stands."""
    size, patience = ring.shape[1], channels.patience
    skipped = step - int(mark[0]) > size
    for closing in range(max(int(mark[0]), step - size), step):
        old, new = closing % size, (closing + 1) % size
        for c in range(len(track)):
            last = track[c, _LAST]
            stands = closing * channels.step - track[c, _HEARD] <= patience[c]
            if not skipped and ring[c, old, _COUNT] == 0 and stands and last == last:
                ring[c, old, _COUNT] = 1
                ring[c, old, _BASE] = ring[c, old, _LOW] = ring[c, old, _HIGH] = last
            for i in range(SUMS):
                ring[c, new, i] = 0
        skipped = False
    mark[0] = step


@ordered_kernel
def _add_rows(
    rows: Readings,
    arrives: Bools,
    start: int,
    stop: int,
    channels: Channels,
    marks: Floats,
    tracks: Floats,
    rings: Floats,
) -> None:
    values, columns, filters = rows.values, channels.columns, channels.filters
    for r in range(start, stop):
        if not arrives[r]:
            continue
        now, e = rows.time[r], rows.recording[r]
        slot = int(marks[e, 0]) % rings.shape[2]
        for c in range(len(columns)):
            x = values[r, columns[c, 0]]
            if columns[c, 0] != columns[c, 1]:
                x = np.sqrt(x * x + values[r, columns[c, 1]] ** 2 + values[r, columns[c, 2]] ** 2)
            if x != x:
                continue
            last, gap = tracks[e, c, _LAST], now - tracks[e, c, _HEARD]
            if np.isinf(x):
                tracks[e, c, _LAST], tracks[e, c, _HEARD] = np.nan, now
                tracks[e, c, _CHANGED] = now
                continue
            if channels.levels[c] == channels.levels[c]:
                x = 1.0 if x == channels.levels[c] else 0.0
            if last != last or gap > channels.patience[c]:
                last = tracks[e, c, _BEFORE] = x
                marks[e, 1 + channels.sensor[c]] = now
                for i in range(_FILTERED, TRACKED):
                    tracks[e, c, i] = 0
            if rings[e, c, slot, _COUNT] == 0:
                rings[e, c, slot, _BASE] = rings[e, c, slot, _LOW] = rings[e, c, slot, _HIGH] = x
            offset = x - rings[e, c, slot, _BASE]
            rings[e, c, slot, _COUNT] += 1
            rings[e, c, slot, _FIRST] += offset
            rings[e, c, slot, _SECOND] += offset * offset
            rings[e, c, slot, _THIRD] += offset * offset * offset
            rings[e, c, slot, _LOW] = min(rings[e, c, slot, _LOW], x)
            rings[e, c, slot, _HIGH] = max(rings[e, c, slot, _HIGH], x)
            rings[e, c, slot, _MOVED] += abs(x - last)
            if x != last or channels.is_event[c]:
                rings[e, c, slot, _CHANGES] += 1
                tracks[e, c, _CHANGED] = marks[e, 1 + channels.sensor[c]] = now
            if channels.has_spectrum[c]:
                drive = x - tracks[e, c, _BEFORE]
                for b in range(BANDS):
                    y1, y2 = tracks[e, c, _FILTERED + b], tracks[e, c, _FILTERED + BANDS + b]
                    y = filters[c, b, 0] * drive + filters[c, b, 1] * y1 + filters[c, b, 2] * y2
                    y = y if abs(y) > 1e-15 else 0.0  # Arithmetic crawls on subnormal numbers.
                    tracks[e, c, _FILTERED + b], tracks[e, c, _FILTERED + BANDS + b] = y, y1
                    rings[e, c, slot, _ENERGY + b] += y * y
            tracks[e, c, _BEFORE], tracks[e, c, _LAST], tracks[e, c, _HEARD] = last, x, now


@ordered_kernel
def _watch(
    now: float, channels: Channels, mark: Floats, track: Floats, fault: Ints, since: Floats
) -> None:
    """Find the sensors that are silent in every channel, or frozen."""
    c = 0
    for s in range(len(fault)):
        heard, alive, resting, awaited = -np.inf, False, True, False
        while c < len(track) and channels.sensor[c] == s:
            last, fresh = track[c, _LAST], now - track[c, _HEARD] <= channels.patience[c]
            heard = max(heard, track[c, _HEARD])
            alive |= fresh and last == last
            awaited |= fresh and track[c, _CHANGED] == -np.inf
            resting &= last != last or abs(last - channels.rest[c]) <= 1e-9 * abs(last)
            c += 1
        if not alive and not awaited:
            fault[s], since[s] = SILENT, heard
        elif alive and heard - mark[1 + s] > channels.stillness[s, int(resting)]:
            fault[s], since[s] = FROZEN, mark[1 + s]


@ordered_kernel
def _describe(
    step: int,
    now: float,
    channels: Channels,
    track: Floats,
    ring: Floats,
    fault: Ints,
    found: Floats,
) -> None:
    """Every statistic of every channel, into `found` of shape (channels, windows, statistics)."""
    youngest, energy = OLDEST, np.empty(BANDS)
    for c in range(len(track)):
        if channels.is_state[c]:
            youngest = min(youngest, (now - track[c, _CHANGED]) / channels.step)
    for c in range(len(track)):
        last, size = track[c, _LAST], ring.shape[1]
        if (
            last != last
            or fault[channels.sensor[c]]
            or now - track[c, _HEARD] > channels.patience[c]
        ):
            found[c] = np.nan
            continue
        age = min(max(now - track[c, _CHANGED], 0.0) / channels.step, OLDEST)
        count = first = second = third = moved = changes = when = when2 = trend = 0.0
        low, high, back, slot = last, last, 0, step % size
        energy[:] = 0
        for w in range(3):
            while back <= channels.widths[w]:
                n = ring[c, slot, _COUNT]
                if n:
                    shift, a, b = (
                        ring[c, slot, _BASE] - last,
                        ring[c, slot, _FIRST],
                        ring[c, slot, _SECOND],
                    )
                    total = a + n * shift
                    count, first = count + n, first + total
                    second += b + shift * (a + total)
                    third += ring[c, slot, _THIRD] + shift * (3 * b + shift * (2 * a + total))
                    when, when2, trend = when - n * back, when2 + n * back**2, trend - back * total
                    low, high = min(low, ring[c, slot, _LOW]), max(high, ring[c, slot, _HIGH])
                    moved, changes = (
                        moved + ring[c, slot, _MOVED],
                        changes + ring[c, slot, _CHANGES],
                    )
                    for i in range(BANDS):
                        energy[i] += ring[c, slot, _ENERGY + i]
                back, slot = back + 1, (slot if slot else size) - 1
            each = 1 / max(count, 1.0)
            mean = first * each
            variance = max(second * each - mean * mean, 0.0)
            spread, width = np.sqrt(variance), when2 - when * when * each
            skew = third * each - mean * (3 * variance + mean * mean)
            found[c, w, f.LAST], found[c, w, f.MEAN], found[c, w, f.RISE] = last, last + mean, -mean
            found[c, w, f.SPREAD], found[c, w, f.MIN], found[c, w, f.MAX] = spread, low, high
            found[c, w, f.SKEW] = skew / (variance * spread) if variance * spread > 0 else 0.0
            found[c, w, f.SLOPE] = (
                (trend - when * mean) / (width * channels.step) if width > 0.1 else 0.0
            )
            found[c, w, f.ROUGHNESS], found[c, w, f.CHANGES] = moved * each, changes
            if channels.is_state[c]:
                found[c, w, f.AGE] = np.log1p(age)
                found[c, w, f.LAG] = np.log1p(max(age - youngest, 0.0))
            whole = energy.sum() + 1e-30
            for i in range(BANDS):
                found[c, w, f.BAND + i] = np.sqrt(energy[i] / whole)
