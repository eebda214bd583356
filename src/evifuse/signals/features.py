"""Which channels a sensor has, and which statistics of them are its features."""

import numpy as np

from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.signals.habits import Habits
from evifuse.signals.readings import Readings

BANDS = 4
STATISTICS = (
    *("last", "mean", "spread", "min", "max", "skew", "slope", "roughness", "rise"),
    *("changes", "age", "lag", *(f"band{b + 1}" for b in range(BANDS))),
)
LAST, MEAN, SPREAD, MIN, MAX, SKEW, SLOPE, ROUGHNESS, RISE, CHANGES, AGE, LAG, BAND = range(13)

# For each kind of channel, its statistics over the short, the middle and the long window.
_FAST = (
    (MEAN, SPREAD),
    (MEAN, SPREAD, MIN, MAX, SKEW, SLOPE, ROUGHNESS, *range(BAND, BAND + BANDS)),
    (MEAN, SPREAD, SLOPE),
)
_SLOW = (
    (LAST, MEAN, SPREAD),
    (MEAN, SPREAD, MIN, MAX, SLOPE, ROUGHNESS, RISE),
    (MEAN, SPREAD, SLOPE, RISE),
)
_STATE = ((LAST, AGE, LAG, CHANGES), (MEAN, CHANGES), (MEAN, CHANGES))
_LEAST_FOR_SPECTRUM = 16  # Readings in the middle window.
_MOST_LEVELS = 12  # The commonest states of a column each get a channel.
_LIKE_AXES = 5.0  # Three columns are a vector if their spreads differ by less than this factor.
_HIGHEST, _QUALITY = 0.3, 1.2  # Of the bands: in cycles per reading, and centre over width.


def choose_channels(
    readings: Readings, habits: Habits, levels: list[int], window: float
) -> tuple[Ints, Floats]:
    """Each channel's three columns, and its level. `levels` counts each column's, if it is text.

    A channel with three different columns is the size of that vector. One whose level is not NaN
    is 1 while its column has that code. Any other is simply its column.
    """
    channels: list[tuple[list[int], float]] = []
    for s in range(len(habits.stillness)):
        own = np.flatnonzero(habits.sensor == s).tolist()
        for j in own:
            codes = [np.nan] if not levels[j] else _common(readings.values[:, j], levels[j])
            channels += [([j] * 3, code) for code in codes]
        if len(own) == 3 and _is_fast(habits, window)[own].all():
            vectors = readings.values[:: 1 + len(readings.time) // 10_000, own]
            spreads = np.ma.masked_invalid(vectors).std(0)
            if np.isfinite(vectors).all(1).any() and spreads.max() < _LIKE_AXES * spreads.min():
                channels.append((own, np.nan))
    return np.array([own for own, _ in channels]), np.array([code for _, code in channels])


def choose_features(columns: Ints, habits: Habits, window: float, across: bool) -> Ints:
    """Each feature's channel, window and statistic. A `LAG` compares sensors, so needs `across`."""
    fast = _is_fast(habits, window)
    return np.array(
        [
            (channel, scale, statistic)
            for channel, j in enumerate(columns[:, 0])
            for scale, own in enumerate(
                _STATE if habits.is_state[j] else _FAST if fast[j] else _SLOW
            )
            for statistic in own
            if across or statistic != LAG
        ]
    )


def band_filters(pace: Floats, window: float) -> Floats:
    """Resonators y = b (x - x2) + a1 y1 + a2 y2, as (b, a1, a2), shape (channels, BANDS, 3).

    Their centres are evenly spaced in octaves, down to two cycles in a window.
    """
    lowest = np.minimum(2 * pace / window, _HIGHEST / 4)
    angle = 2 * np.pi * np.geomspace(lowest, _HIGHEST, BANDS, axis=1)
    width = np.sin(angle) / (2 * _QUALITY)
    terms = np.stack([width, 2 * np.cos(angle), width - 1], axis=2)
    return np.asarray(terms / (1 + width[..., None]))


def _is_fast(habits: Habits, window: float) -> Bools:
    regular = habits.long_gap * _LEAST_FOR_SPECTRUM <= 2 * window
    return ~habits.is_state & regular & (habits.pace * _LEAST_FOR_SPECTRUM <= window)


def _common(codes: Floats, levels: int) -> list[float]:
    counts = np.bincount(codes[np.isfinite(codes)].astype(np.int64), minlength=levels)
    if levels == 2:
        return [1.0]
    return [float(code) for code in np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])]
