"""What the experiments share: their data, the progress hook and the measure of accuracy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from evifuse.belief import Mass
from evifuse.runtime.arrays import Floats

Item = TypeVar("Item")
Labels = NDArray[Any]


@dataclass(frozen=True)
class PaperData:
    """Readings, their classes, each sensor's columns, and the run that each row comes from."""

    X: Floats
    y: Labels
    sensors: dict[str, list[int]] = field(default_factory=dict)
    groups: Labels | None = None


class Track(Protocol):
    """Yields the steps of a long job while showing progress, as `rich.progress.track` does."""

    def __call__(self, steps: Sequence[Item], description: str, /) -> Iterable[Item]: ...


def silently(steps: Sequence[Item], description: str, /) -> Iterable[Item]:
    """Show no progress."""
    return steps


def accuracy(predicted: Labels, truth: Labels) -> float:
    """Percentage of rows that are right."""
    return 100 * float(np.mean(predicted == truth))


def strongest_class(mass: Mass) -> Labels:
    """The class with the most mass in each row, by which Eq. 32 of DSET-E scores a mass."""
    labels: Labels = np.array(mass.frame.labels)[mass.class_beliefs().argmax(axis=-1)]
    return labels
