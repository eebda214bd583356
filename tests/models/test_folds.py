import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evifuse.models.folds import inner_folds, stretches_in_turns, with_margins


@given(st.integers(0, 999), st.integers(2, 40))
def test_folds_partition_the_rows_and_keep_groups_whole(seed, n_groups):
    rng = np.random.default_rng(seed)
    y, groups = rng.integers(3, size=300), rng.integers(n_groups, size=300)
    folds = inner_folds(y, groups, 5, rng)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(300))
    for train, held in folds:
        assert len(train)
        assert len(held)
        assert not set(groups[train]) & set(groups[held])


def test_a_class_of_two_rows_is_in_every_training_fold():
    y = np.r_[np.zeros(100, int), 1, 1]
    assert all(y[train].any() for train, _ in inner_folds(y, None, 5, np.random.default_rng(0)))


def fold_of_rows(y, groups=None, count=5):
    fold = np.full(len(y), -1)
    for k, (_, held) in enumerate(inner_folds(y, groups, count, np.random.default_rng(0))):
        fold[held] = k
    return fold


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 40)), min_size=2), st.integers(2, 10))
def test_any_runs_give_folds_that_can_learn_every_class(runs, count):
    y = np.unique(np.repeat(*np.transpose(runs)), return_inverse=True)[1]
    folds = inner_folds(y, None, count, np.random.default_rng(0))
    assert 2 <= len(folds) <= count
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(y)))
    for train, _ in [*folds, *with_margins(folds, y)]:
        assert set(y[train]) >= set(np.flatnonzero(np.bincount(y) > 1))


@pytest.mark.parametrize("run", [1, 20])
@pytest.mark.parametrize("runs", range(2, 17))
def test_turns_never_hold_out_a_whole_class(runs, run):
    y = np.tile([0, 1, 2], runs).repeat(run)
    fold = stretches_in_turns(y, 5, 3)
    assert all(set(y[fold != k]) == {0, 1, 2} for k in range(5))


def test_runs_stay_whole_in_blocks_that_the_classes_share():
    y = np.tile([0, 0, 1, 2, 2, 2, 1], 10).repeat(13)
    fold = fold_of_rows(y)
    cuts = np.flatnonzero(np.diff(fold))
    assert len(cuts) == 4
    assert (y[cuts] != y[cuts + 1]).all()


@pytest.mark.parametrize("order", [np.sort, np.random.default_rng(0).permutation])
def test_sorted_and_shuffled_tables_are_stratified_exactly(order):
    y = order(np.repeat([0, 1, 2], [500, 100, 10]))
    fold = fold_of_rows(y)
    for k in range(5):
        assert np.bincount(y[fold == k]).tolist() == [100, 20, 2]
    for label in range(3):
        assert (np.diff(fold[y == label]) >= 0).all()


def test_a_class_that_comes_late_is_in_every_fold():
    y = np.r_[np.tile([0, 1], 40), np.tile([0, 2], 5)].repeat(20)
    assert np.bincount(fold_of_rows(y)[y == 2]).tolist() == [20] * 5


def test_a_class_in_one_group_is_cut_into_as_many_stretches_as_the_groups_fill():
    y = np.r_[np.tile([0, 1], 150), [2] * 30]
    fold = fold_of_rows(y, groups=np.minimum(np.arange(330) // 100, 2))
    assert fold[y == 2].tolist() == [0] * 10 + [1] * 10 + [2] * 10
    assert sorted(fold[:300:100]) == [0, 1, 2]


@pytest.mark.parametrize(
    ("y", "margin"),
    [
        (np.tile([0, 1], 25).repeat(10), 10),
        (np.repeat([0, 1], 250), 0),
        (np.random.default_rng(0).integers(2, size=500), 0),
    ],
    ids=["runs", "sorted", "shuffled"],
)
def test_only_cuts_between_runs_get_a_margin(y, margin):
    train, held = with_margins(inner_folds(y, None, 5, np.random.default_rng(0)), y)[2]
    assert len(train) + len(held) == 500 - 2 * margin
    assert np.abs(train[:, None] - held).min() == margin + 1
