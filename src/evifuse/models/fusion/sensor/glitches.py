"""Rare training readings: those that go with a class are signal, and wild others are glitches."""

import numpy as np
from scipy.special import bdtrc

from evifuse.models.fusion import tuning
from evifuse.runtime.arrays import Bools, Floats, Ints


def find_glitches(readings: Floats, y: Ints) -> Bools:
    """The few readings that lie wildly outside their column's range, in no class's favour.

    One such reading would stretch the range so far that no later fault could leave it.
    """
    glitches = np.zeros(readings.shape, bool)
    for signed in (readings, -readings):
        wild = signed > _highest_tame(signed)
        for j in np.flatnonzero(wild.any(0)):
            glitches[:, j] |= wild[:, j] & ~marks_its_class(wild[:, j], y)
    return glitches


def marks_its_class(rare: Bools, y: Ints) -> Bools:
    """Which `rare` rows belong to a class that has more of them than chance would give it."""
    sizes, found = np.bincount(y), np.bincount(y, rare).astype(np.int64)
    chance = bdtrc(found - 1, found.sum(), sizes / len(y))
    marked = ((chance < tuning.COINCIDENCE) & (found > 1)) | (4 * found > sizes)
    return np.asarray(rare & marked[y])


def _highest_tame(readings: Floats) -> Floats:
    """For each column, the reading below the first wide gap among its highest few."""
    ordered, count = np.sort(readings.T), np.isfinite(readings).sum(0)
    few = np.maximum((tuning.MOST_GLITCHES * count).astype(np.int64), 1)
    places = (count - 1 - few)[:, None] + np.minimum(np.arange(few.max() + 1), few[:, None])
    top = np.take_along_axis(ordered, np.maximum(places, 0), 1)
    ranges = top - np.take_along_axis(ordered, np.minimum(few, len(readings) - 1)[:, None], 1)
    gaps = (ranges[:, :-1] > 0) & (np.diff(top) > tuning.GLITCH_RANGES * ranges[:, :-1])
    return np.where(gaps.any(1), top[np.arange(len(top)), gaps.argmax(1)], np.inf)
