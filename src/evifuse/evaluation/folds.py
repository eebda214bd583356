"""Cross-validation folds that keep groups, or else neighbouring rows, together."""

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold

from evifuse.io.dataset import Dataset
from evifuse.io.table import list_names
from evifuse.models.folds import as_folds, in_one_run, stretches, with_margins
from evifuse.runtime.arrays import Ints

_LONGEST_CHANCE_RUN = 2  # Rows so few may lie together in a shuffled table too.


def make_folds(data: Dataset, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Up to `count` stratified pairs of training and test rows; each row is tested once.

    There are fewer when groups, runs or rows are too few, and none when no class has two rows.
    With no groups, or a lone one that cannot be held out, each fold is a long stretch of rows.
    """
    _, y, sizes = np.unique(data.labels, return_inverse=True, return_counts=True)
    if (count := min(count, sizes.max())) < 2:
        return []
    if (n_groups := _group_count(data)) < 2:
        return with_margins(as_folds(stretches(y, count)), y)
    splitter = StratifiedGroupKFold(min(count, n_groups), shuffle=True, random_state=seed)
    pairs = splitter.split(y, y, data.groups)
    return [(train, test) for train, test in pairs if len(train) and len(test)]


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
