"""Each classifier through Python on real tables, beside its rivals.

A batch is the rows left out of training, repeated.
"""

from functools import partial

import numpy as np
import rivals
from evtools.classifiers.eknn import EkNN
from figures import Figure, speed_up
from real_data import tables
from sklearn.naive_bayes import GaussianNB
from timing import best_seconds, timed

from evifuse import (
    DSETClassifier,
    ELMClassifier,
    EvidentialKNNClassifier,
    FusionClassifier,
    RDSRCClassifier,
)

TRAINING_ROWS, BATCH_ROWS = 1_000, 10_000
LARGE_ROWS, LARGE_READINGS = 200_000, 2_000_000


def predictions(rows, *models):
    return best_seconds(*(partial(model.predict, rows) for model in models), budget=0.1)


def default_model(name, X, y, sensors, test):
    model, fit = timed(FusionClassifier(sensors, random_state=0).fit, X, y)
    stacking, boosting = rivals.stacking(X, y, sensors), rivals.fault_trained(X, y, sensors)
    yield Figure(f"{name}: default model, fit", fit, "s")
    for size, rows, goals in [("batch", BATCH_ROWS, (2, 3)), ("one row", 1, (0, 20))]:
        ours, *theirs = predictions(test[:rows], model, boosting, stacking)
        yield Figure(f"{name}: default model, {size}", 1e6 * ours / rows, "µs a row")
        for rival, own, goal in zip(("LightGBM", "stacking"), theirs, goals, strict=True):
            yield speed_up(f"{name}: default model, {size}, beside {rival}", ours, own, goal)


def paper_methods(name, X, y, sensors, test):
    goals = {
        "RDSRC": (RDSRCClassifier(sensors, random_state=0), 5),
        "DSET-E, one distance": (
            DSETClassifier(sensors, distances=["euclidean"], random_state=0),
            2,
        ),
        "DSET-E, four distances": (DSETClassifier(sensors, random_state=0), 1),
    }
    models = [model.fit(X, y) for model, _ in goals.values()]
    theirs, *ours = predictions(test, GaussianNB().fit(X, y), *models)
    for (method, (_, goal)), own in zip(goals.items(), ours, strict=True):
        yield speed_up(f"{name}: {method}, batch, beside GaussianNB", own, theirs, goal)


def other_calls(name, X, y, sensors, test):
    batch, few = test[:BATCH_ROWS], test[:TRAINING_ROWS]
    for kind, joint in [("default model", True), ("decision level", False)]:
        model = FusionClassifier(sensors, joint=joint, random_state=0).fit(X, y)
        for call in (model.predict_proba, model.assess, model.predict_set, model.explain):
            seconds = best_seconds(partial(call, few), budget=0)[0]
            yield Figure(f"{name}: {kind}, {call.__name__}", 1e6 * seconds / len(few), "µs a row")

    elm, many = ELMClassifier(150, random_state=0), np.resize(np.arange(len(X)), len(test))
    fits = partial(elm.fit, X[many], y[many]), partial(rivals.hp_elm, X[many], y[many], 150)
    yield speed_up(f"{name}: ELM, fit, beside hpelm", *best_seconds(*fits, budget=0), 2)
    yield speed_up(f"{name}: ELM, batch, beside hpelm", *predictions(test, elm, fits[1]()), 2)
    neighbours = [own.fit(X, y) for own in (EvidentialKNNClassifier(), EkNN(5, optimize=False))]
    yield speed_up(f"{name}: k-NN, batch, beside evtools", *predictions(batch, *neighbours), 2)


def figures():
    for name, table in tables():
        train, width = slice(TRAINING_ROWS), table.X.shape[1]
        rows = max(BATCH_ROWS, min(LARGE_ROWS, LARGE_READINGS // width))
        test = np.resize(table.X[TRAINING_ROWS:], (rows, width))
        for study in (default_model, paper_methods, *[other_calls] * (name == "landsat")):
            yield from study(name, table.X[train], table.y[train], table.sensors, test)
