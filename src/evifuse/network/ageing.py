"""How evidence fades, and how a model is made to heed a stale sensor less."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from evifuse.models.assessment import Assessment
from evifuse.runtime.arrays import Bools, Floats, Ints

# Evidence has faded to one step when it expires. Each further step may cost a call of the model.
_STEPS = 4


def freshness(age: Floats, max_age: Floats | float) -> Floats:
    """1 for the first half of `max_age`, and then falling to a quarter."""
    return 1 - (1 - 1 / _STEPS) * np.clip(age / (max_age / 2) - 1, 0, 1)


def beside_freshest(fresh: Floats, used: Bools) -> tuple[Floats, Floats]:
    """Each used sensor's freshness over that of its row's freshest, and the latter as a column."""
    freshest = np.max(fresh, axis=1, where=used, initial=1 / _STEPS, keepdims=True)
    return np.where(used, fresh / freshest, 1), freshest


def with_stale_sensors_faded(
    seen: Assessment, weight: Floats, fuse: Callable[[Ints, Bools], Assessment]
) -> Assessment:
    """Average the model's answers with and without each stale sensor, by its weight.

    Every model knows what to do when a sensor is absent, but a trained stage may answer anything
    to a faded mass. `seen` is the answer with all sensors, and `fuse(rows, kept)` gives the answer
    in some rows with only the sensors kept.
    """
    steps = np.rint(weight * _STEPS)
    if steps.min() == _STEPS:
        return seen
    answer, total = seen.proba.copy(), seen.proba.astype(float)
    for step in range(1, _STEPS):
        if len(rows := np.flatnonzero((steps == step).any(1))):
            fresher = fuse(rows, steps[rows] > step)
            answer[rows[fresher.decided]] = fresher.proba[fresher.decided]
        total += answer
    return replace(seen, proba=total / _STEPS)
