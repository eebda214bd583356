"""Section 4.2 of the DSET-E paper: diabetes diagnosis, and the effect of alpha."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ShuffleSplit
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from evifuse.evaluation.papers.experiment import PaperData, Track, accuracy, silently
from evifuse.evaluation.papers.reproduction import Figure, Result, ResultTable, tabulate
from evifuse.models.dset.dset_classifier import DSETClassifier
from evifuse.models.elm.elm_classifier import ELMClassifier
from evifuse.runtime.arrays import Ints

SPLITS = 100
SWEEP_SPLITS = 20
HIDDEN_NODES = 20
ALPHAS = [0.01, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
TABLE_2 = {
    "DSET-E": (79.39, 78.14),
    "DSET-P": (None, 66.67),
    "ELM, radbas": (78.68, 77.57),
    "ELM, sigmoid": (78.68, 77.57),
    "SVM": (78.76, 77.31),
    "BP network": (86.63, 74.73),
}
FIGURE_5 = {
    "DSET-E, training": 79.0,
    "DSET-E, test": 78.0,
    "DSET-P, training": 68.7,
    "DSET-P, test": 66.7,
}


def run(pima: PaperData, track: Track = silently) -> list[Result]:
    """Recompute Table 2 and Figures 4 and 5."""
    trials = [
        [score(pima, models(pima, seed)[name], *split) for name in TABLE_2]
        for seed, split in enumerate(track(splits(pima), "DSET-E on Pima"))
    ]
    table = ResultTable(
        "Table 2",
        "Accuracy on the Pima diabetes data (%)",
        f"{SPLITS} random 75:25 splits, features scaled to [0, 1]. DSET takes all eight features "
        f"as one source, with the Mahalanobis distance and alpha 1. {HIDDEN_NODES} hidden nodes; "
        "the SVM has C = 10. The paper does not give the plain ELM's activation, so two are run.",
        tabulate(TABLE_2, ["Training", "Test"], trials),
    )
    return [table, _mass_by_alpha(pima), _accuracy_by_alpha(pima, track)]


def splits(pima: PaperData) -> list[tuple[Ints, Ints]]:
    """The training and test rows of each trial."""
    return list(ShuffleSplit(SPLITS, test_size=0.25, random_state=0).split(pima.X))


def models(pima: PaperData, seed: int, alpha: float = 1.0) -> dict[str, Any]:
    """The unfitted models of Table 2."""
    evidence: dict[str, Any] = {
        "sensors": {"patient": list(range(pima.X.shape[1]))},
        "distances": ["mahalanobis"],
        "alpha": alpha,
        "scale": "range",
        "random_state": seed,
    }
    elm = ELMClassifier(n_hidden=HIDDEN_NODES, random_state=seed)
    network = MLPClassifier([HIDDEN_NODES], "tanh", solver="lbfgs", random_state=seed)
    return {
        "DSET-E": DSETClassifier(decision=elm, **evidence),
        "DSET-P": DSETClassifier(decision="pignistic", **evidence),
        "ELM, radbas": make_pipeline(MinMaxScaler(), elm),
        "ELM, sigmoid": make_pipeline(MinMaxScaler(), clone(elm).set_params(activation="sigmoid")),
        "SVM": make_pipeline(MinMaxScaler(), SVC(C=10, gamma="auto")),
        "BP network": make_pipeline(MinMaxScaler(), network),
    }


def score(pima: PaperData, model: Any, train: Ints, test: Ints) -> list[float]:
    """Fit the model, and return its accuracy on the training rows and on the test rows."""
    with warnings.catch_warnings():
        # The network's cap on iterations is its stopping rule, so reaching it is expected.
        warnings.simplefilter("ignore", ConvergenceWarning)
        predicted = model.fit(pima.X[train], pima.y[train]).predict(pima.X)
    return [accuracy(predicted[rows], pima.y[rows]) for rows in (train, test)]


def _mass_by_alpha(pima: PaperData) -> Figure:
    train, test = splits(pima)[0]
    classes = np.unique(pima.y).tolist()
    patient = pima.X[test[pima.y[test] == classes[-1]][:1]]
    fitted = (
        models(pima, 0, alpha)["DSET-P"].fit(pima.X[train], pima.y[train]) for alpha in ALPHAS
    )
    masses = np.concatenate([model.predict_mass(patient).as_singletons() for model in fitted])
    return Figure(
        "Figure 4",
        "One patient's mass as alpha grows",
        f"The first test row of class {classes[-1]} in the first split of Table 2.",
        "alpha",
        "mass",
        ALPHAS,
        {"Pima": dict(zip([*classes, "either"], masses.T.tolist(), strict=True))},
    )


def _accuracy_by_alpha(pima: PaperData, track: Track) -> Figure:
    trials = [
        [
            [score(pima, models(pima, seed, alpha)[name], *split) for name in ("DSET-E", "DSET-P")]
            for alpha in ALPHAS
        ]
        for seed, split in enumerate(track(splits(pima)[:SWEEP_SPLITS], "Alpha sweep on Pima"))
    ]
    curves = np.mean(trials, axis=0).reshape(len(ALPHAS), -1).T
    return Figure(
        "Figure 5",
        "Accuracy on Pima as alpha grows",
        f"Mean of the first {SWEEP_SPLITS} splits of Table 2. DSET-P is the fused mass's accuracy.",
        "alpha",
        "accuracy (%)",
        ALPHAS,
        {"Pima": dict(zip(FIGURE_5, curves.tolist(), strict=True))},
        FIGURE_5,
    )
