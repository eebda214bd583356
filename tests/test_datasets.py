import numpy as np
import pytest
from scipy import stats

from evifuse.datasets import make_air_targets


def test_the_default_is_the_papers_hundred_targets_a_class():
    X, y = make_air_targets(random_state=0)
    assert X.shape == (300, 3)
    assert dict(zip(*np.unique(y, return_counts=True), strict=True)) == {
        "bomber": 100,
        "commercial": 100,
        "fighter": 100,
    }


@pytest.mark.parametrize(
    ("name", "means", "widths"),
    [
        ("commercial", [700, 0.5, 45], [200, 1, 40]),
        ("bomber", [550, 2, 30], [300, 4, 30]),
        ("fighter", [750, 3, 20], [500, 6, 20]),
    ],
)
def test_readings_are_normal_on_the_printed_intervals(name, means, widths):
    X, y = make_air_targets(30_000, random_state=0)
    standardised = (X[y == name] - means) / widths * 6
    assert min(stats.kstest(column, "norm").pvalue for column in standardised.T) > 0.001


def test_the_seed_decides_the_draw():
    first, again, other = (make_air_targets(random_state=seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_unshuffled_classes_stand_together():
    _, y = make_air_targets(4, shuffle=False)
    assert y.tolist() == ["commercial", "commercial", "bomber", "fighter"]


def test_no_samples_is_refused():
    with pytest.raises(ValueError, match="n_samples"):
        make_air_targets(0)
