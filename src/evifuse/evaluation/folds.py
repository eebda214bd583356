"""Cross-validation folds that keep groups whole."""

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from evifuse.io.dataset import Dataset
from evifuse.io.table import list_names
from evifuse.runtime.arrays import Ints


def make_folds(data: Dataset, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Up to `count` stratified pairs of training and test rows; each row is tested once.

    There are fewer when groups or rows are too few, and none when no class has two rows.
    A lone group cannot be held out, so its rows are split.
    """
    count = min(count, np.unique(data.labels, return_counts=True)[1].max())
    splitter, groups = StratifiedKFold, None
    if (n_groups := _group_count(data)) > 1:
        splitter, groups, count = StratifiedGroupKFold, data.groups, min(count, n_groups)
    if count < 2:
        return []
    pairs = splitter(count, shuffle=True, random_state=seed).split(data.labels, data.labels, groups)
    return [(train, test) for train, test in pairs if len(train) and len(test)]


def fold_caveats(data: Dataset, folds: list[tuple[Ints, Ints]], asked: int) -> list[str]:
    """What a reader must know before trusting scores from these folds."""
    caveats = []
    if _group_count(data) == 1:
        caveats.append("All rows share one group, which had to be split: scores may be too high.")
    if len(folds) < asked:
        caveats.append(f"There are only enough groups or rows for {len(folds)} folds.")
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
