"""A few held-out rows that show how a fusion model decides, picked by fixed rules."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from evifuse.evaluation.comparison import Comparison
from evifuse.evaluation.damage import without
from evifuse.evaluation.trials import Trial
from evifuse.io.dataset import Dataset


@dataclass(frozen=True)
class Voice:
    """A sensor's part in a decision. `contribution` is the confidence lost without the sensor."""

    sensor: str
    opinion: str | None
    health: float
    contribution: float


@dataclass(frozen=True)
class Case:
    """One decision. `row` counts from 1, and the sensors that matter most come first."""

    title: str
    row: int
    truth: str
    label: str
    confidence: float
    voices: list[Voice]


def pick_cases(comparison: Comparison) -> list[Case]:
    """Explain the first method's typical success, closest call and surest mistake in one fold.

    The typical row comes twice: as it is, and with its most helpful sensor made to lie.
    """
    trial = next((trial for trial in comparison.trials if trial.model is not None), None)
    if trial is None:
        return []
    data, score = comparison.data, comparison.scores[0]
    rows = trial.test[np.argsort(score.proba[trial.test].max(1), kind="stable")]
    correct = score.proba[rows].argmax(1) == score.truth[rows]
    right, wrong = rows[correct], rows[~correct]

    def explain(title: str, row: int, readings: Dataset | None = None) -> Case:
        return _explain(title, int(row), trial, readings or data.take(np.array([row])))

    cases = []
    if len(right):
        typical = right[len(right) // 2]
        cases.append(explain("A typical right answer", typical))
        unlike = right[score.truth[right] != score.truth[typical]]
        if comparison.sensors and len(unlike):
            liar = max(cases[0].voices, key=lambda voice: voice.contribution).sensor
            donor = unlike[-1]
            title = f"The same row, with {liar} swapped for a reading of {data.labels[donor]}"
            cases.append(explain(title, typical, _swapped(data, typical, liar, donor)))
            cases[-1].voices.sort(key=lambda voice: voice.sensor != liar)
    if len(right) > 1:
        cases.append(explain("The least sure right answer", right[0]))
    if len(wrong):
        cases.append(explain("The surest mistake", wrong[-1]))
    return cases


def _swapped(data: Dataset, row: int, sensor: str, donor: int) -> Dataset:
    columns = [c.gather([donor if c.name in data.sensors[sensor] else row]) for c in data.readings]
    return replace(data.take(np.array([row])), readings=pl.DataFrame(columns))


def _explain(title: str, row: int, trial: Trial, one: Dataset) -> Case:
    # Not `explain`, which only the default model has.
    model, one = trial.model, trial.method.prepare(one)
    seen = model.assess(one.readings)
    each_absent = pl.concat([without(one, [sensor]).readings for sensor in one.sensors])
    falls = seen.confidence[0] - model.predict_proba(each_absent)[:, seen.choice[0]]
    masses = model.sensor_masses(one.readings)
    voices = []
    for sensor, health, fall in zip(masses, seen.health[0].tolist(), falls.tolist(), strict=True):
        chances = masses[sensor].pignistic()[0]
        opinion = str(seen.classes[chances.argmax()]) if np.ptp(chances) > 0 else None
        voices.append(Voice(sensor, opinion, health, fall))
    voices.sort(key=lambda voice: -abs(voice.contribution))
    label, confidence = str(seen.label[0]), float(seen.confidence[0])
    row = row if one.source_rows is None else int(one.source_rows[0])
    return Case(title, row + 1, str(one.labels[0]), label, confidence, voices)
