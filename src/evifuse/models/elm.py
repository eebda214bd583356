"""The extreme learning machine as a classifier."""

from typing import Any, Self

from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from evifuse.evidence.calibration import most_probable
from evifuse.evidence.elm import ACTIVATIONS, HiddenLayer, Machine, RidgeSums
from evifuse.models.base import Classifier
from evifuse.models.inputs import all_or_nothing, check_labels, check_readings, generator
from evifuse.runtime.arrays import Floats
from evifuse.runtime.options import check_choice, check_count, check_positive


class ELMClassifier(Classifier):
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

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from readings of shape (rows, columns) and their labels."""
        check_count("n_hidden", self.n_hidden)
        check_choice("activation", self.activation, ACTIVATIONS)
        if self.C != "auto":
            check_positive("C", self.C)
        with all_or_nothing(self):
            X = check_readings(self, X, reset=True)
            self.classes_, codes = check_labels(self, X, y)
            rng = generator(self.random_state)
            layer = HiddenLayer.draw(X, self.n_hidden, self.activation, rng)
            sums = RidgeSums.of(layer, X, codes, len(self.classes_))
            self.machine_ = Machine.solve(layer, sums, self.C, X, codes)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Calibrated probabilities, shape (rows, classes)."""
        check_is_fitted(self, "machine_")
        return self.machine_.probabilities(check_readings(self, X, reset=False))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class of each row."""
        choice = most_probable(self.predict_proba(X))
        labels: NDArray[Any] = self.classes_[choice]
        return labels
