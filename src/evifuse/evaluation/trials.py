"""One method, fitted on one fold's training rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evifuse.io.dataset import Dataset
from evifuse.methods.catalogue import Method
from evifuse.runtime.arrays import Floats, Ints


@dataclass(frozen=True)
class Trial:
    """A fitted model, and the rows that were held out from it.

    Attributes
    ----------
    method : Method
    model : estimator or None
        None if the training rows had one class.
    learned : ndarray of shape (n_classes,)
        Whether the training rows had each of the table's classes.
    test : ndarray
        The indices of the held-out rows.
    """

    method: Method
    model: Any
    learned: NDArray[np.bool_]
    test: Ints

    @classmethod
    def fit(cls, method: Method, data: Dataset, train: Ints, test: Ints, seed: int) -> Self:
        learned = np.isin(np.unique(data.labels), data.labels[train])
        model = method.fit(data.take(train), seed) if learned.sum() > 1 else None
        return cls(method, model, learned, test)

    def proba(self, data: Dataset) -> Floats:
        """Probabilities over all the table's classes, shape (n_rows, n_classes)."""
        proba = np.zeros((len(data.labels), len(self.learned)))
        readings = self.method.prepare(data).readings
        proba[:, self.learned] = 1 if self.model is None else self.model.predict_proba(readings)
        return proba
