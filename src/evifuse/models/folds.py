"""Folds inside the training data."""

import numpy as np

from evifuse.runtime.arrays import Ints


def inner_folds(
    y: Ints, groups: Ints | None, count: int, rng: np.random.Generator
) -> list[tuple[Ints, Ints]]:
    """Training and held-out rows of up to `count` stratified folds that keep groups whole.

    Unlike scikit-learn's splitters this takes any number of groups in linear time, and classes
    with fewer rows than folds. A class that lies in a single group could never be both learned
    and held out, so its rows alone are dealt out one by one.
    """
    rows = np.arange(len(y))
    units = rows
    if groups is not None:
        some_group = np.zeros(y.max() + 1, np.int64)
        some_group[y] = groups
        spread = np.bincount(y, groups != some_group[y]) > 0
        units = np.where(spread[y], groups, groups.max() + 1 + rows)
    # A unit counts for its rarest class, so that a rare class's units land in different folds.
    rarity = np.bincount(y).argsort(kind="stable").argsort()
    stratum = np.full(units.max() + 1, len(rarity))
    np.minimum.at(stratum, units, rarity[y])
    order = rng.permutation(len(stratum))
    order = order[np.argsort(stratum[order], kind="stable")]
    fold_of_unit = np.empty(len(stratum), np.int64)
    fold_of_unit[order] = np.arange(len(stratum)) % count
    fold = fold_of_unit[units]
    return [(rows[fold != k], rows[fold == k]) for k in range(fold.max() + 1)]
