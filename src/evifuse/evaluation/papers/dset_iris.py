"""Section 4.1 of the DSET-E paper: how well each distance's masses classify Iris."""

from itertools import count

import numpy as np
from sklearn.model_selection import StratifiedShuffleSplit

from evifuse.belief import Mass
from evifuse.evaluation.papers.experiment import (
    PaperData,
    Track,
    accuracy,
    silently,
    strongest_class,
)
from evifuse.evaluation.papers.reproduction import Figure, Result, ResultTable, tabulate
from evifuse.models.dset.dset_classifier import DSETClassifier
from evifuse.runtime.arrays import Ints

SPLITS = 100
SENSORS = {
    "SL": [0],
    "SW": [1],
    "PL": [2],
    "PW": [3],
    "SL, SW": [0, 1],
    "PL, PW": [2, 3],
    "All": [0, 1, 2, 3],
}
DISTANCES = ["euclidean", "mahalanobis", "chebyshev", "manhattan"]
FUNCTIONS = [*map(str.capitalize, DISTANCES), "Synthesis"]
TABLE_1 = {
    "SL": (73.33, 80.00, 73.33, 73.33, 73.33),
    "SW": (58.33, 58.33, 58.33, 58.33, 58.33),
    "PL": (96.67, 96.67, 96.67, 96.67, 96.67),
    "PW": (96.67, 96.67, 96.67, 96.67, 96.67),
    "SL, SW": (83.33, 86.67, 83.33, 81.67, 86.67),
    "PL, PW": (96.67, 96.67, 96.67, 95.00, 96.67),
    "All": (98.33, 98.33, 95.00, 96.67, 96.67),
}


def run(iris: PaperData, track: Track = silently) -> list[Result]:
    """Recompute Table 1 and Figure 3."""
    splitter = StratifiedShuffleSplit(SPLITS, train_size=90, test_size=60, random_state=0)
    splits = list(splitter.split(iris.X, iris.y))
    trials = [_accuracies(iris, *split) for split in track(splits, "DSET-E on Iris")]
    table = ResultTable(
        "Table 1",
        "Accuracy of the masses on Iris (%)",
        f"{SPLITS} random splits into 30 training and 20 test rows a class; unscaled features, "
        "alpha 1. The paper prints one split. S: sepal, P: petal, L: length, W: width.",
        tabulate(TABLE_1, FUNCTIONS, trials),
    )
    return [table, _masses_per_row(iris, *splits[0])]


def _masses(iris: PaperData, train: Ints, test: Ints) -> dict[str, list[Mass]]:
    """Each sensor's mass by each of the `FUNCTIONS`."""
    # A column may belong to one sensor only, so each sensor gets copies of its own.
    X, position = iris.X[:, np.concatenate(list(SENSORS.values()))], count()
    sensors = {name: [next(position) for _ in columns] for name, columns in SENSORS.items()}
    model = DSETClassifier(
        sensors, distances=DISTANCES, decision="pignistic", scale=None, random_state=0
    )
    synthesis = model.fit(X[train], iris.y[train]).sensor_masses(X[test])
    return {
        name: [*evidence.opinions(X[test][:, columns], model.frame_), synthesis[name]]
        for (name, columns), evidence in zip(sensors.items(), model.evidence_, strict=True)
    }


def _accuracies(iris: PaperData, train: Ints, test: Ints) -> list[list[float]]:
    return [
        [accuracy(strongest_class(mass), iris.y[test]) for mass in masses]
        for masses in _masses(iris, train, test).values()
    ]


def _masses_per_row(iris: PaperData, train: Ints, test: Ints) -> Figure:
    species = np.unique(iris.y).tolist()
    shown = np.concatenate([test[iris.y[test] == name][:10] for name in species])
    masses = {sensor: own[0] for sensor, own in _masses(iris, train, shown).items()}
    sets = [*species, "any"]
    return Figure(
        "Figure 3",
        "Euclidean masses of 30 Iris test rows",
        f"The first split of Table 1; ten rows each of {', '.join(species)}, in that order.",
        "test row",
        "mass",
        list(range(1, len(shown) + 1)),
        {
            sensor: dict(zip(sets, masses[sensor].as_singletons().T.tolist(), strict=True))
            for sensor in ("SW", "PL", "SL, SW", "All")
        },
        kind="masses",
    )
