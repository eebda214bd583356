import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context, get_config
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

from evifuse import FusionClassifier
from evifuse.runtime.threads import run_each

COLUMNS = ["a.w", "a.x", "a.y", "a.z"]
ONLY = {pd.DataFrame: lambda X: X.iloc[:, :3].values, pl.DataFrame: lambda X: X.select(COLUMNS[:3])}


def table(kind, X):
    return kind(dict(zip(COLUMNS, X.T, strict=False)))


def needing(kind):
    return make_pipeline(FunctionTransformer(ONLY[kind]), LogisticRegression(max_iter=500))


@pytest.mark.parametrize("kind", ONLY)
@pytest.mark.usefixtures("small_models")
def test_an_estimator_is_fitted_on_the_users_kind_of_frame(rig, kind):
    model = FusionClassifier(evidence={"a": needing(kind)}, joint=False, random_state=0)
    assert model.fit(table(kind, rig.X), rig.y).score(table(kind, rig.X_test), rig.y_test) > 0.6


@pytest.mark.parametrize("given", ONLY)
@pytest.mark.parametrize("trained", ONLY)
@pytest.mark.usefixtures("small_models")
def test_a_frozen_estimator_gets_the_kind_of_frame_that_it_was_trained_on(rig, trained, given):
    own = needing(trained).fit(table(trained, rig.X_test), rig.y_test)
    model = FusionClassifier(evidence={"a": FrozenEstimator(own)}, joint=False, random_state=0)
    assert model.fit(table(given, rig.X), rig.y).score(table(given, rig.X), rig.y) > 0.6


def test_every_thread_has_the_callers_settings(monkeypatch):
    monkeypatch.setenv("EVIFUSE_THREADS", "2")
    both = threading.Barrier(2, timeout=60)

    def setting(_):
        both.wait()
        return get_config()["transform_output"]

    with config_context(transform_output="pandas"):
        assert run_each(setting, [0, 1]) == ["pandas"] * 2
    assert run_each(setting, [0, 1]) == ["default"] * 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.usefixtures("small_models")
def test_a_seeded_fit_repeats_with_estimators_that_share_a_generator(rig, seed, monkeypatch):
    sensors, svm = {"a": range(4), "b": range(4, 8)}, LinearSVC(dual=True, random_state=seed)
    model = FusionClassifier(sensors, evidence={"a": svm, "b": svm}, joint=False, random_state=0)
    first = model.fit(rig.X, rig.y).predict_proba(rig.X_test)
    monkeypatch.setenv("EVIFUSE_THREADS", "2")
    np.testing.assert_array_equal(model.fit(rig.X, rig.y).predict_proba(rig.X_test), first)
    assert svm.random_state == seed
