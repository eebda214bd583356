"""What `decide` and `explain` return."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from evifuse.models.assessment import Assessment
from evifuse.runtime.arrays import Floats


@dataclass(frozen=True)
class Decisions:
    """A label for each row, or None and the reason why the row is undecided."""

    label: NDArray[Any]
    reason: NDArray[Any]


@dataclass(frozen=True)
class Explanation(Assessment):
    """An assessment, and each sensor's part in it. The new arrays have shape (rows, sensors).

    Attributes
    ----------
    sensors : list of str
    opinion : ndarray
        The class that the sensor alone finds most plausible, or None if it is absent.
    contribution : ndarray
        How much the probability of the chosen class falls without the sensor. It is negative for
        a sensor that speaks against the decision.
    """

    sensors: list[str]
    opinion: NDArray[Any]
    contribution: Floats

    def as_columns(self) -> dict[str, NDArray[Any]]:
        """Flat columns, such as `radar.health`, from which to make a data frame."""
        columns = {"conflict": self.conflict}
        for s, sensor in enumerate(self.sensors):
            for name in ("health", "opinion", "contribution"):
                columns[f"{sensor}.{name}"] = getattr(self, name)[:, s]
        return columns
