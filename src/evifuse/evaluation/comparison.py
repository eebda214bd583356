"""Cross-validate fusion methods beside the baselines, all on the same folds."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from evifuse.evaluation.folds import fold_caveats, make_folds
from evifuse.evaluation.methods import FUSION_METHODS, METHODS, Method, fusion_method
from evifuse.evaluation.scores import Score
from evifuse.evaluation.verdict import Verdict, judge
from evifuse.io.roles import Dataset
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.threads import run_each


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
    verdict : Verdict
    caveats : list of str
    """

    data: Dataset
    classes: NDArray[Any]
    folds: int
    scores: list[Score]
    verdict: Verdict
    caveats: list[str]

    def as_dict(self) -> dict[str, Any]:
        """The figures and the verdict, as plain data."""
        return {
            "data": self.data.summary(),
            "folds": self.folds,
            "methods": [score.as_dict() for score in self.scores],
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

    Parameters
    ----------
    data : Dataset
    methods : sequence of str
        The fusion methods to try. The baselines always run.
    folds : int
        The most folds to use; few groups or rows allow fewer.
    seed : int
        Seeds the folds and every model.
    progress : callable
        Called with the number of fits done and their total.
    """
    entrants = [*dict.fromkeys(map(fusion_method, methods))]
    entrants += [method for method in METHODS.values() if method.kind != "fusion"]
    classes, truth = np.unique(data.labels, return_inverse=True)
    with warnings.catch_warnings():
        # Small classes are reported as caveats, and a stock model is judged as it stands.
        warnings.filterwarnings("ignore", "The least populated class|The number of unique classes")
        warnings.simplefilter("ignore", ConvergenceWarning)
        splits = make_folds(data, folds, seed)
        if len(splits) < 2:
            raise ValueError("there are too few rows of each class to cross-validate")
        trials = [(method, *split) for method in entrants for split in splits]
        finished = count(1)

        def run(trial: tuple[Method, Ints, Ints]) -> tuple[Floats, str | None]:
            method, train, test = trial
            outcome = _test(method, data.take(train), data.take(test), classes, seed)
            progress(next(finished), len(trials))
            return outcome

        progress(0, len(trials))
        outcomes = iter(run_each(run, trials))

    scores = []
    for method in entrants:
        proba, fold, chosen = np.empty((len(truth), len(classes))), np.empty_like(truth), []
        for index, (_, test) in enumerate(splits):
            proba[test], sensor = next(outcomes)
            fold[test] = index
            if sensor is not None:
                chosen.append(sensor)
        scores.append(Score(method, proba, truth, fold, chosen))
    verdict = judge(scores, len(data.sensors))
    caveats = fold_caveats(data, splits, folds)
    return Comparison(data, classes, len(splits), scores, verdict, caveats)


def _test(
    method: Method, train: Dataset, test: Dataset, classes: NDArray[Any], seed: int
) -> tuple[Floats, str | None]:
    """Probabilities over all `classes` for the test rows, and the sensor chosen if one was."""
    proba = np.zeros((len(test.labels), len(classes)))
    seen = np.unique(train.labels)
    if len(seen) == 1:
        proba[:, classes == seen[0]] = 1
        return proba, None
    model = method.fit(train, seed)
    proba[:, np.searchsorted(classes, model.classes_)] = model.predict_proba(test.readings)
    return proba, getattr(model, "sensor_", None)
