"""The extreme learning machine as a classifier."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evifuse.evidence.softmax import most_probable
from evifuse.models.elm.machine import ACTIVATIONS, HiddenLayer, Machine, RidgeSums
from evifuse.models.folds import fold_numbers, stretches
from evifuse.models.learning import Incremental
from evifuse.runtime.arrays import Floats, Ints
from evifuse.runtime.checks import check_choice, check_count, check_positive

_FOLDS = 5


class ELMClassifier(Incremental):
    """A random hidden layer H, with output weights (I / C + H'H)^-1 H'T.

    Inputs are standardised, and a missing one counts as its mean. Probabilities are a softmax of
    the outputs, calibrated on five folds that keep groups, or else neighbouring rows, together.

    Parameters
    ----------
    n_hidden : int
    activation : {"radbas", "sigmoid", "tanh", "sine", "relu", "hardlim", "tribas", "rbf"}
        "radbas" is exp(-x^2). "rbf" centres a Gaussian node on each of some training rows.
    C : "auto" or float
        The inverse of the ridge penalty. "auto" chooses it on the same folds, and `inf` gives
        the pseudo-inverse.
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
        self._fold = fold_numbers(y, groups, _FOLDS, rng)

    def _statistics(self, X: Floats, y: Ints) -> RidgeSums:
        return RidgeSums.of(self.layer_, X, y, len(self.classes_))

    def _finish(self, statistics: RidgeSums, X: Floats, y: Ints) -> None:
        fold = self.__dict__.pop("_fold", None)  # Of these rows, if `_fit` has just seen them.
        if 2 * len(y) >= min(statistics.rows, self._sample_size(X.shape[1], len(self.classes_))):
            fold = stretches(y, _FOLDS) if fold is None else fold
            machine = Machine.solve(self.layer_, statistics, self.C, X, y, fold)
        else:  # A small batch cannot stand in for the earlier rows, so what they chose is kept.
            before = self.statistics_.penalty_behind(self.machine_.output)
            penalty = before if isinstance(self.C, str) else 1 / self.C
            machine = replace(self.machine_, output=statistics.solutions(np.array([penalty]))[0])
        self.statistics_, self.machine_ = statistics, machine
