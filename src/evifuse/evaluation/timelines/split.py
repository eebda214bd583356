"""Which rows of some recordings are held out together."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from evifuse.io.tables.table import list_names
from evifuse.models.folds import outer_folds
from evifuse.models.timeline.training import UNLABELLED
from evifuse.runtime.arrays import Ints


@dataclass(frozen=True)
class TimeSplit:
    """`fold` numbers the fold that holds each row out. It is -1 for a row that none does."""

    by: Literal["groups", "recordings", "time"]
    text: str
    fold: Ints

    @classmethod
    def of(
        cls, recording: Ints, y: Ints, groups: NDArray[Any] | None, folds: int, seed: int
    ) -> Self:
        """By group, or else by recording if the classes recur in them, or else by block of time.

        The rows are sorted by recording, and then by time.
        """
        known = y != UNLABELLED
        if groups is not None and (count := len(np.unique(groups[known]))) > 1:
            text = f"The {count:,} groups, such as subjects, were each held out whole."
            return cls("groups", text, _whole(groups, y, folds, seed))
        pairs = np.unique(np.column_stack([y, recording])[known], axis=0)
        count = len(np.unique(pairs[:, 1]))
        if np.mean(np.bincount(pairs[:, 0]) > 1) > 0.5:
            text = (
                f"The {count:,} recordings were each held out whole. If several are of one "
                "subject or machine, name its column with --group, or scores may be too high."
            )
            return cls("recordings", text, _whole(recording, y, folds, seed))
        fold = _blocks(recording, known, folds)
        text = (
            f"{'The' if count == 1 else 'Each'} recording was cut into {fold.max() + 1} blocks of "
            "time, which were held out in turn. Another subject or place may score lower."
        )
        return cls("time", text, fold)

    @property
    def folds(self) -> int:
        return int(self.fold.max()) + 1

    def caveats(self, y: Ints, classes: NDArray[Any]) -> list[str]:
        """What a reader must know before trusting scores from these folds."""
        lone = [str(c) for k, c in enumerate(classes) if len(np.unique(self.fold[y == k])) < 2]
        if not lone:
            return []
        return [
            f"All rows of {list_names(lone)} fell in one fold, so no model that was tested on "
            "them had learned them. That lowers macro F1."
        ]


def _whole(units: NDArray[Any], y: Ints, folds: int, seed: int) -> Ints:
    """Stratified folds of whole units. An unlabelled row goes with its unit."""
    unit, known = np.unique(units, return_inverse=True)[1], y != UNLABELLED
    fold = np.full(unit.max() + 1, -1)
    for number, (_, test) in enumerate(outer_folds(y[known], unit[known], folds, seed)):
        fold[unit[known][test]] = number
    return fold[unit]


def _blocks(recording: Ints, known: NDArray[np.bool_], folds: int) -> Ints:
    """Cut each recording into blocks with equally many labelled rows."""
    sizes = np.bincount(recording[known], minlength=recording.max() + 1)
    place = np.maximum(known.cumsum() - 1 - (sizes.cumsum() - sizes)[recording], 0)
    return np.asarray(place * min(folds, sizes.max()) // np.maximum(sizes[recording], 1))
