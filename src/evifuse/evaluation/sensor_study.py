"""What losing each sensor costs a fitted method, and how few sensors keep its accuracy."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from evifuse.evaluation.damage import without
from evifuse.evaluation.trials import Trial
from evifuse.io.dataset import Dataset
from evifuse.models.folds import fold_numbers
from evifuse.runtime.arrays import Ints
from evifuse.runtime.threads import run_each

TOLERANCE = 0.01
# Each sensor costs a few passes over the rows, so many sensors get fewer rows.
_ROWS_TIMES_SENSORS, _FEWEST_ROWS = 80_000, 600
_MOST_RECHECKS = 4


@dataclass(frozen=True)
class SensorStudy:
    """How one method fares on held-out rows when sensors go missing, with no refit.

    Attributes
    ----------
    method : str
    loss_costs : dict
        The fall in accuracy without each sensor alone, largest first.
    smallest_set : list of str
        The fewest sensors found that stay within `TOLERANCE` on half of the rows.
    set_accuracy, full_accuracy : float
        With that set and with all sensors, on the other half.
    """

    method: str
    loss_costs: dict[str, float]
    smallest_set: list[str]
    set_accuracy: float
    full_accuracy: float


@dataclass(frozen=True)
class _Bench:
    """Some held-out rows of each trial."""

    parts: list[tuple[Trial, Dataset]]
    truth: Ints

    @classmethod
    def of(cls, trials: Sequence[Trial], rows: Sequence[Ints], data: Dataset) -> "_Bench":
        parts = [(t, data.take(own)) for t, own in zip(trials, rows, strict=True) if len(own)]
        return cls(parts, np.unique(data.labels, return_inverse=True)[1][np.concatenate(rows)])

    def figures(self, lost: Collection[str] = ()) -> tuple[float, float]:
        """Accuracy, and the Brier score, which ranks sensors more steadily."""
        proba = np.vstack(run_each(lambda part: part[0].proba(without(part[1], lost)), self.parts))
        accuracy = float(np.mean(proba.argmax(1) == self.truth))
        proba[np.arange(len(proba)), self.truth] -= 1
        return accuracy, float((proba**2).sum(1).mean())


def study_sensors(trials: Sequence[Trial], data: Dataset, seed: int = 0) -> SensorStudy:
    """Take sensors away from the held-out rows of one method's trials."""
    method, rng = trials[0].method, np.random.default_rng(seed)
    sensors = list(method.prepare(data).sensors)
    share = max(_ROWS_TIMES_SENSORS // len(sensors), _FEWEST_ROWS) // len(trials) + 1
    rows = [np.sort(rng.permutation(trial.test)[:share]) for trial in trials]
    whole = _Bench.of(trials, rows, data)
    accuracy = whole.figures()[0]
    costs = {sensor: accuracy - whole.figures([sensor])[0] for sensor in sensors}

    halves = zip(*(_halves(own, data, at % 2, rng) for at, own in enumerate(rows)), strict=True)
    choosing, checking = (_Bench.of(trials, half, data) for half in halves)
    spare = _spare_sensors(choosing, sensors)
    return SensorStudy(
        method.name,
        dict(sorted(costs.items(), key=lambda item: -item[1])),
        [sensor for sensor in sensors if sensor not in spare],
        checking.figures(spare)[0],
        checking.figures()[0],
    )


def _halves(rows: Ints, data: Dataset, odd: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Two folds of the rows. Trials take turns to go first, since one fold may be the larger."""
    y = np.unique(data.labels[rows], return_inverse=True)[1]
    groups = None if data.groups is None else np.unique(data.groups[rows], return_inverse=True)[1]
    first = fold_numbers(y, groups, 2, rng) == odd
    return rows[first], rows[~first]


def _spare_sensors(bench: _Bench, sensors: list[str]) -> list[str]:
    """Drop the least missed sensor again and again; return the most that keep the accuracy.

    A sensor is seldom missed less once others are gone, so only the cheapest few are rechecked.
    """
    full, brier = bench.figures()
    costs = {sensor: bench.figures([sensor])[1] - brier for sensor in sensors}
    dropped, spare = list[str](), list[str]()
    while len(costs) > 1:
        fresh: dict[str, tuple[float, float]] = {}
        while len(fresh) < _MOST_RECHECKS and (s := min(costs, key=costs.__getitem__)) not in fresh:
            fresh[s] = bench.figures([*dropped, s])
            costs[s] = fresh[s][1] - brier
        dropped.append(min(fresh, key=costs.__getitem__))
        accuracy, brier = fresh[dropped[-1]]
        del costs[dropped[-1]]
        if accuracy >= full - TOLERANCE:
            spare = list(dropped)
    return spare
