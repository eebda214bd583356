import numpy as np
import pytest
from sklearn.datasets import make_moons

from evifuse import ELMClassifier
from evifuse.models.elm.machine import ACTIVATIONS

X, y = make_moons(3000, noise=0.25, random_state=0)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_learns_a_curved_boundary(activation):
    model = ELMClassifier(activation=activation, random_state=0).fit(X[:1000], y[:1000])
    accuracy = model.score(X[1000:], y[1000:])
    assert accuracy > 0.9
    assert model.predict_proba(X[1000:]).max(1).mean() == pytest.approx(accuracy, abs=0.025)


@pytest.mark.parametrize("C", [0.5, np.inf])
def test_output_weights_follow_the_equations(C):
    machine = ELMClassifier(6, C=C, random_state=0).fit(X, y).machine_
    weights = machine.layer.weights[:-1]
    z = (X - X.mean(0)) / X.std(0, ddof=1) @ weights[:, :2].T + weights[:, 2]
    H, T = np.column_stack([np.exp(-(z**2)), np.ones(len(X))]), np.eye(2)[y]
    ridge = np.linalg.solve(np.eye(7) / C + H.T @ H, H.T @ T)
    expected = np.linalg.pinv(H) @ T if np.inf == C else ridge
    np.testing.assert_allclose(machine.output.T, expected, atol=1e-6)


def test_more_nodes_than_rows_do_not_overfit():
    assert ELMClassifier(300, random_state=0).fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.85
