import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, recall_score

from evifuse import FusionClassifier

pytestmark = pytest.mark.usefixtures("one_thread")


@pytest.fixture(params=[True, False], ids=["joint", "decision-level"])
def fit(request):
    def fit(X, y, sensors=None, groups=None):
        return FusionClassifier(sensors, joint=request.param, random_state=0).fit(X, y, groups)

    return fit


def test_thirty_rows(fit, rig):
    verdict = fit(rig.X[:30], rig.y[:30], rig.sensors).assess(rig.X_test)
    accuracy = (verdict.label == rig.y_test).mean()
    assert accuracy > 0.9
    assert verdict.confidence.mean() == pytest.approx(accuracy, abs=0.15)
    assert verdict.decided.mean() > 0.995


def test_thirty_rows_of_noise_give_no_confidence(fit):
    rng = np.random.default_rng(0)
    model = fit(rng.normal(size=(30, 8)), np.arange(30) % 2)
    assert model.predict_proba(rng.normal(size=(500, 8))).max(1).mean() < 0.72


def test_one_sensor(fit, rig):
    verdict = fit(rig.X, rig.y, {"all": range(24)}).assess(rig.X_test)
    assert (verdict.label == rig.y_test).mean() > 0.98
    assert verdict.decided.mean() > 0.995


@pytest.mark.parametrize("rare", [2, 10])
def test_a_rare_class_is_found_and_not_taken_for_a_fault(fit, rare):
    rng = np.random.default_rng(0)
    y, y_test = np.arange(1000) < rare, np.arange(1000) < 100
    X, X_test = (rng.normal(size=(1000, 4)) + 5 * labels[:, None] for labels in (y, y_test))
    verdict = fit(X, y).assess(X_test)
    assert recall_score(y_test, verdict.label & verdict.decided) > (0.5 if rare == 2 else 0.9)
    assert not verdict.label[~y_test].any()


def test_imbalance_keeps_the_probabilities_honest(fit):
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.01
    X = rng.normal(size=(20_000, 4)) + 1.2 * y[:, None]
    best = 1 / (1 + 99 * np.exp(2 * 1.2**2 - 1.2 * X[5000:].sum(1)))
    proba = fit(X[:5000], y[:5000]).predict_proba(X[5000:])[:, 1]
    assert log_loss(y[5000:], proba) < 1.4 * log_loss(y[5000:], best)


def test_constant_and_empty_columns_are_ignored(fit, rig):
    def padded(X, value):
        return np.column_stack([X, np.full((len(X), 2), value), np.full(len(X), np.nan)])

    sensors = rig.sensors | {"s0": [0, 1, 2, 3, 24], "flat": [25], "dead": [26]}
    model = fit(padded(rig.X, 7), rig.y, sensors)
    expected = model.predict_proba(padded(rig.X_test, 7))
    np.testing.assert_allclose(model.predict_proba(padded(rig.X_test, -99)), expected, atol=1e-9)
    assert (expected.argmax(1) == rig.y_test).mean() > 0.98
    assert not fit(np.ones((50, 2)), np.arange(50) % 2).assess([[1, 1]]).decided.any()


def test_groups_expose_a_sensor_that_only_knows_the_group(fit):
    # A group's rows lie apart, or keeping neighbours together would expose it as well.
    groups, sensors = np.arange(1200) % 120, {"honest": [0], "signature": [1, 2, 3, 4, 5, 6]}
    rng, y = np.random.default_rng(0), groups % 2
    X, fresh = (
        np.column_stack([y + rng.normal(size=1200), rng.normal(size=(120, 6))[groups]])
        for _ in range(2)
    )
    assert fit(X, y, sensors, groups).score(fresh, y) > fit(X, y, sensors).score(fresh, y) + 0.05


def test_a_wide_table_with_real_gaps(fit, shared):
    table = pd.read_csv(shared / "data/sensit_nodes.csv")
    test = table["group"].isin(table.groupby("label")["group"].unique().str[:3].explode())
    X, y = table.filter(like="."), table["label"]
    verdict = fit(X[~test], y[~test], groups=table["group"][~test]).assess(X[test])
    assert (verdict.label == y[test]).mean() > 0.85
    assert verdict.decided.all()


@pytest.mark.parametrize("rows", [8, 12])
def test_a_dozen_rows_leave_ordinary_rows_decided(fit, rig, rows):
    train = np.concatenate([np.flatnonzero(rig.y == k)[: rows // 4] for k in range(4)])
    model = fit(rig.X[train], rig.y[train], rig.sensors)
    assert model.assess(rig.X_test).decided.mean() > 0.98
    assert not model.assess(rig.X_test + 30).decided.any()


@pytest.mark.parametrize("rows", [60, 1500])
def test_one_glitch_in_training_does_not_blind_health(fit, rig, rows):
    X = rig.X[:rows].copy()
    X[0], X[1] = 1e6, -9999
    model = fit(X, rig.y[:rows], rig.sensors)
    assert not model.assess(rig.X_test + 50).decided.any()
    assert not model.assess(rig.X_test - 50).decided.any()
    assert model.score(rig.X_test, rig.y_test) > 0.9


def test_a_rare_class_far_out_is_no_glitch(fit):
    rng = np.random.default_rng(0)
    y = np.arange(1000) < 8
    X, X_test = (rng.normal(size=(1000, 3)) + 500 * y[:, None] for _ in range(2))
    assert fit(X, y).decide(X_test).label.tolist() == y.tolist()


def test_coarse_columns_may_read_alike_by_chance(fit):
    X = np.random.default_rng(0).integers(4, size=(200, 3))
    X = X[np.ptp(X, axis=1) > 0][:30]
    assert fit(X, X[:, 0] > 1, {"dials": range(3)}).assess([[1, 1, 1], [2, 2, 2]]).decided.all()


@pytest.mark.parametrize("gap_width", [1, 4], ids=["rows", "cells"])
@pytest.mark.usefixtures("small_models")
def test_copies_with_different_gaps_are_one_voice(fit, rig, gap_width):
    X = np.hstack([rig.X[:300, :8], rig.X[:300, :4]])
    gaps = np.random.default_rng(0).random((300, 3 * gap_width)) < 0.25
    X[gaps.repeat(4 // gap_width, axis=1)] = np.nan
    model = fit(X, rig.y[:300], {"a": range(4), "b": range(4, 8), "copy": range(8, 12)})
    assert model.fuser_.duplicates.group.tolist() == [0, 1, 0]


@pytest.mark.usefixtures("small_models")
def test_alarms_for_different_rare_classes_are_not_twins():
    y = np.zeros(10_000, int)
    y[1:6], y[11:16] = 1, 2
    X = np.column_stack([y == 1, y == 2]).astype(float)
    model = FusionClassifier(joint=False, random_state=0).fit(X, y)
    assert model.fuser_.duplicates.group.tolist() == [0, 1]
