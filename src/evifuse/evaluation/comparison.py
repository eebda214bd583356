"""Cross-validate fusion methods beside the baselines, all on the same folds."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from evifuse.evaluation.damage import under_each_fault
from evifuse.evaluation.scores import Score
from evifuse.evaluation.sensor_study import SensorStudy, study_sensors
from evifuse.evaluation.split import Split, fold_caveats
from evifuse.evaluation.trials import Trial
from evifuse.evaluation.verdict import Conclusion, judge
from evifuse.io.dataset import Dataset
from evifuse.io.tables.table import list_names
from evifuse.methods.catalogue import FUSION_METHODS, METHODS, Method, fusion_method
from evifuse.models.faults import FAULTS
from evifuse.models.folds import outer_folds
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.threads import run_each

_MOST_FAULTY_ROWS = 1000  # Of each fold, for each kind of fault.


@dataclass(frozen=True)
class Comparison:
    """Everything that a comparison found; text and JSON are views of it.

    Attributes
    ----------
    data : Dataset
    classes : ndarray of shape (n_classes,)
        The order of the columns of each score's probabilities.
    folds : int
    scores : list of Score
    sensors : SensorStudy or None
        Of the first method. None if it has one sensor.
    trials : list of Trial
        The first method's model for each fold, with the rows that it never saw.
    verdict : Conclusion
    caveats : list of str
    """

    data: Dataset
    classes: NDArray[Any]
    folds: int
    scores: list[Score]
    sensors: SensorStudy | None
    trials: list[Trial]
    verdict: Conclusion
    caveats: list[str]

    @property
    def split(self) -> Split:
        """How the rows were split."""
        return Split.of(self.data.summary()["groups"], self.data.time_columns)

    def as_dict(self) -> dict[str, Any]:
        """The figures and the verdict, as plain data."""
        return {
            "data": self.data.summary(),
            "folds": self.folds,
            "split": asdict(self.split),
            "methods": [score.as_dict() for score in self.scores],
            "sensors": self.sensors and asdict(self.sensors),
            "verdict": asdict(self.verdict),
            "caveats": self.caveats,
        }


def compare(
    data: Dataset,
    methods: Sequence[str] = FUSION_METHODS,
    folds: int = 5,
    seed: int = 0,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Comparison:
    """Cross-validate fusion methods, the best single sensor and stock models.

    Every model is fitted on healthy rows, and tested on the same healthy and faulty ones.

    Parameters
    ----------
    data : Dataset
    methods : sequence of str
        The fusion methods to try. The baselines always run.
    folds : int
        The most folds to use; few groups, runs or rows allow fewer.
    seed : int
        Seeds every model, the faults, and which groups share a fold.
    progress : callable
        Called with the number of steps done and their total.
    """
    asked = [*dict.fromkeys(map(fusion_method, methods))]
    entrants = [method for method in asked if method.prepare(data).sensors]
    if not entrants:
        raise ValueError(f"{asked[0].title} needs numbers, and every sensor is categorical")
    entrants += [method for method in METHODS.values() if method.kind != "fusion"]
    classes, truth = np.unique(data.labels, return_inverse=True)
    with warnings.catch_warnings():
        # Small classes are reported as caveats, and a stock model is judged as it stands.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", ".* was fitted on probabilities")  # Faults are simulated.
        splits = outer_folds(data.labels, data.groups, folds, seed)
        if len(splits) < 2:
            raise ValueError("there are too few rows of each class to cross-validate")
        rng = np.random.default_rng(seed)
        faulty = [
            under_each_fault(
                data.take(rng.permutation(test)[:_MOST_FAULTY_ROWS]), data.take(train), rng
            )
            for train, test in splits
        ]
        jobs = [(method, fold) for method in entrants for fold in range(len(splits))]
        finished, steps = count(1), len(jobs) + 1

        def run(job: tuple[Method, int]) -> _Outcome:
            method, fold = job
            trial = Trial.fit(method, data, *splits[fold], seed)
            right = classes[trial.proba(faulty[fold]).argmax(1)] == faulty[fold].labels
            progress(next(finished), steps)
            return _Outcome(
                trial.proba(data.take(trial.test)),
                right.reshape(len(FAULTS), -1).mean(1),
                getattr(trial.model, "sensor_", None),
                trial if method is entrants[0] else None,  # The forests would fill the memory.
            )

        progress(0, steps)
        outcomes = run_each(run, jobs)

    scores = [
        _score(method, outcomes[at * len(splits) : (at + 1) * len(splits)], splits, truth)
        for at, method in enumerate(entrants)
    ]
    trials = [outcome.trial for outcome in outcomes if outcome.trial]
    several = len(entrants[0].prepare(data).sensors) > 1
    sensors = study_sensors(trials, data, seed) if several else None
    progress(steps, steps)
    verdict = judge(scores, len(data.sensors))
    caveats = fold_caveats(data, splits, folds) + _input_caveats(
        data, asked, trials[0], len(splits[0][0])
    )
    return Comparison(data, classes, len(splits), scores, sensors, trials, verdict, caveats)


class _Outcome(NamedTuple):
    proba: Floats
    accuracy_by_fault: Floats
    chosen_sensor: str | None
    trial: Trial | None


def _score(
    method: Method, outcomes: list[_Outcome], splits: list[tuple[Ints, Ints]], truth: Ints
) -> Score:
    proba, fold = np.empty((len(truth), outcomes[0].proba.shape[1])), np.empty_like(truth)
    for index, (outcome, (_, test)) in enumerate(zip(outcomes, splits, strict=True)):
        proba[test], fold[test] = outcome.proba, index
    chosen = [outcome.chosen_sensor for outcome in outcomes if outcome.chosen_sensor is not None]
    by_fault = np.array([outcome.accuracy_by_fault for outcome in outcomes]).T
    return Score(method, proba, truth, fold, chosen, dict(zip(FAULTS, by_fault, strict=True)))


def _input_caveats(data: Dataset, methods: list[Method], trial: Trial, trained: int) -> list[str]:
    """Where the methods did not all see the same readings. `trial` was given `trained` rows."""
    caveats = []
    if data.categorical:
        caveats.append(f"The baselines take {list_names(data.categorical)} as one-hot columns.")
        if titles := [method.title for method in methods if method.categories == "left out"]:
            fate = "numeric sensors only" if data.numeric().sensors else "not run"
            caveats.append(f"For lack of a way to read categories, {fate}: {', '.join(titles)}.")
    if (used := getattr(trial.model, "n_rows_used_", trained)) < trained:
        caveats.append(f"{trial.method.title} was fitted on samples of about {used:,} rows.")
    return caveats
