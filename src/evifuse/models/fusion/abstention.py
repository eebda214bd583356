"""Sets of classes and abstention, for any model that has `Thresholds`."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evifuse.models.assessment import Assessment
from evifuse.models.fusion.results import Decisions
from evifuse.models.fusion.thresholds import Thresholds
from evifuse.runtime.arrays import Bools, Ints
from evifuse.runtime.checks import check_positive


class Abstaining:
    thresholds_: Thresholds

    @abstractmethod
    def assess(self, X: Any) -> Assessment: ...

    def predict_set(self, X: Any, coverage: float = 0.9) -> Bools:
        """Sets that hold the true class at the rate `coverage`, as a mask of shape (rows, classes).

        A set always holds the most probable class, and an undecided row's holds every class.
        `X` may also be the result of `assess`.
        """
        check_positive("coverage", coverage, most=1)
        seen = X if isinstance(X, Assessment) else self.assess(X)
        sets: Bools = self.thresholds_.sets(seen, coverage) | ~seen.decided[:, None]
        return sets

    def decide(
        self, X: Any, *, error_rate: float | None = None, costs: ArrayLike | None = None
    ) -> Decisions:
        """Like `predict`, but a row may stay undecided, with the label None and a reason.

        A row with no usable sensor, or unlike every class, is always undecided. `X` may also be
        the result of `assess`.

        Parameters
        ----------
        error_rate : float, optional
            Abstain on the least sure rows, so that at most this share of the rest was wrong among
            held-out rows.
        costs : array-like of shape (classes, classes) or (classes, classes + 1), optional
            `costs[i, j]` is the cost of choosing class j when the truth is class i, and a last
            extra column is the cost of abstaining. The least expected cost is chosen.
        """
        if error_rate is not None and costs is not None:
            raise ValueError("pass either error_rate or costs, not both")
        seen = X if isinstance(X, Assessment) else self.assess(X)
        choice, reason, classes = seen.choice, seen.reason, len(seen.classes)
        if error_rate is not None:
            check_positive("error_rate", error_rate, most=1)
            sure = self.thresholds_.sure_enough(seen, error_rate)
            reason[seen.decided & ~sure] = "not sure enough"
        if costs is not None:
            costs = np.asarray(costs, float)
            shapes = [(classes, classes), (classes, classes + 1)]
            if costs.shape not in shapes or not np.isfinite(costs).all():
                raise ValueError(f"costs must be finite, of shape {shapes[0]} or {shapes[1]}")
            choice = (seen.proba @ costs).argmin(1)
            reason[seen.decided & (choice == classes)] = "abstaining costs less"
        choice = np.where(reason.astype(bool), classes, choice)
        return Decisions(labels_or_none(seen.classes, choice), reason)


def labels_or_none(classes: NDArray[Any], choice: Ints) -> NDArray[Any]:
    """The classes at these indices; one past the last is None."""
    return np.fromiter([*classes.tolist(), None], object)[choice]
