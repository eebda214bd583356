"""Folds that keep groups, or else neighbouring rows, together.

Rows are often in time order, and then each is nearly a copy of the one before. A fold of rows drawn
at random would be judged on copies of its training rows. Long stretches do not leak in that way,
and they cost nothing if the rows are shuffled, so the order is never tested for.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evifuse.runtime.arrays import Bools, Floats, Ints

Folds = list[tuple[Ints, Ints]]

# Holding out more of a class than this at once would leave too little to learn it from.
_MOST_HELD_OUT = 0.75
# How many times larger a class's largest stretch may grow, for the sake of cuts that classes share.
_UNEVENNESS = 1.6
# By how many standard deviations a class must have fewer runs than it would in shuffled rows.
_BEYOND_CHANCE = 3.0
# The widest margin on each side of a held-out stretch, as a share of the rows held out.
_WIDEST_MARGIN = 0.25


def outer_folds(labels: NDArray[Any], groups: NDArray[Any] | None, count: int, seed: int) -> Folds:
    """Up to `count` stratified pairs of training and test rows; each row is tested once.

    There are fewer when groups, runs or rows are too few, and none when no class has two rows.
    With no groups, or a lone one that cannot be held out, each fold is a long stretch of rows.
    """
    _, y, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if (count := min(count, sizes.max())) < 2:
        return []
    if groups is None or (n_groups := len(np.unique(groups))) < 2:
        return with_margins(as_folds(stretches(y, count)), y)
    from sklearn.model_selection import StratifiedGroupKFold

    splitter = StratifiedGroupKFold(min(count, n_groups), shuffle=True, random_state=seed)
    pairs = splitter.split(y, y, groups)
    return [(train, test) for train, test in pairs if len(train) and len(test)]


def inner_folds(y: Ints, groups: Ints | None, count: int, rng: np.random.Generator) -> Folds:
    """Training and held-out rows, both in order, of up to `count` stratified folds.

    Groups are kept whole, so few groups give few folds. With no groups, each fold holds one of the
    `stretches` of each class. A class that lies in a single group could never be both learned and
    held out, so its rows alone are cut into stretches too.

    Unlike scikit-learn's splitters this takes any number of groups in linear time, and classes
    with fewer rows than folds.
    """
    return as_folds(fold_numbers(y, groups, count, rng))


def fold_numbers(y: Ints, groups: Ints | None, count: int, rng: np.random.Generator) -> Ints:
    """Which of the `inner_folds` holds each row out. A number may go unused."""
    if groups is None or not (spread := _in_several_groups(y, groups)[y]).any():
        return stretches(y, count)
    dealt = _deal_groups(y[spread], groups[spread], count, rng)
    fold = stretches(y, int(dealt.max()) + 1)
    fold[spread] = dealt
    return fold


def as_folds(fold: Ints) -> Folds:
    """Training and held-out rows, from the number of each row's fold. No fold is empty."""
    used = np.flatnonzero(np.bincount(fold))
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in used]


def stretches(y: Ints, count: int) -> Ints:
    """Cut each class's rows, in order, into `count` stretches of about one size, and number them.

    A run is a series of rows with one label. If a class comes in runs longer than chance, each is
    taken for one event and stays whole, so a class of few runs has fewer stretches. The exception
    is a class that lies `in_one_run`.
    """
    sizes = np.bincount(y)
    firsts, lengths = _runs(y)
    whole = _in_whole_runs(y)

    def middle_of_run(place: Ints) -> Floats:
        return np.repeat(place[firsts] + lengths / 2, lengths)

    place = _place_in_class(y, sizes)
    own = (count * np.where(whole, middle_of_run(place), place + 0.5) / sizes[y]).astype(np.int64)
    if whole.any():
        # Where classes are cut at different times, a held-out run lies between training runs of
        # other classes only, and scores fall below chance. So they share their cuts if they can.
        shared = (count * middle_of_run(whole.cumsum() - 1) / whole.sum()).astype(np.int64)
        shared = np.where(whole, shared, own)
        most = np.minimum(_UNEVENNESS * _largest_stretch(y, own), _MOST_HELD_OUT * sizes)
        own = np.where((_largest_stretch(y, shared) <= most)[y], shared, own)
    # Classes of one row would all meet in the middle fold, and might leave it nothing to train on.
    return np.where(sizes[y] > 1, own, y % count)


