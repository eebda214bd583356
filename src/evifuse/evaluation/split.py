"""Say how validation splits a table's rows, and what that leaves in doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from evifuse.io.dataset import Dataset
from evifuse.io.tables.table import list_names
from evifuse.models.folds import in_one_run
from evifuse.runtime.arrays import Ints

_LONGEST_CHANCE_RUN = 2  # Rows so few may lie together in a shuffled table too.


@dataclass(frozen=True)
class Split:
    """What keeps rows together: their groups, the `time_columns`, or their order in the table."""

    by: Literal["groups", "time", "order"]
    time_columns: list[str]
    text: str

    @classmethod
    def of(cls, groups: int | None, time_columns: Sequence[str]) -> Self:
        """From the number of groups, and the columns that put the rows in order."""
        if groups and groups > 1:
            return cls("groups", [], f"Rows were split with their {groups:,} groups kept whole.")
        order = f"by {list_names(time_columns)}" if time_columns else "in the table's order"
        text = f"Rows were split into long stretches {order}, so that neighbours stay together."
        return cls("time" if time_columns else "order", list(time_columns), text)


def fold_caveats(data: Dataset, folds: list[tuple[Ints, Ints]], asked: int) -> list[str]:
    """What a reader must know before trusting scores from these folds."""
    caveats = []
    if _group_count(data) == 1:
        caveats.append("All rows share one group, which had to be split: scores may be too high.")
    if _group_count(data) < 2:
        classes, y, sizes = np.unique(data.labels, return_inverse=True, return_counts=True)
        if cut := classes[in_one_run(y) & (sizes > _LONGEST_CHANCE_RUN)].astype(str).tolist():
            caveats.append(
                f"The rows of {list_names(cut)} come mostly in one run each, which had to be cut. "
                "If a run is one recording or event, scores may be too high."
            )
    if len(folds) < asked:
        caveats.append(f"There are only enough groups, runs or rows for {len(folds)} folds.")
    unseen = {
        str(label)
        for train, test in folds
        for label in np.setdiff1d(data.labels[test], data.labels[train])
    }
    if unseen:
        caveats.append(
            f"All rows of {list_names(sorted(unseen))} fall in one fold, so no method can learn "
            "them before it is tested on them; they count as errors."
        )
    return caveats


def _group_count(data: Dataset) -> int:
    return 0 if data.groups is None else len(np.unique(data.groups))
