import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score

from evifuse.evaluation.comparison import compare
from evifuse.io.dataset import Dataset
from evifuse.methods import catalogue as methods
from evifuse.methods.baselines import BestSensor, logistic_regression
from evifuse.models.folds import outer_folds


def dataset(labels, groups=None, shifts=(0, 3)):
    labels = np.asarray(labels).astype(str)
    codes = np.unique(labels, return_inverse=True)[1]
    values = np.random.default_rng(0).normal(np.outer(codes, shifts))
    readings = pl.DataFrame(values, schema=[f"s{at}" for at in range(len(shifts))], orient="row")
    return Dataset(readings, labels, {name: [name] for name in readings.columns}, groups)


def test_folds_keep_groups_whole_and_test_each_row_once():
    data = dataset(np.arange(90) % 2, groups=np.arange(90) // 7)
    folds = outer_folds(data.labels, data.groups, 5, seed=0)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(90))
    assert not any(set(data.groups[train]) & set(data.groups[test]) for train, test in folds)


@pytest.mark.usefixtures("small_models")
def test_scores_agree_with_scikit_learn():
    data = dataset(np.arange(90) % 3, shifts=(1, 1))
    scores = {score.method.name: score for score in compare(data, folds=3).scores}
    X, folds = data.readings.to_numpy(), outer_folds(data.labels, data.groups, 3, seed=0)
    expected = cross_val_score(logistic_regression(), X, data.labels, cv=folds)
    assert list(scores) == list(methods.METHODS)
    assert scores["logistic"].fold_accuracies == pytest.approx(expected)
    assert scores["logistic"].spread == pytest.approx(expected.std(ddof=1))


def test_the_single_sensor_is_chosen_without_the_test_rows():
    # Each sensor works in one group only, so an honest choice is always the wrong one.
    labels, groups = np.arange(200) % 2, np.arange(200) // 100
    data = dataset(labels, groups, shifts=(0, 0))
    signal = 10 * labels[:, None] * (groups[:, None] == [0, 1])
    readings = pl.DataFrame(data.readings.to_numpy() + signal, schema=["s0", "s1"], orient="row")
    result = compare(Dataset(readings, data.labels, data.sensors, groups), ["rdsrc"])
    single = next(score for score in result.scores if score.method.kind == "single sensor")
    assert sorted(single.chosen_sensors) == ["s0", "s1"]
    assert single.accuracy < 0.6


def test_the_informative_sensor_is_found():
    data = dataset(np.arange(100) % 2, shifts=(0, 3, 0))
    assert BestSensor(data.sensors).fit(data.readings, data.labels).sensor_ == "s1"


def test_groups_reach_a_fusion_method():
    class Spy:
        def fit(self, X, y, groups):
            return groups

    data = dataset([0, 1, 0, 1], groups=np.array([1, 1, 2, 2]))
    assert methods.Method("spy", "Spy", "fusion", lambda *_: Spy()).fit(data) is data.groups


@pytest.mark.parametrize(
    ("labels", "groups", "caveat"),
    [
        ([0, 1] * 10 + [2], None, "All rows of '2'"),
        ([0, 1] * 10, np.zeros(20), "share one group"),
        ([0, 1] * 10, np.arange(20) // 10, "for 2 folds"),
        ([0, 1] * 10, np.arange(20) % 2, "All rows of '0', '1'"),
        ([0, 1] * 2, None, "for 2 folds"),
    ],
)
@pytest.mark.usefixtures("small_models")
def test_thin_data_gets_scores_and_a_caveat(labels, groups, caveat):
    data = dataset(labels, groups)
    data.readings[0, "s0"] = None
    result = compare(data, folds=3)
    assert caveat in " ".join(result.caveats)
    for score in result.scores:
        assert score.proba.sum(axis=1) == pytest.approx(1)


def test_the_smallest_set_keeps_one_of_two_copies_and_no_noise():
    data = dataset(np.arange(400) % 2, shifts=(0, 5, 0, 0))
    data.readings.replace_column(3, data.readings["s1"].alias("s3"))
    result = compare(data, ["decision-level"], folds=2)
    assert result.sensors.smallest_set in (["s1"], ["s3"])
    assert max(result.sensors.loss_costs.values()) < 0.02
    assert result.sensors.set_accuracy > 0.95


def test_losing_or_breaking_the_only_good_sensor_is_costly():
    result = compare(dataset(np.arange(400) % 2, shifts=(0, 8)), ["rdsrc"], folds=2)
    assert result.sensors.loss_costs == pytest.approx({"s1": 0.5, "s0": 0}, abs=0.08)
    for score in result.scores:  # Half of the rows lose it, and half of those are guessed.
        assert score.under_faults["dropout"].mean() == pytest.approx(0.75, abs=0.08)