def stretches_in_turns(y: Ints, count: int, turns: int) -> Ints:
    """Like `stretches`, but each of the `count` folds gets `turns` shorter ones, far apart.

    A class of few rows or runs may land in the same fold at every turn. It is then cut only once.
    """
    fold = stretches(y, count * turns) % count
    lumped = _largest_stretch(y, fold) > _MOST_HELD_OUT * np.bincount(y)
    return np.where(lumped[y], stretches(y, count), fold)


def with_margins(folds: Folds, y: Ints) -> Folds:
    """Folds of `stretches`, less the training rows within about a run's length of a cut.

    A cut between runs says that the nearest training rows are of another class. On drifting
    readings a flexible model then scores below chance, and a second stage learns to invert it.
    Sorted and shuffled tables have no such cuts, and lose no rows.
    """
    if not (whole := _in_whole_runs(y)).any():
        return folds
    run = whole.sum() / whole[_runs(y)[0]].sum()
    narrowed = []
    for train, held in folds:
        width = int(min(run, _WIDEST_MARGIN * len(held)))
        before = np.r_[0, np.bincount(held[whole[held]], minlength=len(y)).cumsum()]
        near = before[np.minimum(train + width + 1, len(y))] > before[np.maximum(train - width, 0)]
        near &= whole[train]
        # A class that would lose most of its training rows keeps them all.
        spare = 2 * np.bincount(y[train], near) <= np.bincount(y[train])
        narrowed.append((train[~(near & spare[y[train]])], held))
    return narrowed


def in_one_run(y: Ints) -> Bools:
    """Whether most of each class is one run, as in a table sorted by class, or a single event."""
    sizes = np.bincount(y)
    firsts, lengths = _runs(y)
    longest = np.zeros_like(sizes)
    np.maximum.at(longest, y[firsts], lengths)
    return longest > _MOST_HELD_OUT * sizes


def _runs(y: Ints) -> tuple[Ints, Ints]:
    """The first row and the length of each run."""
    firsts = np.flatnonzero(np.diff(y, prepend=-1))
    return firsts, np.diff(firsts, append=len(y))


def _in_whole_runs(y: Ints) -> Bools:
    """Whether each row's run is kept whole."""
    return (_in_long_runs(y[_runs(y)[0]], np.bincount(y)) & ~in_one_run(y))[y]


def _in_long_runs(run_labels: Ints, sizes: Ints) -> Bools:
    """The runs test. In shuffled rows, the number of a class's runs is hypergeometric."""
    rows = sizes.sum()
    chance = (rows - sizes + 1) / rows
    variance = sizes * chance * (1 - chance) * (rows - sizes) / max(rows - 1, 1)
    shortfall = sizes * chance - np.bincount(run_labels)
    return np.asarray(shortfall > _BEYOND_CHANCE * np.sqrt(np.abs(variance)))


def _place_in_class(y: Ints, sizes: Ints) -> Ints:
    """How many earlier rows have each row's label."""
    narrow = y.astype(np.min_scalar_type(len(sizes)))  # NumPy sorts small integers in linear time.
    place = np.empty(len(y), np.int64)
    place[narrow.argsort(kind="stable")] = np.arange(len(y))
    return np.asarray(place - (sizes.cumsum() - sizes)[y])


def _largest_stretch(y: Ints, stretch: Ints) -> Ints:
    """The most rows that each class has in one stretch."""
    rows = np.zeros((y.max() + 1, stretch.max() + 1), np.int64)
    np.add.at(rows, (y, stretch), 1)
    return np.asarray(rows.max(1))


def _in_several_groups(y: Ints, groups: Ints) -> Bools:
    some_group = np.zeros(y.max() + 1, np.int64)
    some_group[y] = groups
    return np.bincount(y, groups != some_group[y]) > 0


def _deal_groups(y: Ints, groups: Ints, count: int, rng: np.random.Generator) -> Ints:
    """The fold of each row."""
    # A group counts for its rarest class, so that a rare class's groups land in different folds.
    rarity = np.bincount(y).argsort(kind="stable").argsort()
    stratum = np.full(groups.max() + 1, len(rarity))
    np.minimum.at(stratum, groups, rarity[y])
    order = rng.permutation(len(stratum))
    order = order[np.argsort(stratum[order], kind="stable")]
    fold_of_group = np.empty(len(stratum), np.int64)
    fold_of_group[order] = np.arange(len(stratum)) % count
    return fold_of_group[groups]
