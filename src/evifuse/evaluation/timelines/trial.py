"""One fold: fit both models, and run them on the held-out recordings under each condition."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.base import clone

from evifuse.evaluation.timelines.rival import WindowedForest
from evifuse.evaluation.timelines.scores import HEALTHY, Tally
from evifuse.evaluation.timelines.strikes import Strike, plan_strikes, struck
from evifuse.models.faults import LASTING_FAULTS
from evifuse.models.timeline.columns import RECORDING, TIME, Columns
from evifuse.models.timeline.history import Incidents
from evifuse.models.timeline.timeline_classifier import TimelineClassifier
from evifuse.models.timeline.training import UNLABELLED, Recorded
from evifuse.models.timeline.transformer import TrailingWindows
from evifuse.runtime.arrays import Bools, Floats, Ints
from evifuse.signals.readings import Readings

METHODS = {"timeline": "Timeline model", "forest": "Random forest"}
_MOST_HEALTHY_ROWS = 5000  # From which the size of a fault is taken.


@dataclass(frozen=True)
class Example:
    """A held-out recording, in which the `sensors` have the `fault` from the time `onset`.

    Attributes
    ----------
    interest : tuple
        The example to show is the greatest by this, which no model's answers enter.
    row : int
        Its first row, among all the sorted ones.
    said : dict
        Each method's class at each row.
    health : ndarray of shape (rows, sensors)
    incidents : list of dict
    """

    interest: tuple[int, ...]
    row: int
    fault: str
    sensors: list[str]
    onset: float
    columns: Columns
    readings: Readings
    truth: Ints
    said: dict[str, Ints]
    health: Floats
    incidents: list[dict[str, Any]]


@dataclass(frozen=True)
class Outcome:
    """`tallies` is by condition and then method. `named` is as in `TimelineComparison`."""

    tallies: dict[str, dict[str, Tally]]
    named: dict[str, tuple[int, int]]
    struck: set[str]
    example: Example


def run_fold(
    recorded: Recorded,
    held: Bools,
    groups: NDArray[Any] | None,
    model: TimelineClassifier,
    turn: int,
    seed: int,
) -> Outcome:
    """Learn from the rows that are not `held`. Under a fault, rows count from its onset.

    `turn` is the number of recordings that earlier folds hold out.
    """
    columns, names = recorded.columns, list(recorded.columns.sensors)
    train, test = _side(recorded.readings, ~held), _side(recorded.readings, held)
    y, truth, X = recorded.y[~held], recorded.y[held], _frame(train, columns)
    if len(np.unique(y[y != UNLABELLED])) < 2:
        raise ValueError(
            "with one fold held out, a single class is left to learn from; each class must "
            "occur at several times, or in several recordings or groups"
        )
    model = clone(model).set_params(sensors=columns.sensors)
    model.fit(X, np.where(y == UNLABELLED, np.nan, y), None if groups is None else groups[~held])
    windows = TrailingWindows(columns.sensors, window=model.window, step=model.step)
    forest = WindowedForest(windows, seed).fit(X, y)

    rng = np.random.default_rng([seed, turn])
    usual = rng.choice(train.values, _MOST_HEALTHY_ROWS)
    usual[np.isinf(usual)] = np.nan
    strikes = plan_strikes(test, columns, turn, rng)
    onsets = np.array([strike.onset for strike in strikes])[test.recording]
    after = np.where(np.arange(len(truth)) >= onsets, truth, UNLABELLED)
    heard = {
        (e, names[s])
        for e, strike in enumerate(strikes)
        for s in columns.owner[np.isfinite(test.values[strike.first : strike.end]).any(0)]
    }
    hit = {(e, names[s]) for e, strike in enumerate(strikes) for s in strike.sensors}
    tallies, named, examples = {}, {}, list[Example]()
    for condition, fault in {HEALTHY: None, **LASTING_FAULTS}.items():
        readings = struck(test, strikes, fault, columns, usual, rng) if fault else test
        X, incidents = _frame(readings, columns), Incidents(stream := model.stream())
        verdicts, index = stream.verdicts(X)
        ours = model.classes_.astype(np.int64)[verdicts.proba.argmax(1)][index]
        said = dict(zip(METHODS, (ours, forest.predict(X)), strict=True))
        judged, asked = (after, hit) if fault else (truth, heard)
        tallies[condition] = {
            name: Tally.of(test.time, test.recording, judged, own, len(recorded.classes))
            for name, own in said.items()
        }
        found = pl.DataFrame(incidents.table()).to_dicts()
        blamed = {
            (own["recording"], own["sensor"])
            for own in found
            if not fault or own["end"] > test.time[strikes[own["recording"]].onset]
        }
        named[condition] = len(asked & blamed), len(asked)
        if fault:
            interest = [_interest(condition, own, test, readings, truth) for own in strikes]
            strike = strikes[e := interest.index(max(interest))]
            rows = np.arange(strike.first, strike.end)
            example = Example(
                interest[e],
                int(np.flatnonzero(held)[strike.first]),
                condition,
                [names[s] for s in strike.sensors],
                float(test.time[strike.onset]),
                columns,
                readings.take(rows),
                truth[rows],
                {name: own[rows] for name, own in said.items()},
                verdicts.health[index[rows]],
                [own for own in found if own["recording"] == e],
            )
            examples = [max([*examples, example], key=lambda own: own.interest)]
    return Outcome(tallies, named, {sensor for _, sensor in hit}, examples[0])


def _interest(
    fault: str, strike: Strike, healthy: Readings, faulty: Readings, truth: Ints
) -> tuple[int, ...]:
    """Prefer a fault that altered readings, a frozen sensor, and most classes and changes after."""
    rows = slice(strike.onset, strike.end)
    altered = not np.array_equal(healthy.values[rows], faulty.values[rows], equal_nan=True)
    labels = truth[rows][truth[rows] != UNLABELLED]
    return altered, fault == "frozen", len(np.unique(labels)), int(np.sum(np.diff(labels) != 0))


def _side(readings: Readings, rows: Bools) -> Readings:
    """Some rows. Each unbroken stretch is a recording, so that no window spans a cut."""
    chosen = np.flatnonzero(rows)
    own = readings.take(chosen)
    begins = (np.diff(chosen, prepend=-2) > 1) | (np.diff(own.recording, prepend=-1) != 0)
    return own._replace(recording=begins.cumsum() - 1)


def _frame(readings: Readings, columns: Columns) -> pl.DataFrame:
    series = [pl.Series(TIME, readings.time), pl.Series(RECORDING, readings.recording)]
    for name, values in zip(columns.names, readings.values.T, strict=True):
        own = pl.Series(name, values)
        if levels := columns.levels.get(name):
            own = pl.Series(name, levels).gather(own.cast(pl.Int64, strict=False))
        series.append(own)
    return pl.DataFrame(series)
