"""The RDSRC paper's accuracies: Tables 1, 4 and 7, and Figures 7 to 12."""

from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.tree import DecisionTreeClassifier

from evifuse.evaluation.papers.experiment import PaperData, Track, accuracy, silently
from evifuse.evaluation.papers.reproduction import Cell, Figure, Result, ResultTable
from evifuse.models.rdsrc.rdsrc_classifier import SPREADS, RDSRCClassifier
from evifuse.runtime.arrays import Floats, Ints

REPEATS, FOLDS = 10, 5
PROTOCOL = f"{REPEATS} x {FOLDS}-fold, stratified"
SELECTIONS = {"Full set": None, "Reduced set": "apdi"}
TABLE_1 = {1.5: 92.33, 2.0: 93.73, 2.5: 95.67}
TABLE_4 = {
    "Iris": {"RCDSRC": 94.53, "RDSRC": 95.80, "Decision tree": 94.93},
    "Wine": {"RCDSRC": 91.91, "RDSRC": 96.01, "Decision tree": 89.89},
    "Breast Cancer": {"RCDSRC": 97.67, "RDSRC": 97.69, "Decision tree": 94.50},
    "Artificial": {"RCDSRC": 97.00, "RDSRC": 98.10, "Decision tree": 95.10},
}
TABLE_7 = {
    "Iris": {"Full set": 95.70, "Reduced set": 96.07},
    "Wine": {"Full set": 95.87, "Reduced set": 96.13},
    "Breast Cancer": {"Full set": 97.70, "Reduced set": 96.90},
    "Artificial": {"Full set": 98.20, "Reduced set": 93.70},
}
SWEEP_FIGURES = {"Iris": 9, "Wine": 10, "Breast Cancer": 11, "Artificial": 12}


def run(datasets: dict[str, PaperData], track: Track = silently) -> list[Result]:
    """Recompute the accuracies for each of the paper's data sets that is given."""
    scores, sweeps = {}, {}
    for name, data in datasets.items():
        splits = folds(data)
        scores[name] = {
            method: cross_validate(model, data, splits)
            for method, model in track(list(_models().items()), f"RDSRC on {name}")
        }
        sweeps[name] = _sweep(data, splits, track, f"Gamma sweep on {name}")
    return [
        _table_1(sweeps["Iris"]["Full set"]),
        _table_4(scores),
        _table_7(scores, sweeps),
        *(_sweep_figure(name, sweep) for name, sweep in sweeps.items()),
    ]


def folds(data: PaperData) -> list[tuple[Ints, Ints]]:
    """The training and test rows of every fold of every repeat."""
    splitter = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    return list(splitter.split(data.X, data.y))


def cross_validate(model: Any, data: PaperData, splits: list[tuple[Ints, Ints]]) -> Floats:
    """The model's accuracy in each repeat, of shape (REPEATS,)."""
    X, y = data.X, data.y
    scores = [
        accuracy(model.fit(X[train], y[train]).predict(X[test]), y[test]) for train, test in splits
    ]
    by_repeat: Floats = np.reshape(scores, (REPEATS, FOLDS)).mean(axis=1)
    return by_repeat


def _models() -> dict[str, Any]:
    return {
        "RCDSRC": RDSRCClassifier(spread=2.0, credibility=True),
        "RDSRC": RDSRCClassifier(random_state=0),
        "Decision tree": DecisionTreeClassifier(random_state=0),
        "Reduced RDSRC": RDSRCClassifier(selection="apdi", random_state=0),
    }


def _sweep(
    data: PaperData, splits: list[tuple[Ints, Ints]], track: Track, description: str
) -> dict[str, Floats]:
    """Accuracies of shape (n_spreads, REPEATS) for the full and the reduced set."""
    scores = [_try_spreads(data, *split) for split in track(splits, description)]
    by_repeat = np.reshape(scores, (REPEATS, FOLDS, len(SELECTIONS), len(SPREADS))).mean(axis=1)
    return dict(zip(SELECTIONS, np.moveaxis(by_repeat, 0, -1), strict=True))


def _try_spreads(data: PaperData, train: Ints, test: Ints) -> list[Floats]:
    """Each selection's accuracy at every spread. A spread only scales widths, so one fit serves."""
    accuracies = []
    for selection in SELECTIONS.values():
        model = RDSRCClassifier(spread=1, selection=selection).fit(data.X[train], data.y[train])
        truth = np.searchsorted(model.classes_, data.y[test])
        right = model.memberships_.rows_right(data.X[test], truth, np.array(SPREADS))
        accuracies.append(100 * (right / len(test)))
    return accuracies


def _table_1(sweep: Floats) -> ResultTable:
    rows = {
        f"gamma {spread}": {"Accuracy": Cell.from_trials(printed, sweep[SPREADS.index(spread)])}
        for spread, printed in TABLE_1.items()
    }
    return ResultTable("Table 1", "Accuracy on Iris at three spreads (%)", f"{PROTOCOL}.", rows)


def _table_4(scores: dict[str, dict[str, Floats]]) -> ResultTable:
    return ResultTable(
        "Table 4, Figure 7",
        "Accuracy of each method (%)",
        f"{PROTOCOL}. RDSRC chooses gamma inside each training fold. RCDSRC is a reconstruction.",
        {
            name: {
                method: Cell.from_trials(printed, by_method[method])
                for method, printed in TABLE_4[name].items()
            }
            for name, by_method in scores.items()
        },
    )


def _table_7(
    scores: dict[str, dict[str, Floats]], sweeps: dict[str, dict[str, Floats]]
) -> ResultTable:
    rows = {}
    for name, by_method in scores.items():
        for subset, method in zip(SELECTIONS, ("RDSRC", "Reduced RDSRC"), strict=True):
            printed, sweep = TABLE_7[name][subset], sweeps[name][subset]
            rows[f"{name}, {subset.lower()}"] = {
                "Gamma from training": Cell.from_trials(printed, by_method[method]),
                "Best gamma in hindsight": Cell.from_trials(printed, max(sweep, key=np.mean)),
            }
    return ResultTable(
        "Table 7, Figure 8",
        "Accuracy with all features and with the selected ones (%)",
        f"{PROTOCOL}; features are selected inside each training fold. Hindsight is the peak of "
        "the gamma sweep: it is chosen on the scoring folds, and so overstates the accuracy.",
        rows,
    )


def _sweep_figure(name: str, sweep: dict[str, Floats]) -> Figure:
    return Figure(
        f"Figure {SWEEP_FIGURES[name]}",
        f"Accuracy on {name} as the spread grows",
        f"{PROTOCOL}.",
        "gamma",
        "accuracy (%)",
        list(SPREADS),
        {name: {subset: scores.mean(axis=1).tolist() for subset, scores in sweep.items()}},
    )
