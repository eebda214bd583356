"""Know a counter or a clock by how it moves: on at a steady pace, but for gaps and wraps."""

import numpy as np

from evifuse.runtime.arrays import Floats

_FEWEST_TICKS, _FEWEST_SHUFFLED = 20, 50
_FEWEST_STAIRS, _FEWEST_LOW_STAIRS = 10, 30
_MOSTLY = 0.9
_MOST_RESTARTS = 0.02
_LARGE = 1e4
_FINE = 1e5  # No instrument climbs steadily in steps this many times smaller than its reading.


def steady_step(values: Floats) -> float | None:
    """The usual step of a counter or a clock, or None if an instrument could give these values.

    A drifting reading falters or levels off. One that does neither still differs from a clock with
    an uneven step, which counts whole ticks, starts from zero, or has more digits than a sensor.
    """
    if _counts_in_stairs(values):
        return 1.0
    ticks = _without_repeats(values)
    if len(ticks) < _FEWEST_TICKS:
        return None
    steps = np.diff(ticks)
    if (step := _even_step(steps)) is not None:
        return step
    if len(ticks) == len(values) >= _FEWEST_SHUFFLED:
        ordered = np.diff(np.sort(values))
        if ordered.all() and (step := _even_step(ordered)) is not None:
            return step
    step = float(np.median(steps))
    if step <= 0:  # What falls unevenly is a battery or a barometer, and no clock.
        return None
    whole = bool((ticks == np.round(ticks)).all())
    falls = -steps[steps <= 0]
    most = (1 - _MOSTLY if whole and step <= 3 else _MOST_RESTARTS) * len(steps) + 1
    # A counter that wraps or restarts falls a long way. A reading falls by a step or so.
    if len(falls) > most or (falls < 5 * step).sum() > _MOST_RESTARTS * len(steps) * whole:
        return None
    paces = [_pace(third) for third in np.array_split(steps[steps > 0], 3)]
    from_zero = 0 <= ticks.min() < np.ptp(ticks) / 10
    # Rounding gives an even clock two steps, such as 0.033 and 0.034, where noise gives many.
    sizes = np.unique((steps / step).round(3))
    rounded = len(sizes) == 2 and np.ptp(sizes) < 0.1
    clocklike = whole or from_zero or rounded or np.abs(ticks).min() > _FINE * step
    return step if clocklike and max(paces) <= 2 * min(paces) else None


def _counts_in_stairs(values: Floats) -> bool:
    """Whether these are whole numbers that rise by one, once in every so many rows.

    A slow, coarse sensor climbs stairs too, but it flickers, and stays longer on some than others.
    A test rig's settings take larger steps.
    """
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    low = values.min() > 1 and values.max() <= 100  # Degrees and percentages may ramp for a while.
    if len(starts) < (_FEWEST_LOW_STAIRS if low else _FEWEST_STAIRS) or (values % 1).any():
        return False
    rows, steps = np.diff(starts[1:]), np.diff(values[starts])  # The first stair may be cut short.
    usual = np.median(rows)
    return bool(usual > 1 and min(np.mean(rows == usual), np.mean(steps == 1)) >= _MOSTLY)


def _without_repeats(values: Floats) -> Floats:
    """One value for each tick, if the rows come several to a tick at a fixed rate."""
    if 1 < np.abs(values).min() < _LARGE:  # A slow, coarse sensor climbs such stairs too.
        return values
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    rows = np.diff(starts)
    if len(rows) and np.mean(np.abs(rows - (usual := np.median(rows))) <= 1) >= _MOSTLY:
        return values[starts] if usual > 1 else values
    return values


def _even_step(steps: Floats) -> float | None:
    step = float(np.median(steps))
    even = np.mean(np.abs(steps - step) <= 1e-3 * abs(step)) >= _MOSTLY
    return abs(step) if step and even else None


def _pace(steps: Floats) -> float:
    """The mean step, without the pauses."""
    return float(np.minimum(steps, 3 * np.median(steps)).mean())
