import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evifuse.models.folds import inner_folds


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
