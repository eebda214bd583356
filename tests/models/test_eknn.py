"""The evidential k-NN rule, against its definition and evtools-dst."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from evtools.classifiers.eknn import EkNN
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import brier_score_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

from evifuse import EvidentialKNNClassifier, FusionClassifier, Mass, combine, load, save
from evifuse.models.folds import stretches

X, y = load_wine(return_X_y=True)


@parametrize_with_checks([EvidentialKNNClassifier(), EvidentialKNNClassifier(optimise=True)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("rows", "width"), [(40, 2), (128, 4), (600, 9), (2500, 3)])
def test_masses_follow_the_definition(rows, width):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=rows)
    train, queries = rng.normal(labels[:, None], 1, (rows, width)), rng.normal(size=(12, width))
    queries[::3, 1] = np.nan
    model = EvidentialKNNClassifier(scale=None).fit(train, labels)
    gamma = [1 / (2 * train[labels == k].var(0, ddof=1).sum()) for k in range(3)]
    for query, found in zip(queries, model.predict_mass(queries), strict=True):
        squares, share = np.nanmean((train - query) ** 2, 1) * width, np.isfinite(query).mean()
        supports = share * 0.95 * np.exp(-np.take(gamma, labels) * squares)
        near = squares.argsort()[:5]
        expected = combine([Mass.from_support(model.frame_, labels[i], supports[i]) for i in near])
        np.testing.assert_allclose(found.as_singletons(), expected.as_singletons(), rtol=1e-9)


def test_evtools_agrees_given_its_gamma():
    peer = EkNN(k=5, alpha=0.95, optimize=False).fit(X[::2], y[::2])
    model = EvidentialKNNClassifier(scale=None).fit(X[::2], y[::2])
    evidence = replace(model.evidence_[0], gamma=peer.gamma_**2)
    found = evidence.report(X[1::2], model.frame_)[0].as_dense()
    np.testing.assert_allclose(found, [m.dense for m in peer.predict_bba(X[1::2])], atol=1e-9)


def test_optimised_gamma_is_a_minimum_of_the_held_out_error():
    rng = np.random.default_rng(1)
    labels = rng.integers(3, size=120)
    train = rng.normal(labels[:, None], 1, (120, 2))
    model = EvidentialKNNClassifier(optimise=True, scale=None).fit(train, labels)
    part, stretch = model.evidence_[0], stretches(labels, 10)

    def error(gamma):
        proba = []
        for row in range(120):
            kept = stretch != stretch[row]
            rest = replace(part, gamma=gamma, points=part.points[:, kept], labels=labels[kept])
            proba.append(rest.report(train[[row]], model.frame_)[0].pignistic()[0])
        return brier_score_loss(labels, proba)

    steps = 0.2 * np.vstack([np.eye(3), -np.eye(3)])
    start = EvidentialKNNClassifier(scale=None).fit(train, labels).gamma_[0]
    nearby = (part.gamma * np.exp(steps)).clip(start / 100, start * 100)
    assert error(part.gamma) <= min(map(error, nearby)) + 1e-9 < error(start)


def test_copies_within_a_group_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    train, labels = rng.normal(size=(150, 4)).repeat(5, 0), rng.integers(2, size=150).repeat(5)
    model, fresh = EvidentialKNNClassifier(optimise=True), rng.normal(size=(200, 4))
    model.fit(train, labels, groups=np.arange(150).repeat(5))
    assert model.predict_proba(fresh).max(1).mean() < 0.65  # The labels are noise.


def test_missing_and_far_readings_are_ignorance():
    model = EvidentialKNNClassifier({"a": range(6), "b": range(6, 13)}).fit(X, y)
    without = np.where(np.arange(13) < 6, X, np.nan)
    alone = EvidentialKNNClassifier().fit(X[:, :6], y).predict_proba(X[:, :6])
    np.testing.assert_allclose(model.predict_proba(without), alone, atol=1e-12)
    strange = np.array([[np.nan], [1e6], [1e300]]).repeat(13, 1)
    assert (model.predict_mass(strange).mass(model.frame_) == 1).all()
    never_seen = model.set_params(optimise=True).fit(without, y)
    assert (never_seen.sensor_masses(X)["b"].mass(model.frame_) == 1).all()


@pytest.mark.parametrize("optimise", [False, True])
def test_units_do_not_matter_even_with_gaps(optimise):
    gappy = np.where(np.random.default_rng(0).random(X.shape) < 0.2, np.nan, X)
    changed = gappy * np.logspace(-6, 6, 13)
    model = EvidentialKNNClassifier(optimise=optimise)
    expected = model.fit(gappy[::2], y[::2]).predict_proba(gappy[1::2])
    assert model.score(gappy[1::2], y[1::2]) > 0.85
    found = model.fit(changed[::2], y[::2]).predict_proba(changed[1::2])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_many_certain_neighbours_do_not_overflow():
    train, labels = np.r_[np.zeros(801), 1][:, None], np.r_[np.zeros(400), np.ones(402)]
    model = EvidentialKNNClassifier(n_neighbors=801, alpha=1).fit(train, labels)
    assert model.predict_proba([[0.0]])[0, 1] > 0.999


def test_columns_with_no_prefix_stay_together():
    table = pd.DataFrame(X[:, :4], columns=["u", "radar.x", "v", "radar.y"])
    assert EvidentialKNNClassifier().fit(table, y).sensors_ == {"readings": [0, 2], "radar": [1, 3]}


def test_it_is_evidence_for_a_sensor_and_saves_as_plain_data(tmp_path):
    readings, labels = load_iris(return_X_y=True)
    model = FusionClassifier(
        {"other": [0, 1], "s": [2, 3]}, evidence={"s": EvidentialKNNClassifier()}, random_state=0
    ).fit(readings[::2], labels[::2])
    said = model.sensor_masses(readings[1::2])["s"].pignistic().argmax(1)
    assert (said == labels[1::2]).mean() > 0.9
    for each in (model, EvidentialKNNClassifier(optimise=True).fit(readings, labels)):
        save(each, tmp_path / "model")
        loaded = load(tmp_path / "model")
        np.testing.assert_array_equal(loaded.predict_proba(readings), each.predict_proba(readings))
