"""No model takes a row's neighbours in time for proof that it has learned something."""

import numpy as np
import pytest
from sklearn.svm import SVC

from evifuse import DSETClassifier, ELMClassifier, EvidentialKNNClassifier


def random_walks(seed):
    """Runs of labels that have nothing to do with the readings."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(1200, 5)).cumsum(0), rng.permutation([0, 1] * 15).repeat(40)


@pytest.mark.parametrize("batches", [False, True])
def test_the_elm_is_unsure_of_random_walks(batches):
    confidence = []
    for seed in range(4):
        (X, y), model = random_walks(seed), ELMClassifier(random_state=0)
        for rows in np.split(np.arange(len(y)), 3) if batches else ():
            model.partial_fit(X[rows], y[rows], classes=[0, 1])
        confidence.append((model if batches else model.fit(X, y)).predict_proba(X).max(1).mean())
    assert np.mean(confidence) < 0.7


def test_the_elm_keeps_groups_whole():
    rng = np.random.default_rng(0)
    groups = rng.integers(40, size=800)
    X, y = rng.normal(size=(40, 6))[groups] + rng.normal(0, 0.01, (800, 6)), groups % 2
    model = ELMClassifier(random_state=0)
    assert model.fit(X, y).predict_proba(X).max(1).mean() > 0.95
    assert model.fit(X, y, groups).predict_proba(X).max(1).mean() < 0.8


def test_a_small_batch_keeps_the_elms_penalty_and_calibration():
    X, y = random_walks(0)
    model = ELMClassifier(random_state=0).fit(X[10:], y[10:])
    penalty = model.statistics_.penalty_behind(model.machine_.output)
    sharpness = model.machine_.sharpness
    model.partial_fit(X[:10], y[:10])
    sums = model.statistics_
    expected = np.linalg.solve(sums.gram + penalty * np.eye(101), sums.cross).T
    np.testing.assert_allclose(model.machine_.output, expected, atol=1e-8)
    assert model.machine_.sharpness == sharpness


@pytest.mark.parametrize("decision", ["elm", SVC()], ids=str)
def test_dset_with_neighbours_is_unsure_of_random_walks(decision):
    model = DSETClassifier(
        {"all": range(5)}, distances=["euclidean"], n_neighbors=3, decision=decision, random_state=0
    )
    fits = [
        (model.fit(X, y).accuracy_.mean(), model.predict_proba(X).max(1).mean())
        for X, y in map(random_walks, range(4))
    ]
    accuracy, confidence = np.mean(fits, axis=0)
    assert 0.37 < accuracy < 0.6
    assert confidence < 0.75


def test_tuned_neighbours_do_not_reach_further_on_random_walks():
    X, y = random_walks(0)
    plain = EvidentialKNNClassifier().fit(X, y)
    tuned = EvidentialKNNClassifier(optimise=True, random_state=0).fit(X, y)
    assert (tuned.gamma_ > 3 * plain.gamma_).all()
