"""Fitting in batches or on partitions gives what fitting in memory does."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification

from evifuse import DSETClassifier, ELMClassifier, FusionClassifier, RDSRCClassifier, load, save
from evifuse.models.partitions import fit_partitions
from evifuse.models.sampling import row_keys, sample_rows

X, y = make_classification(1500, 6, n_informative=4, n_classes=3, random_state=0)
X, y = X[np.argsort(y)], np.array(["a", "b", "c"])[np.sort(y)]  # The first batches lack classes.
X[::7, 2] = np.nan
CUTS = [slice(0, 1), slice(1, 400), slice(400, 1100), slice(1100, None)]
SENSORS = {"a": [0, 1, 2], "b": [3, 4, 5]}
MERGEABLE = [
    RDSRCClassifier(SENSORS, random_state=0),
    DSETClassifier(SENSORS, random_state=0),
    ELMClassifier(30, random_state=0),
]


@pytest.fixture(params=[False, True], ids=["all rows", "sampled"])
def sampled(request, monkeypatch):
    def shrink(model):
        if request.param and getattr(model, "n_neighbors", None) is None:
            monkeypatch.setattr(type(model), "_sample_size", lambda *_: 600)
        return request.param

    return shrink


@pytest.mark.parametrize("model", MERGEABLE, ids=repr)
def test_partial_fit_equals_fit(model, sampled):
    # A sampled ELM keeps the nodes that it drew while all rows were at hand.
    exact = not (sampled(model) and isinstance(model, ELMClassifier))
    whole, stepwise = clone(model).fit(X, y), clone(model)
    for rows in CUTS:
        assert (
            stepwise.partial_fit(X[rows], y[rows], classes=["c", "b", "a"]).predict(X[:2]).size == 2
        )
    assert stepwise.score(X, y) == pytest.approx(whole.score(X, y), abs=0.05)
    if exact:
        np.testing.assert_allclose(stepwise.predict_proba(X), whole.predict_proba(X), atol=1e-7)


@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "model",
    [
        *MERGEABLE,
        DSETClassifier(SENSORS, n_neighbors=3, distances=["euclidean"], random_state=0),
        FusionClassifier(SENSORS, joint=False, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.usefixtures("small_models")
def test_partitions_equal_one_table(model, table, sampled):
    sampled(model)
    groups, cuts = np.arange(len(y)) % 40, [*CUTS[:2], slice(0, 0), *CUTS[2:]]

    def over(work):
        work = pickle.loads(pickle.dumps(work))
        return (work(at, table(X[rows]), y[rows], groups[rows]) for at, rows in enumerate(cuts))

    expected = clone(model).fit(table(X), y, groups).predict_proba(table(X))
    found = fit_partitions(clone(model), over).predict_proba(table(X))
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize(
    "model", [RDSRCClassifier(spread=3), DSETClassifier(SENSORS, decision="pignistic")]
)
def test_a_loaded_model_goes_on_learning(model, tmp_path):
    save(clone(model).fit(X[::2], y[::2]), tmp_path / "model")
    grown = load(tmp_path / "model").partial_fit(X[1::2], y[1::2])
    np.testing.assert_allclose(grown.predict_proba(X), model.fit(X, y).predict_proba(X), atol=1e-9)
    with pytest.raises(ValueError, match="'z' is not among the classes"):
        grown.partial_fit(X[:1], ["z"])


def test_a_sample_keeps_a_rare_class():
    labels = np.r_[np.zeros(100_000, int), 1, 1]
    rows = sample_rows(labels, row_keys(0, 0, len(labels)), np.bincount(labels), 1000)
    assert len(rows) < 1200
    assert labels[rows].sum() == 2
