"""The step and the windows, from the rate of the rows and the durations of the classes."""

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.signals.readings import gaps_between

_STEPS_PER_WINDOW = 8
_SCALES = (0.25, 1, 3)  # The short window sees a change soon, and the long one what came before.
_BRIEFEST = 0.8  # The window is at most this part of the briefest class's usual duration.
# So many readings give steady statistics. More would only add delay, unless every class lasts long.
_ENOUGH_READINGS, _LEAST_PART = 100, 0.1
_MOST_PER_ROW = 100  # Steps between two rows. Training holds a decision for each.
MOST_STEPS = 512  # In the longest window. Memory and time grow with it.
_ROUND = np.r_[
    np.outer(10.0 ** np.arange(-9, 0), [1, 1.25, 2, 2.5, 4, 5]).ravel(),
    [1, 2, 3, 5, 10, 15, 30],
    np.outer([60], [1, 2, 3, 5, 10, 15, 30]).ravel(),
    np.outer([3600], [1, 2, 3, 6, 12, 24]).ravel(),
]


def choose_scales(
    time: Floats,
    recording: Ints,
    present: Bools,
    y: Ints | None,
    window: float | None,
    step: float | None,
) -> tuple[float, Ints]:
    """The step in seconds, and three windows in steps, from labelled rows sorted by recording."""
    gaps = gaps_between(time, recording)
    if not gaps.any():
        raise ValueError("the time never advances between the labelled rows of a recording")
    pace = float(np.median(gaps[gaps > 0]))
    # Sensors on clocks of their own make more rows, but no more readings of any column.
    each = (gaps_between(time[own], recording[own]) for own in present.T if own.any())
    quickest = min((float(np.median(own[own > 0])) for own in each if own.any()), default=pace)
    if step is None:
        chosen = window or _window(gaps, recording, y, quickest)
        step = _rounded(max(chosen / _STEPS_PER_WINDOW, min(pace, window or pace)))
    elif step * _MOST_PER_ROW < pace:
        raise ValueError(
            f"step is {step:g} s, but the rows are {pace:g} s apart; give a longer one"
        )
    middle = window / step if window else _STEPS_PER_WINDOW
    widths = np.maximum(np.rint(middle * np.array(_SCALES)), 1).astype(np.int64)
    if widths[-1] > MOST_STEPS:
        most = MOST_STEPS // _SCALES[-1]
        raise ValueError(f"the window is {middle:.0f} steps long, and the most is {most}")
    return float(step), widths


def _window(gaps: Floats, recording: Ints, y: Ints | None, pace: float) -> float:
    if y is None:
        return _ENOUGH_READINGS * pace
    firsts = np.flatnonzero(np.r_[True, (np.diff(y) != 0) | (np.diff(recording) != 0)])
    # The last gap of a run may span an unlabelled stretch.
    gaps[firsts - 1] = np.minimum(gaps[firsts - 1], np.quantile(gaps, 0.9))
    lasted = np.add.reduceat(gaps, firsts)
    brief = min(float(np.median(lasted[y[firsts] == k])) for k in np.unique(y))
    return min(_BRIEFEST * brief, max(_ENOUGH_READINGS * pace, _LEAST_PART * brief))


def _rounded(seconds: float) -> float:
    """The nearest step that people would choose, so that the timeline's times are round."""
    if seconds > _ROUND[-1]:
        return float(round(seconds / _ROUND[-1]) * _ROUND[-1])
    return float(f"{_ROUND[abs(np.log(_ROUND / seconds)).argmin()]:g}")
