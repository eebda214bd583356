"""Macro F1, flicker and delay."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from evifuse.models.timeline.training import UNLABELLED
from evifuse.runtime.arrays import Floats, Ints

HEALTHY = "healthy"


@dataclass(frozen=True)
class Tally:
    """The counts behind the figures, which add up over folds.

    Attributes
    ----------
    confusion : ndarray of shape (classes, classes)
        How many rows of class i were taken for class j.
    delays : ndarray of shape (true changes,)
        The seconds until each new class was first predicted, or its whole length if it never was.
    missed, changes : int
        How many never were, and how often the predicted class changed.
    """

    confusion: Ints
    delays: Floats
    missed: int
    changes: int

    @classmethod
    def of(cls, time: Floats, recording: Ints, truth: Ints, said: Ints, classes: int) -> Self:
        """Of the labelled rows, which are sorted by recording and then by time."""
        known = truth != UNLABELLED
        time, recording, truth, said = time[known], recording[known], truth[known], said[known]
        confusion = np.bincount(truth * classes + said, minlength=classes**2)
        goes_on = np.diff(recording, prepend=-1) == 0
        firsts = np.flatnonzero(~goes_on | (np.diff(truth, prepend=-1) != 0))
        changed = goes_on[firsts]
        firsts, ends = firsts[changed], np.r_[firsts, len(truth)][1:][changed]
        right = np.r_[np.flatnonzero(truth == said), len(truth)]
        caught = right[np.searchsorted(right, firsts)]
        delays = np.maximum(time[np.minimum(caught, ends - 1)] - time[firsts], 0)
        changes = np.count_nonzero(goes_on & (np.diff(said, prepend=-1) != 0))
        return cls(confusion.reshape(classes, -1), delays, int(sum(caught >= ends)), int(changes))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.confusion + other.confusion,
            np.r_[self.delays, other.delays],
            self.missed + other.missed,
            self.changes + other.changes,
        )

    @property
    def class_f1(self) -> Floats:
        """NaN for a class with no true row."""
        true, said = self.confusion.sum(1), self.confusion.sum(0)
        return np.asarray(2 * self.confusion.diagonal() / np.where(true, true + said, np.nan))

    @property
    def macro_f1(self) -> float:
        return float(np.nanmean(self.class_f1)) if self.confusion.any() else np.nan


@dataclass(frozen=True)
class Figures:
    """All but `macro_f1` are None if the true class never changes.

    Attributes
    ----------
    flicker : float
        Predicted changes of class for each true one.
    delay : float
        The mean of the `Tally.delays`, in seconds.
    missed : float
        The share of true changes that were never followed.
    """

    macro_f1: float
    flicker: float | None
    delay: float | None
    missed: float | None

    @classmethod
    def of(cls, tallies: list[Tally]) -> Self:
        """The mean over some conditions."""
        f1, whole = float(np.mean([t.macro_f1 for t in tallies])), sum(tallies[1:], tallies[0])
        if not (true := len(whole.delays)):
            return cls(f1, None, None, None)
        return cls(f1, whole.changes / true, float(whole.delays.mean()), whole.missed / true)


@dataclass(frozen=True)
class TimelineScore:
    """One method's tally in each fold, when `HEALTHY` and under each fault."""

    name: str
    title: str
    tallies: dict[str, list[Tally]]

    @property
    def faults(self) -> list[str]:
        return [condition for condition in self.tallies if condition != HEALTHY]

    def pooled(self, condition: str) -> Tally:
        first, *rest = self.tallies[condition]
        return sum(rest, first)

    def figures(self, *conditions: str) -> Figures:
        return Figures.of([self.pooled(condition) for condition in conditions])

    def fold_f1(self, *conditions: str) -> Floats:
        """Macro F1 in each fold that has rows to judge, as a mean over the conditions."""
        f1 = np.mean([[t.macro_f1 for t in self.tallies[own]] for own in conditions], axis=0)
        return np.asarray(f1[np.isfinite(f1)])

    def as_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "title": self.title,
            "healthy": asdict(self.figures(HEALTHY)),
            "faulty": asdict(self.figures(*self.faults)),
            "by_fault": {fault: asdict(self.figures(fault)) for fault in self.faults},
            "fold_macro_f1": self.fold_f1(HEALTHY).tolist(),
        }


def duration(seconds: float | None) -> str:
    """A length of time in the unit that suits it."""
    if seconds is None:
        return "n/a"
    units = (("days", 86400), ("h", 3600), ("min", 60))
    unit, size = next(((u, size) for u, size in units if seconds >= 2 * size), ("s", 1))
    return f"{float(f'{seconds / size:.3g}'):,g} {unit}"
