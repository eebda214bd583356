"""Each member of the stack, alone: the pool would hide one that had learned nothing."""

from functools import cache

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from evifuse import FusionClassifier
from evifuse.models.fusion.members import DECISION_LEVEL, JOINT
from evifuse.models.fusion.sensor_batch import SensorBatch
from evifuse.models.fusion.stack import Stack

MEANS = np.random.default_rng(0).permuted(np.tile([[-1.1], [0], [1.1]], 6), axis=0)
# Trees learn the noise of a small table, so they may fall further behind the exact posterior.
SLACK = {"trees": 0.13}
MEMBERS = [
    (name, joint)
    for joint, trained in ((True, JOINT), (False, DECISION_LEVEL))
    for name in ("vote", "states", *trained)
]


def independent(rng, rows):
    y = rng.integers(3, size=rows)
    return rng.normal(MEANS[y]), y


def interacting(rng, rows):
    """The class is whether two sensors have the same sign, so neither says anything alone."""
    signs = rng.choice([-1, 1], (rows, 2))
    return rng.normal(signs, 0.3), (signs[:, 0] == signs[:, 1]).astype(int)


def disturbed(rng, rows):
    """A load swamps the first sensor, and the others measure only the load."""
    y, load = rng.integers(2, size=rows), rng.normal(0, 2, (rows, 1))
    return rng.normal(load + np.outer(y, [1.5, 0, 0]), 0.3), y


@cache
def fitted(table, joint):
    """A model that keeps even the members to which the pools give no weight."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Stack, "_pruned", lambda stack: stack)
        model = FusionClassifier(joint=joint, random_state=0)
        return model.fit(*table(np.random.default_rng(1), 1200))


def batch_of(model, X):
    return SensorBatch.of(model._report(X), model.fuser_.owner, model.fuser_.least_plausibility)


def member_of(model, name):
    stack = model.fuser_.stack
    return {"vote": stack.vote, "states": stack.states, **stack.members}[name]


def exact(X, means):
    return softmax(-0.5 * ((X[:, None] - means) ** 2).sum(2), axis=1)


@pytest.fixture
def rng():
    return np.random.default_rng(2)


@pytest.mark.parametrize(("name", "joint"), MEMBERS)
def test_a_member_nears_the_exact_posterior(rng, name, joint):
    model, (X, y) = fitted(independent, joint), independent(rng, 2000)
    proba, best = member_of(model, name)(batch_of(model, X)).T, exact(X, MEANS)
    assert proba.sum(1) == pytest.approx(1, abs=1e-5)
    assert np.mean(proba.argmax(1) == y) > np.mean(best.argmax(1) == y) - SLACK.get(name, 0.05)
    assert log_loss(y, proba / proba.sum(1, keepdims=True)) < log_loss(y, best) + 0.3


@pytest.mark.parametrize(("name", "joint"), [own for own in MEMBERS if own[0] != "healthy trees"])
def test_a_member_does_without_absent_sensors(rng, name, joint):
    model, (X, y) = fitted(independent, joint), independent(rng, 2000)
    best = exact(X[:, 2:], MEANS[:, 2:])
    X[:, :2] = np.nan
    said = member_of(model, name)(batch_of(model, X)).argmax(0)
    assert np.mean(said == y) > np.mean(best.argmax(1) == y) - SLACK.get(name, 0.05)


@pytest.mark.parametrize(("name", "joint"), MEMBERS)
def test_a_member_ignores_a_sensor_of_no_health(rng, name, joint):
    model, (X, _) = fitted(independent, joint), independent(rng, 200)
    lying = np.c_[-X[:, 0], X[:, 1:]]
    health = np.ones((6, 200)) * (np.arange(6) > 0)[:, None]
    member = member_of(model, name)
    first, second = (member(batch_of(model, own).with_health(health)) for own in (X, lying))
    assert first == pytest.approx(second, abs=1e-5)


@pytest.mark.parametrize("name", ["states", "healthy trees"])
def test_a_member_sees_an_interaction(rng, name):
    model, (X, y) = fitted(interacting, True), interacting(rng, 1000)
    assert np.mean(member_of(model, name)(batch_of(model, X)).argmax(0) == y) > 0.95


def test_the_factors_cancel_a_shared_disturbance(rng):
    model, (X, y) = fitted(disturbed, True), disturbed(rng, 1000)
    batch = batch_of(model, X)
    assert np.mean(member_of(model, "vote")(batch).argmax(0) == y) < 0.75
    assert np.mean(member_of(model, "factors")(batch).argmax(0) == y) > 0.93


@pytest.mark.parametrize("joint", [True, False])
def test_the_vote_counts_independent_sensors_nearly_in_full(joint):
    assert member_of(fitted(independent, joint), "vote").pool.weights.min() > 0.5


@pytest.mark.parametrize("joint", [True, False])
@pytest.mark.parametrize("name", ["vote", "states"])
def test_a_judge_finds_that_a_liar_fits_the_others_badly(rng, name, joint):
    model, (X, y) = fitted(independent, joint), independent(rng, 1000)
    X = X[MEANS[y, 0] != 0]
    honest, lying = (
        np.log(member_of(model, name).judge(batch_of(model, own)).fit[0]).mean()
        for own in (X, X * [-1, 1, 1, 1, 1, 1])
    )
    assert honest > 0 > lying + 0.3
