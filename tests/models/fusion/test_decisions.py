import numpy as np
import pytest

from evifuse import FusionClassifier
from evifuse.models.faults import FAULTS, corrupt


@pytest.fixture(scope="module")
def hard(rig):
    """Three of the sensors with extra noise, so that many rows are in doubt."""
    rng = np.random.default_rng(0)
    X, y = rig.draw(8000, seed=3)
    X = X[:, :12] + 1.5 * rng.normal(size=(8000, 12))
    sensors = dict(list(rig.sensors.items())[:3])
    model = FusionClassifier(sensors, random_state=0).fit(X[:4000], y[:4000])
    gappy, _ = corrupt(X[4000:], sensors, X, FAULTS["dropout"], rng)
    return model, {"healthy": X[4000:], "dropout": gappy}, y[4000:]


@pytest.mark.parametrize("state", ["healthy", "dropout"])
@pytest.mark.parametrize("coverage", [0.9, 0.98])
def test_sets_cover_at_the_rate_asked(hard, state, coverage):
    model, X, y = hard
    sets = model.predict_set(X[state], coverage)
    assert sets[np.arange(len(y)), y].mean() == pytest.approx(coverage + 0.01, abs=0.035)
    assert sets[np.arange(len(y)), model.predict(X[state])].all()


# With dropout, even the best threshold in hindsight decides few rows at a rate of 0.1.
@pytest.mark.parametrize(("state", "rate"), [("healthy", 0.1), ("dropout", 0.2)])
def test_abstention_holds_the_error_rate(hard, state, rate):
    model, X, y = hard
    decisions = model.decide(X[state], error_rate=rate)
    decided = decisions.reason == None  # noqa: E711
    assert 0.02 < decided.mean() < 0.95
    assert (decisions.label[decided] != y[decided]).mean() < rate + 0.025
    assert set(decisions.label[~decided]) == {None}


def test_costs_choose_the_least_expected_loss(hard):
    model, X, _ = hard
    proba = model.predict_proba(X["healthy"])
    decisions = model.decide(X["healthy"], costs=np.column_stack([1 - np.eye(4), np.full(4, 0.3)]))
    np.testing.assert_array_equal(decisions.reason.astype(bool), proba.max(1) < 0.7)
    missing_the_first = (1 - np.eye(4)) * [[1000], [1], [1], [1]]
    assert (model.decide(X["healthy"], costs=missing_the_first).label == 0).mean() > 0.8
    with pytest.raises(ValueError, match="shape"):
        model.decide(X["healthy"], costs=np.eye(3))


def test_rows_without_evidence_are_undecided(model, rig):
    X = np.vstack([np.full(24, np.nan), np.full(24, 500.0), rig.X_test[0]])
    decisions = model.decide(X)
    assert decisions.label.tolist() == [None, None, rig.y_test[0]]
    assert decisions.reason.tolist() == ["no usable sensor", "unlike every class", None]
    assert model.predict_set(X).sum(1).tolist() == [4, 4, 1]
    np.testing.assert_allclose(model.predict_mass(X).mass(model.frame_)[:2], 1, atol=1e-4)


def test_rows_of_a_new_day_get_a_class(model, rig):
    assert model.assess(rig.X_test + np.random.default_rng(0).normal(0, 0.5, 24)).decided.all()


def test_the_explanation_points_at_the_liar(model, rig):
    X = rig.means[[0, 0]].copy()
    X[1, 4:8], X[:, 20:] = rig.means[2, 4:8], np.nan
    why = model.explain(X)
    assert why.opinion[1].tolist() == [0, 2, 0, 0, 0, None]
    assert why.health[1, 1] < 0.75 < why.health[1, [0, 2, 3, 4]].min()
    assert why.conflict[0] < 0.01 < why.conflict[1]
    without = np.where(np.arange(24) // 4 == 1, np.nan, X)
    expected = why.confidence - model.predict_proba(without)[:, 0]
    np.testing.assert_allclose(why.as_columns()["s1.contribution"], expected, atol=1e-9)
