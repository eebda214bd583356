import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

from evifuse import FusionClassifier
from evifuse.models.assessment import Reports
from evifuse.models.faults import FAULTS, corrupt

NEVER_SIMULATED = {
    "sign": lambda x, healthy, rng: -x,
    "spike": lambda x, healthy, rng: x + 15 * (np.arange(4) == rng.integers(4, size=(len(x), 1))),
    "saturation": lambda x, healthy, rng: np.broadcast_to(healthy.max(), x.shape),
    "huge": lambda x, healthy, rng: np.full_like(x, 1e300),
}
EVERY_FAULT = {**FAULTS, **NEVER_SIMULATED}


def faulty(rig, name):
    return corrupt(rig.X_test, rig.sensors, rig.X, EVERY_FAULT[name], np.random.default_rng(0))


@pytest.mark.parametrize("name", EVERY_FAULT)
def test_faults_are_seen_and_survived(model, rig, name):
    X, hit = faulty(rig, name)
    verdict = model.assess(X)
    accuracy = (verdict.label == rig.y_test).mean()
    assert accuracy > (0.9 if name == "swapped" else 0.96)
    assert verdict.confidence.mean() == pytest.approx(accuracy, abs=0.04)
    assert roc_auc_score(~hit.ravel(), verdict.health.ravel()) > (
        0.7 if name == "swapped" else 0.97
    )


def test_it_halves_a_forests_error_under_offsets(model, rig):
    X, _ = faulty(rig, "offset")
    forest = RandomForestClassifier(50, random_state=0).fit(rig.X, rig.y)
    assert 1 - model.score(X, rig.y_test) < (1 - forest.score(X, rig.y_test)) / 2


def test_partial_gaps_lower_health_a_little_and_keep_the_rest(model, rig):
    X = np.where(np.arange(24) % 4 == 0, np.nan, rig.X_test)
    verdict = model.assess(X)
    assert 0.9 < verdict.health.mean() / model.assess(rig.X_test).health.mean() < 0.99
    assert (verdict.label == rig.y_test).mean() > 0.97


def test_one_sensor_left_is_still_calibrated(model, rig):
    verdict = model.assess(np.where(np.arange(24) < 4, rig.X_test, np.nan))
    assert verdict.confidence.mean() == pytest.approx((verdict.label == rig.y_test).mean(), abs=0.1)


def test_the_best_sensor_cannot_veto(model, rig):
    X = rig.means[[0]].copy()
    for columns in rig.sensors.values():
        lie = X.copy()
        lie[:, columns] = rig.means[1, columns]
        assert model.predict(lie) == [0]


def test_a_duplicated_sensor_counts_once(model, rig):
    def copied(X):
        return np.hstack([X, *[1.8 * X[:, :4] + 32] * 7])

    sensors = rig.sensors | {f"copy{k}": range(24 + 4 * k, 28 + 4 * k) for k in range(7)}
    twinned = clone(model).set_params(sensors=sensors).fit(copied(rig.X), rig.y)
    lying = rig.X_test.copy()
    lying[:, :4] = np.roll(lying[:, :4], 1, axis=0)
    assert twinned.fuser_.duplicates.group.tolist() == [0, 1, 2, 3, 4, 5, *[0] * 7]
    np.testing.assert_allclose(
        twinned.predict_proba(copied(lying)).max(1).mean(),
        model.predict_proba(lying).max(1).mean(),
        atol=0.02,
    )
    assert twinned.score(copied(lying), rig.y_test) > model.score(lying, rig.y_test) - 0.01


def test_close_sensors_whose_difference_matters_are_not_twins():
    rng = np.random.default_rng(0)
    y, level = rng.integers(2, size=2000), rng.normal(size=2000)
    X = np.column_stack([level, level + 0.03 * y])
    assert FusionClassifier(random_state=0).fit(X, y).fuser_.duplicates.group.tolist() == [0, 1]


def test_masses_and_health_are_enough_only_at_decision_level(model, rig):
    X, _ = faulty(rig, "noise")
    said = [
        part.report(X[:, columns], model.frame_)
        for part, columns in zip(model.evidence_, rig.sensors.values(), strict=True)
    ]
    masses, health = zip(*said, strict=True)
    reports = Reports(type(masses[0]).stack(masses, axis=1), np.column_stack(health))
    if model.joint:
        with pytest.raises(ValueError, match="needs the sensors' readings"):
            model.fuse(reports)
    else:
        np.testing.assert_allclose(model.fuse(reports).proba, model.predict_proba(X), atol=1e-9)


def test_only_the_joint_model_sees_an_interaction():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    y = X[:, 0] * X[:, 1] > 0
    assert FusionClassifier(random_state=0).fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]) > 0.95
