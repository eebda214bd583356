import numpy as np
import pytest

from evifuse import FusionClassifier


class Rig:
    """Six sensors of four correlated columns each, which see four classes."""

    def __init__(self):
        self.sensors = {f"s{s}": list(range(4 * s, 4 * s + 4)) for s in range(6)}
        self.means = np.random.default_rng(0).normal(10, 1.0, (4, 24))
        self.X, self.y = self.draw(1500, seed=1)
        self.X_test, self.y_test = self.draw(2000, seed=2)

    def draw(self, rows, seed):
        rng = np.random.default_rng(seed)
        y = rng.integers(4, size=rows)
        shared = rng.normal(size=(rows, 6)).repeat(4, axis=1)
        return self.means[y] + 0.8 * shared + 0.7 * rng.normal(size=(rows, 24)), y


@pytest.fixture(scope="session")
def rig():
    return Rig()


@pytest.fixture(scope="session", params=[True, False], ids=["joint", "decision-level"])
def model(request, rig):
    return FusionClassifier(rig.sensors, joint=request.param, random_state=0).fit(rig.X, rig.y)
