"""The extreme learning machine as a classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evifuse.evidence.calibration import most_probable
from evifuse.evidence.elm import ACTIVATIONS, HiddenLayer, Machine, RidgeSums
from evifuse.models.learning import Incremental
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.options import check_choice, check_count, check_positive


class ELMClassifier(Incremental):
    """A random hidden layer H, with output weights (I / C + H'H)^-1 H'T.

    Inputs are standardised, and a missing one counts as its mean. Probabilities are a softmax of
    the outputs, calibrated on leave-one-out scores.

    Parameters
    ----------
    n_hidden : int
    activation : {"radbas", "sigmoid", "tanh", "sine", "relu", "hardlim", "tribas", "rbf"}
        "radbas" is exp(-x^2). "rbf" centres a Gaussian node on each of some training rows.
    C : "auto" or float
        The inverse of the ridge penalty. "auto" chooses it by generalised cross-validation, and
        `inf` gives the pseudo-inverse.
    random_state : int, optional
    """

    machine_: Machine
    _statistics_follow_the_sample = True

    def __init__(
        self,
        n_hidden: int = 100,
        *,
        activation: str = "radbas",
        C: float | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.activation = activation
        self.C = C
        self.random_state = random_state

    def predict_proba(self, X: Any) -> Floats:
        """Calibrated probabilities, shape (rows, classes)."""
        self._check_fitted()
        return self.machine_.probabilities(self._readings(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        choice = most_probable(self.predict_proba(X))
        labels: NDArray[Any] = self.classes_[choice]
        return labels

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "machine_")

    def _check_settings(self) -> None:
        check_count("n_hidden", self.n_hidden)
        check_choice("activation", self.activation, ACTIVATIONS)
        if self.C != "auto":
            check_positive("C", self.C)

    def _sample_size(self, columns: int, classes: int) -> float:
        return 20_000

    def _fit(self, X: Floats, y: Ints, groups: Ints | None, rng: np.random.Generator) -> None:
        self.layer_ = HiddenLayer.draw(X, self.n_hidden, self.activation, rng)

    def _statistics(self, X: Floats, y: Ints) -> RidgeSums:
        return RidgeSums.of(self.layer_, X, y, len(self.classes_))

    def _finish(self, statistics: RidgeSums, X: Floats, y: Ints) -> None:
        machine = Machine.solve(self.layer_, statistics, self.C, X, y)
        if len(y) < min(statistics.rows, 500):  # A small batch is too little to calibrate on.
            machine = replace(machine, sharpness=self.machine_.sharpness)
        self.statistics_, self.machine_ = statistics, machine
