"""Section 4.3 of the DSET-E paper: telling two vehicles apart, at one node and across eleven."""

from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from evifuse.evaluation.papers.experiment import (
    Labels,
    PaperData,
    Track,
    accuracy,
    silently,
    strongest_class,
)
from evifuse.evaluation.papers.reproduction import Result, ResultTable, tabulate
from evifuse.models.dset.dset_classifier import DSETClassifier
from evifuse.models.elm.elm_classifier import ELMClassifier
from evifuse.runtime.arrays import Bools

ALPHA = 0.85
SAMPLES = 30
TRAINING_ROWS = {"AAV": 277, "DW": 258}
TEST_ROWS = 236
REPEATS = 5
COLUMNS = ["AAV", "DW", "Average"]
TABLE_3 = {
    "k-NN": (70.11, 70.57, 70.32),
    "ELM": (73.90, 78.28, 76.06),
    "SVM": (62.51, 81.55, 71.64),
    "DSET-P": (73.54, 76.22, 74.93),
    "DSET-E": (76.01, 76.79, 76.62),
}
TABLE_4 = [
    (56.42, 72.12, None),
    (53.04, 43.37, None),
    (85.35, 45.67, None),
    (65.31, 62.81, None),
    (75.29, 48.70, None),
    (85.43, 48.57, None),
    (62.52, 75.80, None),
    (63.52, 64.54, None),
    (70.24, 63.38, None),
    (66.57, 62.55, None),
    (65.73, 70.64, None),
]
TABLE_4_MEAN = (68.13, 59.83, None)
TABLE_5 = {"DSET-P": (79.84, 65.50, 72.80), "DSET-E": (82.41, 67.57, 75.32)}


def run_pooled(vehicles: PaperData, track: Track = silently) -> list[Result]:
    """Recompute Table 3."""
    trials = [_pooled_trial(vehicles, seed) for seed in track(range(SAMPLES), "DSET-E on vehicles")]
    return [
        ResultTable(
            "Table 3",
            "Accuracy on vehicles, all nodes pooled (%)",
            f"{SAMPLES} random samples of {sum(TRAINING_ROWS.values())} training and {TEST_ROWS} "
            f"test rows. DSET has an acoustic and a seismic source, four distances and alpha "
            f"{ALPHA}; k = 15, 100 hidden nodes, C = 1. As in the paper, training and test rows "
            "share runs, which flatters every model. The paper's own sample is unknown.",
            tabulate(TABLE_3, COLUMNS, trials),
        )
    ]


def run_nodes(network: PaperData, track: Track = silently) -> list[Result]:
    """Recompute Tables 4 and 5 on the nodes that recorded every run."""
    runs = np.asarray(network.groups)
    nodes = {
        name: columns
        for name, columns in network.sensors.items()
        if set(runs[_present(network, columns)]) == set(runs)
    }
    if len(nodes) != len(TABLE_4):
        raise ValueError(
            f"Tables 4 and 5 need {len(TABLE_4)} nodes that recorded every run, "
            f"but the node table has {len(nodes)}"
        )
    trials = [_node_trial(network, nodes, seed) for seed in track(range(REPEATS), "Node fusion")]
    local, fused = np.split(np.array(trials), [len(nodes)], axis=1)
    printed = {**dict(zip(nodes, TABLE_4, strict=True)), "Mean": TABLE_4_MEAN}
    with_mean = np.concatenate([local, local.mean(axis=1, keepdims=True)], axis=1)
    return [
        ResultTable(
            "Table 4",
            "Accuracy of each node alone (%)",
            f"{REPEATS} x 5-fold with whole runs held out; Euclidean distance, alpha {ALPHA}. "
            "These are the nodes that recorded every run, each scored on the rows it has. The "
            "paper does not name its own, so rows pair up by position only.",
            tabulate(printed, COLUMNS, with_mean),
        ),
        ResultTable(
            "Table 5",
            "Accuracy of the nodes fused (%)",
            "The nodes and folds of Table 4.",
            tabulate(TABLE_5, COLUMNS, fused),
        ),
    ]


def _pooled_trial(vehicles: PaperData, seed: int) -> list[list[float]]:
    X, y = vehicles.X, vehicles.y
    order = np.random.default_rng(seed).permutation(len(y))
    train = np.concatenate([order[y[order] == name][:n] for name, n in TRAINING_ROWS.items()])
    # A fresh shuffle, because the head of what remains would hold one class only.
    test = np.random.default_rng([seed, 1]).permutation(np.setdiff1d(order, train))[:TEST_ROWS]
    models = {
        "k-NN": KNeighborsClassifier(15),
        "ELM": ELMClassifier(n_hidden=100, random_state=seed),
        "SVM": SVC(C=1),
        **_dset_models(sensors=vehicles.sensors, random_state=seed),
    }
    return [
        _accuracies(models[name].fit(X[train], y[train]).predict(X[test]), y[test])
        for name in TABLE_3
    ]


def _node_trial(network: PaperData, nodes: dict[str, list[int]], seed: int) -> list[list[float]]:
    X, y, runs = network.X, network.y, np.asarray(network.groups)
    models = _dset_models(sensors=nodes, distances=["euclidean"], random_state=seed)
    predicted = {name: np.empty_like(y) for name in [*nodes, *TABLE_5]}
    for train, test in StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(X, y, runs):
        for name, model in models.items():
            model.fit(X[train], y[train], groups=runs[train])
            predicted[name][test] = model.predict(X[test])
        for node, mass in models["DSET-P"].sensor_masses(X[test]).items():
            predicted[node][test] = strongest_class(mass)
    # Scoring a node on rows that it missed would exaggerate the gain from fusion.
    heard = {node: _present(network, columns) for node, columns in nodes.items()}
    local = [_accuracies(predicted[node][rows], y[rows]) for node, rows in heard.items()]
    return local + [_accuracies(predicted[name], y) for name in TABLE_5]


def _present(network: PaperData, columns: list[int]) -> Bools:
    return np.asarray(~np.isnan(network.X[:, columns]).all(axis=1))


def _dset_models(**settings: Any) -> dict[str, DSETClassifier]:
    return {
        name: DSETClassifier(decision=decision, alpha=ALPHA, scale=None, **settings)
        for name, decision in {"DSET-P": "pignistic", "DSET-E": "elm"}.items()
    }


def _accuracies(predicted: Labels, truth: Labels) -> list[float]:
    by_class = [accuracy(predicted[truth == name], truth[truth == name]) for name in TRAINING_ROWS]
    return [*by_class, accuracy(predicted, truth)]
