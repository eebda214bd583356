"""One method's out-of-fold results, and the figures that follow from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evifuse.methods.catalogue import Method
from evifuse.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Score:
    """What a method said of each row while that row was held out.

    Attributes
    ----------
    method : Method
    proba : ndarray of shape (n_rows, n_classes)
    truth : ndarray of shape (n_rows,)
        The index of each row's class.
    fold : ndarray of shape (n_rows,)
        The fold in which each row was tested.
    chosen_sensors : list of str
        The sensor used in each fold, for a method that picks one.
    under_faults : dict
        For each kind of fault, the accuracy in each fold with a third of the sensors faulty.
    """

    method: Method
    proba: Floats
    truth: Ints
    fold: Ints
    chosen_sensors: list[str]
    under_faults: dict[str, Floats]

    @property
    def right(self) -> Bools:
        """Whether each row was classified rightly."""
        return np.asarray(self.proba.argmax(axis=1) == self.truth)

    @property
    def confusion(self) -> Ints:
        """How many rows of class i were taken for class j, shape (n_classes, n_classes)."""
        n = self.proba.shape[1]
        return np.bincount(self.truth * n + self.proba.argmax(1), minlength=n * n).reshape(n, n)

    @property
    def fold_accuracies(self) -> Floats:
        """The share of test rows classified rightly, in each fold."""
        return self._accuracy_by(self.fold)

    @property
    def accuracy(self) -> float:
        """The mean accuracy over folds."""
        return float(self.fold_accuracies.mean())

    @property
    def spread(self) -> float:
        """The standard deviation of accuracy over folds."""
        return float(self.fold_accuracies.std(ddof=1))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes, over all folds together since one may lack a class."""
        return float(self._accuracy_by(self.truth).mean())

    @property
    def faulty_fold_accuracies(self) -> Floats:
        """The mean accuracy over the kinds of fault, in each fold."""
        accuracies: Floats = np.mean(list(self.under_faults.values()), axis=0)
        return accuracies

    @property
    def faulty_accuracy(self) -> float:
        """The mean accuracy over folds and kinds of fault."""
        return float(self.faulty_fold_accuracies.mean())

    def as_dict(self) -> dict[str, Any]:
        """The figures, as plain data."""
        return {
            "name": self.method.name,
            "title": self.method.title,
            "kind": self.method.kind,
            "accuracy": self.accuracy,
            "spread": self.spread,
            "balanced_accuracy": self.balanced_accuracy,
            "faulty_accuracy": self.faulty_accuracy,
            "accuracy_by_fault": {name: float(a.mean()) for name, a in self.under_faults.items()},
            "fold_accuracies": self.fold_accuracies.tolist(),
            "chosen_sensors": self.chosen_sensors,
        }

    def _accuracy_by(self, part: Ints) -> Floats:
        return np.asarray(np.bincount(part, self.right) / np.bincount(part), dtype=np.float64)


def calibration_curve(score: Score) -> tuple[Floats, Floats, Ints]:
    """Mean confidence, accuracy and size of up to ten bins of about equally many rows."""
    confidence, bins = score.proba.max(1), int(np.clip(len(score.truth) // 30, 1, 10))
    edges = np.quantile(confidence, np.arange(1, bins) / bins)
    part = np.unique(np.digitize(confidence, edges), return_inverse=True)[1]
    rows = np.bincount(part)
    return np.bincount(part, confidence) / rows, np.bincount(part, score.right) / rows, rows


def abstention_curve(score: Score) -> tuple[Floats, Floats]:
    """The share of rows below each threshold of confidence, and the error rate on the rest."""
    level = np.unique(score.proba.max(1), return_inverse=True)[1]
    kept = np.bincount(level)[::-1].cumsum()[::-1]
    errors = np.bincount(level, ~score.right)[::-1].cumsum()[::-1]
    return 1 - kept / len(level), errors / kept
